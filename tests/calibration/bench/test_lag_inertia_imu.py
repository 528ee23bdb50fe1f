from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lsim

import synthetic_benches as benches
from mirrorrig.calibration.bench.lag import fit_lag
from mirrorrig.ground import api
from mirrorrig.models.core.signals import Recording, standard_stream
from real_benches import CASES
from shared_files import shared

BIFILAR = {"mass": "800g", "length": 1.2, "spacing": "200mm"}


def bifilar_inertia(period_s):
    return 0.8 * 9.80665 * (0.2 * period_s) ** 2 / (16 * np.pi**2 * 1.2)


@pytest.fixture
def real_files():
    return shared("data/bench")


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.part}-{Path(case.file).stem}")
def test_real_files_give_the_independent_values(real_files, case):
    told = case.run(real_files)
    found = {each["key"]: each["value"] for each in told["values"] if each["key"] in case.references}
    assert found == pytest.approx(case.references, rel=case.tolerance, abs=0)
    assert case.part != "lag" or "pause in the log" in told["warnings"][0]


def test_lags_and_dead_time_come_from_a_file_in_milliseconds(saved):
    (time_s, command, speed), truth = benches.steps(np.random.default_rng(3), (), count=4)
    file = saved({"t": 1000 * time_s, "throttle": command, "rpm": speed})
    with pytest.raises(api.InputError, match="--unit time=UNIT"):
        api.calibrate_lag(file)
    told = api.calibrate_lag(file, units={"time": "ms"})
    assert {key: told[key] for key in truth} == pytest.approx(truth, rel=0.05, abs=0.001)
    assert told["warnings"] == []


def test_a_motor_that_rings_is_warned_of_and_a_ramp_is_refused():
    time_s = np.arange(0, 6, 0.004)
    command = 0.4 + 0.3 * (time_s % 3 > 1.5)
    speed = 0.4 + lsim(([900], [1, 15, 900]), command - 0.4, time_s)[1]
    assert any("badly" in warning for warning in fit_lag(time_s, command, speed).warnings)
    with pytest.raises(api.InputError, match="never jumps"):
        fit_lag(time_s, time_s, time_s)


def test_a_wide_swing_is_found_between_the_hands_that_start_and_stop_it(saved):
    random = np.random.default_rng(0)
    time_s, gyro = benches.swing(random, 1.7, widest_rad=0.4)
    before_s, after_s = np.arange(-8, 0, 0.03), time_s[-1] + np.arange(0.03, 6, 0.03)
    handled = [
        np.cumsum(random.normal(0, 0.2, len(each))) * (np.abs(each) > 3) for each in (before_s, after_s)
    ]
    time_s, gyro = np.r_[before_s, time_s, after_s], np.r_[handled[0], gyro, handled[1]]
    file = saved({"time (s)": time_s, "gx (deg/s)": np.sin(time_s), "gy (deg/s)": np.degrees(gyro)})
    told = api.calibrate_inertia(file, **BIFILAR)
    assert told["inertia_kg_m2"] == [None, pytest.approx(bifilar_inertia(1.7), rel=0.003), None]
    assert told["warnings"] == []


def test_noise_is_no_swing_and_a_swaying_one_is_warned_of(saved):
    time_s = np.arange(0, 30, 0.02)
    with pytest.raises(api.InputError, match="no steady swing"):
        noise = np.random.default_rng(0).normal(size=len(time_s))
        api.calibrate_inertia(saved({"time_s": time_s, "wz": noise}), **BIFILAR)
    swaying = np.sin(3 * time_s) + 0.3 * np.sin(4.4 * time_s)
    assert (
        "badly" in api.calibrate_inertia(saved({"time_s": time_s, "wz": swaying}), **BIFILAR)["warnings"][0]
    )


def test_a_rod_hung_by_its_end_has_a_twelfth_of_mass_times_length_squared():
    period_s = 2 * np.pi * np.sqrt(2 * 0.6 / (3 * 9.80665))
    told = api.calibrate_inertia(
        period=10 * period_s, swings=10, axis="Pitch", mass=0.5, pivot_distance="30cm"
    )
    assert told["inertia_kg_m2"][1] == pytest.approx(0.5 * 0.6**2 / 12)
    with pytest.raises(api.InputError, match="whole swing"):
        api.calibrate_inertia(period=period_s / 2, axis="y", mass=0.5, pivot_distance=0.3)


def test_a_miscounted_swing_is_left_out():
    told = api.calibrate_inertia(
        period=[20.0, 20.05, 19.95, 20.02, 19.98, 22], swings=10, axis="z", **BIFILAR
    )
    assert told["inertia_kg_m2"][2] == pytest.approx(bifilar_inertia(2.0))
    assert "22 s lies far" in told["warnings"][0]


@pytest.mark.parametrize("typed", [0.82, "0,82", "820 g", "0.82KG", "820+-4.1g", "820g ± 0.0041kg"])
def test_typed_readings_may_carry_a_unit_and_a_tolerance(typed):
    (mass,) = api.calibrate_geometry(mass=typed)["values"]
    assert (mass["low"], mass["value"], mass["high"]) == pytest.approx((0.8159, 0.82, 0.8241))


@pytest.mark.parametrize("typed", ["820", "1,250g", "-1", "nan", "heavy", "0.8m", "0.8+-2", ["0.8", "8"], []])
def test_a_doubtful_reading_is_refused(typed):
    with pytest.raises(api.InputError, match="--mass"):
        api.calibrate_geometry(mass=typed)


def test_the_imu_is_measured_where_it_rests_and_an_emulated_run_changes_no_file(stored):
    recording, truth = benches.rest(np.random.default_rng(0), ("outliers",))
    stored("runs.zarr", "sat", recording, emulated=True)
    Path("mine.toml").write_text(text := "mass_kg = 1.0\narm_length_m = 0.2\n")
    told = api.calibrate_imu("sat", level=True, vehicle="mine.toml", store="runs.zarr")
    for (key, index), true in truth.items():
        assert told[key][index] == pytest.approx(true, abs=0.1 * truth[key.replace("bias", "noise"), index])
    assert told["emulated"]
    assert Path("mine.toml").read_text() == text


def test_a_tilt_is_no_bias_a_warming_gyro_is_warned_of_and_turning_motors_are_no_rest(stored):
    time_s, random = np.arange(0, 20, 0.01), np.random.default_rng(0)
    gyro = random.normal(0, 0.002, (2000, 3)) + np.outer(time_s, [0.0005, 0, 0])
    accel = random.normal(0, 0.02, (2000, 3)) + 9.90665 * np.array([0.6, 0, 0.8])
    streams = {"imu": standard_stream("imu", time_s, gyro=gyro, accel=accel)}
    told = api.calibrate_imu(stored("runs.zarr", "tilted", Recording(streams)), store="runs.zarr")
    assert told["accel_bias_upward_m_s2"] == pytest.approx(0.1, abs=0.002)
    assert [warning[:14] for warning in told["warnings"]] == ["Gyro, x drifts"]
    with pytest.raises(api.InputError, match="tilted by 37°"):
        api.calibrate_imu("tilted", level=True, store="runs.zarr")
    streams["motors"] = standard_stream("motors", time_s, command=np.full((2000, 4), 0.5))
    with pytest.raises(api.InputError, match="never stands still"):
        api.calibrate_imu(stored("runs.zarr", "hover", Recording(streams)), store="runs.zarr")
