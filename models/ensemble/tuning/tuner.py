"""The predictive tuner: from an ensemble and the reference ahead to advice on the gains."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.references import REFERENCE_RATE_HZ, Reference
from ...core.seeds import generator
from ...quadrotor.settings import OuterGains, RateGains
from ..flying_models import FlyingModels
from .rollouts import FLIES_WITHIN_M, PEAK, Rollouts
from .search import cost, judge_by, ladder, lost, search

UPDATE_EVERY_S = 0.4
HORIZON_S = 3.0
ONLINE_MEMBERS = 32
SCREENING_MEMBERS = 6
FIRST_GENERATIONS, LATER_GENERATIONS = 6, 1

# Gains must suit models that are this much slower than the ensemble's: the margin for all that it lacks.
LAG_MARGIN = 1.15
WORTH_CHANGING = 0.01  # in the cost, which is a logarithm
MOST_LOST_SHARE = 0.25
EXPECTED_QUANTILE = 0.9
LOST_ERRORS = (FLIES_WITHIN_M, 1.0, 10.0)  # what a lost model is expected to show


class Verdict(StrEnum):
    BETTER = "other gains are predicted to track better"
    NO_BETTER = "no gains were found that track better and lose no model"
    OUTSIDE_RANGE = "the latent is outside the training range, so its models cannot be trusted"
    DIVERGES = "the ensemble diverges: over a quarter of its models are lost under the best gains found"


TRUSTED = (Verdict.BETTER, Verdict.NO_BETTER)


@dataclass(frozen=True)
class Advice:
    """A row for each vehicle."""

    verdicts: list[Verdict]
    gains: FloatArray  # rows of `OuterGains.matrix`
    expected: FloatArray  # position, heading and shake that few models pass, under these gains or the first


def with_margin(models: FlyingModels) -> FlyingModels:
    dynamics = models.dynamics
    belief = dynamics if models.belief is None else models.belief
    return replace(
        models,
        dynamics=dynamics.replace(motor_time_constant=LAG_MARGIN * dynamics.motor_time_constant),
        rate_gains=models.rate_gains or RateGains.for_vehicle(belief),
    )


def stretch_ahead(reference: Reference, time_s: float, horizon_s: float = HORIZON_S) -> Reference:
    """What comes next or, near the end, the last of it."""
    samples = len(reference.heading)
    ticks = min(round(horizon_s * REFERENCE_RATE_HZ), samples)
    return reference[min(max(round(time_s * REFERENCE_RATE_HZ), 0), samples - ticks) + np.arange(ticks)]


class Tuner:
    """For any number of vehicles at once, each from its row of `first`. Each update carries the search on."""

    def __init__(self, first: OuterGains, seed: int = 0) -> None:
        self._first = self._advised = np.log(first.matrix())
        self._searched: FloatArray | None = None
        self._rng = generator(seed, "tuner")

    def advise(
        self,
        models: FlyingModels,
        stretch: Reference,
        outside_range: BoolArray,
        generations: int | None = None,
        screening_members: int = SCREENING_MEMBERS,
    ) -> Advice:
        """`models` has each vehicle's members in turn, under rate loops.

        A few members screen the candidates. All must then find the winner better than the standing advice,
        and none that the standing advice flies may be lost.
        """
        vehicles = len(self._first)
        members = np.arange(len(models)).reshape(vehicles, -1)
        rollouts = Rollouts(with_margin(models), members.shape[1], stretch)
        known = np.stack([self._first, self._advised], axis=1)
        known_errors = rollouts.errors(members[:, None], np.exp(known)[:, :, None])
        standing = known_errors[:, 1]

        if self._searched is None:
            starts = np.concatenate([known[:, :1], np.tile(ladder(), (vehicles, 1, 1))], axis=1)
        else:
            starts = np.stack([self._searched, self._advised], axis=1)
        usual = FIRST_GENERATIONS if self._searched is None else LATER_GENERATIONS
        screening = np.take_along_axis(members, _spanning(standing, screening_members), axis=1)
        self._searched = found = search(
            judge_by(rollouts, screening), starts, generations or usual, self._rng
        )
        errors = rollouts.errors(members, np.exp(found)[:, None])

        better = (cost(errors) < cost(standing) - WORTH_CHANGING) & ~(lost(errors) & ~lost(standing)).any(
            axis=1
        )
        errors = np.where(better[:, None, None], errors, standing)
        diverges = lost(errors).mean(axis=1) > MOST_LOST_SHARE
        self._advised = np.where((better & ~diverges & ~outside_range)[:, None], found, self._advised)
        verdicts = np.select(
            [outside_range, diverges, better],
            [Verdict.OUTSIDE_RANGE, Verdict.DIVERGES, Verdict.BETTER],
            Verdict.NO_BETTER,
        )
        either = np.maximum(errors, known_errors[:, 0])
        either = np.where(lost(either)[..., None], LOST_ERRORS, either[..., :PEAK])
        expected = np.quantile(either, EXPECTED_QUANTILE, axis=1)
        return Advice([Verdict(each) for each in verdicts], np.exp(self._advised), expected)


def _spanning(errors: FloatArray, count: int) -> IntArray:
    """Members from the one that flies worst down, more of them among the worse."""
    worst_first = np.argsort(-cost(errors[:, :, None]), axis=1, kind="stable")
    members = worst_first.shape[1]
    count = min(count, members)
    ranks = np.arange(count) + (np.arange(count) / count) ** 2 * (members - count)
    return worst_first[:, ranks.astype(int)]
