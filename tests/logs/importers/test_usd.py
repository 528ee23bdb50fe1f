import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mirrorrig.models.core.errors import InputError

PERIODIC = 0xFFFF
GYRO = "gyro.x(f) gyro.y(f) gyro.z(f)"
MOTORS = "motor.m1(H) motor.m2(H) motor.m3(H) motor.m4(H)"
RPM = "rpm.m1(H) rpm.m2(H) rpm.m3(H) rpm.m4(H)"
RECORD_BYTES = 22  # of GYRO, in version 2


def usd_file(events, records, version=2):
    """`events` maps an id to a name and its variables; a record is an id, a time and the values."""
    content = b"\xbc" + struct.pack("<HH", version, len(events))
    for key, (name, variables) in events.items():
        content += struct.pack("<H", key) + name.encode() + b"\0" + struct.pack("<H", len(variables.split()))
        content += "".join(f"{variable}\0" for variable in variables.split()).encode()
    for key, ticks, values in records:
        letters = "".join(variable[-2] for variable in events[key][1].split())
        content += struct.pack(f"<H{' IQ'[version]}{letters}", key, round(ticks), *values)
    return content + struct.pack("<I", zlib.crc32(content))


def periodic_file(variables, rows, step=2000, version=2):
    records = [(PERIODIC, 5_000_000 + index * step, row) for index, row in enumerate(rows)]
    return usd_file({PERIODIC: ("fixedFrequency", variables)}, records, version)


COUNTING = periodic_file(GYRO, [(index, 0, 0) for index in range(1000)])


def counts(log):
    return np.degrees(log.recording.streams["imu"]["gyro"][:, 0]).round().tolist()


@pytest.mark.parametrize(("version", "step", "offset_s"), [(1, 2, 5000), (2, 2000, 5)])
def test_both_versions_come_out_in_si(load, version, step, offset_s):
    variables = f"{GYRO} acc.x(f) acc.y(f) acc.z(f) {MOTORS} {RPM} pm.vbatMV(H) gyro.x(f)"
    row = (180, -90, 0, 0, 0.5, 1, 0, 13107, 65535, 65535, 0, 6000, 6000, 65535, 3700, 180)
    log = load(periodic_file(variables, [row] * 200, step, version))
    streams = log.recording.streams
    assert (log.format, list(streams)) == ("crazyflie-usd", ["imu", "motors", "battery"])
    assert log.source["clocks"] == {"log": {"offset_s": offset_s, "rate": 1.0}}
    np.testing.assert_allclose(streams["imu"].time_s, np.arange(200) * 0.002)
    np.testing.assert_allclose(streams["imu"]["gyro"][0], [np.pi, -np.pi / 2, 0])
    np.testing.assert_allclose(streams["imu"]["accel"][0], [0, 4.903325, 9.80665])
    np.testing.assert_allclose(streams["motors"]["command"][0], [0, 0.2, 1, 1])
    np.testing.assert_allclose(streams["motors"]["speed"][0], [0, 200 * np.pi, 200 * np.pi, np.nan])
    assert streams["battery"]["voltage"][0] == pytest.approx(3.7)


def test_compressed_variables(load):
    names = "x y z vx vy vz rateRoll ratePitch rateYaw"
    variables = " ".join(f"stateEstimateZ.{name}(h)" for name in names.split()) + " stateEstimateZ.quat(I)"
    # y is the largest part; x is −0.5, z is 0 and w is 0.1.
    packed = 1 << 30 | (512 + round(511 * 2**0.5 * 0.5)) << 20 | round(511 * 2**0.5 * 0.1)
    row = (1000, -2000, 500, 100, 200, -300, 10, 20, 30, packed)
    streams = load(periodic_file(variables, [row] * 9)).recording.streams
    np.testing.assert_allclose(streams["state"]["position"][0], [1, -2, 0.5])
    np.testing.assert_allclose(streams["state"]["velocity"][0], [0.1, 0.2, -0.3])
    np.testing.assert_allclose(streams["state"]["attitude"][0], [0.1, -0.5, 0.74**0.5, 0], atol=1e-3)
    np.testing.assert_allclose(streams["imu"]["gyro"][0], [0.01, -0.02, 0.03])


