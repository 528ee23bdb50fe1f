import numpy as np
import pytest

from mirrorrig.models.core.references import hover, lemniscate, steps
from mirrorrig.models.core.seeds import member_seeds
from mirrorrig.models.ensemble.flying_models import FlyingModels, Handover
from mirrorrig.models.ensemble.tuning.gains import BASELINE, HIGHEST, LOWEST, NAIVE
from mirrorrig.models.ensemble.tuning.loop_fit import LoopLog, with_measured_loop
from mirrorrig.models.ensemble.tuning.rollouts import POSITION, PUSH_M_S2, SHAKE, Rollouts
from mirrorrig.models.ensemble.tuning.search import ladder, lost, search
from mirrorrig.models.ensemble.tuning.stand_in import policy_stand_in
from mirrorrig.models.ensemble.tuning.tuner import Tuner, Verdict, stretch_ahead
from mirrorrig.models.networks.cards import Card
from mirrorrig.models.networks.network import Network
from mirrorrig.models.quadrotor.fleet import Fleet, Setup, channel_rows
from mirrorrig.models.quadrotor.parameters import MIXER
from mirrorrig.models.quadrotor.population import INDOOR_SENSORS, indoor_air
from mirrorrig.models.quadrotor.settings import OuterGains, RateGains
from mirrorrig.models.quadrotor.simulator import simulate

PATH = lemniscate(2.0, 8.0)
AHEAD = stretch_ahead(PATH, 4.0)


def lagging(quad, *lags_s):
    return quad.replace(motor_time_constant=lags_s, drag=0.4 * quad.mass[0]).dynamics()


def flown_rmse_m(dynamics, gains):
    position = simulate(Setup(dynamics, gains), PATH, channels=["position"])["position"]
    return np.sqrt(((position - PATH.position)[:, 400:700] ** 2).sum(axis=2).mean(axis=1))


def test_a_soft_loop_settles_where_its_spring_balances_the_push(quad):
    gains = OuterGains(lateral_frequency=1.0)
    errors = Rollouts(FlyingModels(quad.dynamics()), 1, hover(60.0)).errors(np.zeros(1, int), gains.matrix())
    assert errors[0, POSITION] == pytest.approx(np.sqrt(2) * PUSH_M_S2, rel=0.15)


def test_rollouts_ring_past_routh_s_limit_and_over_a_slow_link(quad):
    # The attitude loop, T s³ + s² + K s + K / τ, is stable only while τ > T.
    models = FlyingModels(lagging(quad, 0.08, 0.08), handover=Handover(latency=(0.0, 0.2)))
    gains = OuterGains(lateral_frequency=1.0, tilt_time_constant=(0.16, 0.07)).matrix()
    shake = Rollouts(models, 1, hover(6.0)).errors(np.arange(2)[:, None], gains)[..., SHAKE]
    assert shake[0, 0] < 0.3 < 1.0 < min(shake[0, 1], shake[1, 0])


def test_a_step_of_the_reference_does_not_count_as_losing_the_vehicle(quad):
    rollouts = Rollouts(FlyingModels(quad.dynamics()), 1, stretch_ahead(steps(0.8), 2.0))
    assert not lost(rollouts.errors(np.zeros(1, int), OuterGains().matrix())).any()


def test_the_search_finds_the_bottom_of_a_bowl_or_the_nearest_bound():
    bottom = np.log([3.0, 0.9, 20.0, 0.6, 0.1, 0.3, 5.0])
    found = search(lambda x: ((x - bottom) ** 2).sum(axis=2), ladder()[None], 200, np.random.default_rng(0))
    assert np.exp(found[0]) == pytest.approx(
        [3.0, 0.9, HIGHEST.vertical_frequency[0], 0.6, 0.1, 0.3, 5.0], rel=0.05
    )


