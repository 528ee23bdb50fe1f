"""`mirrorrig robustness`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Group, RenderableType
from typer import Option

from .. import api
from . import options
from .layout import Result, labelled, listed, ranged, table
from .output import run


def register(app: typer.Typer) -> None:
    app.command()(robustness)


def robustness(
    flight: options.Run,
    force: Annotated[
        float, Option(metavar="WEIGHTS", help="The step force, as a fraction of the weight.")
    ] = 0.1,
    sigma: Annotated[
        list[float] | None,
        Option(
            metavar="WEIGHTS",
            help="A Gaussian force's σ. Repeat it for several.",
            show_default="0.025, 0.05, 0.1",
        ),
    ] = None,
    tolerance: Annotated[float, Option(metavar="M", help="How far the vehicle may stray.")] = 0.25,
    duration: Annotated[float, Option(metavar="S", help="How long each force acts.")] = 3.0,
    ensemble: options.Ensemble = "decoded",
    inner_loop: Annotated[
        str | None, Option(metavar="stock|learned", help="The inner loop.", show_default="the one that flew")
    ] = None,
    gains_of: Annotated[
        str | None, Option(metavar="TRIAL", help="Use this trial's gains.", show_default="the run's")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where the page goes.", show_default="reports/RUN-robustness.html"),
    ] = None,
    motors: options.Motors = None,
    vehicle: options.Quadrotor = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    cluster: options.Cluster = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Predict how a run's vehicle stands up to steady and random forces."""
    forces = {"force": force, "tolerance_m": tolerance, "duration_s": duration} | (
        {"sigmas": sigma} if sigma else {}
    )
    flown_by = {"ensemble": ensemble, "inner_loop": inner_loop, "gains_of": gains_of}
    reading = {"motors": motors, "vehicle": vehicle, "models": models, "seed": seed, "store": store}
    run(
        lambda progress: api.robustness(
            flight, out=out, cluster=cluster, progress=progress, **forces, **flown_by, **reading
        ),
        as_json,
        _shown,
    )


def _shown(result: Result) -> RenderableType:
    from ..reports.robustness_page import largest_in_words

    cases = [(f"{result['force']:.1%} {name}", case) for name, case in result["steps"].items()]
    cases += [(f"Gaussian, σ {case['sigma']:.1%}", case) for case in result["gaussian"]]
    tolerance = f"{result['tolerance_m']:g} m"
    rows = [(name, f"{case['leaving_chance']:.0%}", ranged(case["peak_error_m"])) for name, case in cases]
    doubts = ["the flight is outside the decoder's training range"] * result["outside_training_range"]
    return Group(
        table(("force, of the weight", f"leaves {tolerance}", "peak error"), rows),
        f"\nThe largest steady force that stays within {tolerance}:",
        labelled(
            [
                *((name.capitalize(), largest_in_words(case)) for name, case in result["steps"].items()),
                *listed("Do not rely on this", doubts),
                ("Report", result["report"]),
            ]
        ),
    )
