"""Fitting an `OdometryModel` to drives with motion capture."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from ...core.arrays import FloatArray, IntArray, intact
from ...core.errors import InputError
from ...core.timeline import TICK_HZ, TICK_S
from ..intervals import NORMAL_90
from .drive_log import RATE_TICKS, TRUTH_REACH_TICKS, DriveLog
from .odometry_model import (
    AS_LOGGED,
    CONSTANT,
    FORWARD,
    SPEED,
    TURN,
    TURN_RATE,
    USUAL_SPREAD,
    Inputs,
    OdometryModel,
    mean_loudness,
)
from .travel import body_steps

BLOCK_TICKS = 50
FEWEST_BLOCKS = 8
DELAYS_TICKS = np.arange(0, 51, 2)
LAGS_S = (0.0, 0.05, 0.1, 0.2, 0.4)
TIMING_PENALTY_PER_S = 30.0  # in −2 log likelihood: steady driving shows no timing, and then has none
LEAST_SPEED_M_S, LEAST_TURNING_RAD_S = 0.02, 0.06  # RMS; less tells nothing of a gain
HUBER_DEVIATIONS = 1.5
LEAST_DEVIATION = 1e-5  # m or rad
LOUDNESSES = np.array(list(product((0, 2, 20), (0, 1, 3, 10, 30))), np.float64)  # per m/s and per rad/s
LOUDNESS_PENALTY = 3.0  # in log likelihood, for each of its two numbers that is used
STRAYING_LEADS = 5
MOST_WINDOWS = 1500
ABSORBED_WINDOWS = 2  # as degrees of freedom: a fit's own windows stray less than new ones


class Evidence:
    """One drive's true motion beside its inputs, where it is under way and both are known."""

    def __init__(self, log: DriveLog, mode: str) -> None:
        self.inputs = Inputs(log.inputs[mode])
        steps = body_steps(log.poses)
        usable = intact(steps) & intact(log.inputs[mode][:-1]) & log.under_way[:-1]
        self._totals = np.pad(np.cumsum(np.where(usable[:, None], steps, 0), axis=0), ((1, 0), (0, 0)))
        self._unusable = np.append(0, np.cumsum(~usable))
        self.block_starts = self.starts(BLOCK_TICKS, BLOCK_TICKS, len(log.time_s))
        self.blocks = self.moved(self.block_starts, BLOCK_TICKS)
        starts = self.block_starts
        self.block_inputs = np.concatenate(  # (timing, block, 3)
            [self.inputs.between(starts, starts + BLOCK_TICKS, DELAYS_TICKS[:, None], lag) for lag in LAGS_S]
        )[..., :3]

    def starts(self, ticks: int, every: int, before: int) -> IntArray:
        starts = np.arange(0, min(before, len(self._totals)) - ticks, every)
        return starts[self._unusable[starts + ticks] == self._unusable[starts]]

    def moved(self, starts: IntArray, ticks: int) -> FloatArray:
        return self._totals[starts + ticks] - self._totals[starts]

    def blocks_known_by(self, tick: int) -> int:
        return int(np.searchsorted(self.block_starts, tick - TRUTH_REACH_TICKS - BLOCK_TICKS))


