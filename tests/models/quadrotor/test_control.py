import numpy as np
import pytest

from mirrorrig.models.core import references
from mirrorrig.models.core.seeds import member_seeds
from mirrorrig.models.quadrotor.disturbances import (
    Disturbances,
    with_battery_sag,
    with_payload,
    with_weak_rotor,
)
from mirrorrig.models.quadrotor.fleet import Fleet, Setup
from mirrorrig.models.quadrotor.population import STANDARD, draw_sensors, draw_vehicles
from mirrorrig.models.quadrotor.settings import OuterGains
from mirrorrig.models.quadrotor.simulator import Change, simulate


def rate_loop(vehicle, thrust, rates, seconds):
    fleet = Fleet(Setup(vehicle.dynamics()), [references.hover(1.0)], member_seeds(0, "test", 1))
    fleet.write("thrust_command", thrust)
    fleet.write("rate_command", rates)
    fleet.advance(round(seconds * 500) + 1, by_outer_loop=False)
    return fleet


def test_k_theta_makes_any_vehicle_with_instant_motors_a_first_order_system(quad):
    odd = with_weak_rotor(with_payload(quad, 0.1, (0.05, -0.08, 0)), 2, 0.2)
    fleet = rate_loop(
        odd.replace(motor_time_constant=1e-6, thrust_linearity=0.6), 11.0, (1.0, -0.5, 0.4), 0.05
    )
    stepped = 1 - (1 - np.array([20, 20, 4]) * 0.002) ** 25
    assert fleet.read("rate")[0] == pytest.approx(stepped * (1.0, -0.5, 0.4), abs=1e-3)
    assert fleet.read("accel")[0, 2] == pytest.approx(11.0, abs=1e-3)


def test_under_saturation_yaw_gives_way_to_thrust_and_tilt(quad):
    fleet = rate_loop(quad.replace(motor_time_constant=1e-6), 25.0, (0.5, 0.0, 50.0), 0.002)
    roll, _, yaw = fleet.read("rate")[0] / 0.002
    assert (fleet.read("accel")[0, 2], roll) == pytest.approx((25.0, 20 * 0.5), rel=1e-3)
    assert 0 < yaw < 0.1 * 4 * 50


@pytest.mark.parametrize(("integral", "expected_m"), [(0.0, -0.9 / 3.0**2), (8.0, 0.0)])
def test_a_steady_push_leaves_b_over_omega_squared_unless_integrated(quad, integral, expected_m):
    setup = Setup(
        quad.dynamics(), OuterGains(vertical_integral=integral), air=Disturbances(push=(0.3, 0, -0.9))
    )
    error = simulate(setup, references.hover(15.0), channels=["position_error"])["position_error"][0, -1]
    assert error == pytest.approx([0.3 / OuterGains().lateral_frequency[0] ** 2, 0, expected_m], abs=1e-3)


def test_k_theta_flies_the_whole_population_round_the_lemniscate():
    rng, path = np.random.default_rng(5), references.lemniscate()
    setup = Setup(draw_vehicles(STANDARD, 300, rng).dynamics(), sensors=draw_sensors(300, rng))
    assert np.linalg.norm(simulate(setup, path)["position"] - path.position, axis=2).max() < 0.5


def test_it_turns_to_a_heading_behind_it_the_short_way(quad):
    path = references.waypoints(np.array([[0, 0, 0, 0], [0, 0, 0, -3.0]]), 5.0)
    flights = simulate(Setup(quad.dynamics()), path)
    w, _, _, z = flights["attitude"][0, -1]
    assert 2 * np.arctan2(z, w) == pytest.approx(-3.0, abs=0.01)


def test_a_change_acts_from_its_time_on(quad):
    sagged = Change(1.0, with_battery_sag(quad, 0.1).dynamics())
    command = simulate(Setup(quad.dynamics()), references.hover(6.0), changes=[sagged])["motor_command"][
        0, :, 0
    ]
    assert command[100] == pytest.approx(command[0])
    assert command[-1] == pytest.approx(command[0] / 0.9, rel=1e-3)


def test_a_vehicle_flies_the_same_in_any_company():
    rng, path = np.random.default_rng(1), references.excitation(3.0)
    setup = Setup(draw_vehicles(STANDARD, 200, rng).dynamics(), sensors=draw_sensors(200, rng))
    many, few = (simulate(some, path, seed=3)["gyro"] for some in (setup, setup[:70]))
    assert np.array_equal(many[:64], few[:64])
    assert np.allclose(
        many[:70], few, atol=1e-3
    )  # part of a tile runs as scalar code, which rounds otherwise
    assert not np.allclose(few, simulate(setup[:70], path, seed=4)["gyro"], atol=1e-3)
