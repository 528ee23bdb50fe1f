import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.models.core import references
from mirrorrig.models.quadrotor.settings import Sensors
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle

TRUTH = load_vehicle("quad-1kg").parameters()
NOISY = Sensors(gyro_noise=0.02, accel_noise=0.3)
GEOMETRY = "mass_kg = 1.0  # weighed\narm_length_m = 0.18\n"


@pytest.fixture
def calibrate(tmp_path, stored):
    def calibrate(recording, text=GEOMETRY, **attributes):
        (tmp_path / "quad.toml").write_text(text)
        run = stored(tmp_path / "runs", "flight", recording, **attributes)
        places = {
            "vehicle": tmp_path / "quad.toml",
            "store": tmp_path / "runs",
            "out": tmp_path / "plot.html",
        }
        return api.calibrate_flight(run, **places), load_vehicle(tmp_path / "quad.toml")

    return calibrate


def rolling_only_after_a_long_hover(time_s):
    sway = 0.003 * np.sin(2 * np.pi * 2.5 * time_s) * np.exp(-(((time_s - 16) / 3) ** 4))
    return sway[:, None] * (0, 1, 0, 0)


def test_quiet_hover_noise_in_both_variables_and_knocks_with_one_axis_shaken(calibrate, record, altered):
    rng = np.random.default_rng(0)
    recording = record(
        TRUTH, references.smooth_path(rolling_only_after_a_long_hover, 22.0), 500, sensors=NOISY
    )
    recording = altered(recording, ["motors/command"], lambda _, u: u + rng.normal(0, 0.004, u.shape))
    recording = altered(recording, ["motors/speed"], lambda *_: None)
    knocked = altered(
        recording,
        ["imu/gyro"],
        lambda t, gyro: (
            gyro + sum(6 * np.exp(-(((t - at_s) / 0.02) ** 2)) for at_s in (6, 16.2, 21))[:, None]
        ),
    )
    torque = knocked.streams["motors"]["command"] ** 2 @ (-1, -1, 1, 1) * 5.2e-6 * 1200**2 * 0.18 / np.sqrt(2)
    spin = np.gradient(knocked.streams["imu"]["gyro"][:, 0], 0.002)
    assert abs(spin @ torque / (spin @ spin)) < 0.5 * 0.0075  # the trap: least squares misses by far

    told, vehicle = calibrate(knocked)
    (roll,) = told["values"]
    assert (roll["key"], roll["index"]) == ("inertia_kg_m2", 0)
    assert roll["low"] < 0.0075 < roll["high"] < 2.5 * roll["low"]
    assert roll["value"] == pytest.approx(0.0075, rel=0.15)
    assert {"authority_y", "authority_z", "motor_time_constant"} <= set(told["untold"])
    assert "rock it forwards and back" in " ".join(told["notes"])
    assert vehicle.inertia_kg_m2 is None and vehicle.motor_time_constant_s is None
    (series,) = [each for each in told["residuals"] if each["title"] == "Roll acceleration"]
    assert not series["used"][np.abs(series["residual"]).argmax()]


def test_an_identify_flight_fills_the_file_as_a_flights_values_and_leaves_the_benchs(calibrate, record):
    bench = (
        "torque_per_thrust_m = 0.015\nmotor_time_constant_s = 0.041\n"
        '[[calibrations]]\nkey = "motor_time_constant_s"\n'
        'value = 0.041\nlow = 0.04\nhigh = 0.042\npart = "lag"\n'
        '[[calibrations]]\nkey = "torque_per_thrust_m"\n'
        'value = 0.015\nlow = 0.0149\nhigh = 0.0151\npart = "thrust"\n'
    )
    _, vehicle = calibrate(record(TRUTH, references.excitation(), 500, sensors=NOISY), GEOMETRY + bench)
    assert vehicle.inertia_kg_m2 == pytest.approx(TRUTH.inertia[0], rel=0.1)
    assert vehicle.thrust_coefficient == pytest.approx(5.2e-6, rel=0.03)
    assert vehicle.measurement("inertia_kg_m2", 1).part == "flight"
    assert (vehicle.motor_time_constant_s, vehicle.torque_per_thrust_m) == (0.041, 0.015)


def test_a_wrong_motor_order_changes_no_file(calibrate, record, altered, tmp_path):
    recording = record(TRUTH, references.excitation(8.0), sensors=NOISY)
    with pytest.raises(api.InputError, match="motor order"):
        calibrate(altered(recording, ["motors/command"], lambda _, command: command[:, ::-1]))
    assert (tmp_path / "quad.toml").read_text() == GEOMETRY


def test_a_simulated_flight_changes_no_real_vehicles_file(calibrate, record):
    told, vehicle = calibrate(record(TRUTH, references.excitation(6.0), sensors=NOISY), kind="simulated")
    assert told["values"] and told["emulated"] and not vehicle.calibrations
