"""Telling the few wild points from the bulk, so that plain least squares can fit the rest."""

import numpy as np
from scipy.special import stdtrit

from ...models.core.arrays import BoolArray, FloatArray

DEVIATION_PER_MEDIAN = 1.4826  # of a normal variable's absolute value
MEDIAN_EFFICIENCY = 0.37  # of that estimate, so n points are worth 0.37 n degrees of freedom
FALSE_ALARMS = 2e-4  # a point
STRAY_FALSE_ALARMS = 0.02  # a set of readings
ROWS_PER_LEVEL = 40
MOST_LEVELS = 8
LEAST_DEVIATION = 1e-4  # of the signal: noiseless or coarsely rounded data has no outliers of that size


def spread(residual: FloatArray) -> float:
    """The standard deviation of the bulk, about zero."""
    return DEVIATION_PER_MEDIAN * float(np.median(np.abs(residual)))


def in_bulk(
    residual: FloatArray, signal_size: float, fitted_count: int = 1, level: FloatArray | None = None
) -> BoolArray:
    """Which residuals the noise explains. With `level`, each is judged among those of a like level."""
    order = np.arange(len(residual)) if level is None else np.argsort(level, kind="stable")
    levels = 1 if level is None else int(np.clip(len(residual) // ROWS_PER_LEVEL, 1, MOST_LEVELS))
    is_kept = np.ones(len(residual), bool)
    for rows in np.array_split(order, levels):
        sizes = np.sort(np.abs(residual[rows]))[fitted_count // levels :]  # a fit makes that many small
        if len(sizes) > 1:
            # Where most readings round to one value, the median is zero but the top of the bulk is not.
            deviation = max(spread(sizes), sizes[int(0.7 * (len(sizes) - 1))] / 2)
            limit = stdtrit(max(MEDIAN_EFFICIENCY * len(sizes), 2), 1 - FALSE_ALARMS / 2)
            is_kept[rows] = np.abs(residual[rows]) <= limit * max(deviation, LEAST_DEVIATION * signal_size)
    return is_kept


def without_strays(readings: FloatArray, least_deviation: float) -> BoolArray:
    """For a handful of readings: drop the furthest while the others' scatter rules it out, as Grubbs does."""
    is_kept = np.ones(len(readings), bool)
    while (count := int(is_kept.sum())) > max(3, 0.7 * len(readings)):
        others = is_kept.copy()
        furthest = np.argmax(np.abs(readings - np.median(readings[is_kept])) * is_kept)
        others[furthest] = False
        deviation = max(np.std(readings[others], ddof=1), least_deviation) * np.sqrt(count / (count - 1))
        limit = stdtrit(count - 2, 1 - STRAY_FALSE_ALARMS / (2 * count)) * deviation
        if abs(readings[furthest] - readings[others].mean()) <= limit:
            break
        is_kept = others
    return is_kept


def solve(design: FloatArray, measured: FloatArray) -> FloatArray:
    sizes = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
    return np.linalg.lstsq(design / sizes, measured)[0] / sizes


def fit_bulk(
    design: FloatArray, measured: FloatArray, level: FloatArray | None = None
) -> tuple[FloatArray, BoolArray]:
    """Least squares on the rows that agree with a fit of least absolute errors. Also returns those rows."""
    size = float(np.quantile(np.abs(measured), 0.9)) or 1.0
    thinned = slice(None, None, len(measured) // 5000 + 1)  # enough to find the bulk
    rows, values = design[thinned], measured[thinned]
    coefficients = solve(rows, values)
    for _ in range(12):
        misses = np.abs(values - rows @ coefficients)
        roots = np.maximum(misses, max(0.3 * np.median(misses), 1e-9 * size)) ** -0.5
        coefficients = solve(rows * roots[:, None], values * roots)
    is_kept = np.ones(len(measured), bool)
    for _ in range(2):
        is_kept = in_bulk(measured - design @ coefficients, size, design.shape[1], level)
        coefficients = solve(design[is_kept], measured[is_kept])
    return coefficients, is_kept


def near_line(x: FloatArray, y: FloatArray) -> BoolArray:
    """Which points lie roughly along the bulk's line. A wild x would pull even least absolute errors."""
    first, second = np.random.default_rng(0).integers(len(x), size=(2, 2000))
    runs = x[first] - x[second]
    is_apart = (np.abs(runs) >= np.quantile(np.abs(runs), 0.7)) & (runs != 0)
    if not is_apart.any():
        return np.ones(len(x), bool)
    slope = np.median((y[first] - y[second])[is_apart] / runs[is_apart])
    misses = y - slope * x
    misses -= np.median(misses)
    # Generous, so that a real curve stays whole.
    return np.abs(misses) <= max(0.3 * np.ptp(np.quantile(y, [0.02, 0.98])), 8 * spread(misses))
