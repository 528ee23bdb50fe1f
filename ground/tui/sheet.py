"""Plots as characters. Ours, since they must leave gaps open, shade bands, and redraw in milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray
from . import braille

Range = tuple[float, float]
INKS = ("axis", "faint", "first", "second", "third", "fourth", "warning")
AXIS_COLUMNS = 6


class Curve(NamedTuple):
    """Colour never tells curves apart alone: they differ in `kind`, or carry a `label` at their end."""

    x: FloatArray
    y: FloatArray
    ink: str = "first"
    kind: Literal["line", "dotted", "points"] = "line"
    label: str = ""


class Band(NamedTuple):
    x: FloatArray
    low: FloatArray
    high: FloatArray


class Marker(NamedTuple):
    x: float
    y: float
    symbol: str
    ink: str = "warning"


@dataclass(frozen=True)
class Drawing:
    curves: Sequence[Curve] = ()
    band: Band | None = None
    markers: Sequence[Marker] = ()
    x_range: Range | None = None
    y_includes: Sequence[float] = ()
    cursor_x: float | None = None
    same_scale: bool = False  # a map: a metre is as long across as it is down
    x_units: str = "s"
    empty: str = "no data"


class Sheet:
    """A drawing as characters, each with its ink."""

    def __init__(self, drawing: Drawing, rows: int, columns: int, x_axis: bool = True) -> None:
        self._codes = np.full((rows, columns), ord(" "), np.uint32)
        self._inks = np.zeros((rows, columns), int)
        gutter = max((len(curve.label) + 1 for curve in drawing.curves if curve.label), default=0)
        self._rows, self._columns = rows - x_axis, columns - AXIS_COLUMNS - gutter
        ranges = (
            _ranges(drawing, self._rows, self._columns) if min(self._rows, self._columns - 4) > 0 else None
        )
        if ranges is None:
            self._write(rows // 2, max((columns - len(drawing.empty)) // 2, 0), drawing.empty, "axis")
            return
        self._x_range, self._y_range = ranges
        self._draw_curves(drawing)
        self._draw_marks(drawing)
        self._draw_y_axis()
        if x_axis:
            self._draw_x_axis(drawing.x_units)

    def runs(self, row: int) -> list[tuple[str, int]]:
        text, inks = self._codes[row].tobytes().decode("utf-32-le"), self._inks[row]
        edges = [0, *(1 + np.flatnonzero(inks[1:] != inks[:-1])).tolist(), len(text)]
        return [(text[start:end], inks[start]) for start, end in pairwise(edges) if text]

    def _in_dots(self, x: FloatArray | float, y: FloatArray | float) -> FloatArray:
        (left, right), (bottom, top) = self._x_range, self._y_range
        shares = np.column_stack([(x - left) / (right - left), (top - y) / (top - bottom)]).clip(-1, 2)
        return shares * (self._columns * braille.DOTS_ACROSS - 1, self._rows * braille.DOTS_DOWN - 1)

    def _cell(self, x: float, y: float) -> tuple[int, int]:
        across, down = np.rint(self._in_dots(x, y)[0]).astype(int)
        return down // braille.DOTS_DOWN, AXIS_COLUMNS + across // braille.DOTS_ACROSS

    def _write(self, row: int, column: int, text: str, ink: str) -> None:
        if 0 <= row < len(self._codes) and column >= 0:
            codes = [ord(each) for each in text][: max(self._codes.shape[1] - column, 0)]
            self._codes[row, column : column + len(codes)] = codes
            self._inks[row, column : column + len(codes)] = INKS.index(ink)

    def _draw_curves(self, drawing: Drawing) -> None:
        area, shape = (
            np.s_[: self._rows, AXIS_COLUMNS : AXIS_COLUMNS + self._columns],
            (self._rows, self._columns),
        )
        codes, inks, drawn = self._codes[area], self._inks[area], np.zeros(shape, np.uint32)
        if band := drawing.band:
            shaded = braille.between(
                self._in_dots(band.x, band.low), self._in_dots(band.x, band.high), *shape
            )
            codes[shaded], inks[shaded] = ord("░"), INKS.index("faint")
        for curve in drawing.curves:
            points = self._in_dots(curve.x, curve.y)
            lit = braille.dots(points if curve.kind == "points" else braille.along(points), *shape)
            cells = braille.patterns(lit).astype(int)
            if curve.kind == "dotted":
                cells &= -cells  # one dot in each cell
            drawn |= cells.astype(np.uint32)
            inks[cells > 0] = INKS.index(curve.ink)
        codes[drawn > 0] = braille.BLANK + drawn[drawn > 0]

    def _draw_marks(self, drawing: Drawing) -> None:
        if drawing.cursor_x is not None:
            column = self._cell(drawing.cursor_x, 0.0)[1]
            for row in range(self._rows if AXIS_COLUMNS <= column < AXIS_COLUMNS + self._columns else 0):
                self._write(row, column, "│", "warning")
        for marker in drawing.markers:
            if np.isfinite(marker.x + marker.y):  # one that is off the sheet stays on its edge
                row, column = self._cell(np.clip(marker.x, *self._x_range), np.clip(marker.y, *self._y_range))
                self._write(row, column, marker.symbol, marker.ink)
        ends = [
            (float(finite[-1]), curve)
            for curve in drawing.curves
            if curve.label and len(finite := curve.y[np.isfinite(curve.y)])
        ]
        row = -1
        for place, (value, curve) in enumerate(sorted(ends, key=lambda end: -end[0])):
            row = max(min(self._cell(0.0, value)[0], self._rows - len(ends) + place), row + 1)
            self._write(row, AXIS_COLUMNS + self._columns + 1, curve.label, curve.ink)

    def _draw_y_axis(self) -> None:
        for row in range(self._rows):
            self._write(row, AXIS_COLUMNS - 1, "│", "axis")
        for value in _ticks(*self._y_range, most=max(self._rows // 3, 1) + 1):
            self._write(self._cell(0.0, value)[0], 0, f"{_short(value):>{AXIS_COLUMNS - 1}}┤", "axis")

    def _draw_x_axis(self, units: str) -> None:
        free_from, last = 0, self._codes.shape[1] - len(units)
        for value in _ticks(*self._x_range, most=max(self._columns // 10, 2)):
            label = _short(value)
            column = self._cell(value, 0.0)[1] - len(label) // 2
            if column >= free_from and column + len(label) < last:
                self._write(self._rows, column, label, "axis")
                free_from = column + len(label) + 1
        self._write(self._rows, last, units, "axis")


def _extent(arrays: Sequence[FloatArray | Sequence[float]]) -> Range | None:
    values = np.concatenate([np.empty(0), *arrays])
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    low, high = float(values.min()), float(values.max())
    margin = 0.0 if high - low > 1e-6 * abs(high) else 0.05 * abs(high) or 1.0
    return low - margin, high + margin


def _ranges(drawing: Drawing, rows: int, columns: int) -> tuple[Range, Range] | None:
    x_range = drawing.x_range or _extent([curve.x[np.isfinite(curve.y)] for curve in drawing.curves])
    if x_range is None or x_range[1] <= x_range[0]:
        return None
    lines = [(curve.x, curve.y) for curve in drawing.curves]
    lines += [(drawing.band.x, edge) for edge in drawing.band[1:]] if drawing.band else []
    shown = [y[(x >= x_range[0]) & (x <= x_range[1])] for x, y in lines]
    y_range = _extent(shown) and _extent([*shown, drawing.y_includes])
    if y_range is None:
        return None
    if drawing.same_scale:  # a dot is about square
        dots = np.array([columns * braille.DOTS_ACROSS, rows * braille.DOTS_DOWN]) - 1
        spans = np.array([x_range, y_range])
        half = dots * (np.ptp(spans, axis=1) / dots).max() / 2
        x_range, y_range = (
            (middle - reach, middle + reach) for middle, reach in zip(spans.mean(1), half, strict=True)
        )
    return x_range, y_range


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Round values: about `most` of them, and at least two."""
    decade = 10 ** np.floor(np.log10((high - low) / most))
    choices = [
        (np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step).tolist()
        for step in decade * np.array([10, 5, 2, 1, 0.5])
    ]
    return min((each for each in choices if len(each) >= 2), key=lambda each: abs(len(each) - most))


def _short(value: float) -> str:
    """In five characters at most."""
    spellings = [f"{value + 0.0:.{digits}g}" for digits in (5, 4, 3, 2, 1)] + [f"{value:.0e}"]
    tidy = (each.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e") for each in spellings)
    fitting = (
        each if len(each) <= 5 else each.replace("0.", ".", each.lstrip("-").startswith("0."))
        for each in tidy
    )
    return next((each for each in fitting if len(each) <= 5), "…")
