"""Weights in 16 bits, which is how a small processor's flash can hold an adapter."""

import numpy as np

from ..core.arrays import FloatArray

LARGEST_COUNT = 2**15 - 1


def in_sixteen_bits(weights: FloatArray) -> tuple[np.ndarray, FloatArray]:
    """A layer's weights, a row an output, as int16 counts and each row's step.

    Weights that are already counts × steps come back as they were.
    """
    steps = np.abs(weights).max(axis=1).astype(np.float64) / LARGEST_COUNT
    counts = np.rint(weights / np.where(steps > 0, steps, 1.0)[:, None])
    return counts.astype(np.int16), steps.astype(np.float32)


def rounded(weights: FloatArray) -> FloatArray:
    counts, steps = in_sixteen_bits(weights)
    return counts * steps[:, None]
