"""`mirrorrig probe`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Group, RenderableType
from rich.text import Text
from typer import Option

from .. import api
from . import options, study
from .output import printable, run


def register(app: typer.Typer) -> None:
    app.command()(probe)


def probe(
    save: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where the hard vehicles go.", show_default="beside the report"),
    ] = None,
    retest: Annotated[
        Path | None, Option(metavar="FILE", help="Search for nothing, and fly an earlier probe's vehicles.")
    ] = None,
    policy: Annotated[
        Path | None,
        Option(metavar="CARD|DIR", help="The policy, or `unprobed`.", show_default="the one in --models"),
    ] = None,
    vehicles: Annotated[int, Option(help="Vehicles flown in the survey, and in each round.")] = 256,
    rounds: Annotated[int, Option(help="Rounds of perturbing the worst latents.")] = 3,
    out: options.StudyFile = None,
    figures: options.Figures = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    cluster: options.Cluster = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Find vehicles that the policy flies badly, show where they lie, and save them to train on."""
    chosen = {"policy": policy, "models": models, "seed": seed}

    def work(progress: Any) -> dict:
        if retest is None:
            written = {"save": save, "out": out, "figures": figures, "store": store, "cluster": cluster}
            return api.probe(vehicles=vehicles, rounds=rounds, progress=progress, **written, **chosen)
        if save or out or figures or cluster:
            raise api.InputError("--retest writes nothing. Leave out --save, --out, --figures and --cluster.")
        return api.retest(retest, **chosen)

    run(work, as_json, probed if retest is None else retested)


def probed(result: Mapping[str, Any]) -> RenderableType:
    saved = f"Hard vehicles, for `mirrorrig train policy --probed`: {result['file']}"
    return Group(study.studied(result), Text(printable(saved), overflow="ignore", no_wrap=True))


def retested(result: Mapping[str, Any]) -> RenderableType:
    low, high = result["failure_rate_interval"]
    return Text(
        f"The policy fails {result['failure_rate']:.0%} of {result['vehicles']} vehicles (95% interval: "
        f"{low:.0%} to {high:.0%}), and K_θ given the true θ {result['true_theta_failure_rate']:.0%}."
        + " It was trained on them: probe with another seed for a fair test."
        * result["trained_on_them"]
    )
