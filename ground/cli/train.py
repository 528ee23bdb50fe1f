"""The `mirrorrig train` commands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from .. import api
from . import options, views
from .output import run

app = typer.Typer(
    help="Train the networks. Needs the `train` extra.", no_args_is_help=True, rich_markup_mode=None
)

Out = Annotated[Path, Option(metavar="DIR", help="Where the networks, their cards and the checkpoint go.")]
Rounds = Annotated[int | None, Option(help="Rounds of flying and learning.", show_default="as shipped")]
Vehicles = Annotated[int | None, Option(help="Vehicles in each batch of flights.", show_default="as shipped")]
Steps = Annotated[int | None, Option(help="Gradient steps in each round.", show_default="as shipped")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace networks that are already there.")]


@app.command()
def policy(
    out: Out = Path("trained"),
    probed: Annotated[
        Path | None, Option(metavar="FILE", help="Train further, on the vehicles that `probe` saved.")
    ] = None,
    policy: Annotated[
        Path | None,
        Option(
            metavar="CARD|DIR",
            help="Train further from this policy's weights, and leave its adapter as it is.",
            show_default="none; with --probed, the shipped one",
        ),
    ] = None,
    seed: options.Seed = 0,
    rounds: Rounds = None,
    vehicles: Vehicles = None,
    steps: Steps = None,
    overwrite: Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Train encoder, adapter and policy together. Run it again to carry on after an interruption."""
    run(
        lambda progress: api.train_policy(
            out,
            policy=policy,
            probed=probed,
            seed=seed,
            rounds=rounds,
            vehicles=vehicles,
            steps=steps,
            overwrite=overwrite,
            progress=progress,
        ),
        as_json,
        views.trained,
    )


@app.command()
def decoder(
    out: Out = Path("trained"),
    policy: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="The policy to read.", show_default="the one in --out, else the shipped one"
        ),
    ] = None,
    seed: options.Seed = 0,
    rounds: Rounds = None,
    width: Annotated[int | None, Option(help="Of the flow's layers.", show_default="as shipped")] = None,
    vehicles: Vehicles = None,
    steps: Steps = None,
    overwrite: Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Train the flow and both regression rivals. Run it again to carry on after an interruption."""
    run(
        lambda progress: api.train_decoder(
            out,
            policy=policy,
            seed=seed,
            rounds=rounds,
            width=width,
            vehicles=vehicles,
            steps=steps,
            overwrite=overwrite,
            progress=progress,
        ),
        as_json,
        views.trained,
    )
