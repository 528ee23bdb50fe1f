"""Units, frames and orders: converted when they are declared, and refused when physics rules them out."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mirrorrig.models.core.errors import InputError

UPSIDE_DOWN = Rotation.from_euler("x", np.pi)
TIME = 'time = { column = "t", unit = "s" }\n'


@pytest.fixture
def load_tables(load, flight):
    """Import tables, each given as its values and the other keys of its entry in the map."""

    def load_tables(tables, top=TIME + 'motor_order = "crazyflie"', time=flight.time_s):
        columns, lines = {"t": time}, [top]
        for table, (values, keys) in tables.items():
            names = [f"{table}{index}" for index in range(values.shape[1])]
            columns |= dict(zip(names, values.T, strict=True))
            lines.append(f"{table} = {{ columns = {json.dumps(names)}, {keys} }}")
        return load(columns, "\n".join(lines))

    return load_tables


@pytest.fixture
def tables(flight):
    return {
        "position": (flight.position, 'unit = "m"'),
        "velocity": (flight.velocity, 'unit = "m/s"'),
        "quaternion": (flight.rotation.as_quat(), 'order = "xyzw"'),
        "gyro": (flight.gyro, 'unit = "rad/s"'),
        "accel": (flight.accel, 'unit = "m/s^2"'),
        "command": (flight.command, "range = [0, 1]"),
        "speed": (flight.speed, 'unit = "rad/s"'),
    }


def assert_is_the_flight(log, flight):
    assert log.recording.notes == ()
    for stream in log.recording.streams.values():
        np.testing.assert_allclose(stream.time_s, flight.time_s, atol=1e-6)
        for signal in stream.signals.keys() - {"attitude"}:
            np.testing.assert_allclose(stream[signal], getattr(flight, signal), atol=1e-9)
    attitude = Rotation.from_quat(log.recording.streams["state"]["attitude"], scalar_first=True)
    assert (attitude.inv() * flight.rotation).magnitude().max() < 1e-9


def test_units_and_motor_order(load_tables, flight):
    px4_order = [0, 2, 3, 1]  # front right, rear left, front left, rear right
    tables = {
        "position": (flight.position * 1000, 'unit = "mm"'),
        "velocity": (flight.velocity * 100, 'unit = "cm/s"'),
        "euler": (np.degrees(flight.euler) * (1, -1, 1), 'unit = "DEG", pitch_negated = true'),
        "gyro": (np.degrees(flight.gyro), 'unit = "°/s"'),
        "accel": (flight.accel / 9.80665, 'unit = "g"'),
        "command": (1000 + 1000 * flight.command[:, px4_order], "range = [1000, 2000]"),
        "speed": (flight.speed[:, px4_order] * 60 / (2 * np.pi), 'unit = "RPM"'),
    }
    top = 'time = { column = "t", unit = "µs" }\nmotor_order = "px4"'
    log = load_tables(tables, top, time=7e6 + flight.time_s * 1e6)
    assert_is_the_flight(log, flight)
    assert log.source["clocks"]["log"] == {"offset_s": 7.0, "rate": 1.0}
    assert json.loads(json.dumps(log.source))["column_map"]["gyro"]["unit"] == "deg/s"


@pytest.mark.parametrize("world", ["z-up", "ned"])
@pytest.mark.parametrize("body", ["flu", "frd"])
@pytest.mark.parametrize("in_other_frame", [False, True])
def test_frames(load_tables, flight, world, body, in_other_frame):
    their_world = UPSIDE_DOWN if world == "ned" else Rotation.identity()
    their_body = UPSIDE_DOWN if body == "frd" else Rotation.identity()
    rotation = their_world * flight.rotation * their_body.inv()
    velocity, gyro = their_world.apply(flight.velocity), their_body.apply(flight.gyro)
    tables = {
        "position": (their_world.apply(flight.position), 'unit = "m"'),
        "quaternion": (rotation.as_quat(scalar_first=True), 'order = "wxyz"'),
        "accel": (their_body.apply(flight.accel), 'unit = "m/s²"'),
        "velocity": (velocity, 'unit = "m/s"'),
        "gyro": (gyro, 'unit = "rad/s"'),
    }
    if in_other_frame:
        tables["velocity"] = (rotation.inv().apply(velocity), 'unit = "m/s", frame = "body"')
        tables["gyro"] = (rotation.apply(gyro), 'unit = "rad/s", frame = "world"')
    assert_is_the_flight(load_tables(tables, f'{TIME}world = "{world}"\nbody = "{body}"'), flight)


@pytest.mark.parametrize(
    ("spelling", "keys"),
    [("%Y-%m-%dT%H:%M:%S.%fZ", ""), ("%d.%m.%Y %H:%M:%S.%f", ', format = "%d.%m.%Y %H:%M:%S.%f"')],
)
def test_date_times_across_midnight(load_tables, tables, flight, spelling, keys):
    start = datetime(1970, 1, 1, 23, 59, 58)
    time = [(start + timedelta(seconds=time_s)).strftime(spelling) for time_s in flight.time_s]
    log = load_tables(
        tables, f'time = {{ column = "t", unit = "datetime"{keys} }}\nmotor_order = "crazyflie"', time
    )
    assert_is_the_flight(log, flight)
    assert log.source["clocks"]["log"]["offset_s"] == 86_398


def test_a_disarmed_output_is_a_stopped_motor(load_tables):
    pulses_us = np.tile([0.0, 900, 1000, 1500], (600, 1))
    motors = load_tables({"command": (pulses_us, "range = [1000, 2000]")}).recording.streams["motors"]
    assert motors["command"][0].tolist() == [0, 0, 0, 0.5]


@pytest.mark.parametrize(
    ("table", "factor", "without", "message"),
    [
        ("accel", 1 / 9.81, "", r"accel \(accel0, accel1, accel2\), read as m/s\^2.*looks like g"),
        ("accel", 1000 / 9.81, "", "looks like mg"),
        ("accel", (1, -1, -1), "", "points down"),
        ("gyro", 57.3, "", "attitude's own rate. It looks like deg/s"),
        ("gyro", 1 / 57.3, "", "gyro .*attitude's own rate"),
        ("gyro", 57.3, "quaternion", "gyro .*looks like deg/s"),
        ("gyro", 20, "quaternion", "would tumble"),
        ("gyro", (1, -1, 1), "", "runs against quaternion .* on y"),
        ("position", 1000, "", "position .*looks like mm"),
        ("position", 1 / 0.3048, "", "position .*looks like ft"),
        ("position", 1000, "velocity", "position .*looks like mm"),
        ("velocity", 1000, "", "velocity .*looks like mm/s"),
        ("velocity", 1000, "position", "velocity .*looks like mm/s"),
        ("velocity", (1, 1, -1), "", "runs against position .* on z"),
        ("quaternion", 32767, "", "not of length 1"),
        ("speed", 60 / (2 * np.pi), "", "speed .*looks like rpm"),
        ("command", 100, "", "runs from 40.* to 75, but its range is taken as 0 to 1"),
        ("command", 1 / 65535, "position", "its range is taken as 0 to 1"),
        ("command", 2000 / 65535, "", "yet the vehicle climbs"),
    ],
)
def test_what_physics_rules_out_is_refused(load_tables, tables, table, factor, without, message):
    tables[table] = (tables[table][0] * factor, tables[table][1])
    tables.pop(without, None)
    with pytest.raises(InputError, match=f"flight: .*{message}"):
        load_tables(tables)


def test_angles_in_degrees_are_refused(load_tables, flight):
    with pytest.raises(InputError, match=r"euler .*looks like deg"):
        load_tables({"euler": (np.degrees(flight.euler), 'unit = "rad"')})


@pytest.mark.parametrize(
    ("factor", "hint"), [(1000, "looks like ms"), (1e6, "like us"), (1e-3, ""), (10, "")]
)
def test_time_in_another_unit_is_refused(load_tables, tables, flight, factor, hint):
    with pytest.raises(InputError, match=f"no usable time: the column 't', read as s.*{hint}"):
        load_tables(tables, time=flight.time_s * factor)


def test_a_vehicle_at_rest_with_biased_sensors_is_no_alarm(load_tables, tables):
    noise = np.random.default_rng(0).normal(size=(600, 3))
    rest = {
        "position": 1e-4 * noise.cumsum(axis=0),
        "velocity": 0.05 + 0.02 * noise,
        "quaternion": Rotation.from_rotvec(1e-3 * noise).as_quat(),
        "gyro": 0.02 + 0.3 * noise,
        "accel": noise + np.array([0, 0, 9.81]),
        "command": np.zeros((600, 4)),
        "speed": np.zeros((600, 4)),
    }
    recording = load_tables({name: (rest[name], keys) for name, (_, keys) in tables.items()}).recording
    assert (recording.notes, recording.has("motors", "command", "speed")) == ((), True)


@pytest.mark.parametrize("with_attitude", [False, True])
def test_a_tumbling_fall_is_no_alarm(load_tables, flight, with_attitude):
    time_s, rate = flight.time_s[:150], np.array([30.0, 15, 5])
    tables = {
        "gyro": (np.tile(rate, (150, 1)), 'unit = "rad/s"'),
        "accel": (np.tile([1.5, 1, 0.5], (150, 1)), 'unit = "m/s^2"'),
    }
    if with_attitude:
        tables["quaternion"] = (Rotation.from_rotvec(time_s[:, None] * rate).as_quat(), 'order = "xyzw"')
    assert load_tables(tables, time=time_s).recording.notes == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "map.toml: no signal is mapped"),
        ('giro = { unit = "rad/s" }', "map.toml: unknown key 'giro'.*'gyro'"),
        ('gyro = { columns = ["wx", "wy", "wz"] }', "gyro.unit: missing"),
        ('gyro = { columns = ["wx", "wy", "wz"], unit = "m" }', "'m' is not one of rad/s"),
        ('gyro = { columns = ["wx", "wy"], unit = "rad/s" }', "gyro.columns: .*at least 3"),
        ('gyro = { columns = ["wx", "wy", "wy"], unit = "rad/s" }', "'wy' is used 2 times"),
        ('gyro = { columns = ["wx", "wy", "wz"], unit = "rad/s", frame = "world" }', "without an attitude"),
        ('gyro = { columns = ["p", "q", "wzz"], unit = "rad/s" }', "flight: no column 'p', 'q', 'wzz'"),
        ('speed = { columns = ["x", "y", "z", "qx"], unit = "rpm" }', "motor_order: missing"),
        ('motor_order = ["front left", "front left"]', "motor_order: give one of"),
        (
            'command = { columns = ["x", "y", "z", "qx"], range = [1, 0] }',
            "command.range: .*stopped motor first",
        ),
    ],
)
def test_a_wrong_map_names_the_key(load, idsia_columns, text, message):
    with pytest.raises(InputError, match=message):
        load(idsia_columns, TIME + text)
