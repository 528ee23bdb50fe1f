"""Putting a report's words, tables and figures into one HTML file that needs no network."""

import math
from collections.abc import Sequence

from ...calibration.flight.log_faults import impacts, unscored_flight
from ...models.ensemble.prediction import UNITS
from .contents import Contents
from .exhibits import Figure
from .names import parameter_title, typeset_units
from .screen import plotly_json
from .templates import render
from .verdict import Verdict

MOST_LISTED_SPANS = 200
# What the published files of a layout were given before they were saved.
SMOOTHING = {
    "csv-idsia": "In IDSIA's published flights, state and speeds were smoothed without phase lag",
    "csv-nanobench": "In NanoBench's published flights, the velocity is a derivative over ±50 ms",
}


def _number(value: float | None) -> str:
    if value is None:
        return "–"
    if 0 < abs(value) < 1e-3:
        return f"{value:.2e}".replace("e-0", "e-")
    return (
        "diverged"
        if not math.isfinite(value)
        else f"{value:.0f}"
        if 1000 <= abs(value) < 1e6
        else f"{value:.3g}"
    )


def render_page(contents: Contents, verdict: Verdict, figures: Sequence[Figure]) -> str:
    return render(
        "report.html",
        {"number": _number, "parameter_title": parameter_title, "typeset_units": typeset_units},
        contents=contents,
        verdict=verdict,
        charts={figure.name: plotly_json(figure) for figure in figures},
        units=UNITS,
        unscored=unscored_flight(contents.log),
        impacts=impacts(contents.log),
        smoothing=SMOOTHING.get(contents.run.attributes.get("source", {}).get("format")),
        most_listed=MOST_LISTED_SPANS,
    )
