"""What the control process asks of a platform, which is all that differs between rotors and wheels."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from ...logs.store import Store
from ...models.core.clock import Clock
from ...models.core.toml_files import Table
from ...models.rover.vehicle_file import Rover
from ...rig.links.link import Link, Vector
from ...rig.links.mocap import Mocap, MocapSystem, open_mocap
from ...rig.links.stop_order import StopOrder
from ...rig.safety.checks import Check
from ...rig.safety.fence import Fence
from ...rig.trials.lab import Landmarks, StartPose
from ..channel import Message
from ..guard import Guarding
from .plan import Orders
from .senses import Senses
from .sortie import Sortie, Surroundings

# Each brings its own kernels and networks, so only the one needed is imported.
PLATFORMS = {"quadrotor": ("flight.platform", "FlightPlatform"), "rover": ("rover.platform", "RoverPlatform")}
SensesT = TypeVar("SensesT", bound=Senses)


class Connection(Table):
    link: str
    store: str
    fence: Fence | None = None
    mocap: MocapSystem | None = None
    body: str = ""
    marker_offset_m: Vector = (0.0, 0.0, 0.0)
    thrust_linearity: float | None = None  # the vehicle file's
    shadow: bool = True
    models: str | None = None
    seed: int = 0
    rover: Rover | None = None  # this, and what follows, is as in the lab file
    protocol: str | None = None
    landmarks: Landmarks = {}  # noqa: RUF012 - pydantic copies it
    sightings: str | None = None
    start_pose: StartPose | None = None

    @property
    def link_options(self) -> dict[str, Any]:
        given = {"rover": self.rover, "protocol": self.protocol, "models": self.models and Path(self.models)}
        return {key: value for key, value in given.items() if value}


class Host(NamedTuple):
    """What the process lends to a platform."""

    clock: Clock
    tell: Callable[..., None]
    start_guard: Callable[[StopOrder], Guarding] | None


class Platform(ABC, Generic[SensesT]):
    """One open link, with all that outlasts a flight. Call `open`, and `close` whatever happens."""

    senses: SensesT

    def __init__(self, settings: Connection, link: Link, host: Host) -> None:
        self.settings, self.link, self._host = settings, link, host
        self.mocap: Mocap | None = None

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def checks(self) -> list[Check]:
        """Those that hold whatever the trial."""

    @abstractmethod
    def sortie(self, orders: Orders) -> Sortie:
        """It may block, to load and compile."""

    def rest(self) -> None:
        """A tick with no flight prepared."""
        self.senses.poll()

    def news(self) -> Message:
        """Its own telemetry, armed or not."""
        return {}

    def close(self) -> None:
        self.link.close()
        if self.mocap:
            self.mocap.source.close()

    def _open_mocap(self, system: MocapSystem | None) -> None:
        if system is not None:
            settings, port = self.settings, self.link.identity.emulator_port
            self.mocap = open_mocap(system, settings.body, settings.marker_offset_m, self._host.clock, port)

    def _surroundings(self) -> Surroundings:
        host = self._host
        return Surroundings(
            self.link, self.senses, host.clock, Store(self.settings.store), host.tell, self.checks
        )


def platform_for(settings: Connection, link: Link, host: Host) -> Platform:
    module, name = PLATFORMS[link.identity.platform]
    return getattr(importlib.import_module(f".{module}", __package__), name)(settings, link, host)
