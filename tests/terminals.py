"""The real ground station, in a pseudo-terminal that can be frozen or closed."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path

STOP, LAND, QUIT, ENTER = "\x1b[20~", "\x1b[15~", "\x11", "\r"
TAKE_THE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class StationTerminal:
    def __init__(self, folder, size=(80, 24)):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        self.process = subprocess.Popen(
            [sys.executable, "-Sc", TAKE_THE_TERMINAL, Path(sys.executable).with_name("mirrorrig")],
            cwd=folder,
            stdin=slave,
            env=os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"},
        )
        os.close(slave)
        self._written, self._frozen = b"", threading.Event()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with contextlib.suppress(OSError):
            while not self._frozen.is_set():
                if select.select([self._master], [], [], 0.05)[0]:
                    data = os.read(self._master, 65536)
                    self._written = self._written[-400_000:] + data
                    if b"\x1b[6n" in data:  # where is the cursor?
                        self.type("\x1b[1;1R")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def forget(self):
        self._written = b""

    def expect(self, text, patience_s=90):
        deadline_s = time.monotonic() + patience_s
        while text.encode() not in self._written:
            assert time.monotonic() < deadline_s, (text, self._written[-3000:].decode(errors="replace"))
            time.sleep(0.01)
        self.forget()

    def press(self, keys, then):
        self.forget()
        self.type(keys)
        self.expect(then)

    def freeze(self):
        """Read nothing more, and answer nothing."""
        self._frozen.set()
        self._reader.join()

    def hang_up(self):
        self.freeze()
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def close(self):
        self.hang_up()
        self.process.kill()
        self.process.wait()
