"""A vehicle's envelopes under forces, as one HTML file that needs no network."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .exhibits import Estimate, Figure, Panel, Series, Table
from .screen import plotly_json
from .templates import render

Told = Mapping[str, Any]
DIRECTIONS = ("lateral", "vertical")


def render_robustness(told: Told) -> str:
    """`told` is what the command prints with `--json`."""
    cases = {f"{told['force']:.1%} {name}": case for name, case in told["steps"].items()}
    shaken = {f"σ {case['sigma']:.1%}": case for case in told["gaussian"]}
    figures = [_envelopes("steps", "Step forces, as a share of the weight", told, cases)]
    if shaken:
        figures.append(_envelopes("gaussian", "Gaussian forces on each axis", told, shaken))
    figures.append(_final_errors(cases | shaken))
    rows = [
        [name, f"{case['leaving_chance']:.0%}", _estimate(case["peak_error_m"])]
        for name, case in (cases | shaken).items()
    ]
    columns = ("Force, of the weight", f"Chance of leaving {told['tolerance_m']:g} m", "Peak error, m")
    return render(
        "robustness.html",
        told=told,
        largest={name: largest_in_words(case) for name, case in told["steps"].items()},
        table=Table("chances", "Medians over the members, with their 90% intervals.", columns, rows),
        figures=figures,
        charts={figure.name: plotly_json(figure) for figure in figures},
    )


def largest_in_words(step: Told) -> str:
    def force(edge: str) -> str:
        share, newtons = step["largest_force"][edge], step["largest_force_n"]
        more = "at least " * (share >= step["largest_tried"])
        return f"{more}{share:.1%} of the weight" + (f" ({newtons[edge]:.3g} N)" if newtons else "")

    return f"{force('low')} for 95% of the models; {force('median')} for half"


def _estimate(interval: Told) -> Estimate:
    return Estimate(interval["median"], interval["low"], interval["high"])


def _envelopes(name: str, caption: str, told: Told, cases: Mapping[str, Told]) -> Figure:
    time_s, tolerance_m, panels = told["time_s"], told["tolerance_m"], []
    for label, case in cases.items():
        for direction in DIRECTIONS:
            band = case[f"{direction}_m"]
            series = [Series(told["ensemble"], time_s, band["median"], band["low"], band["high"])]
            series += [
                Series("tolerance", [time_s[0], time_s[-1]], [limit, limit], colour="nominal", guide=True)
                for limit, reached in ((tolerance_m, max(band["high"])), (-tolerance_m, min(band["low"])))
                if reached / limit > 0.4
            ]
            panels.append(Panel(f"{label}: {direction}", "time, s", "error, m", series))
    return Figure(name, caption, panels, shared_x=True, row_height_px=200)


def _final_errors(cases: Mapping[str, Told]) -> Figure:
    def distribution(label: str, errors: list[float]) -> Series:
        return Series(label, errors, (np.arange(len(errors)) + 0.5) / len(errors))

    panels = [
        Panel(
            direction.capitalize(),
            "error, m",
            "share of the models below",
            [distribution(label, case[f"final_{direction}_m"]) for label, case in cases.items()],
        )
        for direction in DIRECTIONS
    ]
    return Figure("final", "Final errors", panels, row_height_px=320)
