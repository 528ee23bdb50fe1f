"""Scoring a prediction against what really happened."""

from dataclasses import dataclass

import numpy as np

from ..core import rotations
from ..core.arrays import BoolArray, FloatArray, IntArray, intact
from ..core.tick_log import TickLog
from ..core.timeline import TICK_HZ, all_within
from .prediction import QUANTITIES, Prediction, quantities_of


@dataclass(frozen=True, eq=False)
class Score:
    """One quantity, by lead time. Errors are mean norms over windows; the rest are counted per free axis."""

    error: FloatArray
    hold_error: FloatArray  # of predicting that nothing changes
    coverage_90: FloatArray
    half_width: FloatArray
    rmse: FloatArray


def measured_ticks(log: TickLog) -> BoolArray:
    return intact(np.hstack([log.truth[:, QUANTITIES[name]] for name in quantities_of(log)]))


def scorable(log: TickLog, starts: IntArray, horizon_ticks: int) -> BoolArray:
    """Windows that stay under way, with no gap or bad sample in what they are scored against."""
    return all_within(log.under_way & measured_ticks(log), starts, starts + horizon_ticks)


def difference(name: str, predicted: FloatArray, actual: FloatArray) -> FloatArray:
    """Actual less predicted. Between attitudes it is a rotation vector."""
    return rotations.turn_between(predicted, actual) if name == "attitude" else actual - predicted


def score(log: TickLog, prediction: Prediction) -> dict[str, Score]:
    """Score every window of `prediction`; choose them with `scorable` first."""
    scores = {}
    for name, mean in prediction.mean.items():
        actual = log.truth[:, QUANTITIES[name]][prediction.starts[:, None] + prediction.leads]
        miss = difference(name, mean, actual)
        held = difference(name, log.state[prediction.starts, None, QUANTITIES[name]], actual)
        low, high = prediction.quantiles[name][:, :, 0], prediction.quantiles[name][:, :, -1]
        in_band_terms, free = miss if name == "attitude" else actual, log.free_axes[name]
        scores[name] = Score(
            error=np.linalg.norm(miss, axis=2).mean(axis=0),
            hold_error=np.linalg.norm(held, axis=2).mean(axis=0),
            coverage_90=((low <= in_band_terms) & (in_band_terms <= high))[..., free].mean(axis=(0, 2)),
            half_width=(high - low)[..., free].mean(axis=(0, 2)) / 2,
            rmse=np.sqrt((miss[..., free] ** 2).mean(axis=(0, 2))),
        )
    return scores


def by_update_interval(by_lead: FloatArray, leads: IntArray) -> FloatArray:
    """A score's time average for a mirror used until its next restart, with each lead as the interval."""
    lead_s = leads / TICK_HZ
    from_start = np.concatenate([by_lead[:1], (by_lead[1:] + by_lead[:-1]) / 2])
    return np.cumsum(from_start * np.diff(lead_s, prepend=0.0)) / lead_s
