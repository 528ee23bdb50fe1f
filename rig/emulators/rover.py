"""An emulated rover: a firmware, its chassis and its wire, and the room around them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from ...models.core.clock import Clock
from ...models.core.events import Event
from ...models.core.seeds import generator
from ...models.rover.vehicle_file import Rover
from .chassis import TICK_S, Chassis
from .emulation import Emulation, Firmware
from .surroundings import Surroundings
from .wire import Line, Wire

USUAL_TICKS_PER_TURN = 3200  # ArduPilot's, for a file that gives none

AnyLine = TypeVar("AnyLine", bound=Line)


@dataclass(frozen=True)
class RoverBoard(Generic[AnyLine]):
    """What a rover's firmware is built on. It tells `emulator_port`, which marks it as emulated."""

    chassis: Chassis
    wire: AnyLine
    rover: Rover
    emulator_port: int

    @property
    def tick_rad(self) -> float:
        return self.rover.tick_rad or math.tau / USUAL_TICKS_PER_TURN


class RoverFirmware(Firmware, Protocol):
    def __init__(self, board: RoverBoard[Any]) -> None: ...

    @staticmethod
    def open_wire(port: int, rng: np.random.Generator) -> Line: ...

    def reset(self) -> None:
        """As after a dip in its power."""


class RoverEmulator(Emulation):
    """`port` is the wire's or, if that is a terminal, the room's."""

    def __init__(
        self,
        firmware: type[RoverFirmware],
        rover: Rover,
        clock: Clock,
        *,
        port: int = 0,
        events: Sequence[Event] = (),
        seed: int = 0,
    ) -> None:
        self.chassis = Chassis(rover, seed)
        self.wire = firmware.open_wire(port, generator(seed, "wire"))
        room = Surroundings(self.chassis, self.wire, events, seed, 0 if isinstance(self.wire, Wire) else port)
        built = firmware(RoverBoard(self.chassis, self.wire, rover, room.port))
        room.on_start = lambda event: built.reset() if event.kind == "reset_board" else None
        super().__init__(built, self.chassis, self.wire, room, clock, TICK_S)

    def _advance(self) -> None:
        self.room.update_events()
        self.firmware.tick()
        self.chassis.tick()
        self.room.show_pose()
