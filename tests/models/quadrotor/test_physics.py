import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from mirrorrig.models.core.references import hover
from mirrorrig.models.core.seeds import member_seeds
from mirrorrig.models.quadrotor.disturbances import Disturbances, with_payload
from mirrorrig.models.quadrotor.fleet import Fleet, Setup, channel_rows
from mirrorrig.models.quadrotor.population import BROAD, draw_vehicles
from mirrorrig.models.quadrotor.settings import Sensors

G = 9.80665


def open_loop(vehicle, count=1, **surroundings):
    fleet = Fleet(Setup(vehicle.dynamics(), **surroundings), [hover(1.0)], member_seeds(0, "test", count))
    fleet.advance(1, by_rate_loop=False)
    return fleet


def hold(fleet, seconds, command=None):
    if command is not None:
        fleet.write("motor_command", command)
    fleet.advance(round(seconds * 500), by_rate_loop=False)
    return lambda name: fleet.read(name)[0]


def test_with_motors_off_it_falls_freely_and_feels_nothing(quad):
    fleet = open_loop(quad)
    fleet.settle_motors([0, 0, 0, 0])
    now = hold(fleet, 1.0)
    assert now("position") == pytest.approx([0, 0, 1 - G / 2], abs=1e-3)
    assert now("accel") == pytest.approx([0, 0, 0], abs=1e-5)


def test_drag_sets_the_terminal_speed_and_wind_carries_it_along(quad):
    fleet = open_loop(quad.replace(drag=2.0), air=Disturbances(wind=(3.0, 0, 0)))
    fleet.settle_motors([0, 0, 0, 0])
    assert hold(fleet, 8.0)("velocity") == pytest.approx([3.0, 0, -G / 2.0], abs=1e-2)


def test_a_rotor_waits_out_its_delay_then_goes_63_percent_of_the_way_in_one_time_constant(quad):
    fleet = open_loop(quad.replace(motor_delay=0.006, motor_time_constant=0.05))
    fleet.settle_motors([0.2] * 4)
    assert hold(fleet, 0.006, [0.7] * 4)("rotor_speed") == pytest.approx([0.2] * 4, abs=1e-6)
    assert hold(fleet, 0.05)("rotor_speed") == pytest.approx([0.7 - 0.5 / np.e] * 4, abs=1e-5)


@pytest.mark.parametrize(
    ("stronger", "axis", "drift"),
    [((2, 3), 0, (0, -1)), ((1, 2), 1, (1, 0)), ((1, 3), 2, (0, 0))],
    ids=["left rotors roll it right", "rear rotors pitch it forward", "clockwise rotors turn it left"],
)
def test_the_rotors_turn_it_the_right_way(quad, stronger, axis, drift):
    command = quad.dynamics().hover_commands()[0]
    command[list(stronger)] += 0.01
    now = hold(open_loop(quad), 0.3, command)
    assert np.array_equal(np.sign(now("gyro").round(4)), np.eye(3)[axis])
    assert np.array_equal(np.sign(now("velocity")[:2].round(4)), drift)


def test_a_load_on_the_nose_pitches_it_down_by_the_parallel_axis_theorem(quad):
    fleet = open_loop(with_payload(quad, 0.1, (0.1, 0, 0)))
    fleet.settle_motors([0.5] * 4)
    inertia = 0.0075 + 0.1 * 1.0 / 1.1 * 0.1**2
    assert hold(fleet, 0.1)("rate") == pytest.approx([0, 0.1 * G * 0.1 / inertia * 0.1, 0], abs=1e-4)


def test_a_tumbling_body_keeps_its_angular_momentum(quad):
    inertia = np.array([0.006, 0.009, 0.013])
    fleet = open_loop(quad.replace(inertia=inertia))
    fleet.settle_motors([0, 0, 0, 0])
    fleet.write("rate", (2.0, 1.0, 1.5))
    now = hold(fleet, 1.0)
    momentum = Rotation.from_quat(now("attitude"), scalar_first=True).apply(inertia * now("rate"))
    assert np.linalg.norm(now("rate") - (2.0, 1.0, 1.5)) > 1
    assert momentum == pytest.approx(inertia * (2.0, 1.0, 1.5), abs=2e-4)


def test_it_rests_on_a_floor_until_thrust_exceeds_weight(quad):
    fleet, command = open_loop(quad), quad.dynamics().hover_commands()[0]
    fleet.write("floor", 1.0)
    fleet.settle_motors(0.95 * command)
    now = hold(fleet, 0.5)
    assert (now("position")[2], now("accel")[2]) == pytest.approx((1.0, G))
    assert hold(fleet, 0.5, 1.1 * command)("position")[2] > 1.1


