"""A process that stops the motors if the process that drives them dies or freezes.

It kills a frozen one before it takes over, so that none can thaw and drive on. It hears one byte a tick,
which no library has to parse or queue.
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
from collections.abc import Callable, Sequence
from typing import Protocol

from .channel import PROTOCOL_VERSION

OFF, LIVE, TAKE_OVER = b"0", b"1", b"!"  # the motors are off; they may turn; we are letting go of the link
ANSWERS_WITHIN_S = 0.5
LETTING_GO_S = 2.0


class Guarding(Protocol):
    def beat(self, motors_may_turn: bool) -> bool: ...

    def leave(self, motors_are_off: bool, close_link: Callable[[], None]) -> None: ...


class Guard:
    """The watched end. It runs `module`, which is to call `keep_watch` with its arguments.

    If it has to act, the guard tells the ground station itself, on `ground_fd`.
    """

    def __init__(
        self, module: str, orders: Sequence[str], ground_fd: int, shared_fds: Sequence[int] = ()
    ) -> None:
        words = [sys.executable, "-P", "-m", module, str(os.getpid()), str(ground_fd), *orders]
        # In a session of its own, so that what ends our process group does not end it.
        self.process = subprocess.Popen(
            words,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[ground_fd, *shared_fds],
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
        return time.monotonic() - self._answered_s <= ANSWERS_WITHIN_S

    def leave(self, motors_are_off: bool, close_link: Callable[[], None]) -> None:
        """Dismiss the guard, or else hand it the link."""
        self._say(OFF if motors_are_off else TAKE_OVER)
        with self._to, self._from:
            close_link()
        if motors_are_off:
            self.process.kill()
            self.process.wait()

    def _say(self, word: bytes) -> None:
        with contextlib.suppress(OSError):
            self._to.write(word)


def _must_act(watched: int, frozen_s: float) -> bool:
    """Wait until the other end has closed, or has been silent for too long and is killed."""
    word, patience_s = OFF, {OFF: None, LIVE: frozen_s, TAKE_OVER: LETTING_GO_S}
    while select.select([0], [], [], patience_s[word])[0]:
        if not (heard := os.read(0, 4096)):
            return word != OFF
        word = heard[-1:]
        with contextlib.suppress(OSError):
            os.write(1, word)
    if os.getppid() == watched:  # else it is gone, and its number may be another's
        os.kill(watched, signal.SIGKILL)
    return True


def keep_watch(stop: Callable[..., bool], frozen_s: float, arguments: Sequence[str]) -> None:
    """The guard's own end. `stop` is given the orders, and returns whether the vehicle confirmed."""
    watched, ground_fd, *orders = arguments
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # it ends by itself, and not before
        signal.signal(number, signal.SIG_IGN)
    os.set_blocking(1, False)
    if not _must_act(int(watched), frozen_s):
        return
    stopped = stop(*orders)
    message = {"version": PROTOCOL_VERSION, "type": "stopped", "stop_confirmed": stopped, "by_guard": True}
    with contextlib.suppress(OSError):
        os.write(int(ground_fd), f"\n{json.dumps(message)}\n".encode())
