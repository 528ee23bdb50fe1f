"""Curves as braille dots, two across and four down in each character cell."""

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray, intact

BLANK = 0x2800
DOTS_ACROSS, DOTS_DOWN = 2, 4
_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]], np.uint8)


def along(points: FloatArray) -> FloatArray:
    """Points at most a dot apart on the line through these. A NaN breaks the line."""
    finite = intact(points)
    joined = np.flatnonzero(finite[:-1] & finite[1:])
    starts, steps = points[joined], points[joined + 1] - points[joined]
    counts = np.ceil(np.abs(steps).max(axis=1, initial=0)).astype(int)
    segment = np.repeat(np.arange(len(joined)), counts)
    fraction = (np.arange(len(segment)) - (np.cumsum(counts) - counts)[segment]) / counts[segment]
    return np.vstack([points[finite], starts[segment] + fraction[:, None] * steps[segment]])


def dots(points: FloatArray, rows: int, columns: int) -> BoolArray:
    """Which dots these (x, y) light. They count in dots from the top left."""
    lit = np.zeros((rows * DOTS_DOWN, columns * DOTS_ACROSS), bool)
    x, y = np.rint(points[intact(points)]).astype(int).T
    inside = (x >= 0) & (x < lit.shape[1]) & (y >= 0) & (y < lit.shape[0])
    lit[y[inside], x[inside]] = True
    return lit


def patterns(lit: BoolArray) -> np.ndarray:
    """Each cell's offset from `BLANK`."""
    cells = lit.reshape(-1, DOTS_DOWN, lit.shape[1] // DOTS_ACROSS, DOTS_ACROSS)
    return np.einsum("rdca,da->rc", cells.view(np.uint8), _BITS)


def between(low: FloatArray, high: FloatArray, rows: int, columns: int) -> BoolArray:
    """The cells that a band between two lines covers."""
    x, y = np.rint(np.vstack([along(low), along(high)])).astype(int).T
    column = x // DOTS_ACROSS
    inside = (column >= 0) & (column < columns)
    top, bottom = np.full(columns, rows), np.full(columns, -1)
    np.minimum.at(top, column[inside], y[inside] // DOTS_DOWN)
    np.maximum.at(bottom, column[inside], y[inside] // DOTS_DOWN)
    row = np.arange(rows)[:, None]
    return (top <= row) & (row <= bottom)