@pytest.mark.parametrize("seed", range(4))
def test_newton_and_euler_with_rotors_as_points_agree(seed):
    """Forces at rotor positions, in SI, through scipy's integrator: nothing shared with the kernel."""
    rng = np.random.default_rng(seed)
    vehicle = draw_vehicles(BROAD, 1, rng).replace(motor_delay=0.0)
    p = {name: values[0] for name, values in vehicle.columns().items()}
    places = p["arm_length"] / np.sqrt(2) * np.array([[1, -1, 0], [-1, -1, 0], [-1, 1, 0], [1, 1, 0]])
    turning = np.array([1, -1, 1, -1])  # anticlockwise from above
    start_command = vehicle.dynamics().hover_commands()[0]
    command = start_command * (1 + rng.uniform(-0.01, 0.03, 4))

    def steady(u):
        return p["top_speed"] * np.sqrt(p["thrust_linearity"] * u + (1 - p["thrust_linearity"]) * u**2)

    def slopes(_, y):
        velocity, attitude, rate, speeds = y[3:6], y[6:15].reshape(3, 3), y[15:18], y[18:]
        spin_up = (steady(command) - speeds) / p["motor_time_constant"]
        thrusts = p["effectiveness"] * p["thrust_coefficient"] * speeds**2
        air = attitude.T @ velocity
        force = [0, 0, thrusts.sum() + p["lift_coefficient"] * air[:2] @ air[:2]] - p["drag"] * air
        torque = np.cross(places, thrusts[:, None] * [0, 0, 1]).sum(axis=0) + p["external_torque"]
        torque[2] -= turning @ (p["torque_per_thrust"] * thrusts + p["rotor_inertia"] * spin_up)
        torque += np.append(p["airspeed_moment"], 0) * np.cross(air, [0, 0, 1]) - p["damping_moment"] * rate
        angular = (torque - np.cross(rate, p["inertia"] * rate)) / p["inertia"]
        turn = attitude @ np.cross(np.eye(3), rate)
        return np.concatenate(
            [velocity, attitude @ force / p["mass"] - [0, 0, G], turn.ravel(), angular, spin_up]
        )

    velocity, rate = rng.normal(0, 0.3, 3), rng.normal(0, 1.0, 3)
    start = np.concatenate([[0, 0, 1], velocity, np.eye(3).ravel(), rate, steady(start_command)])
    exact = solve_ivp(slopes, (0, 0.3), start, rtol=1e-9, atol=1e-9).y[:, -1]

    fleet = open_loop(vehicle)
    fleet.settle_motors(start_command)
    fleet.write("velocity", velocity)
    fleet.write("rate", rate)
    now = hold(fleet, 0.3, command)
    assert now("position") == pytest.approx(exact[:3], abs=1e-3)
    assert now("velocity") == pytest.approx(exact[3:6], abs=5e-3)
    assert Rotation.from_quat(now("attitude"), scalar_first=True).as_matrix().ravel() == pytest.approx(
        exact[6:15], abs=5e-3
    )
    assert now("rate") == pytest.approx(exact[15:18], abs=0.04)


def test_noise_has_the_stated_size_and_is_independent_between_vehicles_and_axes(quad):
    fleet = open_loop(quad, 64, sensors=Sensors(gyro_noise=(0.01, 0.02, 0.03), gyro_bias=(0.1, 0, 0)))
    gyro = fleet.advance(2000, channel_rows(["gyro"]), by_rate_loop=False)
    assert gyro.mean(axis=(0, 2)) == pytest.approx([0.1, 0, 0], abs=5e-4)
    assert gyro.std(axis=(0, 2)) == pytest.approx([0.01, 0.02, 0.03], rel=0.01)
    assert np.abs(np.corrcoef(gyro.reshape(2000, -1).T) - np.eye(192)).max() < 0.11


def test_gusts_have_the_stated_size_and_correlation_time(quad):
    fleet = open_loop(quad, 256, air=Disturbances(force_gust=(0.5, 0, 0), force_gust_time=0.2))
    felt = fleet.advance(5000, channel_rows(["accel"]), 5, by_rate_loop=False)[100:, 0]
    assert felt.std() == pytest.approx(0.5, rel=0.03)
    assert (felt[20:] * felt[:-20]).mean() / felt.var() == pytest.approx(1 / np.e, abs=0.03)