def test_advice_tracks_better_in_the_full_simulator_and_spares_the_slowest_member(quad):
    quick, mixed = lagging(quad, *[0.02] * 8), lagging(quad, *[0.02] * 7, 0.11)
    advice = Tuner(NAIVE.repeated(2)).advise(
        FlyingModels(quick.concatenate([quick, mixed])), AHEAD, np.zeros(2, bool), 12
    )
    for_quick, for_mixed = (OuterGains.from_matrix(row[None]) for row in advice.gains)
    assert advice.verdicts == [Verdict.BETTER] * 2
    assert (advice.gains >= LOWEST.matrix() - 1e-9).all()
    assert flown_rmse_m(quick[:1], for_quick) < 0.6 * flown_rmse_m(quick[:1], NAIVE)
    assert flown_rmse_m(mixed[-1:], for_mixed) < 0.08
    assert not flown_rmse_m(mixed[-1:], for_quick) < 0.08


@pytest.mark.parametrize(
    ("thrust_factor", "outside", "verdict"),
    [(1.0, True, Verdict.OUTSIDE_RANGE), (0.2, False, Verdict.DIVERGES), (np.nan, False, Verdict.DIVERGES)],
)
def test_an_ensemble_that_cannot_be_trusted_leaves_the_gains_and_says_why(
    quad, thrust_factor, outside, verdict
):
    dynamics = lagging(quad, 0.02, 0.03)
    models = FlyingModels(dynamics.replace(thrust_per_mass=dynamics.thrust_per_mass * thrust_factor))
    advice = Tuner(BASELINE).advise(models, AHEAD, np.array([outside]))
    assert advice.verdicts == [verdict]
    assert advice.gains == pytest.approx(BASELINE.matrix())


def test_the_stand_in_takes_a_policy_s_own_rate_gains(quad):
    dynamics, gains = quad.dynamics(), np.array([17.0, 23.0, 3.0])

    def step(inputs, state):
        turning = gains * inputs[:, 6:7] * (inputs[:, 3:6] - inputs[:, :3]) / dynamics.authority
        return np.sqrt((9.81 + turning @ MIXER[1:]) / 4 / dynamics.thrust_per_mass), state

    inputs = {"gyro": 3, "rate_command": 3, "latent": 1}
    card = Card(
        file="mixer", rate_hz=500, inputs=inputs, outputs={"motor_command": 4}, command_level="motors"
    )
    models = FlyingModels(dynamics.repeated(4).replace(authority=dynamics.authority * [[1], [2], [1], [2]]))
    stand_in = policy_stand_in(models, Network(card, step), {"latent": np.array([[1.0], [0.5]])})
    assert stand_in.rate_gains.proportional == pytest.approx(gains * [[1], [2], [0.5], [1]], rel=1e-3)


def test_an_autopilot_s_gains_and_the_latency_are_measured_from_its_motors(quad):
    dynamics, gains = quad.dynamics(), RateGains((30.0, 22.0, 6.0), integral=(50.0, 30.0, 8.0))
    setup = Setup(dynamics, rate_gains=gains, sensors=INDOOR_SENSORS, air=indoor_air(dynamics))
    fleet = Fleet(setup, [PATH], member_seeds(0, "test", 1))
    log = fleet.advance(3000, channel_rows(["rate_command", "gyro", "motor_command"]), 5)[:, :, 0]
    time_s = np.arange(len(log))[:, None] / 100
    sent, gyro, motors = (np.hstack([time_s, part]) for part in np.split(log, [3, 6], axis=1))
    sent[:, 0] -= 0.022
    measured = with_measured_loop(FlyingModels(dynamics), LoopLog(sent, gyro, motors, 0.01))
    assert measured.rate_gains.proportional == pytest.approx(gains.proportional, rel=0.05)
    assert measured.rate_gains.integral == pytest.approx(gains.integral, rel=0.15)
    assert measured.handover.latency == pytest.approx(0.032, abs=0.01)

    motors[:, 1:] = np.random.default_rng(0).permutation(motors[:, 1:])
    assert with_measured_loop(FlyingModels(dynamics), LoopLog(sent, gyro, motors, 0.01)) is None
