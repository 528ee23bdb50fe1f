"""Regularised least squares for models that are cheapest to run many at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...models.core.arrays import FloatArray

# (candidate, parameter) → (..., candidate). Parameters are in units of their prior's standard deviation.
Residuals = Callable[[FloatArray], FloatArray]

NUDGE = 0.02  # large enough to show through float32 rounding
STEP_FRACTIONS = np.array([1.0, 0.5, 0.2, 0.05])
LONGEST_STEP = 3.0
CONVERGED = 0.02


@dataclass(frozen=True, eq=False)
class Fit:
    """The best point, with the residuals (...), their slopes (..., parameter) and their weights there."""

    point: FloatArray
    residuals: FloatArray
    slopes: FloatArray
    weights: FloatArray

    def precision(self, rows: slice | np.ndarray = slice(None)) -> FloatArray:
        """The inverse of the posterior covariance, from the prior and these rows of the data."""
        weighted = (self.slopes[rows] * self.weights[rows, ..., None]).reshape(-1, len(self.point))
        return np.eye(len(self.point)) + weighted.T @ weighted

    def gradient(self, residuals: FloatArray, rows: slice | np.ndarray = slice(None)) -> FloatArray:
        """The data's pull on each parameter, (parameter, candidate), for residuals (..., candidate)."""
        pull = (self.slopes[rows] * self.weights[rows, ..., None] ** 2).reshape(-1, len(self.point))
        return pull.T @ residuals[rows].reshape(len(pull), -1)

    def step(self, rows: slice | np.ndarray = slice(None)) -> FloatArray:
        """The Gauss-Newton step that these rows and the prior ask for."""
        return -np.linalg.solve(
            self.precision(rows), self.gradient(self.residuals[..., None], rows)[:, 0] + self.point
        )


def _bounded(step: FloatArray) -> FloatArray:
    return step * min(LONGEST_STEP / (np.abs(step).max() + 1e-12), 1.0)


def fit(
    residuals: Residuals, weigh: Callable[[FloatArray], FloatArray], parameters: int, iterations: int
) -> Fit:
    """Minimise |weights × residuals|² + |point|², weighing anew from the residuals at each step."""

    def linearise(point: FloatArray) -> Fit:
        nudged = residuals(point + NUDGE * np.eye(parameters + 1, parameters, -1))
        here = nudged[..., 0]
        return Fit(
            point, here, (nudged[..., 1:] - nudged[..., :1]) / NUDGE, np.broadcast_to(weigh(here), here.shape)
        )

    best = linearise(np.zeros(parameters))
    for _ in range(iterations):
        candidates = best.point + np.append(STEP_FRACTIONS, 0.0)[:, None] * _bounded(best.step())
        with np.errstate(all="ignore"):  # too long a step may diverge
            misfit = (residuals(candidates) * best.weights[..., None]).reshape(-1, len(candidates))
            chosen = candidates[np.nanargmin((misfit**2).sum(axis=0) + (candidates**2).sum(axis=1))]
        if np.abs(chosen - best.point).max() < CONVERGED:
            break
        best = linearise(chosen)
    return best
