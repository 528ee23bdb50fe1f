"""`mirrorrig calibrate flight`."""

from typing import Annotated

import typer
from typer import Argument

from .. import api
from . import calibrate, options
from .output import run


def register(app: typer.Typer) -> None:
    app.command()(flight)


def flight(
    source: Annotated[str, Argument(metavar="RUN_OR_FILE", help="A lively flight, such as `fly identify`.")],
    vehicle: calibrate.Vehicle = None,
    columns: options.Columns = None,
    motors: options.Motors = None,
    save_as: calibrate.SaveAs = None,
    out: calibrate.Out = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Motor lag, inertia, drag and more from a flight, with no bench."""
    reading = {"columns": columns, "motors": motors, "models": models, "seed": seed, "store": store}
    run(
        lambda progress: api.calibrate_flight(
            source, vehicle=vehicle, save_as=save_as, out=out, progress=progress, **reading
        ),
        as_json,
        calibrate.calibrated,
    )
