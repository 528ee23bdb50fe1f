"""A body, the autopilot that flies it, the relay to a link, and the room around them."""

import json
import math
import select
import socket
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from ...models.core.clock import Clock
from ..emulators.surroundings import WATCHER_TIMEOUT_S, Surroundings
from ..emulators.wire import Address
from .body import Body
from .pace import Pace, Slips

ROOM_EVERY_S = 0.01
RELAY_EVERY_S = 0.003
LONGEST_WAIT_S = 0.005


class Peer(Protocol):
    """The plant's end of an autopilot's simulator protocol."""

    slips: Slips
    pace: Pace

    @property
    def sockets(self) -> Sequence[socket.socket]:
        """Input on these is worth an `exchange`."""
        ...

    def exchange(self) -> float:
        """Take what has arrived, and step the body if that is due. Returns how long it can wait."""
        ...


class Plant:
    """Its room also takes `{"truth": true}`, which asks for the next few seconds' true states and slips.

    `errands` are run every few milliseconds. `on_slip` is told each kind of slip, with its count.
    """

    def __init__(
        self, body: Body, peer: Peer, surroundings: Surroundings, clock: Clock, about: Mapping[str, Any]
    ) -> None:
        self.body, self.peer, self.surroundings = body, peer, surroundings
        self.errands: list[Callable[[], None]] = []
        self.on_slip: Callable[[str, int], None] = lambda kind, count: None
        self._clock, self._about = clock, json.dumps({"plant": about}).encode()
        self._watchers: dict[Address, float] = {}
        self._errands_s = self._attended_s = self._attended_body_s = -math.inf
        surroundings.requests["truth"] = self._welcome

    def poll(self) -> float:
        """Do what is due, and return how long it can wait for input."""
        wait_s, now_s = self.peer.exchange(), self._clock.now_s()
        moved = self.body.time_s - self._attended_body_s >= ROOM_EVERY_S - 1e-6
        if moved or now_s - self._errands_s >= RELAY_EVERY_S:
            self._errands_s = now_s
            for errand in self.errands:
                errand()
        if moved or now_s - self._attended_s >= 5 * ROOM_EVERY_S:
            self._attended_s = now_s
            self._attend(now_s, moved)
        return min(max(wait_s, 0.0), LONGEST_WAIT_S)

    def serve(self, stopped: Callable[[], bool]) -> None:
        while not stopped():
            if wait_s := self.poll():
                select.select(self.peer.sockets, [], [], wait_s)

    def _attend(self, now_s: float, moved: bool) -> None:
        body = self.body
        self.surroundings.attend()
        for kind, count in self.peer.slips.take_untold().items():
            self._tell({"time_s": now_s, "slip": {"slip": kind, "count": count}})
            self.on_slip(kind, count)
        if moved:
            self._attended_body_s = body.time_s
        if moved and self._watchers:
            parts = (body.position, body.velocity, body.attitude, body.rate, body.rotor_speed_rad_s)
            truth = [value for part in parts for value in part.tolist()]
            self._tell({"time_s": self.peer.pace.clock_s(body.time_s), "truth": truth})
            self._watchers = {
                watcher: at_s for watcher, at_s in self._watchers.items() if now_s - at_s < WATCHER_TIMEOUT_S
            }

    def _welcome(self, watcher: Address) -> None:
        self._watchers[watcher] = self._clock.now_s()
        self.surroundings.socket.sendto(self._about, watcher)

    def _tell(self, message: Mapping[str, Any]) -> None:
        for watcher in self._watchers:
            self.surroundings.socket.sendto(json.dumps(message).encode(), watcher)
