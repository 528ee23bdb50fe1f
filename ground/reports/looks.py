"""How a figure's series are told apart: by colour, and without it by dashes and markers."""

from itertools import cycle
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray
from .charts import COLOURS
from .exhibits import Figure, Panel, Series

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999999")
# Lengths on and off, in line widths.
DASHES = (
    (),
    (4, 1.5),
    (1, 1.3),
    (5, 1.3, 1, 1.3),
    (8, 2),
    (4, 1.2, 1, 1.2, 1, 1.2),
    (2, 2.5),
    (8, 1.5, 2, 1.5),
)
GUIDE_DASHES = ((1, 2), (6, 3), (6, 2, 1, 2))
# By matplotlib's names and by Plotly's.
MARKERS = (
    ("o", "circle"),
    ("s", "square"),
    ("^", "triangle-up"),
    ("D", "diamond"),
    ("v", "triangle-down"),
    ("X", "x"),
    ("P", "cross"),
    ("*", "star"),
    ("p", "pentagon"),
)
GUIDE_COLOUR = "#666666"
TRUTHS = ("real", "flown", "truth")
DODGE = 0.5  # of the space between categories


class Look(NamedTuple):
    colour: str
    dashes: tuple[float, ...]
    marker: tuple[str, str]


def looks_of(figure: Figure) -> dict[str, Look]:
    """By series name. What really happened is a solid black line, and an ensemble keeps its usual colour."""
    named = {series.name: series for panel in figure.panels for series in panel.series}
    colours = {name: _usual_colour(series) for name, series in named.items()}
    free = cycle([each for each in PALETTE if each not in colours.values()] or PALETTE)
    guide_dashes, dashes, markers = cycle(GUIDE_DASHES), cycle(DASHES), cycle(MARKERS)
    looks, chosen = {}, {}
    for name in sorted(named, key=lambda name: colours[name] != COLOURS["real"]):
        series = named[name]
        if series.guide:
            pattern = next(guide_dashes)
        elif series.choice is not None:  # never on show together, so they can share one
            pattern = chosen["dashes"] = chosen.get("dashes") or next(dashes)
        else:
            pattern = next(dashes)
        looks[name] = Look(colours[name] or next(free), pattern, next(markers))
    return looks


def _usual_colour(series: Series) -> str | None:
    key = series.colour or ("real" if series.name.lower() in TRUTHS else series.name.lower())
    return COLOURS.get(key, GUIDE_COLOUR if series.guide else None)


def categories_of(panel: Panel) -> list[str]:
    worded = (np.asarray(series.x) for series in panel.series)
    return list(dict.fromkeys(word for x in worded if x.dtype.kind == "U" for word in x.tolist()))


def places(panel: Panel, series: Series) -> FloatArray:
    """Its x values. Categories are numbered, and series step aside so that no bar hides another."""
    x = np.asarray(series.x)
    if x.dtype.kind != "U":
        return x.astype(np.float64)
    categories = categories_of(panel)
    beside = [each.name for each in panel.series if not each.guide]
    aside = 0.0 if series.guide else DODGE * ((beside.index(series.name) + 0.5) / len(beside) - 0.5)
    return np.array([categories.index(word) + aside for word in x.tolist()])


def style_of(series: Series) -> str:
    worded = np.asarray(series.x).dtype.kind == "U"
    return "points" if worded and series.style == "line" and not series.guide else series.style


def default_choice(figure: Figure) -> str | None:
    choices = [series.choice for panel in figure.panels for series in panel.series if series.choice]
    return choices[-1] if choices else None
