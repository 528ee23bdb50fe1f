"""A pseudo-terminal that stands for a board's USB serial port."""

import contextlib
import os
import termios
import tty

import numpy as np

from .wire import Line

OUTPUT_SPEED = 5  # its place in a terminal's attributes


class Terminal(Line):
    """A client opens `device`. At any speed but `baud`, each end gets nonsense from the other."""

    def __init__(self, baud: int, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self.openings = 0
        self._speed, self._is_held = getattr(termios, f"B{baud}"), False
        self._master, slave = os.openpty()
        tty.setraw(slave)
        self.device = os.ttyname(slave)
        os.close(slave)  # so that reading fails for as long as no client holds it
        os.set_blocking(self._master, False)

    @property
    def descriptors(self) -> list[int]:
        return [self._master] if self._is_held else []

    def close(self) -> None:
        if self._master >= 0:
            os.close(self._master)
            self._master = -1

    def _arrivals(self) -> list[bytes]:
        data, is_held = b"", True
        try:
            data = os.read(self._master, 4096)
        except BlockingIOError:
            pass
        except OSError:
            is_held = False
        self.openings += is_held and not self._is_held
        self._is_held = is_held
        return [self._as_heard(line) for line in data.splitlines(keepends=True)]

    def _deliver(self, messages: list[bytes]) -> None:
        if messages and self._is_held:
            with contextlib.suppress(OSError):  # a client that does not read loses them
                os.write(self._master, self._as_heard(b"".join(messages)))

    def _as_heard(self, data: bytes) -> bytes:
        if termios.tcgetattr(self._master)[OUTPUT_SPEED] == self._speed:
            return data
        return bytes(byte | 0x80 for byte in data)
