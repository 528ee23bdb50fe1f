"""Putting a report's words, tables and figures into one HTML file that needs no network."""

import math
from importlib import resources

import jinja2
from markupsafe import Markup

from ...calibration.flight.log_faults import impacts, unscored_flight
from ...models.ensemble.prediction import UNITS
from . import figures
from .contents import Contents
from .names import parameter_title, typeset_units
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


def render_page(contents: Contents, verdict: Verdict) -> str:
    charts = {}
    if contents.log.has_state:
        charts["path"] = figures.path_figure(contents)
    if contents.decoding is not None:
        charts["parameters"] = figures.parameters_figure(contents.decoding)
    for index, comparison in enumerate(contents.comparisons):
        if index == 0:
            charts["response"] = figures.response_figure(contents.log, comparison)
        charts[f"horizon-{index}"] = figures.scores_figure(comparison, by_interval=False)
        charts[f"interval-{index}"] = figures.scores_figure(comparison, by_interval=True)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters.update(number=_number, parameter_title=parameter_title, typeset_units=typeset_units)
    return templates.get_template("report.html").render(
        contents=contents,
        verdict=verdict,
        charts=charts,
        units=UNITS,
        unscored=unscored_flight(contents.log),
        impacts=impacts(contents.log),
        smoothing=SMOOTHING.get(contents.run.attributes.get("source", {}).get("format")),
        most_listed=MOST_LISTED_SPANS,
        plotly=Markup(
            resources.files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
        ),
    )
