"""Noticing that this computer has slept, so that no motor starts again when it wakes.

The clock of our time-outs stands still during a sleep, and so none of them can tell.
"""

import math
import time
from collections.abc import Callable
from typing import IO

from .channel import PROTOCOL_VERSION, Channel, Message

SHORTEST_SLEEP_S = 0.1


def _running_through_sleep_s() -> float:
    """Unlike the time of day, it is never set."""
    if not hasattr(time, "clock_gettime"):  # on Windows, the usual clock runs on
        return time.monotonic()
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))  # Linux, and macOS


class WakefulChannel(Channel):
    """To a ground station. After a sleep, the first thing that it hears is the order to land."""

    def __init__(
        self,
        incoming: IO[bytes],
        outgoing: IO[bytes],
        lasting_s: Callable[[], float] = _running_through_sleep_s,
    ) -> None:
        super().__init__(incoming, outgoing)
        self._lasting_s, self._slept_at_most_s = lasting_s, math.inf

    def receive(self) -> list[Message]:
        # Read on both sides, so that being held up between two readings is not taken for a sleep.
        before_s, lasting_s, after_s = time.monotonic(), self._lasting_s(), time.monotonic()
        has_slept = lasting_s - after_s > self._slept_at_most_s + SHORTEST_SLEEP_S
        self._slept_at_most_s = lasting_s - before_s
        order = {"version": PROTOCOL_VERSION, "type": "land", "reason": "this computer slept"}
        return [order] * has_slept + super().receive()
