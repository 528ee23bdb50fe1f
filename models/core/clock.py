"""Time for live work. It is passed in, so that tests can outrun real time."""

import time
from collections.abc import Callable
from typing import Protocol

POLL_S = 0.002


class Clock(Protocol):
    def now_s(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


class RealClock:
    def now_s(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0.0))


def wait_for(clock: Clock, done: Callable[[], object], timeout_s: float) -> bool:
    """Poll until `done()` is true. False if the time ran out first."""
    deadline_s = clock.now_s() + timeout_s
    while not done():
        if clock.now_s() >= deadline_s:
            return False
        clock.sleep(POLL_S)
    return True
