import numpy as np
import pytest
from scipy.stats import pearsonr

from mirrorrig.models.core.references import lemniscate
from mirrorrig.models.core.signals import GRAVITY_M_S2
from mirrorrig.models.ensemble.action_replay import Actions, Estimators, agreement, replay
from mirrorrig.models.networks.network import SHIPPED
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.population import INDOOR_SENSORS
from mirrorrig.models.quadrotor.simulator import simulate


def test_level_thrust_asks_for_the_speed_that_the_thrust_law_gives(quad):
    thrust_m_s2, still = GRAVITY_M_S2 * np.array([[0.5], [1.0], [1.5]]), np.zeros((3, 3))
    actions = Actions(np.arange(3.0), still, np.eye(4)[[0, 0, 0]], still, thrust_m_s2, still, still, still)
    speed_rad_s = np.sqrt(quad.mass * thrust_m_s2 / 4 / quad.thrust_coefficient)
    replayed = replay(actions, quad.replace(thrust_linearity=0.0).dynamics())
    assert replayed == pytest.approx(np.tile(speed_rad_s / quad.top_speed, 4), rel=1e-5)


def test_a_flight_under_k_theta_is_replayed_exactly_by_the_true_theta_alone(quad):
    dynamics = quad.dynamics().replace(airspeed_tilt=0.5)
    names = [
        "gyro",
        "estimated_attitude",
        "estimated_velocity",
        "thrust_command",
        "rate_command",
        "motor_command",
    ]
    flown = simulate(Setup(dynamics, sensors=INDOOR_SENSORS), lemniscate(2.0, 4.0), channels=names)
    actions = Actions(flown.time_s, *(flown[name][0] for name in names), np.zeros(0))
    assert replay(actions, dynamics) == pytest.approx(actions.motor_command, abs=1e-5)
    assert agreement(replay(actions, quad.replace(mass=1.2).dynamics()), actions.motor_command)[0] > 0.03


def test_correlation_is_over_time_and_ignores_constant_differences_between_motors():
    flown, unrelated = np.random.default_rng(0).normal(0, 0.01, (2, 500, 4)) + np.array([0.4, 0.5, 0.6, 0.7])
    assert pearsonr(flown.ravel(), unrelated.ravel())[0] > 0.99
    assert agreement(unrelated, flown)[1] == pytest.approx(pearsonr(flown, unrelated)[0].mean())
    assert agreement(flown + 0.02, flown) == pytest.approx((0.02, 1.0))
    assert agreement(np.ones_like(flown), flown)[1] == 0


def test_a_belief_is_held_for_ten_ticks_and_reads_no_later_latent(decoder):
    estimators = Estimators(decoder, SHIPPED, 0)
    latents = np.random.default_rng(0).normal(0, 0.2, (25, 32)).astype(np.float32)
    changed = np.vstack([latents[:11], -latents[11:]])
    first, second = (estimators.beliefs(each, "a") for each in (latents, changed))
    for name in ("flow", "regression_identifiable", "regression_raw"):
        assert np.array_equal(first[name].matrix()[:20], second[name].matrix()[:20])
        assert not np.array_equal(first[name].matrix()[20], second[name].matrix()[20])
        assert (first[name].authority > 0).all()
