"""Lab files: the room's fence, motion capture and thrust stand, and how to reach each vehicle."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from ...models.core.toml_files import Table, read_toml
from ..links.link import Vector
from ..links.load_cell import LoadCellSettings
from ..links.mocap import MocapSystem
from ..safety.fence import Fence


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
    vehicles: dict[str, LabVehicle] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _fence_is_whole(self) -> Self:
        # The default sides are offsets from a take-off point, and would be a guess about a real room.
        if self.fence and (missing := {"x_m", "y_m", "ceiling_m"} - self.fence.model_fields_set):
            raise ValueError(f"[fence] lacks {', '.join(sorted(missing))}; give every side")
        return self

    @model_validator(mode="after")
    def _bodies_have_a_system(self) -> Self:
        if self.mocap is None and any(each.body for each in self.vehicles.values()):
            raise ValueError("a vehicle names a motion-capture body, but there is no [mocap] table; add one")
        return self


def load_lab(path: Path) -> Lab:
    lab = read_toml(path, Lab)
    vehicles = {
        name: each.model_copy(update={"vehicle": str(path.parent / each.vehicle)})
        if each.vehicle and each.vehicle.lower().endswith(".toml")
        else each
        for name, each in lab.vehicles.items()
    }
    return lab.model_copy(update={"vehicles": vehicles})