def test_the_firmware_negates_pitch(load):
    variables = "stabilizer.roll(f) stabilizer.pitch(f) stabilizer.yaw(f)"
    attitude = load(periodic_file(variables, [(10, 20, 30)] * 9)).recording.streams["state"]["attitude"]
    angles = Rotation.from_quat(attitude[0], scalar_first=True).as_euler("xyz", degrees=True)
    np.testing.assert_allclose(angles, [10, -20, 30])


def test_each_event_keeps_its_own_times_on_one_clock(load):
    events = {
        PERIODIC: ("fixedFrequency", "ctrltarget.x(f) ctrltarget.y(f) ctrltarget.z(f) ctrltarget.yaw(f)"),
        3: ("estPose", " ".join(f"locSrv.{name}(f)" for name in ["x", "y", "z", "qx", "qy", "qz", "qw"])),
    }
    records = [(PERIODIC, 1_005_000 + index * 10_000, (0, 0, index >= 50, 90)) for index in range(100)]
    records += [(3, 1_000_000 + index * 20_000, (1, 2, 3, 0, 0, 0, 0)) for index in range(50)]
    streams = load(usd_file(events, sorted(records, key=lambda record: record[1]))).recording.streams
    mocap, reference = streams["mocap"], streams["reference"]
    assert (mocap.time_s[:2].tolist(), reference.time_s[0]) == ([0, 0.02], 0.005)
    assert list(mocap.signals) == ["position"]  # a lone marker has no attitude
    assert np.isnan(reference["position"][:50]).all()
    assert (reference["position"][60:] == (0, 0, 1)).all()
    assert reference["heading_rate"][60] == pytest.approx(np.pi / 2)


@pytest.mark.parametrize(
    ("period_ms", "version"), [(1, 2), (2, 2), (4, 2), (20, 2), (100, 2), (1, 1), (10, 1)]
)
@pytest.mark.parametrize("rate", [1, 84 / 85])
def test_a_slow_clock_is_corrected_and_a_right_one_left_alone(load, period_ms, version, rate):
    step = period_ms * rate * 1.001 * (1000 if version == 2 else 1)  # the IMU's oscillator is a little off
    recording = load(periodic_file(GYRO, [(0, 0, 0)] * 1001, step, version)).recording
    assert recording.duration_s == pytest.approx(period_ms * 1.001, rel=1e-3)
    assert any("85/84" in note for note in recording.notes) == (rate != 1)


def test_jitter_that_hides_the_slow_clock_from_the_median(load):
    ticks = np.cumsum([2000, 2000, 2000, 1906] * 100)
    content = usd_file({PERIODIC: ("fixedFrequency", GYRO)}, [(PERIODIC, tick, (0, 0, 0)) for tick in ticks])
    assert load(content).source["clocks"]["log"]["rate"] == 84 / 85


def test_a_period_that_fits_neither_clock_is_said(load):
    (note,) = load(periodic_file(GYRO, [(0, 0, 0)] * 500, step=2500)).recording.notes
    assert "left as logged" in note


@pytest.mark.parametrize("tail", [b"", bytes(5000), b"\xff" * 5000, COUNTING[100:3000]], ids=len)
@pytest.mark.parametrize("extra_bytes", [0, 3, 15])
def test_a_log_cut_short_imports_up_to_the_cut(load, extra_bytes, tail):
    log = load(COUNTING[: -4 - 400 * RECORD_BYTES + extra_bytes] + tail)
    assert counts(log) in (list(range(599)), list(range(600)))
    assert [note[:20] for note in log.recording.notes] == ["The log is cut short"]


@pytest.mark.parametrize(
    "filler", [b"", bytes(2211), b"\xff" * 2211, np.random.default_rng(1).bytes(999)], ids=len
)
def test_both_sides_of_a_damaged_stretch_are_read(load, filler):
    start = len(COUNTING) - 4 - 700 * RECORD_BYTES - 9
    log = load(COUNTING[:start] + filler + COUNTING[start + 2211 :])
    assert {*range(299), *range(402, 1000)} <= set(counts(log)) <= {*range(299), *range(400, 1000)}
    assert "damaged, and these times are lost: 0.60 to 0.80 s" in log.recording.notes[0]
    assert len(log.recording.streams["imu"].gaps()) == 1


