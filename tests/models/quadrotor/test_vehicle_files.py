import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.toml_files import bundled_names
from mirrorrig.models.quadrotor.parameters import Parameters
from mirrorrig.models.quadrotor.population import BROAD, draw_vehicles
from mirrorrig.models.quadrotor.vehicle_file import BUNDLED, load_vehicle

SMALLEST = "mass_kg = 0.8\narm_length_m = 0.15\n"


def loaded(tmp_path, text):
    path = tmp_path / "mine.toml"
    path.write_bytes(text.encode())
    return load_vehicle(path)


@pytest.mark.parametrize("name", bundled_names(BUNDLED))
def test_bundled_vehicles_lie_well_inside_the_prior(name):
    dynamics = load_vehicle(name).parameters().dynamics()
    population = draw_vehicles(BROAD, 5000, np.random.default_rng(0)).dynamics()
    below = (population.matrix() < dynamics.matrix()).mean(axis=0)[:12]
    assert ((below > 0.005) & (below < 0.995)).all()


def test_the_brushed_crazyflie_lifts_the_50_g_that_bitcraze_measured():
    vehicle = load_vehicle("Crazyflie21").parameters()
    assert vehicle.dynamics().thrust_to_weight * vehicle.mass == pytest.approx(0.050, rel=0.02)


@pytest.mark.parametrize("more", ["", "thrust_coefficient = 2e-6", "top_speed_rad_s = 900"])
def test_what_a_file_leaves_out_is_typical(tmp_path, more):
    vehicle = loaded(tmp_path, SMALLEST + more)
    assert vehicle.name == "mine"
    assert 2.5 < vehicle.parameters().dynamics().thrust_to_weight[0] < 3.2


def test_letter_case_quotes_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    assert loaded(tmp_path, "\ufeffMass_kg = '0.8'\r\n\r\nARM-LENGTH-M=0.15") == loaded(tmp_path, SMALLEST)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SMALLEST + "motor_time_constant = 0.03", "nearest known one is 'motor_time_constant_s'"),
        ("mass_kg = 0.8", "arm_length_m: missing"),
        ("mass_kg = 800\narm_length_m = 0.15", "mass_kg"),
        ("mass_kg = 0,8\narm_length_m = 0.15", "line 1"),
        ("mass_kg = nan\narm_length_m = 0.15", "mass_kg"),
        ("mass_kg = true\narm_length_m = 0.15", "mass_kg"),
        ("mass_kg\xa0= 0.8\narm_length_m = 0.15", "no-break spaces"),
        (SMALLEST + "motor_time_constant_s = 40", "motor_time_constant_s"),
        (SMALLEST + "inertia_kg_m2 = [40, 40, 70]", "check the units"),
        (SMALLEST + "inertia_kg_m2 = [0.002, 0.002, 0.009]", "no body has"),
        (SMALLEST + "thrust_coefficient = 2e-6\ntop_speed_rad_s = 11000", "times the weight"),
        (SMALLEST + "format_version = 2", "format_version"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"mine\.toml.*{cause}"):
        loaded(tmp_path, text)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(InputError, match="nearest: crazyflie21-brushless"):
        load_vehicle("crazyflie-brushless")


@given(st.integers(0, 2**32 - 1))
def test_the_four_hidden_scales_restore_theta_and_change_no_motion(seed):
    theta = draw_vehicles(BROAD, 5, np.random.default_rng(seed))
    scales = np.array([theta.mass, theta.arm_length, theta.top_speed, theta.thrust_coefficient])
    assert np.allclose(Parameters.from_dynamics(theta.dynamics(), *scales).matrix(), theta.matrix(), atol=0)
    another = Parameters.from_dynamics(theta.dynamics(), *(scales * [[3], [0.5], [2], [0.7]]))
    assert np.allclose(another.dynamics().matrix(), theta.dynamics().matrix(), atol=0)