def fit_odometry(drives: Sequence[Evidence], horizon_ticks: int, until_tick: int = 2**62) -> OdometryModel:
    """It reads no sample from `until_tick` on."""
    counts = [each.blocks_known_by(until_tick) for each in drives]
    if sum(counts) < FEWEST_BLOCKS:
        raise InputError(
            f"there is less than {FEWEST_BLOCKS * BLOCK_TICKS * TICK_S:g} s of driving with motion capture "
            "to fit on. Drive for longer, or give --fit-on another run."
        )
    moved = np.concatenate([each.blocks[:count] for each, count in zip(drives, counts, strict=True)])
    inputs = np.concatenate(
        [each.block_inputs[:, :count] for each, count in zip(drives, counts, strict=True)], 1
    )
    timing = _best_timing(inputs, moved)
    lag_s, delay_ticks = LAGS_S[timing // len(DELAYS_TICKS)], int(DELAYS_TICKS[timing % len(DELAYS_TICKS)])
    driven = _without_mere_noise(inputs[timing])
    rows = [_fit_row(driven, moved[:, row], row) for row in range(3)]
    gains, covariances = (np.array(each) for each in zip(*rows, strict=True))

    def misses(ticks: int) -> tuple[FloatArray, FloatArray]:
        """What the model leaves over in windows of that length, and their inputs."""
        every, left, summed = max(sum(counts) * BLOCK_TICKS // MOST_WINDOWS, 10), [], []
        for each in drives:
            starts = each.starts(ticks, every, until_tick - TRUTH_REACH_TICKS)
            summed.append(each.inputs.between(starts, starts + ticks, delay_ticks, lag_s))
            left.append(each.moved(starts, ticks) - summed[-1][:, :3] @ gains.T)
        return np.concatenate(left), np.concatenate(summed)

    # A longer window than a quarter of the record would mostly measure what the fit has absorbed.
    driven_ticks = sum(counts) * BLOCK_TICKS
    longest = max(min(horizon_ticks, driven_ticks // 4), BLOCK_TICKS)
    leads = np.unique(np.geomspace(RATE_TICKS, longest, STRAYING_LEADS).round().astype(np.int64))
    by_lead = {lead: found for lead in leads.tolist() if len((found := misses(lead))[0]) >= FEWEST_BLOCKS}
    judged = max(by_lead)
    loudness = _best_loudness(*by_lead[judged], independent=driven_ticks / judged)
    deviations = np.array(
        [
            np.quantile(np.abs(left) / mean_loudness(summed, loudness), 0.9, axis=0, method="weibull")
            for left, summed in by_lead.values()
        ]
    )
    windows = np.maximum(driven_ticks / np.array(list(by_lead)), FEWEST_BLOCKS / 2)[:, None]
    deviations *= np.sqrt(windows / (windows - ABSORBED_WINDOWS))
    deviations = np.maximum(deviations / NORMAL_90, LEAST_DEVIATION)
    straying = np.array([_fit_growth(np.array(list(by_lead)) * TICK_S, each**2) for each in deviations.T])
    rate_noise, freedom = deviations[0] * TICK_HZ / RATE_TICKS, driven_ticks / judged
    return OdometryModel(gains, covariances, straying, rate_noise, loudness, freedom, delay_ticks, lag_s)


def _best_timing(inputs: FloatArray, moved: FloatArray) -> int:
    sideways = inputs.swapaxes(1, 2)
    squares, wanted = sideways @ inputs, moved[:, [FORWARD, TURN]]
    crossed = sideways @ wanted
    explained = (np.linalg.solve(squares + 1e-9 * np.eye(3), crossed) * crossed).sum(axis=1)
    left = np.maximum((wanted**2).sum(axis=0) - explained, len(moved) * LEAST_DEVIATION**2)
    late_s = np.add.outer(LAGS_S, DELAYS_TICKS * TICK_S).ravel()
    return int(np.argmin(len(moved) * np.log(left).sum(axis=1) + TIMING_PENALTY_PER_S * late_s))


def _without_mere_noise(inputs: FloatArray) -> FloatArray:
    """On a straight the logged turn is all noise. A fit would learn to ignore it, and miss the first bend."""
    inputs, block_s = inputs.copy(), BLOCK_TICKS * TICK_S
    if np.sqrt(np.mean(inputs[:, SPEED] ** 2)) < LEAST_SPEED_M_S * block_s:
        inputs[:, SPEED] = 0
    others = inputs[:, [SPEED, CONSTANT]]
    steady = others @ np.linalg.lstsq(others, inputs[:, TURN_RATE])[0]
    if np.std(inputs[:, TURN_RATE] - steady) < LEAST_TURNING_RAD_S * block_s:
        inputs[:, TURN_RATE] = steady
    return inputs


def _fit_row(inputs: FloatArray, moved: FloatArray, row: int) -> tuple[FloatArray, FloatArray]:
    """Bayesian least squares under Huber's weights, about what is usual. Gives mean and covariance."""
    usual_precision, surplus = np.diag(USUAL_SPREAD[row] ** -2), moved - inputs @ AS_LOGGED[row]
    change, weights = np.linalg.lstsq(inputs, surplus)[0], np.ones(len(moved))
    covariance = np.zeros((3, 3))
    for _ in range(4):
        left = surplus - inputs @ change
        typical = max(1.4826 * float(np.median(np.abs(left))), LEAST_DEVIATION)
        weights = HUBER_DEVIATIONS * typical / np.maximum(np.abs(left), HUBER_DEVIATIONS * typical)
        pulls = weights * left
        # Neighbouring blocks that stray alike are less evidence than independent ones.
        likeness = np.clip(pulls[1:] @ pulls[:-1] / max(pulls @ pulls, 1e-300), 0, 0.9)
        variance = max(pulls @ left / (len(moved) - 3), LEAST_DEVIATION**2) * (1 + likeness) / (1 - likeness)
        weighted = inputs.T * weights / variance
        covariance = np.linalg.inv(weighted @ inputs + usual_precision)
        change = covariance @ weighted @ surplus
    return AS_LOGGED[row] + change, covariance


def _best_loudness(left: FloatArray, summed: FloatArray, independent: float) -> FloatArray:
    """For each row, by Laplace's likelihood, which outliers sway little."""
    levels = mean_loudness(summed, LOUDNESSES)
    scales = np.abs(left).T @ (1 / levels) / len(left)
    cost = independent * (np.log(scales + 1e-12) + np.log(levels).mean(axis=0))
    return LOUDNESSES[np.argmin(cost + LOUDNESS_PENALTY * (LOUDNESSES > 0).sum(axis=1), axis=1)]


def _fit_growth(lead_s: FloatArray, variances: FloatArray) -> FloatArray:
    """a, b and c of a + b τ + c τ², none negative, with the least relative error."""
    design, best = lead_s[:, None] ** np.arange(3) / variances[:, None], (np.inf, np.zeros(3))
    for used in (list(each) for size in (1, 2, 3) for each in combinations((1, 2, 0), size)):
        terms = np.zeros(3)
        terms[used] = np.linalg.lstsq(design[:, used], np.ones(len(lead_s)))[0]
        if terms.min() >= 0 and (error := float(np.sum((design @ terms - 1) ** 2))) < best[0] - 1e-9:
            best = error, terms
    return best[1]
