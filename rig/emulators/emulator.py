"""An emulated quadrotor: a firmware, its airframe and its wire, and the room around them."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from ...models.core.clock import Clock
from ...models.core.events import Event
from ...models.core.seeds import generator
from ...models.networks.network import Policy
from ...models.quadrotor.fleet import OUTER_STEPS, STEP_S
from ...models.quadrotor.vehicle_file import Vehicle
from .airframe import TICK_S, Airframe
from .emulation import Emulation, Firmware
from .stand import Stand
from .surroundings import WATCHER_TIMEOUT_S, Surroundings
from .wire import Address, Wire


class Board(NamedTuple):
    """What a firmware is built on. It reports `emulator_port` as a parameter, which marks it as emulated."""

    airframe: Airframe
    wire: Wire
    vehicle: Vehicle
    emulator_port: int
    has_policy: bool


@runtime_checkable
class FastFirmware(Protocol):
    """A firmware that also works at every step of the physics."""

    def step(self) -> None:
        """Before the airframe moves."""

    def sense(self) -> None:
        """After it has moved."""


class Emulator(Emulation):
    """Its room also takes `{"stand": true}`, which clamps it to a thrust stand, and is answered with the load
    cell's settings. It stays there for as long as poses would be sent, or while its motors turn.
    """

    def __init__(
        self,
        firmware: Callable[[Board], Firmware],
        vehicle: Vehicle,
        clock: Clock,
        *,
        port: int = 0,
        events: Sequence[Event] = (),
        policy: Policy | None = None,
        seed: int = 0,
    ) -> None:
        self.airframe = Airframe(vehicle.parameters(), seed, policy)
        self.wire = Wire(port, generator(seed, "wire"))
        room = Surroundings(self.airframe, self.wire, events, seed)
        room.requests["stand"] = self._mount
        built = firmware(Board(self.airframe, self.wire, vehicle, room.port, policy is not None))
        self._fast = built if isinstance(built, FastFirmware) else None
        self._steps = 0
        super().__init__(built, self.airframe, self.wire, room, clock, STEP_S if self._fast else TICK_S)
        self.stand: Stand | None = None
        self._stand_asked_s, self._stand_rng = 0.0, generator(seed, "stand")

    def close(self) -> None:
        super().close()
        self._leave_stand()

    def _advance(self) -> None:
        if self._steps == 0:
            self.room.update_events()
            self.firmware.tick()
        if self._fast:
            self._fast.step()
            self.airframe.tick(1)
            self._fast.sense()
            self._steps = (self._steps + 1) % OUTER_STEPS
        else:
            self.airframe.tick()
        if self._steps == 0:
            self.room.show_pose()
            self._work_stand()

    def _mount(self, sender: Address) -> None:
        if not self.airframe.landed:
            return
        self._stand_asked_s = self.airframe.time_s
        if self.stand is None:
            self.stand = Stand(self.airframe, self._stand_rng)
            self.airframe.clamp(True)
        self.room.socket.sendto(json.dumps(self.stand.settings).encode(), sender)

    def _work_stand(self) -> None:
        if self.stand is None:
            return
        self.stand.tick()
        if self.airframe.motor_command.any():
            self._stand_asked_s = self.airframe.time_s
        elif self.airframe.time_s - self._stand_asked_s > WATCHER_TIMEOUT_S:
            self._leave_stand()

    def _leave_stand(self) -> None:
        if self.stand is not None:
            self.stand.close()
            self.stand = None
            self.airframe.clamp(False)
