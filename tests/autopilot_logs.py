"""Writes one made-up flight as each autopilot's logs, from the formats' own descriptions."""

import io
import struct
from types import SimpleNamespace

import numpy as np
from pymavlink.dialects.v10 import ardupilotmega as mavlink1
from pymavlink.dialects.v20 import ardupilotmega as mavlink2
from scipy.spatial.transform import Rotation

BOOT_S = 100.0
FLIP = np.array([1, -1, -1])
# A quad X's motors 1 to 4, as columns of ours: front right, rear left, front left, rear right.
X_MOTORS = [0, 2, 3, 1]
QUAD_X_ROTORS = [(1, 1, 1), (-1, -1, 1), (1, -1, -1), (-1, 1, -1)]


def made_up_flight(duration_s=6.0, rate_hz=100):
    """In mirrorrig's frames, and with `frd` and `ned` in the autopilots'."""
    time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    phase = time_s[:, None] * (1.3, 1.9, 0.8) + (0.3, 1.1, 2.0)
    euler_ned = np.sin(phase) * (0.4, 0.3, 1.5)
    half_turn = Rotation.from_euler("x", np.pi)
    flight = SimpleNamespace(
        time_s=time_s,
        time_us=np.rint((BOOT_S + time_s) * 1e6).astype(np.int64),
        gyro=np.sin(3 * phase),
        accel=np.cos(2 * phase) + np.array([0, 0, 9.8]),
        position=np.sin(phase) + np.array([0, 0, 2]),
        velocity=np.cos(phase) * (1.3, 1.9, 0.8),
        euler_ned=euler_ned,
        quaternion_ned=Rotation.from_euler("xyz", euler_ned).as_quat(scalar_first=True),
        rotation=half_turn * Rotation.from_euler("xyz", euler_ned) * half_turn,
        command=np.array([0.4, 0.5, 0.6, 0.7]) + 0.1 * np.sin(5 * time_s)[:, None],
    )
    flight.rpm = 5000 + 4000 * flight.command
    flight.imu_frd = np.hstack([flight.gyro * FLIP, flight.accel * FLIP])
    flight.motion_ned = np.hstack([flight.position * FLIP, flight.velocity * FLIP])
    return flight


def on_pins(values, pins, count=8, idle=0.0):
    """`pins` are those of our four motors, counted from 1."""
    outputs = np.full((len(values), count), idle)
    outputs[:, np.subtract(pins, 1)] = values
    return outputs


def rotor_parameters(rotors=QUAD_X_ROTORS):
    parameters = {"CA_AIRFRAME": 0, "CA_ROTOR_COUNT": len(rotors)}
    for index, signs in enumerate(rotors):
        parameters |= {
            f"CA_ROTOR{index}_{k}": 0.1 * v for k, v in zip(("PX", "PY", "KM"), signs, strict=True)
        }
    return parameters


def _in_order(timed):
    return b"".join(record for _, record in sorted(timed, key=lambda each: each[0]))


def ulog(flight, parameters, *topics):
    """A further topic is its name, instance, fields, times and rows of floats."""

    def record(kind, payload):
        return struct.pack("<HB", len(payload), ord(kind)) + payload

    topics = [
        (
            "sensor_combined",
            0,
            "float[3] gyro_rad;float[3] accelerometer_m_s2",
            flight.time_us,
            flight.imu_frd,
        ),
        ("vehicle_attitude", 0, "float[4] q", flight.time_us, flight.quaternion_ned),
        (
            "vehicle_local_position",
            0,
            ";".join(f"float {name}" for name in ("x", "y", "z", "vx", "vy", "vz")),
            flight.time_us[::5],
            flight.motion_ned[::5],
        ),
        *topics,
    ]
    content = b"ULog\x01\x12\x35\x01" + bytes(8) + record("B", bytes(40))
    content += record("F", b"esc_report:float esc_rpm;float actuator_function;")
    for name, fields in {topic[0]: topic[2] for topic in topics}.items():
        content += record("F", f"{name}:uint64_t timestamp;{fields};uint8_t[4] _padding0;".encode())
    for name, value in parameters.items():
        key = f"{'int32_t' if isinstance(value, int) else 'float'} {name}".encode()
        content += record(
            "P", bytes([len(key)]) + key + struct.pack("<i" if key[0] == ord("i") else "<f", value)
        )
    timed = []
    for number, (name, instance, _, time_us, rows) in enumerate(topics):
        content += record("A", struct.pack("<BH", instance, number) + name.encode())
        timed += [
            (at, record("D", struct.pack("<HQ", number, at) + row.tobytes()))
            for at, row in zip(time_us.tolist(), np.asarray(rows, "<f4"), strict=True)
        ]
    return content + _in_order(timed)


