"""Stopping a rover from another process, through the descriptor that its link has open.

Opening a serial port anew would reset the board, and a second socket would not be the one that the autopilot
answers. This module imports nothing slow, so that a guard starts at once.
"""

import contextlib
import json
import os
import select
import socket
import time
from typing import NamedTuple

REPEAT_S = 0.05
ANSWERS_NEEDED = 3  # in as many rounds, since an answer to the dead process may still be on its way


class StopOrder(NamedTuple):
    """Start the guard with `pass_fds=[order.descriptor]`, and give it `order.as_word()`.

    The port stays open and locked for as long as the guard lives.
    """

    descriptor: int
    request: bytes
    answer: bytes  # part of what the firmware replies; empty if it says nothing
    peer: tuple[str, int] | None = None  # for a socket that is not connected

    def as_word(self) -> str:
        return json.dumps([self.descriptor, self.request.hex(), self.answer.hex(), self.peer])

    @classmethod
    def from_word(cls, word: str) -> "StopOrder":
        descriptor, request, answer, peer = json.loads(word)
        return cls(descriptor, bytes.fromhex(request), bytes.fromhex(answer), peer and tuple(peer))

    def send(self) -> None:
        """Never blocks or raises."""
        with contextlib.suppress(OSError):
            if self.peer is None:
                os.write(self.descriptor, self.request)
            else:
                with socket.socket(fileno=os.dup(self.descriptor)) as shared:
                    shared.sendto(self.request, self.peer)

    def carry_out(self, timeout_s: float) -> bool:
        """Send it at once, and again until the firmware confirms. False if the time ran out first."""
        deadline_s, answers = time.monotonic() + timeout_s, 0
        while answers < ANSWERS_NEEDED and time.monotonic() < deadline_s:
            self.send()
            heard = self._listen(time.monotonic() + REPEAT_S)
            answers += bool(self.answer) and self.answer in heard
        return answers >= ANSWERS_NEEDED

    def _listen(self, until_s: float) -> bytes:
        heard = bytearray()
        with contextlib.suppress(OSError):
            while (left_s := until_s - time.monotonic()) > 0 and select.select(
                [self.descriptor], [], [], left_s
            )[0]:
                if not (data := os.read(self.descriptor, 65535)):
                    break
                heard += data
        time.sleep(max(until_s - time.monotonic(), 0.0))
        return bytes(heard)
