"""A time limit on a user's code, so that an endless loop in it cannot hang a study."""

import contextlib
import itertools
import signal
import threading
from collections.abc import Iterator

TICKS = 60  # counted, so that a pause of the whole process is not held against the code


class Stalled(BaseException):
    """No `Exception`, which the stalled code might catch."""


@contextlib.contextmanager
def at_most(seconds: float) -> Iterator[None]:
    """Raises `Stalled` inside the block. Only the main thread can be interrupted: others have no limit."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    ticks = itertools.count(1)

    def tick(*_: object) -> None:
        if next(ticks) >= TICKS:
            raise Stalled

    handler = signal.signal(signal.SIGALRM, tick)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds / TICKS, seconds / TICKS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
