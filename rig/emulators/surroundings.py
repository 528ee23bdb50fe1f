"""The room around an emulated vehicle: its cameras, and the events that befall it."""

import json
from collections.abc import Callable, Sequence
from typing import Protocol

from pydantic import ValidationError

from ...models.core.arrays import FloatArray
from ...models.core.events import Event, link_impairment
from ...models.core.seeds import generator
from .wire import Address, Line, loopback_socket, waiting_datagrams

WATCHER_TIMEOUT_S = 3.0
MOCAP_NOISE_M = 1e-4


class Body(Protocol):
    time_s: float

    @property
    def position(self) -> FloatArray: ...

    @property
    def attitude(self) -> FloatArray: ...

    @property
    def landed(self) -> bool: ...

    def set_events(self, events: Sequence[Event]) -> None: ...


class Surroundings:
    """A loopback port that takes JSON.

    `{"event": {...}}` starts an event now, `{"calm": true}` ends those, and `{"watch": true}` asks for
    motion-capture poses for the next few seconds. `requests` serves further keys, and is given the sender.
    Events given here count their time from when the vehicle first sets off.
    `on_start` is called with each event as it begins.
    """

    def __init__(self, body: Body, wire: Line, events: Sequence[Event], seed: int, port: int = 0) -> None:
        self.socket = loopback_socket(port)
        self.port: int = self.socket.getsockname()[1]
        self.active: list[Event] = []
        self.requests: dict[str, Callable[[Address], None]] = {"calm": self._calm, "watch": self._watch}
        self.on_start: Callable[[Event], None] = lambda event: None
        self._body, self._wire = body, wire
        self._waiting_to_set_off = list(events)
        self._own: list[tuple[float, Event]] = []
        self._asked: list[tuple[float, Event]] = []
        self._running: list[tuple[float, Event]] = []
        self._watchers: dict[Address, float] = {}
        self._pose, self._mocap_rng = b"", generator(seed, "mocap")

    def start_event(self, event: Event) -> None:
        self._asked.append((self._body.time_s, event))
        self.update_events()

    def attend(self) -> None:
        """All that it does, for a caller that steps the body itself."""
        self.listen()
        self.update_events()
        self.show_pose()

    def listen(self) -> None:
        for datagram, sender in waiting_datagrams(self.socket):
            try:
                request = dict(json.loads(datagram))
                if "event" in request:
                    self.start_event(Event.model_validate(request["event"]))
            except (ValueError, TypeError, RecursionError, ValidationError):
                continue
            for key, serve in self.requests.items():
                if request.get(key):
                    serve(sender)

    def update_events(self) -> None:
        now_s = self._body.time_s
        if self._waiting_to_set_off and not self._body.landed:
            self._own = [(now_s + event.at_s, event) for event in self._waiting_to_set_off]
            self._waiting_to_set_off = []
        running = [
            (from_s, event)
            for from_s, event in self._own + self._asked
            if 0 <= now_s - from_s < (event.duration_s or float("inf"))
        ]
        if running == self._running:
            return
        started = [each[1] for each in running if each not in self._running]
        self._running, self.active = running, [event for _, event in running]
        self._body.set_events(self.active)
        self._wire.loss, self._wire.delay_s = link_impairment(self.active)
        noises = (event.fraction or 0.0 for event in self.active if event.kind == "line_noise")
        self._wire.noise = max(noises, default=0.0)
        for event in started:
            self.on_start(event)

    def show_pose(self) -> None:
        now_s = self._body.time_s
        self._watchers = {
            watcher: at_s for watcher, at_s in self._watchers.items() if now_s - at_s < WATCHER_TIMEOUT_S
        }
        if not self._watchers:
            return
        # A frozen system keeps sending its last frame. A live one never repeats itself, because of its noise.
        if not (self._pose and any(event.kind == "freeze_mocap" for event in self.active)):
            position = self._body.position + self._mocap_rng.normal(0, MOCAP_NOISE_M, 3)
            self._pose = json.dumps([*position.tolist(), *self._body.attitude.tolist()]).encode()
        for watcher in self._watchers:
            self.socket.sendto(self._pose, watcher)

    def close(self) -> None:
        self.socket.close()

    def _calm(self, _: Address) -> None:
        self._asked.clear()

    def _watch(self, sender: Address) -> None:
        self._watchers[sender] = self._body.time_s
