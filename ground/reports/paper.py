"""A figure at the width of a paper's column, as PDF and SVG. Importing this loads matplotlib."""

import textwrap
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ..text import printable
from .exhibits import Figure, Panel, Series
from .looks import Look, categories_of, default_choice, looks_of, places, style_of

COLUMN_WIDTH_IN = 3.5  # IEEE's
TALLEST_IN = 8.8  # leaves room for a caption
LETTERS_AT_1_PT = 430  # across the column
LETTER_HEIGHT_IN = 0.13
ROW_HEIGHTS_IN = {1: 1.6, 2: 1.2, 3: 1.02}  # by the number of panels side by side
STYLE = {
    "pdf.fonttype": 42,  # TrueType; publishers refuse the default, Type 3
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "mirrorrig",  # the same figure gives the same file
    "text.parse_math": False,  # a dollar in a name is a dollar
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.5,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.titlepad": 3,
    "axes.labelpad": 2,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    **{
        f"{axis}tick.{setting}": value
        for axis in "xy"
        for setting, value in {"major.size": 2, "major.width": 0.5, "major.pad": 1.5}.items()
    },
}


class Drawing:
    """Laid out once, when it is first saved."""

    def __init__(self, figure: Figure) -> None:
        count = len(figure.panels)
        self._figure, self._font_pt = figure, 8 if count <= 3 else 7 if count <= 8 else 6
        self._columns = 1 if count <= 3 else 3 if count in (9, 12) or count > 20 else 2
        self._canvas: Canvas | None = None

    def save(self, kind: Literal["pdf", "svg"], path: Path) -> None:
        # From the defaults, since a user's own settings may send labels through TeX.
        with style.context(["default", STYLE, {"font.size": self._font_pt}]):
            self._canvas = self._canvas or _canvas(
                self._figure, self._columns, LETTERS_AT_1_PT // self._font_pt
            )
            undated = {"CreationDate" if kind == "pdf" else "Date": None}
            self._canvas.savefig(path, format=kind, metadata=undated)


def _canvas(figure: Figure, columns: int, letters: int) -> Canvas:
    count, looks, shown = len(figure.panels), looks_of(figure), default_choice(figure)
    rows = -(-count // columns)
    canvas, handles = Canvas(), {}
    for index, panel in enumerate(figure.panels):
        axes = canvas.add_subplot(rows, columns, index + 1)
        for series in panel.series:
            if series.choice in (None, shown):
                drawn = _draw(axes, panel, series, looks[series.name])
                # A name that is a line in one panel and points in another shows both in the legend.
                handles.setdefault(_wrapped(series.name, letters - 6), {})[style_of(series)] = drawn
        _label(axes, panel, letters // columns, not figure.shared_x or index >= count - columns)

    widest = max((len(line) for name in handles for line in name.splitlines()), default=0)
    in_one_row = sum(len(name) + 8 for name in handles) <= letters
    across = max(len(handles) if in_one_row else letters // (widest + 8), 1)
    legend_lines = -(-sum(name.count("\n") + 1 for name in handles) // across)
    keys: list[Any] = [sum(styles.values(), ()) for styles in handles.values()]
    canvas.legend(
        keys,
        list(handles),
        loc="outside upper center",
        ncols=across,
        columnspacing=1.2,
        handlelength=2.6,
        handletextpad=0.5,
        borderpad=0.3,
        borderaxespad=0.1,
        labelspacing=0.3,
    )
    canvas.set_size_inches(
        COLUMN_WIDTH_IN,
        min(rows * ROW_HEIGHTS_IN[columns] + (legend_lines + 2) * LETTER_HEIGHT_IN, TALLEST_IN),
    )
    ConstrainedLayoutEngine(h_pad=0.02, w_pad=0.02).execute(canvas)  # once, and not at each saving
    return canvas


def _wrapped(words: str, letters: int) -> str:
    return textwrap.fill(printable(words), max(letters, 8), max_lines=3, placeholder=" …")


def _label(axes: Axes, panel: Panel, letters: int, with_x_label: bool) -> None:
    axes.set_title(_wrapped(panel.title, letters - 6))
    axes.set_xlabel(_wrapped(panel.x_label, letters) if with_x_label else "")
    axes.set_ylabel(_wrapped(panel.y_label, 22))
    axes.set(xscale="log" if panel.log_x else "linear", yscale="log" if panel.log_y else "linear")
    for axis, logarithmic in ((axes.xaxis, panel.log_x), (axes.yaxis, panel.log_y)):
        if logarithmic:  # the usual labels are written as maths
            decades = np.ptp(np.log10(axis.get_view_interval()))
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 1.7 else (1,), numticks=6))
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axis.set_minor_locator(NullLocator())
        else:
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
    if categories := categories_of(panel):
        each_letters = letters // len(categories) - 1
        axes.set_xticks(range(len(categories)), [_wrapped(word, each_letters) for word in categories])
        axes.set_xlim(-0.5, len(categories) - 0.5)
    if panel.x_limits:
        axes.set_xlim(panel.x_limits)
    if panel.y_limits:
        axes.set_ylim(panel.y_limits)
    if panel.equal_scales:
        axes.set_aspect("equal", adjustable="datalim")


def _draw(axes: Axes, panel: Panel, series: Series, look: Look) -> tuple[Any, ...]:
    """Returns what stands for it in the legend."""
    x, kind, drawn = places(panel, series), style_of(series), []
    y, low, high = (np.asarray(each, np.float64) for each in (series.y, series.low, series.high))
    dashes: Any = (0, look.dashes) if look.dashes else "-"
    if series.low is not None and series.high is not None:
        if kind == "line" or series.y is None:
            drawn.append(axes.fill_between(x, low, high, color=look.colour, alpha=0.2, linewidth=0))
            for edge in (low, high) if series.y is None else ():  # shades alone look alike in grey
                drawn += axes.plot(x, edge, color=look.colour, linestyle=dashes, linewidth=0.5)
        else:
            axes.vlines(x, low, high, color=look.colour, linewidth=0.7)
    if series.y is not None:
        drawn += axes.plot(
            x,
            y,
            color=look.colour,
            linestyle="none" if kind == "points" else dashes,
            linewidth=0.6 if series.guide else 0.9,
            marker="none" if kind == "line" else look.marker[0],
            markersize=4 if kind == "points" and len(x) < 60 else 2.6,
            markeredgewidth=0,
        )
    return tuple(drawn)
