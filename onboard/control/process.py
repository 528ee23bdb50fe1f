"""`mirrorrig onboard`: a session on standard input and output, in real time."""

import functools
import gc
import os
import signal
import sys

from ...models.core.clock import RealClock
from ..channel import standard_channel
from ..wakeful import WakefulChannel
from .rover.guard import guard_wheels
from .session import Session

SWITCH_INTERVAL_S = 0.0002  # how long another thread may keep the loop waiting


def serve() -> None:
    ground_fd = os.dup(1)
    channel = standard_channel(WakefulChannel)
    session = Session(channel, RealClock(), start_guard=functools.partial(guard_wheels, ground_fd))
    interruptions = []

    def on_signal(number: int, _: object) -> None:
        interruptions.append(number)
        second_interrupt = interruptions.count(signal.SIGINT) > 1
        session.interrupt(
            "stop" if second_interrupt else "land", f"the control process got {signal.Signals(number).name}"
        )

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), on_signal)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    # A full collection walks every imported object, which takes several ticks.
    gc.set_threshold(2000, 20, 1_000_000)
    try:
        session.run()
    finally:
        channel.close()
