"""Lab files: the room's fence, motion capture and thrust stand, and how to reach each vehicle."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from ...models.core.errors import InputError
from ...models.core.toml_files import Table, read_toml
from ...models.rover.streams import MOST_LANDMARKS
from ..links.link import Vector
from ..links.load_cell import LoadCellSettings
from ..links.mocap import MocapSystem
from ..safety.fence import Fence

# Each landmark's number, with its x and y in the world frame.
Landmarks = Annotated[
    dict[Annotated[int, Field(ge=0, le=10**9)], tuple[float, float]], Field(max_length=MOST_LANDMARKS)
]


class StartPose(Table):
    """The mark that a rover is put on before each drive, where no motion capture sees it."""

    x_m: float
    y_m: float
    heading_deg: float = Field(ge=-360, le=360)  # from +x towards +y


class LabVehicle(Table):
    link: str
    vehicle: str | None = None  # a vehicle file, relative to the lab file, or a bundled name
    body: str | None = None  # its name in motion capture
    marker_offset_m: Vector = (
        0.0,
        0.0,
        0.0,
    )  # from the centre of mass to the body's origin, in the body frame
    ssh: str | None = None  # the companion computer that holds the link
    ssh_command: str = "mirrorrig"
    ssh_options: tuple[str, ...] = ()
    ssh_store: str | None = None
    protocol: str | None = None  # a serial rover's own, as FILE.py:CLASS, relative to the lab file
    sightings: int | str | None = None  # the UDP port on loopback, or ADDRESS:PORT, that they are sent to
    start_pose: StartPose | None = None

    @model_validator(mode="after")
    def _offset_is_in_metres(self) -> Self:
        if max(map(abs, self.marker_offset_m)) > 1:
            raise ValueError("marker_offset_m is over a metre; give it in metres")
        return self


class Lab(Table):
    """Without a fence, the default one is placed around each take-off point."""

    format_version: int = Field(default=1, le=1)
    fence: Fence | None = None
    mocap: MocapSystem | None = None
    stand: LoadCellSettings | None = None
    landmarks: Landmarks = Field(default_factory=dict)
    vehicles: dict[str, LabVehicle] = Field(default_factory=dict)

    def flight_fence(self) -> Fence | None:
        """A lab that has only rovers need give no ceiling, and none is guessed for it."""
        if self.fence and "ceiling_m" not in self.fence.model_fields_set:
            raise InputError("the lab file's [fence] lacks ceiling_m, which a quadrotor needs. Add it.")
        return self.fence

    @model_validator(mode="after")
    def _fence_is_whole(self) -> Self:
        # The default sides are offsets from a take-off point, and would be a guess about a real room.
        if self.fence and (missing := {"x_m", "y_m"} - self.fence.model_fields_set):
            raise ValueError(f"[fence] lacks {', '.join(sorted(missing))}; give every side")
        return self

    @model_validator(mode="after")
    def _bodies_have_a_system(self) -> Self:
        if self.mocap is None and any(each.body for each in self.vehicles.values()):
            raise ValueError("a vehicle names a motion-capture body, but there is no [mocap] table; add one")
        return self

    @model_validator(mode="after")
    def _sightings_have_a_map(self) -> Self:
        if not self.landmarks and any(each.sightings is not None for each in self.vehicles.values()):
            raise ValueError("a vehicle takes sightings, but there is no [landmarks] table; add one")
        return self


def load_lab(path: Path) -> Lab:
    lab = read_toml(path, Lab)
    vehicles = {name: _seen_from(path.parent, each) for name, each in lab.vehicles.items()}
    return lab.model_copy(update={"vehicles": vehicles})


def _seen_from(folder: Path, entry: LabVehicle) -> LabVehicle:
    """A companion's protocol is a file there, and is left as it is written."""
    paths = {}
    if entry.vehicle and entry.vehicle.lower().endswith(".toml"):
        paths["vehicle"] = str(folder / entry.vehicle)
    if entry.protocol and not entry.ssh:
        paths["protocol"] = str(folder / Path(entry.protocol).expanduser())
    return entry.model_copy(update=paths)
