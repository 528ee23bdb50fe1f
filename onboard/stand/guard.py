"""A process that clears a Crazyflie's motor override if the process that set it dies or freezes.

Only one process can hold a radio. So the guard opens nothing while it watches, and kills a frozen holder
before it takes over. It hears one byte a tick, which no library has to parse or queue.
"""

import contextlib
import json
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable

from ...models.core.clock import RealClock
from ...rig.links.crazyflie_override import clear_override
from ..channel import PROTOCOL_VERSION

OFF, LIVE, TAKE_OVER = b"0", b"1", b"!"  # the motors are off; they may turn; we are letting go of the radio
FROZEN_S = 0.5
PATIENCE_S = {OFF: None, LIVE: FROZEN_S, TAKE_OVER: 2.0}
KEEPS_TRYING_S = 20.0


class Guard:
    """The watched end. If it has to act, the guard tells the ground station itself, on `ground_fd`."""

    def __init__(self, uri: str, request: bytes, ground_fd: int) -> None:
        words = [sys.executable, "-P", "-m", __name__, uri, request.hex(), str(os.getpid()), str(ground_fd)]
        # In a session of its own, so that what ends our process group does not end it.
        self.process = subprocess.Popen(
            words,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[ground_fd],
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self._to, self._from = self.process.stdin, self.process.stdout
        for pipe in (self._to, self._from):
            os.set_blocking(pipe.fileno(), False)
        self._answered_s = -math.inf

    def beat(self, motors_may_turn: bool) -> bool:
        """Whether the guard is answering."""
        self._say(LIVE if motors_may_turn else OFF)
        if (answer := self._from.read(4096)) is not None:
            self._answered_s = time.monotonic() if answer else -math.inf
        return time.monotonic() - self._answered_s <= FROZEN_S

    def leave(self, motors_are_off: bool, close_link: Callable[[], None]) -> None:
        """Dismiss the guard, or else hand it the radio."""
        self._say(OFF if motors_are_off else TAKE_OVER)
        with self._to, self._from:
            close_link()
        if motors_are_off:
            self.process.kill()
            self.process.wait()

    def _say(self, word: bytes) -> None:
        with contextlib.suppress(OSError):
            self._to.write(word)


def _must_clear(watched: int) -> bool:
    """Wait until the other end has closed, or has been silent for too long and is killed."""
    word = OFF
    while select.select([0], [], [], PATIENCE_S[word])[0]:
        if not (heard := os.read(0, 4096)):
            return word != OFF
        word = heard[-1:]
        with contextlib.suppress(OSError):
            os.write(1, word)
    if os.getppid() == watched:  # else it is gone, and its number may be another's
        os.kill(watched, signal.SIGKILL)
    return True


def _guard(uri: str, request: bytes, watched: int, ground_fd: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # it ends by itself, and not before
        signal.signal(number, signal.SIG_IGN)
    os.set_blocking(1, False)
    if not _must_clear(watched):
        return
    cleared = clear_override(uri, request, RealClock(), KEEPS_TRYING_S)
    message = {"version": PROTOCOL_VERSION, "type": "stopped", "stop_confirmed": cleared, "by_guard": True}
    with contextlib.suppress(OSError):
        os.write(ground_fd, f"\n{json.dumps(message)}\n".encode())


if __name__ == "__main__":
    _guard(sys.argv[1], bytes.fromhex(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
