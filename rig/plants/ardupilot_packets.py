"""The two packets of ArduPilot's JSON backend."""

import math
import struct
from typing import NamedTuple

from ..links.mavlink_messages import flipped, flipped_attitude
from .body import Body

_SERVO_PACKETS = {18458: struct.Struct("<HHI16H"), 29569: struct.Struct("<HHI32H")}  # by their magic
# Its parser counts characters from the end of a key, so no space may follow a colon.
_STATE = (
    b'"imu":{"gyro":[%.6f,%.6f,%.6f],"accel_body":[%.5f,%.5f,%.5f]},"position":[%.5f,%.5f,%.5f],'
    b'"velocity":[%.5f,%.5f,%.5f],"quaternion":[%.7f,%.7f,%.7f,%.7f],"no_time_sync":1}\n'
)


class Servos(NamedTuple):
    rate_hz: int
    frame: int
    pulses_us: tuple[int, ...]


def parse_servos(datagram: bytes) -> Servos | None:
    """None for anything else. It never raises."""
    layout = _SERVO_PACKETS.get(int.from_bytes(datagram[:2], "little"))
    if layout is None or len(datagram) != layout.size:
        return None
    fields = layout.unpack(datagram)
    return Servos(fields[1], fields[2], fields[3:]) if fields[1] else None


def shares_of(pulses_us: tuple[int, ...]) -> list[float]:
    return [pulse_us / 1000 - 1 if pulse_us else math.nan for pulse_us in pulses_us]


def state_fields(body: Body) -> bytes:
    """All of a reply but its time, so that frames within one step of the physics can share it."""
    vectors = [body.gyro, body.accel, body.position, body.velocity]
    values = [value for vector in vectors for value in flipped(vector.tolist())]
    return _STATE % (*values, *flipped_attitude(body.attitude.tolist()))


def reply(time_s: float, fields: bytes) -> bytes:
    return b'\n{"timestamp":%.6f,%b' % (time_s, fields)