def test_a_bad_checksum_is_said(load):
    log = load(COUNTING[:-1] + bytes([COUNTING[-1] ^ 1]))
    assert counts(log) == list(range(1000))
    assert ["CRC" in note for note in log.recording.notes] == [True]
    assert load(COUNTING).recording.notes == ()


def test_a_pause_in_logging_is_a_gap_and_not_damage(load):
    ticks = [1e6 + index * 2000 + 60e6 * (index >= 200) for index in range(400)]
    content = usd_file({PERIODIC: ("fixedFrequency", GYRO)}, [(PERIODIC, tick, (0, 0, 0)) for tick in ticks])
    recording = load(content[:-4]).recording
    assert len(recording.streams["imu"].time_s) == 400
    assert recording.notes[1:] == ("imu: no samples from 0.40 to 60.40 s.",)


@pytest.mark.parametrize(
    ("reading", "bad_share"),
    [
        (lambda index: 10_000, 1),
        (lambda index: 0 if 100 <= index < 200 else 20_000, 0.1),
        (lambda index: 17_000, 0),
        (lambda index: 20_000 - 40 * max(300 - abs(index - 500), 0), 0),
    ],
    ids=["misses a blade", "drops out", "a weak rotor", "a manoeuvre"],
)
def test_speed_sensors_are_judged_against_each_other(load, reading, bad_share):
    rows = [(*[40_000] * 4, 20_000, 20_000, reading(index), 20_000) for index in range(1000)]
    recording = load(periodic_file(f"{MOTORS} {RPM}", rows)).recording
    assert np.isnan(recording.streams["motors"]["speed"]).mean(axis=0).tolist() == [0, 0, bad_share, 0]
    assert any("motor 3 (rear left)" in note for note in recording.notes) == (bad_share > 0)


@pytest.mark.parametrize("rpm", [0, 65535])
def test_speeds_with_no_sensor_are_absent_and_not_zeros(load, rpm):
    recording = load(periodic_file(f"{MOTORS} {RPM}", [[40_000] * 4 + [rpm] * 4] * 200)).recording
    assert list(recording.streams["motors"].signals) == ["command"]


def test_the_deck_s_speeds_serve_when_the_motors_report_none(load):
    variables = " ".join(f"motor.m{motor}_rpm(H)" for motor in "1234") + f" {RPM}"
    motors = load(periodic_file(variables, [[65535] * 4 + [6000] * 4] * 9)).recording.streams["motors"]
    np.testing.assert_allclose(motors["speed"], 200 * np.pi)


def test_a_signal_logged_in_part_is_named(load):
    recording = load(periodic_file(f"{GYRO} stateEstimate.z(f)", [(0, 0, 0, 1)] * 200)).recording
    assert recording.notes == ("state/position is left out: the log lacks stateEstimate.x, stateEstimate.y.",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xbc\x03\x00" + COUNTING[3:], "version 3"),
        (COUNTING[:30], "header is damaged"),
        (periodic_file(GYRO, []), "no samples"),
        (periodic_file("baro.asl(f)", [(1,)] * 9), r"baro\.asl.*config\.txt"),
    ],
    ids=len,
)
def test_a_useless_file_is_refused(load, content, message):
    with pytest.raises(InputError, match=f"flight: .*{message}"):
        load(content)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 900), st.integers(0, 30), st.binary(max_size=30)), max_size=3))
def test_any_damage_gives_a_sound_recording_or_a_message(load, edits):
    content = bytearray(periodic_file(GYRO, [(1, 2, 3)] * 40))
    for start, length, replacement in edits:
        content[start : start + length] = replacement
    with suppress(InputError):
        imu = load(bytes(content)).recording.streams["imu"]
        assert imu.time_s[0] == 0
        assert (np.diff(imu.time_s) > 0).all()
        assert not (np.abs(imu["gyro"]) > 70).any()
