"""A lab's own serial protocol. Name it in the lab file, as `protocol = "checked_lines.py:CheckedLines"`.

Each line ends in a star and the low byte of its CRC-32, in hex:

    V,1200,-300*cb                  to the board: each wheel's ticks a second
    O,81234,40211,977,-12,11870*48  from it, unasked: its ms, two 16-bit counters, gyro mrad/s, battery mV
    A*8b                            its answer to a command
"""

import zlib

from mirrorrig.rig.links.serial_protocol import Reading, SerialProtocol


def sealed(text: bytes) -> bytes:
    return b"%s*%02x" % (text, zlib.crc32(text) & 0xFF)


class CheckedLines(SerialProtocol):
    timeout_s = 0.5
    rate_hz = 50
    counter_bits = 16
    acknowledgement = sealed(b"A")

    def drive(self, left_ticks_s: float, right_ticks_s: float) -> bytes:
        return sealed(b"V,%d,%d" % (round(left_ticks_s), round(right_ticks_s))) + b"\n"

    def parse(self, line: bytes) -> Reading | None:
        text = line.rpartition(b"*")[0]
        if sealed(text) != line:
            raise ValueError("its check is wrong")
        kind, *fields = text.split(b",")
        if kind != b"O":
            return None
        time_ms, left, right, gyro_mrad_s, battery_mv = map(int, fields)
        return Reading(left, right, gyro_mrad_s / 1e3, battery_mv / 1e3, time_ms / 1e3)
