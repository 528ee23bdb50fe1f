"""Tables and figures as plain data. The same description becomes HTML, PDF, SVG, CSV and LaTeX.

Every name, label and caption is text, and is never read as markup.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Estimate:
    """A measured value and its confidence interval, whose ends are NaN if there is none."""

    value: float
    low: float
    high: float

    def scaled(self, factor: float) -> "Estimate":
        """In other units, such as 100 for per cent. The factor is positive."""
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


@dataclass(frozen=True)
class Published:
    """Somebody else's result. It is always shown as such, with what it was measured on if that is known."""

    value: float | str
    measured_on: Literal["hardware", "simulation"] | None = None


Cell = str | int | float | Estimate | Published | None


@dataclass(frozen=True)
class Table:
    name: str  # its file's stem
    caption: str
    columns: Sequence[str]  # with units, as in "RMSE, cm"
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Series:
    """A line or points, with `low` and `high` as a band around the line or as bars on the points.

    Without `y` it is the band alone. NaN breaks a line. Words for `x` are categories, drawn as points.
    Series of one name look alike in all of a figure's panels.
    """

    name: str
    x: ArrayLike | Sequence[str]
    y: ArrayLike | None = None
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    style: Literal["line", "points", "joined points"] = "line"
    colour: str | None = None  # a key of `charts.COLOURS`; by default the name's, or else the next free one
    guide: bool = False  # a thin line to read the others against, such as a reference or a limit
    choice: str | None = None  # series of one choice are shown together: the last one's, unless switched

    @classmethod
    def of(cls, name: str, x: ArrayLike | Sequence[str], estimates: Sequence[Estimate]) -> "Series":
        """Points with their confidence intervals."""
        y, low, high = ([getattr(each, part) for each in estimates] for part in ("value", "low", "high"))
        return cls(name, x, y, low, high, "points")


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_x: bool = False
    log_y: bool = False
    equal_scales: bool = False  # for a path
    x_limits: tuple[float, float] | None = None
    y_limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Figure:
    name: str  # its files' stem
    caption: str
    panels: Sequence[Panel]
    columns: int = 2  # on a screen; a paper's column stacks them
    shared_x: bool = False
    row_height_px: int = 260
