"""Putting a report's words, tables and figures into one HTML file that needs no network."""

import math
from collections.abc import Sequence

from ...models.ensemble.prediction import UNITS
from .contents import Contents
from .exhibits import Figure
from .names import parameter_title, typeset_units
from .screen import plotly_json
from .templates import render
from .verdict import Verdict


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
        contents.account.template,
        {"number": _number, "parameter_title": parameter_title, "typeset_units": typeset_units},
        contents=contents,
        verdict=verdict,
        charts={figure.name: plotly_json(figure) for figure in figures},
        units=UNITS,
        **contents.account.values,
    )
