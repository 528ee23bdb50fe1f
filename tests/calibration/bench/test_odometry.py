import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.rover.vehicle_file import load_rover
from rover_files import drive_columns, save_csv
from synthetic_drives import Truth, circling, straight, synthetic_drive

TRUTH = Truth(slip=0.002)
TRUE_VALUES = [*TRUTH.radii_m, TRUTH.track_m, TRUTH.gyro_bias_rad_s]
DRIVE = synthetic_drive(0, 20.0, truth=TRUTH)
COLUMNS = drive_columns(DRIVE)
FILE = '# Ours.\nplatform = "rover"\nwheel_radius_m = 0.05\ntrack_width_m = 0.25\nticks_per_turn = 1920\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mirrorrig.ground.api.common.calibrating.render_calibration", lambda told: "")
    (tmp_path / "mine.toml").write_text(FILE)
    return tmp_path


def calibrated(columns, **options):
    return api.calibrate_odometry(save_csv("drive.csv", columns), **{"vehicle": "mine.toml"} | options)


def numbers(told):
    return [*told["wheel_radius_m"], told["track_width_m"], told["gyro_bias_rad_s"]]


def test_a_marker_off_the_axle_and_a_late_clock_change_nothing(stored, folder):
    truth = Truth(slip=0.002, marker=(0.08, -0.04, 0.4), mocap_late_s=0.12)
    run = stored(folder / "store", "drive", synthetic_drive(0, 30.0, truth=truth), platform="rover")
    told = api.calibrate_odometry(run, vehicle="mine.toml", store=folder / "store")
    for value, true in zip(told["values"], TRUE_VALUES, strict=False):
        assert value["low"] < true < value["high"]
    rover = load_rover("mine.toml")
    assert [*rover.wheel_radius_m, rover.track_width_m] == pytest.approx(TRUE_VALUES[:3], rel=0.005)
    assert rover.measurement("wheel_radius_m", 1).earlier == 0.05
    assert (folder / "mine.toml").read_text().startswith("# Ours.")


def test_an_emulated_run_never_changes_a_real_file(stored, folder):
    run = stored(folder / "store", "drive", DRIVE, platform="rover", emulated=True)
    assert api.calibrate_odometry(run, vehicle="mine.toml", store=folder / "store")["vehicle_file"] is None
    assert (folder / "mine.toml").read_text() == FILE


def _wrapped(ticks):
    return (ticks + 20_000 + 2**15) % 2**16 - 2**15


LEFT, RIGHT, HEADING = COLUMNS["left_ticks"], COLUMNS["right_ticks"], COLUMNS["theta"]
SAVED_OTHERWISE = {
    "16-bit counters": {"left_ticks": _wrapped(LEFT), "right_ticks": _wrapped(RIGHT)},
    "ticks a row": {"left_ticks": np.diff(LEFT, prepend=0), "right_ticks": np.diff(RIGHT, prepend=0)},
    "a board that resets": {"left_ticks": LEFT - LEFT[200] * (LEFT[200] <= LEFT)},
    "one encoder reversed": {"right_ticks": -RIGHT},
    "degrees, unnamed": {"theta": np.degrees(HEADING) % 360, "gyro_z": np.degrees(COLUMNS["gyro_z"])},
    "zeros where it was hidden": {
        name: np.where(abs(COLUMNS["time"] - 6) < 0.7, 0, COLUMNS[name]) for name in ("x", "y", "theta")
    },
    "a quaternion": {"theta": None, "qz": np.sin(HEADING / 2), "qw": np.cos(HEADING / 2)},
    "mm beside odometry's own pose": {
        "x": 2 * COLUMNS["x"],
        "y": 2 * COLUMNS["y"],
        "Vicon X (mm)": 1000 * COLUMNS["x"],
        "Vicon Y (mm)": 1000 * COLUMNS["y"],
    },
}


@pytest.mark.parametrize("name", SAVED_OTHERWISE)
def test_files_as_people_save_them_give_the_truth(name):
    columns = {key: each for key, each in (COLUMNS | SAVED_OTHERWISE[name]).items() if each is not None}
    told = numbers(calibrated(columns))
    assert told[:3] == pytest.approx(TRUE_VALUES[:3], rel=0.01)
    assert told[3] == pytest.approx(TRUTH.gyro_bias_rad_s, abs=0.003)


@pytest.mark.parametrize(
    ("plan", "untold"), [(straight, ["track_width_m"]), (circling, ["wheel_radius_m", "track_width_m"])]
)
def test_what_a_drive_cannot_tell_is_said_and_left_alone(plan, untold):
    told = calibrated(drive_columns(synthetic_drive(0, 20.0, plan, TRUTH)))
    assert told["untold"] == untold and told["track_width_m"] is None
    assert "track width" in told["warnings"][0]
    assert load_rover("mine.toml").track_width_m == 0.25


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"left_ticks": RIGHT, "right_ticks": LEFT}, {}, "Left and right are swapped"),
        ({"x": 1000 * COLUMNS["x"], "y": 1000 * COLUMNS["y"]}, {}, "units of the wheels and of x and y"),
        ({"time": 1000 * COLUMNS["time"]}, {}, "--unit time="),
        ({}, {"vehicle": None}, "--ticks-per-turn"),
    ],
)
def test_a_file_that_cannot_be_right_is_refused(change, options, cause, folder):
    with pytest.raises(InputError, match=cause):
        calibrated(COLUMNS | change, **options)
    assert (folder / "mine.toml").read_text() == FILE
