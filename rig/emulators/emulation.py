"""What every emulator does, whatever its platform: keep a firmware and a body in step with a clock."""

import select
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from ...models.core.clock import Clock
from ...models.core.events import Event
from .surroundings import Body, Surroundings
from .wire import Line


class Firmware(Protocol):
    """One that holds more than its wire also has a method `close`."""

    @property
    def uri(self) -> str:
        """What a link opens to reach it."""
        ...

    def receive(self, datagram: bytes) -> None:
        """Take anything at all without raising."""

    def tick(self) -> None:
        """Every `TICK_S`, before the body moves: time-outs, modes, the body's command, telemetry."""


class Emulation(ABC):
    def __init__(
        self, firmware: Firmware, body: Body, line: Line, room: Surroundings, clock: Clock, pass_s: float
    ) -> None:
        self.firmware, self.room = firmware, room
        self._body, self._line, self._pass_s = body, line, pass_s
        self._clock, self._started_s = clock, clock.now_s()

    @abstractmethod
    def _advance(self) -> None:
        """Move everything on by one pass."""

    def start_event(self, event: Event) -> None:
        self.room.start_event(event)

    def catch_up(self) -> None:
        """Take what has arrived, and run up to the clock's time."""
        self._listen()
        while self._body.time_s + self._pass_s <= self._clock.now_s() - self._started_s + 1e-9:
            self._advance()
            self._listen()

    def serve(self, stopped: Callable[[], bool]) -> None:
        """Run in real time."""
        while not stopped():
            self.catch_up()
            wait_s = self._started_s + self._body.time_s + self._pass_s - self._clock.now_s()
            select.select([*self._line.descriptors, self.room.socket], [], [], max(wait_s, 0.0))

    def close(self) -> None:
        self._line.close()
        self.room.close()
        if close_firmware := getattr(self.firmware, "close", None):
            close_firmware()

    def _listen(self) -> None:
        self.room.listen()
        for datagram in self._line.receive(self._body.time_s):
            self.firmware.receive(datagram)
        self._line.flush()
