"""What a serial rover's board speaks: the base of a lab's own protocol, and ros_arduino_bridge's."""

import math
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from ...models.core.errors import InputError
from ...models.rover.python_files import import_file

TRIED_TICKS_S = (100.0, -100.0)


class Reading(NamedTuple):
    """Cumulative ticks, which grow as each wheel rolls forwards. A gyro reads positive in a left turn."""

    left_ticks: int
    right_ticks: int
    gyro_rad_s: float = math.nan
    battery_v: float = math.nan
    time_s: float = math.nan  # on the board's own clock, if it tells


class Emulated(NamedTuple):
    """What only our emulator says: its loopback port for events and poses."""

    port: int


class SerialProtocol(ABC):
    """Turns commands into bytes, and bytes into readings. It never touches the port, and never waits."""

    timeout_s: float  # the board stops its motors by itself this long after the last command
    baud = 115200
    rate_hz = 30.0  # of our commands, and of its readings
    counter_bits = 32
    line_end = b"\n"
    poll = b""  # asks for one reading; empty if the board sends them unasked
    greeting = b""  # sent while connecting, until readings come
    acknowledgement = b""  # part of its reply to a command, by which a guard knows that a stop arrived

    @abstractmethod
    def drive(self, left_ticks_s: float, right_ticks_s: float) -> bytes:
        """The command for these wheel rates. Two zeros must stop it."""

    @abstractmethod
    def parse(self, line: bytes) -> Reading | Emulated | None:
        """One line without its end. None if it holds no reading. Raise `ValueError` if it is garbled."""

    def split(self, received: bytes) -> tuple[list[bytes], bytes]:
        """The whole lines, and what is left. A binary protocol finds its frames here."""
        *lines, rest = received.split(self.line_end)
        return lines, rest

    def stop(self) -> bytes:
        """It must work even after half a command, which a killed process may have left on the wire."""
        return self.line_end + self.drive(0.0, 0.0)

    def bits_per_s(self) -> float:
        """That we send while driving, with start and stop bits."""
        return 10 * self.rate_hz * len(self.drive(*TRIED_TICKS_S) + self.poll)


PID_FRAME_S = 0.033  # its 1000 / 30 ms, in integers
LARGEST_ARGUMENT = 2**15 - 1  # it reads them with atoi, and an AVR's int has 16 bits

_INTEGER = rb"(0|-?[1-9][0-9]{0,9})"
_TICKS = re.compile(_INTEGER + b" " + _INTEGER)
_EMULATED = re.compile(rb"EMULATED ([1-9][0-9]{0,4})")


def parse_bridge_reply(line: bytes) -> Reading | Emulated | None:
    """One of ros_arduino_bridge's replies to `e`, `m` or `?`. Anything else raises `ValueError`."""
    if line in (b"OK", b"Invalid Command"):
        return None
    if (ticks := _TICKS.fullmatch(line)) and all(-(2**31) <= int(each) < 2**31 for each in ticks.groups()):
        return Reading(int(ticks[1]), int(ticks[2]))
    if (mark := _EMULATED.fullmatch(line)) and int(mark[1]) < 2**16:
        return Emulated(int(mark[1]))
    raise ValueError(f"{line[:40]!r} is no reply of ros_arduino_bridge")


class ArduinoBridge(SerialProtocol):
    timeout_s, baud = 2.0, 57600
    line_end, poll, acknowledgement = b"\r\n", b"e\r", b"OK\r\n"
    greeting = b"?\r"  # a real board calls it invalid

    def __init__(self) -> None:
        self._owed = [0.0, 0.0]

    def drive(self, left_ticks_s: float, right_ticks_s: float) -> bytes:
        """It takes whole ticks a frame, so what rounding drops is carried into the next command."""
        wanted = [
            rate * PID_FRAME_S + owed if rate else 0.0
            for rate, owed in zip((left_ticks_s, right_ticks_s), self._owed, strict=True)
        ]
        self._owed = [each - round(each) for each in wanted]
        left, right = (min(max(round(each), -LARGEST_ARGUMENT), LARGEST_ARGUMENT) for each in wanted)
        return b"m %d %d\r" % (left, right)

    def parse(self, line: bytes) -> Reading | Emulated | None:
        return parse_bridge_reply(line)

    def stop(self) -> bytes:
        return b"\r" + self.drive(0.0, 0.0)


_LIMITS = {"timeout_s": (0.05, 10), "baud": (9600, 12e6), "rate_hz": (10, 100), "counter_bits": (12, 48)}


def load_protocol(named: str) -> SerialProtocol:
    """A lab's own, from FILE.py:CLASS. All that can be tried without a board is tried here."""
    path, _, class_name = named.rpartition(":")
    if not path or not class_name.isidentifier():
        raise InputError(f"the protocol '{named}' names no class. Write FILE.py:CLASS.")
    kind = getattr(import_file(Path(path).expanduser()), class_name, None)
    if not (isinstance(kind, type) and issubclass(kind, SerialProtocol)):
        raise InputError(
            f"{path} has no class {class_name} that derives from {__name__}.SerialProtocol. Add it."
        )
    try:
        protocol = kind()
        spoken = {"drive": protocol.drive(*TRIED_TICKS_S), "stop": protocol.stop()}
        _, spoken["the rest from split"] = protocol.split(b"")
    except Exception as error:
        raise InputError(f"{named} fails with {error!r}. Correct the class.") from None
    for name, (low, high) in _LIMITS.items():
        value = getattr(protocol, name, None)
        if not (isinstance(value, int | float) and low <= value <= high):
            raise InputError(f"{named}: {name} is {value!r}. Set it to a number from {low:g} to {high:g}.")
    spoken |= {name: getattr(protocol, name) for name in ("line_end", "poll", "greeting", "acknowledgement")}
    for name, value in spoken.items():
        if not isinstance(value, bytes):
            raise InputError(f"{named}: {name} gives {value!r}. Make it bytes, as in b'...'.")
    if not spoken["drive"] or not spoken["stop"].strip():
        raise InputError(f"{named}: its command to drive or to stop is empty. Return the bytes to send.")
    return protocol
