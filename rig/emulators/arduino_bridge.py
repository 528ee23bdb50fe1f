"""An Arduino that runs ros_arduino_bridge, as far as its serial port shows it."""

import math
import re

import numpy as np

from ..links.serial_protocol import PID_FRAME_S, ArduinoBridge
from .rover import RoverBoard
from .terminal import Terminal

BOOT_S = 1.5  # in its boot loader, deaf, with the motors off
FULL_PWM = 255
ARGUMENT_BYTES = 15
PIN_READS, PIN_WRITES = b"adp", b"cwxu"  # nothing is wired to its pins, and the speed loop is ours

_LEADING_INTEGER = re.compile(rb"\s*([-+]?[0-9]+)")


def wrapped(value: int, bits: int) -> int:
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


class ArduinoBridgeFirmware:
    """It resets when its port is opened. It differs from a real one only in having an answer to `?`.

    `offsets` are what the counters would read with the wheels at their first angles.
    """

    @staticmethod
    def open_wire(port: int, rng: np.random.Generator) -> Terminal:
        return Terminal(ArduinoBridge.baud, rng)

    def __init__(self, board: RoverBoard[Terminal]) -> None:
        self._chassis, self._terminal, self._emulator_port = board.chassis, board.wire, board.emulator_port
        self._tick_rad = board.tick_rad
        self._full_rad_s = [board.rover.top_speed_m_s / radius for radius in board.rover.wheel_radius_m]
        self._openings = 0
        self.offsets = [0, 0]
        self.reset()

    @property
    def uri(self) -> str:
        return f"rover:{self._terminal.device}"

    def reset(self) -> None:
        self._booted_s, self._is_booting = self._chassis.time_s + BOOT_S, True
        self._next_frame_s, self._commanded_s = self._booted_s, -math.inf
        self._typed = b""
        self._halt()

    def receive(self, datagram: bytes) -> None:
        if not self._is_running():
            return
        *commands, rest = (self._typed + datagram).split(b"\r")
        self._typed = rest[-4 * ARGUMENT_BYTES :]
        for command in commands:
            self._terminal.send(self._obey(command) + b"\r\n")

    def tick(self) -> None:
        now_s = self._chassis.time_s
        if not self._is_running():
            return
        if now_s >= self._next_frame_s:
            self._next_frame_s += PID_FRAME_S
            if self._targets is not None:
                self._chassis.drive_wheels(*(each * self._tick_rad / PID_FRAME_S for each in self._targets))
        if now_s - self._commanded_s > ArduinoBridge.timeout_s:
            self._halt()

    def _is_running(self) -> bool:
        if self._openings != self._terminal.openings:
            self._openings = self._terminal.openings
            self.reset()
        if self._is_booting and self._chassis.time_s >= self._booted_s:
            self._is_booting = False
            self._zero_counters()
        return not self._is_booting

    def _obey(self, command: bytes) -> bytes:
        """The letter is the last character before a space. All after a second space is one argument."""
        head, *arguments = command.split(b" ")
        letter = head[-1:]
        first, second = _atoi(b"".join(arguments[:1])), _atoi(b"".join(arguments[1:]))
        if letter == b"e":
            return b"%d %d" % tuple(self._counters())
        if letter == b"b":
            return b"%d" % ArduinoBridge.baud
        if letter == b"?":
            return b"EMULATED %d" % self._emulator_port
        if letter == b"m":
            self._commanded_s, self._targets = self._chassis.time_s, (first, second)
            if first == second == 0:
                self._halt()
        elif letter == b"o":
            self._commanded_s, self._targets = self._chassis.time_s, None
            shares = (min(max(each / FULL_PWM, -1.0), 1.0) for each in (first, second))
            self._chassis.drive_wheels(*(a * b for a, b in zip(shares, self._full_rad_s, strict=True)))
        elif letter == b"r":
            self._zero_counters()
            self._targets = self._targets and (0, 0)
        elif not letter or letter not in PIN_WRITES:
            return b"0" if letter and letter in PIN_READS else b"Invalid Command"
        return b"OK"

    def _halt(self) -> None:
        self._targets: tuple[int, int] | None = None  # ticks a frame, while its speed loop runs
        self._chassis.drive_wheels(0.0, 0.0)

    def _counters(self) -> list[int]:
        angles = zip(self._chassis.wheel_angles_rad, self.offsets, strict=True)
        return [wrapped(math.floor(angle_rad / self._tick_rad) + offset, 32) for angle_rad, offset in angles]

    def _zero_counters(self) -> None:
        self.offsets = [offset - count for offset, count in zip(self.offsets, self._counters(), strict=True)]


def _atoi(argument: bytes) -> int:
    found = _LEADING_INTEGER.match(argument[:ARGUMENT_BYTES])
    return wrapped(int(found[1]), 16) if found else 0
