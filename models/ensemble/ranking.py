"""How well an offline score ranks candidates as their closed-loop outcomes do, on any platform.

Scores and outcomes are errors, as (..., condition, candidate). One that is NaN or infinite has diverged, and
ranks last.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray, IntArray


def _diverged_last(errors: ArrayLike) -> FloatArray:
    errors = np.asarray(errors, np.float64)
    return np.where(np.isfinite(errors), errors, np.inf)


def spearman(scores: ArrayLike, outcomes: ArrayLike) -> FloatArray:
    """Rank correlation along the last axis. Ties share their mean rank; NaN if one side is all alike."""
    from scipy.stats import rankdata  # takes a second to import

    first, second = (rankdata(_diverged_last(each), axis=-1) for each in (scores, outcomes))
    middle = (first.shape[-1] + 1) / 2
    first, second = first - middle, second - middle
    with np.errstate(invalid="ignore"):
        return (first * second).sum(axis=-1) / np.sqrt((first**2).sum(axis=-1) * (second**2).sum(axis=-1))


def pooled_spearman(scores: ArrayLike, outcomes: ArrayLike) -> FloatArray:
    """Over the cells of all conditions together."""
    return spearman(*(np.reshape(each, (*np.shape(each)[:-2], -1)) for each in (scores, outcomes)))


def picks(scores: ArrayLike) -> IntArray:
    """Each condition's best candidate; of equals, the first."""
    return _diverged_last(scores).argmin(axis=-1)


def regrets(scores: ArrayLike, outcomes: ArrayLike) -> FloatArray:
    """What each condition loses by the candidate that scores best. A pick is wrong if that is above zero."""
    outcomes, scores = np.broadcast_arrays(_diverged_last(outcomes), scores)
    picked, best = np.take_along_axis(outcomes, picks(scores)[..., None], -1)[..., 0], outcomes.min(axis=-1)
    return np.subtract(picked, best, out=np.zeros_like(picked), where=picked > best)
