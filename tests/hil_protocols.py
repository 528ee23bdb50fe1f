"""The two simulator protocols, written from their definitions with `struct`, and none of the product's code.

MAVLink: common.xml, with fields sorted by size and extensions last. ArduPilot: SIM_JSON.h and SIM_JSON.cpp.
"""

import re
import struct

# name → id, CRC extra, layout, fields
MESSAGES = {
    "heartbeat": (0, 50, "<IBBBBB", "custom_mode type autopilot base_mode status version"),
    "system_time": (2, 137, "<QI", "unix_us boot_ms"),
    "param_read": (20, 214, "<hBB16s", "index system component name"),
    "param_value": (22, 220, "<iHH16sB", "value count index name type"),  # an integer's bytes, as PX4 sends
    "command": (76, 152, "<7fHBBB", "p1 p2 p3 p4 p5 p6 p7 command system component confirmation"),
    "controls": (93, 47, "<QQ4f48xB", "time_us flags m1 m2 m3 m4 mode"),
    "vision": (102, 158, "<Q6f85x", "time_us x y z roll pitch yaw"),
    "sensor": (
        107,
        108,
        "<Q13fIB",
        "time_us ax ay az gx gy gz mx my mz hpa pitot altitude celsius fields id",
    ),
    "gps": (113, 124, "<QiiiHHHhhhHBB3x", "time_us lat lon alt eph epv speed vn ve vd course fix satellites"),
    "version": (148, 178, "<QQ44x", "capabilities uid"),
}
_NAMES = {definition[0]: name for name, definition in MESSAGES.items()}


def _crc_of_byte(byte):
    for _ in range(8):
        byte = byte >> 1 ^ 0x8408 * (byte & 1)
    return byte


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def checksum(data):
    """CRC-16/MCRF4XX."""
    crc = 0xFFFF
    for byte in data:
        crc = crc >> 8 ^ _CRC_TABLE[(crc ^ byte) & 0xFF]
    return struct.pack("<H", crc)


def frame(name, *values, sender=(1, 1)):
    number, extra, layout, _ = MESSAGES[name]
    payload = struct.pack(layout, *values).rstrip(b"\0") or b"\0"
    checked = bytes([len(payload), 0, 0, 0, *sender]) + number.to_bytes(3, "little") + payload
    return b"\xfd" + checked + checksum(checked + bytes([extra]))


def messages(data):
    """Each whole MAVLink 2 frame of a known kind, as a dict with its `kind`."""
    found = []
    while data:
        assert data[0] == 0xFD
        end = 10 + data[1]
        if kind := _NAMES.get(int.from_bytes(data[7:10], "little")):
            _, extra, layout, fields = MESSAGES[kind]
            assert data[end : end + 2] == checksum(data[1:end] + bytes([extra]))
            values = struct.unpack_from(layout, data[10:end].ljust(255, b"\0"))
            found.append({"kind": kind, **dict(zip(fields.split(), values, strict=True))})
        data = data[end + 2 :]
    return found


def controls(motors, time_us=0, armed=True, lockstep=True):
    return frame("controls", time_us, int(lockstep), *motors, 1 | 128 * armed)


def servos(count, pulses_us=(1000,) * 4, rate_hz=500, channels=16):
    magic = {16: 18458, 32: 29569}[channels]
    return struct.pack(
        f"<HHI{channels}H", magic, rate_hz, count, *pulses_us, *[0] * (channels - len(pulses_us))
    )


def as_ardupilot_reads(datagram):
    """Its parser searches for each key, skips two characters, and scans numbers from there."""
    before, line, after = datagram.decode().split("\n")
    assert before == after == ""
    state = {}
    for key in ("timestamp", "gyro", "accel_body", "position", "velocity", "quaternion"):
        start = line.index("imu") + 4 if key in ("gyro", "accel_body") else 1
        rest = line[line.index(key, start) + len(key) + 2 :]
        numbers = re.match(r"([-.\d]+)" if key == "timestamp" else r"\[([-.,\d]+)\]", rest)
        state[key] = [float(each) for each in numbers[1].split(",")]
    return state | {"timestamp": state["timestamp"][0]}
