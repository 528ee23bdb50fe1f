"""The predictive tuner: from an ensemble and the reference ahead to advice on the gains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.references import REFERENCE_RATE_HZ, Reference
from ...core.seeds import generator
from ...quadrotor.settings import OuterGains, RateGains
from ..flying_models import FlyingModels
from .rollouts import FLIES_WITHIN_M, PEAK, POSITION, Rollouts
from .search import WORST_SHARE, cost, judge_by, ladder, logarithms, lost, search

UPDATE_EVERY_S = 0.4
HORIZON_S = 3.0
ONLINE_MEMBERS = 32
SCREENING_MEMBERS = 6
FIRST_GENERATIONS, LATER_GENERATIONS = 6, 1

# Gains must suit motors that are this much slower than the likeliest: the margin for all that models lack.
LAG_MARGIN = 1.25
WORTH_CHANGING = 0.01  # in the cost, which is a logarithm
MOST_LOST_SHARE = 0.25
EXPECTED_QUANTILE = 0.9
LOST_ERRORS = (FLIES_WITHIN_M, 1.0, 10.0)  # what a lost model is expected to show


class Verdict(StrEnum):
    BETTER = "other gains are predicted to track better"
    NO_BETTER = "no gains were found that track better and lose no model"
    OUTSIDE_RANGE = "the latent is outside the training range, so its models cannot be trusted"
    DIVERGES = "the ensemble diverges: over a quarter of its models are lost under the best gains found"
    UNCONFIRMED = "the gains that the quick search found did no better in the full simulator"


TRUSTED = (Verdict.BETTER, Verdict.NO_BETTER)


@dataclass(frozen=True)
class Advice:
    """A row for each vehicle."""

    verdicts: list[Verdict]
    gains: FloatArray  # rows of `OuterGains.matrix`
    expected: FloatArray  # position, heading and shake that few models pass, under these gains or the first


def with_margin(models: FlyingModels, members: int) -> FlyingModels:
    """Slow each ensemble of `members` down, unless its own spread already gives the `LAG_MARGIN`."""
    dynamics = models.dynamics
    lag_s = dynamics.motor_time_constant.reshape(-1, members)
    middle_s, slow_s = np.quantile(lag_s, [0.5, 1 - WORST_SHARE / 2], axis=1, keepdims=True)
    slowed_s = lag_s * np.maximum(LAG_MARGIN * middle_s / slow_s, 1.0)
    return replace(
        models,
        dynamics=dynamics.replace(motor_time_constant=slowed_s.ravel()),
        rate_gains=models.rate_gains or RateGains.for_vehicle(models.belief or dynamics),
    )


def improves(errors: FloatArray, standing: FloatArray) -> BoolArray:
    """From two sets of rollouts, as (..., member, 4): cheaper, and losing no member that was flying."""
    return (cost(errors) < cost(standing) - WORTH_CHANGING) & ~(lost(errors) & ~lost(standing)).any(axis=-1)


def diverging(errors: FloatArray) -> BoolArray:
    return lost(errors).mean(axis=-1) > MOST_LOST_SHARE


def stretch_ahead(reference: Reference, time_s: float) -> Reference:
    """What comes next or, near the end, the last of it."""
    samples = len(reference.heading)
    ticks = min(round(HORIZON_S * REFERENCE_RATE_HZ), samples)
    return reference[min(max(round(time_s * REFERENCE_RATE_HZ), 0), samples - ticks) + np.arange(ticks)]


class Tuner:
    """For any number of vehicles at once, each from its row of `first`. Each update carries the search on."""

    def __init__(self, first: OuterGains, seed: int = 0) -> None:
        self._first = self._advised = logarithms(first)
        self._searched: FloatArray | None = None
        self._rng = generator(seed, "tuner")

    def advise(
        self,
        models: FlyingModels,
        ahead: Reference | Sequence[Reference],
        outside_range: BoolArray,
        generations: int | None = None,
        screening_members: int = SCREENING_MEMBERS,
    ) -> Advice:
        """`models` has each vehicle's members in turn, under rate loops.

        A few members screen the candidates. All, from other starts, must then find the winner better than
        the standing advice, and none that the standing advice flies may be lost.
        """
        vehicles = len(self._first)
        members = np.arange(len(models)).reshape(vehicles, -1)
        stretches = [ahead] if isinstance(ahead, Reference) else ahead
        rollouts = Rollouts(with_margin(models, members.shape[1]), members.shape[1], *stretches)
        known = np.stack([self._first, self._advised], axis=1)
        searching, checking = self._rng.integers(2**31, size=2).tolist()
        known_errors = rollouts.errors(members[:, None], np.exp(known)[:, :, None], checking)
        standing = known_errors[:, 1]

        if self._searched is None:
            starts = np.concatenate([known[:, :1], np.tile(ladder(), (vehicles, 1, 1))], axis=1)
        else:
            starts = np.stack([self._searched, self._advised], axis=1)
        usual = FIRST_GENERATIONS if self._searched is None else LATER_GENERATIONS
        screening = np.take_along_axis(members, _spanning(standing, screening_members), axis=1)
        self._searched = found = search(
            judge_by(rollouts, screening, searching), starts, generations or usual, self._rng
        )
        errors = rollouts.errors(members, np.exp(found)[:, None], checking)

        better = improves(errors, standing)
        errors = np.where(better[:, None, None], errors, standing)
        diverges = diverging(errors)
        self._advised = np.where((better & ~diverges & ~outside_range)[:, None], found, self._advised)
        verdicts = np.select(
            [outside_range, diverges, better],
            [Verdict.OUTSIDE_RANGE, Verdict.DIVERGES, Verdict.BETTER],
            Verdict.NO_BETTER,
        )
        # A loss under the advised gains is no excuse for real errors: the first gains are still a refuge.
        at_first = known_errors[:, 0]
        either = np.where(lost(errors)[..., None], at_first, np.maximum(errors, at_first))
        either = np.where(lost(either)[..., None], LOST_ERRORS, either[..., :PEAK])
        expected = np.quantile(either, EXPECTED_QUANTILE, axis=1)
        # A jump's error comes all at once, and the governor's memory is shorter than a stretch.
        expected[:, POSITION] = np.maximum(expected[:, POSITION], rollouts.jump_m / 2)
        return Advice([Verdict(each) for each in verdicts], np.exp(self._advised), expected)


def _spanning(errors: FloatArray, count: int) -> IntArray:
    """Members from the one that flies worst down, more of them among the worse."""
    worst_first = np.argsort(-cost(errors[:, :, None]), axis=1, kind="stable")
    members = worst_first.shape[1]
    count = min(count, members)
    ranks = np.arange(count) + (np.arange(count) / count) ** 2 * (members - count)
    return worst_first[:, ranks.astype(int)]
