"""Finding steps in channels that also follow known causes and coloured noise.

Each channel is y = X β + Σ size × (t ≥ time) + noise, with autoregressive noise. A gust wanders and a step
does not, so whitening the noise is what tells them apart, and what dates a step sharply.
"""

from dataclasses import dataclass

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray, IntArray, intact
from ...models.core.timeline import all_within

NOISE_ORDER = 2
QUIETEST = 5e-4  # of one sample. A noiseless log must not weigh without bound.
MOST_STEPS = 3
WORTH_A_LOOK = 16.0  # χ² over the channels
WHITENING_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class Step:
    """Sizes and their standard errors are by channel."""

    row: int  # the first one after it
    size: FloatArray
    error: FloatArray


def find_steps(channels: FloatArray, causes: FloatArray, margin: int) -> list[Step]:
    """Steps in `channels` (row, channel), at least `margin` rows from each other and from the ends.

    `causes` is (row, cause), scaled so that a coefficient of 1 is large. A row with a NaN is a gap.
    """
    known = intact(channels) & intact(causes)
    rows = np.arange(len(known))
    whitenable = rows[all_within(known, rows - NOISE_ORDER, rows)]
    if len(whitenable) < max(3 * margin, 2 * causes.shape[1]):
        return []
    channels = np.nan_to_num(channels - channels[known].mean(axis=0))
    causes = np.column_stack([np.nan_to_num(causes - causes[known].mean(axis=0)), np.ones(len(rows))])
    free = np.zeros(len(rows), bool)
    free[whitenable[margin:-margin]] = True

    found: list[int] = []
    while free.any() and len(found) < MOST_STEPS:
        design = np.column_stack([causes, rows[:, None] >= np.array(found)]).astype(float)
        row, evidence = _likeliest(channels, design, known, whitenable, rows[free])
        if evidence < WORTH_A_LOOK:
            break
        found.append(row)
        free[max(row - margin, 0) : row + margin] = False
    return _measured(channels, causes, known, whitenable, sorted(found)) if found else []


class _Whitened:
    """One channel's generalised least squares on a design, with the noise model that its residuals give."""

    def __init__(self, values: FloatArray, design: FloatArray, known: BoolArray, rows: IntArray) -> None:
        self._history = rows[:, None] - np.arange(NOISE_ORDER + 1)
        self.coefficients = _ridge(design[known], values[known], values[known].var() + QUIETEST**2)
        for _ in range(WHITENING_ROUNDS):
            past = (values - design @ self.coefficients)[self._history]
            taps = np.append(1.0, -_ridge(past[:, 1:], past[:, 0], QUIETEST**2 * len(rows)))
            self._taps = taps / np.hypot((past @ taps).std(), QUIETEST)
            white = self.whiten(design)
            self.covariance = np.linalg.inv(white.T @ white + np.eye(design.shape[1]))
            self.coefficients = self.covariance @ (white.T @ self.whiten(values))

    def whiten(self, values: FloatArray) -> FloatArray:
        return np.tensordot(self._taps, values[self._history], (0, 1))


def _ridge(design: FloatArray, values: FloatArray, penalty: float) -> FloatArray:
    return np.linalg.solve(design.T @ design + penalty * np.eye(design.shape[1]), design.T @ values)


def _likeliest(
    channels: FloatArray, design: FloatArray, known: BoolArray, rows: IntArray, candidates: IntArray
) -> tuple[int, float]:
    """Where one more step explains the most, and how much in χ²."""
    steps = (np.arange(len(channels))[:, None] >= candidates).astype(float)

    def scan(with_step: FloatArray) -> FloatArray:
        evidence = np.zeros(len(candidates))
        for values in channels.T:
            fit = _Whitened(values, with_step, known, rows)
            white, tried = fit.whiten(design), fit.whiten(steps)
            left = np.column_stack([tried, fit.whiten(values)])
            left -= white @ _ridge(white, left, 1.0)
            evidence += (left[:, -1] @ tried) ** 2 / ((left[:, :-1] * tried).sum(axis=0) + 1.0)
        return evidence

    # A step that is not yet modelled passes for slow noise, so the noise is learned again beside it.
    evidence = scan(np.column_stack([design, steps[:, scan(design).argmax()]]))
    return int(candidates[evidence.argmax()]), float(evidence.max())


def _measured(
    channels: FloatArray, causes: FloatArray, known: BoolArray, rows: IntArray, found: list[int]
) -> list[Step]:
    every, first = np.arange(len(channels)), causes.shape[1]
    # A step falls inside a row, and filters spread it, so the rows beside it say nothing of its size.
    beside = (np.array(found)[:, None] + (-1, 0, 1)).ravel()
    design = np.column_stack([causes, every[:, None] >= np.array(found), every[:, None] == beside]).astype(
        float
    )
    fits = [_Whitened(values, design, known, rows) for values in channels.T]
    coefficients = np.column_stack([fit.coefficients for fit in fits])
    errors = np.sqrt(np.column_stack([np.diag(fit.covariance) for fit in fits]))
    return [Step(row, coefficients[column], errors[column]) for column, row in enumerate(found, first)]
