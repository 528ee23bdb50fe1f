"""An emulated vehicle: a firmware, its airframe and its wire, and the room around them."""

import json
import select
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from pydantic import ValidationError

from ...models.core.clock import Clock
from ...models.core.events import Event, link_impairment
from ...models.core.seeds import generator
from ...models.networks.network import Policy
from ...models.quadrotor.vehicle_file import Vehicle
from .airframe import TICK_S, Airframe
from .stand import Stand
from .wire import Address, Wire, loopback_socket, waiting_datagrams

WATCHER_TIMEOUT_S = 3.0
MOCAP_NOISE_M = 1e-4


class Board(NamedTuple):
    """What a firmware is built on. It reports `emulator_port` as a parameter, which marks it as emulated."""

    airframe: Airframe
    wire: Wire
    vehicle: Vehicle
    emulator_port: int
    has_policy: bool


class Firmware(Protocol):
    @property
    def uri(self) -> str:
        """What a link opens to reach it."""
        ...

    def receive(self, datagram: bytes) -> None:
        """Take anything at all without raising."""

    def tick(self) -> None:
        """Every `TICK_S`, before the airframe moves: time-outs, modes, the airframe's command, telemetry."""


class Emulator:
    """Beside the firmware's wire it has a second loopback port, which stands for the room and takes JSON.

    `{"event": {...}}` starts an event now, `{"calm": true}` ends those, and `{"watch": true}` asks for
    motion-capture poses for the next few seconds. `{"stand": true}` clamps it to a thrust stand, for as long
    or while its motors turn, and is answered with the load cell's settings.
    Events given here count their time from the first lift-off.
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
        self._room = loopback_socket()
        self.firmware = firmware(
            Board(self.airframe, self.wire, vehicle, self._room.getsockname()[1], policy is not None)
        )
        self._clock, self._started_s = clock, clock.now_s()
        self._waiting_for_lift_off = list(events)
        self._own: list[tuple[float, Event]] = []
        self._asked: list[tuple[float, Event]] = []
        self._active: list[Event] = []
        self._watchers: dict[Address, float] = {}
        self._pose, self._mocap_rng = b"", generator(seed, "mocap")
        self.stand: Stand | None = None
        self._stand_asked_s, self._stand_rng = 0.0, generator(seed, "stand")

    def start_event(self, event: Event) -> None:
        self._asked.append((self.airframe.time_s, event))
        self._update_events()

    def catch_up(self) -> None:
        """Take what has arrived, and run up to the clock's time."""
        self._listen()
        while self.airframe.time_s + TICK_S <= self._clock.now_s() - self._started_s + 1e-9:
            self._update_events()
            self.firmware.tick()
            self.airframe.tick()
            self._show_pose()
            self._work_stand()
            self._listen()

    def serve(self, stopped: Callable[[], bool]) -> None:
        """Run in real time."""
        while not stopped():
            self.catch_up()
            next_tick_s = self._started_s + self.airframe.time_s + TICK_S
            select.select([self.wire.socket, self._room], [], [], max(next_tick_s - self._clock.now_s(), 0.0))

    def close(self) -> None:
        self.wire.socket.close()
        self._room.close()
        self._leave_stand()

    def _listen(self) -> None:
        for datagram, sender in waiting_datagrams(self._room):
            try:
                request = dict(json.loads(datagram))
                if "event" in request:
                    self.start_event(Event.model_validate(request["event"]))
            except (ValueError, TypeError, RecursionError, ValidationError):
                continue
            if request.get("calm"):
                self._asked.clear()
            if request.get("watch"):
                self._watchers[sender] = self.airframe.time_s
            if request.get("stand") and self.airframe.landed:
                self._room.sendto(json.dumps(self._mount().settings).encode(), sender)
        for datagram in self.wire.receive(self.airframe.time_s):
            self.firmware.receive(datagram)
        self.wire.flush()

    def _mount(self) -> Stand:
        self._stand_asked_s = self.airframe.time_s
        if self.stand is None:
            self.stand = Stand(self.airframe, self._stand_rng)
            self.airframe.clamp(True)
        return self.stand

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

    def _update_events(self) -> None:
        now_s = self.airframe.time_s
        if self._waiting_for_lift_off and not self.airframe.landed:
            self._own = [(now_s + event.at_s, event) for event in self._waiting_for_lift_off]
            self._waiting_for_lift_off = []
        active = [
            event
            for from_s, event in self._own + self._asked
            if 0 <= now_s - from_s < (event.duration_s or float("inf"))
        ]
        if active != self._active:
            self._active = active
            self.airframe.set_events(active)
            self.wire.loss, self.wire.delay_s = link_impairment(active)

    def _show_pose(self) -> None:
        now_s = self.airframe.time_s
        self._watchers = {
            watcher: at_s for watcher, at_s in self._watchers.items() if now_s - at_s < WATCHER_TIMEOUT_S
        }
        if not self._watchers:
            return
        # A frozen system keeps sending its last frame. A live one never repeats itself, because of its noise.
        if not (self._pose and any(event.kind == "freeze_mocap" for event in self._active)):
            position = self.airframe.position + self._mocap_rng.normal(0, MOCAP_NOISE_M, 3)
            self._pose = json.dumps([*position.tolist(), *self.airframe.attitude.tolist()]).encode()
        for watcher in self._watchers:
            self._room.sendto(self._pose, watcher)
