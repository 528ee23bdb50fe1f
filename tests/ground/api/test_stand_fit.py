"""Stored sweeps, fitted into vehicle files."""

import contextlib

import pytest

from mirrorrig.ground import api
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from stand_bench import StandBench


@pytest.fixture
def swept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def swept(vehicle, until_point=None):
        trial = {"steps": 5, "hold_s": 1.0 if vehicle == "crazyflie21" else 0.6}
        with contextlib.closing(StandBench("crazyflie", tmp_path / "runs.zarr", vehicle, trial)) as bench:
            bench.start()
            bench.run(30, lambda: (bench.ground.last("progress") or {}).get("step") == (until_point or 99))
            bench.ground.say("stop")
            bench.finish()
        return bench.vehicle

    return swept


def test_a_sweep_recovers_the_true_coefficients_in_a_copy(swept):
    truth = swept("crazyflie21-brushless")
    result = api.calibrate_stand(from_run="sweep", vehicle="crazyflie21-brushless")
    copy = load_vehicle(result["vehicle_file"])
    assert copy.emulated and not result["warnings"]
    assert {each.key for each in copy.calibrations} >= {"thrust_coefficient", "torque_coefficient"}
    for key in ("thrust_coefficient", "torque_per_thrust_m", "top_speed_rad_s", "thrust_linearity"):
        assert getattr(copy, key) == pytest.approx(result[key], rel=1e-5)
        assert result[key] == pytest.approx(getattr(truth, key), rel=0.01)


def test_with_no_rotor_speed_it_gives_thrust_against_command(swept):
    truth = swept("crazyflie21")
    result = api.calibrate_stand(from_run="sweep")
    assert result["thrust_coefficient"] is None and "No rotor speed" in result["notes"][0]
    assert result["full_thrust_n"] == pytest.approx(
        truth.thrust_coefficient * truth.top_speed_rad_s**2, rel=0.01
    )
    assert result["thrust_linearity"] == pytest.approx(truth.thrust_linearity, abs=0.02)
    assert result["torque_per_thrust_m"] == pytest.approx(truth.torque_per_thrust_m, rel=0.02)


def test_a_sweep_that_was_stopped_says_so_and_fits_what_it_has(swept):
    truth = swept("crazyflie21-brushless", until_point=5)
    result = api.calibrate_stand(from_run="sweep")
    assert "ended early: the operator stopped it" in result["warnings"][0] and len(result["points"]) == 4
    assert result["thrust_coefficient"] == pytest.approx(truth.thrust_coefficient, rel=0.03)
