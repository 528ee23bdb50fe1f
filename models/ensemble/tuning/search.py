"""The tuner's cost, and the search for the gains that make it least. Gains are handled as logarithms."""

from collections.abc import Callable

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.seeds import log_uniform
from ...quadrotor.settings import OuterGains
from .gains import HIGHEST, LOWEST
from .rollouts import FLIES_WITHIN_M, HEADING, PEAK, POSITION, SHAKE, Rollouts

HEADING_WORTH_M_RAD = 0.25
SHAKE_WORTH_M_S_RAD = 0.05  # a ringing attitude hardly shows in position until it is too late
LOST_WORTH_M = 1.0
WORST_SHARE = 0.25

TILT_MARGIN, INTEGRAL_MARGIN = 1.6, 2.5
LEAST_GAIN = 1e-3
CANDIDATES = 8
STEP_RANGE = (0.06, 0.4)
# How the logarithms move together when a whole loop is made quicker: lateral, vertical and yaw.
_QUICKER = np.array([[1, 0, 0, 0, -1, 0, 0], [0, 0, 1, 0, 0, 0, 2], [0, 0, 0, 0, 0, -1, 0]], float)
_LOOP_OF_GAIN = np.array([0, 0, 1, 1, 0, 2, 1])
_LOWEST, _HIGHEST = np.log(LOWEST.matrix()[0]), np.log(HIGHEST.matrix()[0])

# From candidates, as (ensemble, candidate, gain), to the cost of each.
Judge = Callable[[FloatArray], FloatArray]


def logarithms(gains: OuterGains) -> FloatArray:
    """A trial may do without the integral term, and zero has no logarithm."""
    return np.log(np.maximum(gains.matrix(), LEAST_GAIN))


def within_bounds(log_gains: FloatArray) -> FloatArray:
    """Each gain in its range, and both position loops well inside Routh's limits.

    Even around a perfect rate loop they are stable only while τ < 2ζ/ω laterally, and Ki < 2ζω³ vertically.
    Near those limits a loop swings too slowly for a short rollout to show it.
    """
    bounded = log_gains.clip(_LOWEST, _HIGHEST)
    lateral, lateral_damping, vertical, vertical_damping, tilt, _, integral = np.moveaxis(bounded, -1, 0)
    np.minimum(tilt, np.log(2 / TILT_MARGIN) + lateral_damping - lateral, out=tilt)
    np.minimum(integral, np.log(2 / INTEGRAL_MARGIN) + vertical_damping + 3 * vertical, out=integral)
    return bounded


def lost(errors: FloatArray) -> BoolArray:
    return ~(errors[..., PEAK] < FLIES_WITHIN_M)


def cost(errors: FloatArray) -> FloatArray:
    """Of gains on an ensemble, from its rollouts as (..., member, 4).

    Half is the members' geometric mean. Half is the worst quarter's root mean square, so that giving up
    one member never pays.
    """
    error_m = (
        errors[..., POSITION]
        + HEADING_WORTH_M_RAD * errors[..., HEADING]
        + SHAKE_WORTH_M_S_RAD * errors[..., SHAKE]
    )
    members = np.sort(np.minimum(error_m, LOST_WORTH_M) + LOST_WORTH_M * lost(errors), axis=-1)
    worst = members[..., -max(round(WORST_SHARE * members.shape[-1]), 1) :]
    return (np.log(members).mean(axis=-1) + np.log((worst**2).mean(axis=-1)) / 2) / 2


def ladder() -> FloatArray:
    """From softer than the defaults to as stiff as the quickest motors bear."""
    stiffness = np.geomspace(0.75, 3.6, CANDIDATES)[:, None]
    return within_bounds(np.log(OuterGains().matrix()) + np.log(stiffness) * _QUICKER.sum(axis=0))


def judge_by(rollouts: Rollouts, members: IntArray, draw: int = 0) -> Judge:
    """`members` are rows among the rollouts' models, as (ensemble, member)."""
    return lambda candidates: cost(rollouts.errors(members[:, None], np.exp(candidates)[:, :, None], draw))


def search(judge: Judge, starts: FloatArray, generations: int, rng: np.random.Generator) -> FloatArray:
    """An evolution strategy from the best of `starts`, for all ensembles at once.

    Steps come in opposite pairs. Each generation also tries the sum of its steps that paid, since the three
    loops hardly disturb each other.
    """
    best, least = _cheapest(starts, judge(starts))
    for _ in range(generations):
        steps = _steps(rng)
        tried = within_bounds(best + np.concatenate([steps, -steps]))
        costs = judge(tried)
        gained = np.maximum(least - costs, 0.0)
        weights = np.sqrt(gained / np.maximum(gained.max(axis=1, keepdims=True), 1e-9))
        combined = within_bounds(best + (weights[:, :, None] * (tried - best)).sum(axis=1, keepdims=True))
        best, least = _cheapest(
            np.hstack([best, tried, combined]), np.hstack([least, costs, judge(combined)])
        )
    return best[:, 0]


def _cheapest(candidates: FloatArray, costs: FloatArray) -> tuple[FloatArray, FloatArray]:
    chosen = np.arange(len(costs))[:, None], costs.argmin(axis=1, keepdims=True)
    return candidates[chosen], costs[chosen]


def _steps(rng: np.random.Generator) -> FloatArray:
    """Two for the lateral loop, and one each for the others. Every ensemble gets the same."""
    loops = np.array([0, 0, 1, 2])
    steps = rng.standard_normal((4, 7)) * (loops[:, None] == _LOOP_OF_GAIN)
    steps += rng.standard_normal((4, 1)) * _QUICKER[loops]
    sizes = log_uniform(rng, *STEP_RANGE, (4, 1))
    return steps * sizes / np.abs(steps).max(axis=1, keepdims=True)
