"""How well an offline score agrees with closed loop, with intervals over conditions. Both studies use it."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...models.core.arrays import FloatArray
from ...models.ensemble.ranking import pooled_spearman, regrets, spearman
from ..reports.exhibits import Estimate
from .results import bootstrap

WORST_CONDITIONS = 5


@dataclass(frozen=True, eq=False)
class Agreement:
    spearman: Estimate  # pooled over all cells
    within_spearman: Estimate  # the mean of each condition's own
    median_spearman: float
    wrong_picks: int
    conditions: int
    mean_regret: Estimate  # in the outcome's units
    max_regret: float
    worst_regret: float  # the mean of the `WORST_CONDITIONS` largest
    regrets: FloatArray  # by condition

    def numbers(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "regrets"}


def _mean(values: ArrayLike) -> Estimate:
    return bootstrap(lambda each: each.mean(axis=-1), values, batched=True)


def agreement(scores: ArrayLike, outcomes: ArrayLike) -> Agreement:
    """Both are errors, as (condition, candidate). One that is not finite has diverged, and ranks last."""
    lost, within = regrets(scores, outcomes), spearman(scores, outcomes)
    within = within[np.isfinite(within)]
    return Agreement(
        spearman=bootstrap(pooled_spearman, scores, outcomes, batched=True),
        within_spearman=_mean(within),
        median_spearman=float(np.median(within)) if len(within) else math.nan,
        wrong_picks=int((lost > 0).sum()),
        conditions=len(lost),
        mean_regret=_mean(lost),
        max_regret=float(lost.max()),
        worst_regret=float(np.sort(lost)[-WORST_CONDITIONS:].mean()),
        regrets=lost,
    )


def regret_difference(one: Agreement, other: Agreement) -> Estimate:
    """Paired over conditions. Below zero, `one` picks better."""
    differs = one.regrets != other.regrets  # two diverged picks are equally bad
    return _mean(np.subtract(one.regrets, other.regrets, out=np.zeros(len(differs)), where=differs))


def spearman_difference(one: ArrayLike, other: ArrayLike, outcomes: ArrayLike) -> Estimate:
    """Of two scores' pooled ρ, paired over conditions. Above zero, `one` agrees better."""

    def difference(one: FloatArray, other: FloatArray, outcomes: FloatArray) -> FloatArray:
        return pooled_spearman(one, outcomes) - pooled_spearman(other, outcomes)

    return bootstrap(difference, one, other, outcomes, batched=True)
