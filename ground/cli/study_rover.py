"""`mirrorrig study rover`."""

from typing import Annotated, Any

import typer
from typer import Option

from .. import api
from . import options
from .output import run
from .study import Recorded, checked_runs, studied


def _seconds(words: str, usual: str) -> Any:
    return Option(metavar="S", help=f"Your sensing schedule: {words}", show_default=usual)


def rover(
    recorded: Recorded = None,
    runs: Annotated[bool, Option("--runs", help="Rank the observers on these recorded drives.")] = False,
    quick: Annotated[bool, Option("--quick", help="The main study in full, and less of the rest.")] = False,
    experiment: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this one, such as agreement or ours. Repeat for more."),
    ] = None,
    observer: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Your own observer, as FILE.onnx or FILE.py:CLASS. Repeat for more."),
    ] = None,
    blocks: Annotated[
        int | None,
        Option(
            metavar="N", help="Repeat the main study on so many blocks of seeds.", show_default="5; quick 1"
        ),
    ] = None,
    sighting_interval: Annotated[float | None, _seconds("the time between sightings.", "0.1")] = None,
    outage: Annotated[float | None, _seconds("how long no landmark is seen.", "1.4")] = None,
    outage_period: Annotated[float | None, _seconds("from one outage's start to the next.", "4.5")] = None,
    landmarks: Annotated[
        int | None, Option(metavar="N", help="Your sensing schedule: how many, 1 to 8.", show_default="6")
    ] = None,
    out: options.StudyFile = None,
    figures: options.Figures = None,
    models: options.Models = None,
    seed: Annotated[int, Option(help="The first block of seeds. Block 0 has the published ones.")] = 0,
    cluster: options.Cluster = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Find which offline score predicts how an observer steers, in simulation or on recorded drives."""
    run(
        lambda progress: api.study_rover(
            quick=quick,
            experiments=experiment or (),
            observers=observer or (),
            blocks=blocks,
            outage_s=outage,
            outage_period_s=outage_period,
            sighting_interval_s=sighting_interval,
            landmarks=landmarks,
            runs=checked_runs(runs, recorded),
            out=out,
            figures=figures,
            models=models,
            seed=seed,
            cluster=cluster,
            store=store,
            progress=progress,
        ),
        as_json,
        studied,
    )


def register(app: typer.Typer) -> None:
    app.command()(rover)
