"""Fitting the allowances: what makes a physical vehicle's mirror predict a real log."""

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.quadrotor.allowances import Allowances
from ...models.quadrotor.disturbances import Disturbances
from ...models.quadrotor.parameters import Dynamics
from .least_squares import Fit, Residuals, fit
from .windows import Windows

# (allowance, the axes that share one value, the prior's standard deviation, whether that is of its logarithm)
FITTED = (
    ("torque_trust", [0, 1], 1.0, True),
    ("torque_trust", [2], 1.0, True),
    ("rate_pull", [0, 1], 1.0, True),
    ("rate_pull", [2], 2.0, False),  # may be negative: yaw damping is only inferred from that of tilt
    ("torque_offset", [0], 0.15, False),
    ("torque_offset", [1], 0.15, False),
    ("torque_offset", [2], 0.15, False),
    ("airspeed_tilt_offset", [0], 0.3, False),
    ("spin_up_gain", [0], 0.7, True),
    ("thrust_gain", [0], 0.03, True),
    ("drag_offset", [0, 1], 0.15, False),
    ("drag_offset", [2], 0.25, False),
    ("lift_offset", [0], 0.05, False),
    ("motor_shift", [0], 0.006, False),
    ("state_delay", [0], 0.01, False),
    ("attitude_offset", [0], 0.015, False),
    ("attitude_offset", [1], 0.015, False),
    ("position_gain", [0, 1], 0.05, True),
    ("position_gain", [2], 0.05, True),
)
LEAST_RATE_PULL = 0.3  # 1/s; its logarithm is fitted, and must be able to grow
FOLDS = 4
SMALLEST_ERROR = 1e-3  # in SI. A noiseless log must not weigh without bound.
REACH = 3.0  # standard deviations; further from the fit, its slopes no longer hold
_CALM = Disturbances()


def _allowances_at(start: Allowances, points: FloatArray) -> Allowances:
    columns = {
        name: np.repeat(values.reshape(1, -1), len(points), axis=0)
        for name, values in start.columns().items()
    }
    for (name, axes, spread, logarithmic), value in zip(FITTED, points.T, strict=True):
        if logarithmic:
            columns[name][:, axes] *= np.exp(spread * value)[:, None]
        else:
            columns[name][:, axes] += spread * value[:, None]
    return Allowances(**columns)


def fit_allowances(
    windows: Windows, centre: Dynamics, members: Dynamics, unfitted: Allowances
) -> tuple[Allowances, FloatArray]:
    """Each member's allowances, and the centre's errors on windows that its fit has not seen.

    The cost is the mean error norm, over leads and quantities, each relative to its own size.
    """
    start = Allowances(
        torque_trust=unfitted.torque_trust, rate_pull=np.maximum(unfitted.rate_pull, LEAST_RATE_PULL)
    )
    importance = (windows.leads / windows.leads.sum())[:, None, None]

    def weigh(errors: FloatArray) -> FloatArray:
        norms = np.linalg.norm(errors, axis=3, keepdims=True)
        typical = norms.mean(axis=0) + SMALLEST_ERROR
        return np.sqrt(windows.independent / windows.count * importance / (typical * (norms + 0.2 * typical)))

    best = fit(
        lambda points: windows.errors(centre, _allowances_at(start, points), _CALM), weigh, len(FITTED), 8
    )
    points = _made_up_for(
        best, lambda points: windows.errors(members, _allowances_at(start, points), _CALM), len(members)
    )
    return _allowances_at(start, points), _unseen_errors(best)


def _made_up_for(best: Fit, errors: Residuals, members: int) -> FloatArray:
    """The fit has pinned the predictions down, so each member's allowances make up for how it differs."""

    def differences_at(points: FloatArray) -> tuple[FloatArray, FloatArray]:
        differences = np.nan_to_num(errors(points) - best.residuals[..., None], nan=1e3).clip(-1e3, 1e3)
        return differences, ((differences * best.weights[..., None]) ** 2).reshape(-1, members).sum(axis=0)

    points = np.tile(best.point, (members, 1))
    differences, misfit = differences_at(points)
    for _ in range(2):
        pull = best.gradient(differences) + (points - best.point).T
        tried = (points - np.linalg.solve(best.precision(), pull).T).clip(
            best.point - REACH, best.point + REACH
        )
        with np.errstate(all="ignore"):  # a step that diverges is not taken
            tried_differences, tried_misfit = differences_at(tried)
        better = tried_misfit < misfit
        points[better], misfit[better] = tried[better], tried_misfit[better]
        differences[..., better] = tried_differences[..., better]
    return points


def _unseen_errors(best: Fit) -> FloatArray:
    """Blocked cross-validation, to first order: each block of time is predicted by a fit to the others."""
    fold_of = np.arange(len(best.residuals)) * FOLDS // len(best.residuals)
    return np.concatenate(
        [
            best.residuals[fold_of == fold] + best.slopes[fold_of == fold] @ best.step(fold_of != fold)
            for fold in range(FOLDS)
        ]
    )
