"""What both ends of a MAVLink wire share: the dialect, a message that it lacks, frames and integers."""

import struct
from collections.abc import Iterable, Sequence
from operator import mul
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from ...models.core import frames

Message = Any  # pymavlink has a class for each; `get_type()` tells which
Codec = Any  # its `MAVLink`, whose typed senders cannot be given unpacked vectors

FORCE = 21196  # as the second argument of the arming command: disarm even in flight
ARMED = mavlink.MAV_MODE_FLAG_SAFETY_ARMED
ATTITUDE_AND_THRUST, RATES_AND_THRUST = 7, 128  # a mask's bits name what to ignore
ALL_BUT_YAW_RATE = 2048
RAD_S_PER_RPM = np.pi / 30

# Turning both the world and the body only changes signs.
# They are applied to plain floats, since numpy takes longer over so few than packing the message does.
_FLIP = frames.nwu_from_ned(np.ones(3)).tolist()
_ATTITUDE_FLIP = frames.attitude_in_nwu_world(frames.attitude_for_flu_body(np.ones(4))).tolist()


class EscStatus(mavlink.MAVLink_message):
    """PX4's rotor speeds. pymavlink leaves out messages that the standard still calls work in progress."""

    id = 291
    msgname = "ESC_STATUS"
    fieldnames = ordered_fieldnames = ["time_usec", "rpm", "voltage", "current", "index"]  # noqa: RUF012
    orders, lengths = [0, 1, 2, 3, 4], [1, 4, 4, 4, 1]
    crc_extra = 10
    unpacker = struct.Struct("<Q4i4f4fB")

    def __init__(
        self,
        time_usec: int,
        rpm: Sequence[int],
        voltage: Sequence[float],
        current: Sequence[float],
        index: int,
    ) -> None:
        super().__init__(self.id, self.msgname)
        self._fieldnames = self.fieldnames
        self.time_usec, self.rpm, self.voltage, self.current = time_usec, rpm, voltage, current
        self.index = index

    def pack(self, mav: mavlink.MAVLink, force_mavlink1: bool = False) -> bytes:
        payload = self.unpacker.pack(self.time_usec, *self.rpm, *self.voltage, *self.current, self.index)
        return self._pack(mav, self.crc_extra, payload, force_mavlink1=force_mavlink1)


mavlink.mavlink_map.setdefault(EscStatus.id, EscStatus)


def codec(sink: object, system: int, component: int) -> Codec:
    """Writes MAVLink 2 to `sink.write`, and reads past damaged bytes."""
    made = mavlink.MAVLink(sink, system, component)
    made.robust_parsing = True
    return made


def flipped(vector: Iterable[float]) -> list[float]:
    """From our frames to MAVLink's, or back: half a turn about x, for the world and the body alike."""
    return list(map(mul, map(float, vector), _FLIP))


def flipped_attitude(attitude: Iterable[float]) -> list[float]:
    return list(map(mul, map(float, attitude), _ATTITUDE_FLIP))


def are_usable(*values: float) -> bool:
    """False for NaN, and for what no vehicle could mean."""
    return all(abs(value) < 1e6 for value in values)


def parameter_field(value: float, kind: int, bytewise: bool) -> float:
    """PX4 puts an integer's bytes into the float field (`bytewise`). ArduPilot converts it."""
    if bytewise and kind == mavlink.MAV_PARAM_TYPE_INT32:
        return struct.unpack("<f", struct.pack("<i", round(value)))[0]
    return value


def parameter_value(message: Message, bytewise: bool) -> float:
    """Of a PARAM_VALUE or a PARAM_SET."""
    if bytewise and message.param_type == mavlink.MAV_PARAM_TYPE_INT32:
        # From the frame itself: as a float it may be a NaN or a denormal, and not survive.
        frame = message.get_msgbuf()
        header = mavlink.HEADER_LEN_V2 if frame[0] == mavlink.PROTOCOL_MARKER_V2 else mavlink.HEADER_LEN_V1
        return struct.unpack_from("<i", frame, header)[0]
    return float(f"{message.param_value:.7g}")  # 0.1, and not its nearest float32