def dataflash(flight, parameters, outputs, *further, banner="ArduCopter V4.5.7 (2a3dc4b7)", as_text=False):
    """As Copter 4 logs. A further message is its name, types, fields, times and rows."""
    time_us, start = flight.time_us, flight.time_us[:1] - 1
    column = np.ones((len(time_us), 1))
    imu = ("IMU", "Bffffff", "I,GyrX,GyrY,GyrZ,AccX,AccY,AccZ", time_us)
    estimator = ("XKF1", "Bffffff", "C,PN,PE,PD,VN,VE,VD", time_us[::5])
    messages = [
        ("PARM", "Nf", "Name,Value", start.repeat(len(parameters)), list(parameters.items())),
        ("MSG", "Z", "Message", start, [[banner]]),
        (*imu, np.hstack([0 * column, flight.imu_frd])),
        (*imu, np.hstack([column, flight.imu_frd + 0.5])),
        (
            "ATT",
            "ccC",
            "Roll,Pitch,Yaw",
            time_us,
            np.degrees(flight.euler_ned % (2 * np.pi) * (0, 0, 1) + flight.euler_ned * (1, 1, 0)),
        ),
        (*estimator, np.hstack([0 * column, flight.motion_ned])[::5]),
        (*estimator, np.hstack([column, flight.motion_ned + 3])[::5]),
        (
            "RCOU",
            "H" * 8,
            ",".join(f"C{pin}" for pin in range(1, 9)),
            time_us[:: len(time_us) // len(outputs)],
            outputs,
        ),
        *further,
    ]
    codes = {"N": "16s", "Z": "64s", "c": "h", "C": "H"}
    packers = {
        "f": float,
        **dict.fromkeys("NZ", str.encode),
        **dict.fromkeys("cC", lambda value: round(100 * value)),
    }
    numbers = {name: 10 + index for index, name in enumerate(dict.fromkeys(each[0] for each in messages))}
    definitions, timed = {"FMT": (128, 89, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns")}, []
    for name, types, fields, times, rows in messages:
        layout = struct.Struct("<Q" + "".join(codes.get(letter, letter) for letter in types))
        definitions[name] = (numbers[name], 3 + layout.size, name, f"Q{types}", f"TimeUS,{fields}")
        for at, row in zip(times.tolist(), rows, strict=True):
            cells = list(zip(types, row, strict=True))
            if as_text:
                texts = [str(round(value) if letter in "BH" else value) for letter, value in cells]
                timed.append((at, f"{name}, {at}, {', '.join(texts)}\r\n".encode()))
            else:
                values = [packers.get(letter, round)(value) for letter, value in cells]
                timed.append((at, b"\xa3\x95" + bytes([numbers[name]]) + layout.pack(at, *values)))
    header = [
        f"FMT, {', '.join(map(str, each))}\r\n".encode()
        if as_text
        else b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", *each[:2], *map(str.encode, each[2:]))
        for each in definitions.values()
    ]
    return b"".join(header) + _in_order(timed)


def tlog(flight, parameters, outputs, px4=False, version=2, mav_type=2, port=0, boot_s=BOOT_S, start_s=1.7e9):
    """With a gimbal and a second vehicle on the same link, and arrivals that are up to 30 ms late."""
    mavlink, file = (mavlink1, mavlink2)[version - 1], io.BytesIO()
    vehicle, gimbal, other = (mavlink.MAVLink(file, *sender) for sender in ((7, 1), (7, 154), (8, 1)))
    late_s = np.random.default_rng(0).uniform(0, 0.03, len(flight.time_s))

    def send(sender, name, *fields):
        file.write(struct.pack(">Q", round((start_s + flight.time_s[row] + late_s[row]) * 1e6)))
        getattr(sender, f"{name}_send")(*fields)

    row = 0
    for name, value in parameters.items():
        is_bytewise = px4 and isinstance(value, int)
        field = struct.unpack("<f", struct.pack("<i", value))[0] if is_bytewise else value
        send(vehicle, "param_value", name.encode(), field, 6 if isinstance(value, int) else 9, 0, 0)
    for row, time_s in enumerate(boot_s + flight.time_s):
        time_us, time_ms = round(time_s * 1e6), round(time_s * 1e3)
        gyro, accel = np.split(flight.imu_frd[row], 2)
        if row % 100 == 0:
            send(gimbal, "heartbeat", 26, 8, 128, 0, 4)
            send(other, "heartbeat", 13, 3, 0, 0, 3)
            send(other, "attitude", 5, 1, 1, 1, 0, 0, 0)
            send(vehicle, "heartbeat", mav_type, 12 if px4 else 3, 128, 0, 4)
        if px4:
            send(vehicle, "highres_imu", time_us, *accel, *gyro, *[0] * 8)
            send(vehicle, "attitude_quaternion", time_ms, *flight.quaternion_ned[row], *gyro)
        else:
            send(vehicle, "raw_imu", time_us, *map(round, [*accel / 9.80665e-3, *gyro * 1e3]), 0, 0, 0)
            send(vehicle, "attitude", time_ms, *flight.euler_ned[row], *gyro)
        if row % 5 == 0:
            send(vehicle, "local_position_ned", time_ms, *flight.motion_ned[row])
        send(vehicle, "servo_output_raw", time_us % 2**32, port, *map(round, outputs[row]))
    return file.getvalue()
