"""Names for array types, and the test for a bad sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]


def intact(rows: FloatArray) -> BoolArray:
    """Which rows hold no NaN or infinity."""
    return np.asarray(np.isfinite(rows).all(axis=1))
