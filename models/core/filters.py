"""Causal filters. scipy.signal has them too, but importing it takes longer than analyzing a short flight."""

from typing import Any

import numpy as np

from .arrays import FloatArray
from .compiled import kernel
from .timeline import TICK_S


@kernel
def _low_pass(values: Any, blend: float) -> Any:
    smooth = np.empty_like(values)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value, level = values[row, column], smooth[row - 1, column] if row else np.nan
            smooth[row, column] = value if np.isnan(level) else level + blend * (value - level)
    return smooth


def low_pass(values: FloatArray, time_constant_s: float) -> FloatArray:
    """A first-order lag along the first axis, which is in ticks. It starts afresh after each NaN."""
    columns = np.ascontiguousarray(values, np.float64).reshape(len(values), -1)
    return _low_pass(columns, -np.expm1(-TICK_S / time_constant_s)).reshape(values.shape)


def band_pass(values: FloatArray, low_hz: float, high_hz: float) -> FloatArray:
    """Two first-order sections at each edge."""
    for _ in range(2):
        values = low_pass(values, 1 / (2 * np.pi * high_hz))
        values = values - low_pass(values, 1 / (2 * np.pi * low_hz))
    return values
