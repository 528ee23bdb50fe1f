"""The `mirrorrig study` commands."""

from typing import Annotated, Any

import typer
from rich.console import Group, RenderableType
from rich.text import Text
from typer import Argument, Option

from .. import api
from . import options, views
from .layout import Result, table
from .output import printable, run

app = typer.Typer(help="Repeat a paper's experiments.", no_args_is_help=True, rich_markup_mode=None)

Recorded = Annotated[
    list[str] | None, Argument(metavar="[RUN]...", help="With --runs: run ids, or the start of each.")
]


def checked_runs(asked: bool, recorded: list[str] | None) -> list[str]:
    if asked != bool(recorded):
        raise api.InputError("give runs as --runs RUN RUN…. `mirrorrig runs` lists them.")
    return recorded or []


@app.command()
def flight(
    recorded: Recorded = None,
    runs: Annotated[
        bool, Option("--runs", help="Make the tracking and action-replay tables from these recorded runs.")
    ] = False,
    quick: Annotated[bool, Option("--quick", help="Few vehicles, to see it work.")] = False,
    experiment: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this one, such as tuning or replay. Repeat for more."),
    ] = None,
    out: options.StudyFile = None,
    figures: options.Figures = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    cluster: options.Cluster = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the flight paper's experiments in simulation, or make its tables from recorded runs."""

    def work(progress: Any) -> dict:
        return api.study_flight(
            quick=quick,
            experiments=experiment or (),
            runs=checked_runs(runs, recorded),
            out=out,
            figures=figures,
            models=models,
            seed=seed,
            cluster=cluster,
            store=store,
            progress=progress,
        )

    run(work, as_json, studied)


def studied(result: Result) -> RenderableType:
    parts: list[RenderableType] = []
    for section in result["sections"]:
        parts += [Text(printable(section["title"]), style="bold"), *map(_line, section["findings"]), ""]
        for each in section["tables"]:
            parts += [_line(each["caption"]), table(each["columns"], each["rows"]), ""]
    parts += [_line(f"Diverged: {reason}") for reason in result["diverged"].values()]
    parts += [_line(f"Left out: {reason}") for reason in result["left_out"]]
    return Group(*parts, views.written_to(result))


def _line(words: str) -> Text:
    return Text(printable(words))
