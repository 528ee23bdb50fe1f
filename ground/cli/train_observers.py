"""`mirrorrig train observers`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Group, RenderableType
from typer import Option

from .. import api
from . import options
from .layout import Result, labelled, table
from .output import run
from .train import Out, Overwrite


def register(app: typer.Typer) -> None:
    app.command()(observers)


def observers(
    out: Out = Path("trained"),
    observer: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="GRU-DR, SSM-DR, GRU-EKF, SSM-EKF or GRU-AEKF. Repeatable.",
            show_default="all",
        ),
    ] = None,
    mode: Annotated[str, Option(help="corrected, published or both.")] = "corrected",
    training: Annotated[
        list[str] | None,
        Option(
            metavar="CURRICULUM",
            help="standard, long-outage, standard-300 or matched-300. Repeatable.",
            show_default="all",
        ),
    ] = None,
    seed: options.Seed = 0,
    epochs: Annotated[int | None, Option(help="Passes over the drives.", show_default="32")] = None,
    averaging: Annotated[bool, Option(help="Keep a running mean of the weights. The paper does not.")] = True,
    overwrite: Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Train the rover's learned observers. Run it again to carry on after an interruption."""
    run(
        lambda progress: api.train_observers(
            out,
            observers=observer or (),
            mode=mode,
            trainings=training or (),
            seed=seed,
            epochs=epochs,
            averaging=averaging,
            overwrite=overwrite,
            progress=progress,
        ),
        as_json,
        _trained,
    )


def _trained(result: Result) -> RenderableType:
    keys = ("observer", "mode", "training", "validation_loss", "anchor_validation_loss")
    rows = [[network[key] for key in keys] for network in result["networks"]]
    return Group(
        table(("observer", "mode", "training", "validation loss", "anchor's"), rows),
        labelled([("Written to", result["out"]), ("Took", f"{result['wall_time_s']} s")]),
    )
