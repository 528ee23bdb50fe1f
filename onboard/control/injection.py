"""Faults that we inject ourselves, on a real vehicle. Stopping and disarming are never touched."""

import math
import random
from collections import deque
from typing import Any

from ...models.core.events import Event, link_impairment

INJECTED_KINDS = ("packet_loss", "delay", "cut_link", "freeze_mocap")
ALWAYS_OURS = ("outage",)  # no emulator knows of landmarks


class Injector:
    """Loses and delays samples on the way in and setpoints on the way out, until it is told to be calm."""

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        self._started: list[tuple[float, Event]] = []  # each with its end
        self._queues: tuple[deque[tuple[float, Any]], ...] = (deque(), deque())

    @property
    def freezes_mocap(self) -> bool:
        return self.lasts("freeze_mocap")

    def lasts(self, kind: str) -> bool:
        return any(event.kind == kind for _, event in self._started)

    def start(self, now_s: float, event: Event) -> None:
        self._started.append((now_s + (event.duration_s or math.inf), event))

    def calm(self) -> None:
        self._started.clear()
        for queue in self._queues:
            queue.clear()

    def incoming(self, now_s: float, items: list[Any]) -> list[Any]:
        return self._spoil(now_s, items, self._queues[0])

    def outgoing(self, now_s: float, items: list[Any]) -> list[Any]:
        return self._spoil(now_s, items, self._queues[1])

    def _spoil(self, now_s: float, items: list[Any], queue: deque[tuple[float, Any]]) -> list[Any]:
        if not self._started and not queue:
            return items
        self._started = [(end_s, event) for end_s, event in self._started if now_s < end_s]
        loss, delay_s = link_impairment([event for _, event in self._started])
        queue.extend((now_s + delay_s, item) for item in items if self._random.random() >= loss)
        due = []
        while queue and queue[0][0] <= now_s:
            due.append(queue.popleft()[1])
        return due
