"""The public logs, against the figures that come with them."""

import hashlib

import numpy as np
import pandas
import pytest

from mirrorrig.logs.importers import read_log
from mirrorrig.models.core.errors import InputError

MELON = "idsia/test/melon_20251017_run1.csv"
CIRCLE = "nanobench/B2_circle_fast_rep1.csv"


@pytest.mark.parametrize(
    ("name", "rows", "duration_s", "thrust_coefficient"),
    [
        ("train/chirp_20251017_run1.csv", 6000, 59.99, 3.719e-8),
        ("train/random_20251017_run1.csv", 6000, 59.99, 3.708e-8),
        ("train/random_20251017_run2.csv", 6000, 59.99, 3.711e-8),
        ("train/square_20251017_run1.csv", 1900, 18.99, 3.790e-8),
        ("test/melon_20251017_run1.csv", 6499, 64.98, 3.714e-8),
        ("test/melon_20251017_run2.csv", 6499, 64.98, 3.710e-8),
    ],
)
def test_idsia(flights, name, rows, duration_s, thrust_coefficient):
    recording = read_log(flights / "idsia" / name).recording
    assert recording.notes == ()
    assert {len(stream.time_s) for stream in recording.streams.values()} == {rows}
    assert recording.duration_s == pytest.approx(duration_s)
    squares = np.sum(recording.streams["motors"]["speed"] ** 2, axis=1)
    thrust_n = 0.045 * recording.streams["imu"]["accel"][:, 2]
    assert thrust_n @ squares / (squares @ squares) == pytest.approx(thrust_coefficient, rel=3e-4)


def test_the_idsia_prerelease_is_read_by_column_name(flights):
    path = flights / "idsia/prerelease/square_20251017_run2.csv"
    table, streams = pandas.read_csv(path), read_log(path).recording.streams
    for stream, signal, columns in [
        ("state", "attitude", ["qw", "qx", "qy", "qz"]),
        ("imu", "accel", ["ax_body", "ay_body", "az_body"]),
        ("reference", "position", ["x_r", "y_r", "z_r"]),
    ]:
        np.testing.assert_allclose(streams[stream][signal], table[columns], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "rows", "duration_s", "rows_aloft", "median_pwm"),
    [
        ("B3_figure8_medium_rep1.csv", 2476, 24.76, 1680, [55157, 53780, 54431, 59014]),
        ("B2_circle_fast_rep1.csv", 2674, 26.76, 1879, [56901, 54557, 55328, 59675]),
    ],
)
def test_nanobench(flights, name, rows, duration_s, rows_aloft, median_pwm):
    recording = read_log(flights / "nanobench" / name).recording
    streams = recording.streams
    aloft = streams["state"]["position"][:, 2] > 0.25
    assert (len(aloft), aloft.sum()) == (rows, rows_aloft)
    assert recording.duration_s == pytest.approx(duration_s, abs=0.005)
    assert np.median(streams["motors"]["command"][aloft], axis=0) * 65535 == pytest.approx(median_pwm, abs=1)
    assert streams["imu"]["accel"][:100, 2].mean() == pytest.approx(9.81, abs=0.05)
    assert [note.split(":")[0] for note in recording.notes] == ["reference"]
    # Neither the zeros on the ground nor the samples blended with them are a reference.
    reference = streams["reference"]["position"]
    assert np.isnan(reference[:200]).all()
    assert np.isfinite(reference[250:2100]).all()
    assert np.nanmin(reference[:, 2]) >= 0.039


@pytest.mark.parametrize(
    ("name", "records", "logged_s", "poses", "mass_kg", "thrust_coefficient"),
    [
        ("usd-imrclab/jana02", 3900, 7.717, 426, 0.0347, 2.00e-8),
        ("usd-imrclab/jana30", 6425, 12.742, 687, None, None),
        ("usd-imrclab/eckart22", 3164, 6.289, 631, 0.037, 3.71e-8),
        ("usd-arpl/log10", 50496, 50.007, None, None, None),
    ],
)
def test_usd(flights, name, records, logged_s, poses, mass_kg, thrust_coefficient):
    streams = read_log(flights / name).recording.streams
    imu = streams["imu"]
    assert len(imu.time_s) == records
    assert np.ptp(imu.time_s) == pytest.approx(logged_s * 85 / 84, abs=0.001)
    assert (len(streams["mocap"].time_s) if "mocap" in streams else None) == poses
    assert np.isfinite([imu["gyro"], imu["accel"]]).all()  # log10 ends in a tumble, which is real
    if mass_kg:
        squares = np.sum(streams["motors"]["speed"] ** 2, axis=1)
        assert mass_kg * imu["accel"][:, 2].mean() / squares.mean() == pytest.approx(
            thrust_coefficient, rel=5e-3
        )


def test_a_faulty_speed_sensor_is_left_out_and_named(flights):
    recording = read_log(flights / "usd-imrclab/jana30").recording
    assert np.isnan(recording.streams["motors"]["speed"]).mean(axis=0).tolist() == [1, 0, 0, 0]
    assert any("motor 1 (front right)" in note for note in recording.notes)


def test_the_source_depends_on_the_bytes_and_not_on_the_name(flights, load):
    content = (flights / "usd-imrclab/jana02").read_bytes()
    source = read_log(flights / "usd-imrclab/jana02").source
    assert (source["file"], source["sha256"]) == ("jana02", hashlib.sha256(content).hexdigest())
    assert load(content).source == {**source, "file": "flight"}


@pytest.mark.parametrize("rows", [slice(0, 190), slice(150, 300), slice(2250, 2400), slice(2300, None)])
def test_waiting_taking_off_and_landing_raise_no_alarm(flights, load, rows):
    header, *lines = (flights / CIRCLE).read_text().splitlines(keepends=True)
    state = load(header + "".join(lines[rows])).recording.streams["state"]
    assert np.isfinite(state["position"]).sum() == 3 * len(lines[rows])


@pytest.mark.parametrize(
    ("name", "columns", "factor", "message"),
    [
        (MELON, "^a._body", 1 / 9.81, "accel .*looks like g"),
        (MELON, "^w.$", 57.3, "gyro .*looks like deg/s"),
        (MELON, "^[xyz]$", 1000, "position .*looks like mm"),
        (MELON, "_rads", 9.549, "speed .*looks like rpm"),
        (CIRCLE, "imu_acc", 9.81, r"accel .*looks like m/s\^2"),
        (CIRCLE, "imu_gyro", 57.3, "gyro .*looks like deg/s"),
        (CIRCLE, "^t$", 1000, "no usable time.*looks like ms"),
        (CIRCLE, "motor_motor", 1 / 65535, "command .*0 to 65535"),
    ],
)
def test_a_wrong_unit_in_a_real_log_is_named(flights, load, name, columns, factor, message):
    table = pandas.read_csv(flights / name, nrows=1200)
    table[table.filter(regex=columns).columns] *= factor
    with pytest.raises(InputError, match=message):
        load(table.to_csv(index=False))
