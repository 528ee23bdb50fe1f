"""Weighing a mirror's body rates against what the gyro's past and the commands suggest.

A body rate is the integral of a small difference of large torques, so on a real log the models' own rate is
the least sure part of a mirror. But a rate controller's commands answer the rate, and so betray it. Like the
allowances, these weights serve prediction only, and they hold only under the controller that they have seen.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.filters import low_pass
from ..quadrotor.flight_log import RATE, FlightLog
from ..quadrotor.parameters import MIXER
from .prediction import Prediction

RATE_TERMS = ("modelled_rate", "starting_rate", "latest_change", "recent_rate")
COMMAND_TERMS = ("quick_commands", "middling_commands", "slow_commands")
TERMS = RATE_TERMS + COMMAND_TERMS
BAND_EDGES_S = (0.01, 0.04, 0.15, 0.6)


def blend_terms(log: FlightLog, starts: IntArray, leads: IntArray, modelled: FloatArray) -> FloatArray:
    """`TERMS` as (window, lead, axis, term), for modelled rates as (window, lead, axis).

    A window that measured speeds drive has no history and no commands, so it has the first two alone.
    """
    rate = log.state[starts, None, RATE]
    terms = np.zeros((*modelled.shape, len(TERMS)))
    terms[..., 0], terms[..., 1] = modelled, rate
    if not log.measured:
        terms[..., 2] = 2 * (rate - low_pass(log.gyro, 0.03)[starts, None])
        terms[..., 3] = low_pass(log.gyro, 0.15)[starts, None]
        turning = log.coming_motors @ MIXER[1:].T
        smoothed = [low_pass(turning, edge_s)[starts[:, None] + leads - 1] for edge_s in BAND_EDGES_S]
        terms[..., 4:] = -np.diff(np.stack(smoothed, axis=-1))
        terms[..., 2:] = np.nan_to_num(terms[..., 2:])
    return terms


@dataclass(frozen=True, eq=False)
class RateBlend:
    leads: IntArray
    weights: FloatArray  # (lead, axis, term)

    def applied_to(self, prediction: Prediction, log: FlightLog) -> Prediction:
        """The band moves with the mean, and keeps its width."""
        at_start = np.broadcast_to(np.eye(len(TERMS))[0], self.weights[:1].shape)
        weights = np.apply_along_axis(
            lambda by_lead: np.interp(prediction.leads, np.append(0, self.leads), by_lead),
            0,
            np.concatenate([at_start, self.weights]),
        )
        modelled = prediction.mean["rate"]
        terms = blend_terms(log, prediction.starts, prediction.leads, modelled)
        blended = (terms * weights).sum(axis=-1).astype(modelled.dtype)
        quantiles = prediction.quantiles["rate"] + (blended - modelled)[:, :, None]
        return replace(
            prediction,
            mean={**prediction.mean, "rate": blended},
            quantiles={**prediction.quantiles, "rate": quantiles},
        )

    def as_json(self) -> dict[str, list]:
        return {"lead_ticks": self.leads.tolist(), "terms": list(TERMS), "weights": self.weights.tolist()}
