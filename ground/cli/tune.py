"""`mirrorrig tune`."""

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
    app.command()(tune)


def tune(
    flight: options.Run,
    trial: Annotated[
        str | None,
        Option(
            metavar="FILE|NAME", help="The trial to tune for.", show_default="the run's own, else lemniscate"
        ),
    ] = None,
    values: options.TrialValues = None,
    ensemble: options.Ensemble = "decoded",
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where the tuned trial goes.", show_default="a new file in trials/"),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file that --out names.")] = False,
    vehicle: options.Quadrotor = None,
    motors: options.Motors = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the outer loop's gains for the vehicle that flew a run, and write a trial with them."""
    from ...rig.trials.trial import parse_values

    what = {"trial": trial, "ensemble": ensemble, "out": out, "overwrite": overwrite}
    how = {"vehicle": vehicle, "motors": motors, "models": models, "seed": seed, "store": store}
    run(
        lambda progress: api.tune(
            flight, values=parse_values(values or ()), progress=progress, **what, **how
        ),
        as_json,
        _tuned,
    )


def _tuned(result: Result) -> RenderableType:
    sets = {name: result[name] for name in (("old", "new") if result["changed"] else ("old",))}
    rows = [[key, *(f"{each['gains'][key]:g}" for each in sets.values())] for key in result["old"]["gains"]]
    for label, key, unit in (
        ("predicted position RMSE", "position_rmse_m", " m"),
        ("predicted peak error", "peak_error_m", " m"),
        ("predicted heading RMSE", "heading_rmse_rad", " rad"),
    ):
        rows.append([label, *(ranged(each[key], unit=unit) for each in sets.values())])
    rows.append(["models lost", *(f"{each['lost_share']:.0%}" for each in sets.values())])
    outcome = ("Written", result["file"]) if result["changed"] else ("Unchanged", result["reason"])
    told = [
        ("Trial", f"{result['trial']}, on the {result['inner_loop']} inner loop"),
        ("Ensemble", f"{result['ensemble']}, of {result['run']}; intervals are 90%"),
        *listed("Notes", result["notes"]),
        outcome,
    ]
    return Group(table(("", *sets), rows), "", labelled(told))
