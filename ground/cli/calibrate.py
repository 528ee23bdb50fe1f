"""The `mirrorrig calibrate` commands: their group, their shared options, and the view of their one result."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Group, RenderableType
from typer import Option

from .views import Result, _labelled, _listed, _table

app = typer.Typer(
    help="Measure a vehicle, and put the values into its file.", no_args_is_help=True, rich_markup_mode=None
)

Vehicle = Annotated[
    str | None,
    Option(metavar="FILE|NAME", help="The vehicle file to update. A bundled one is copied to NAME.toml."),
]
SaveAs = Annotated[
    Path | None, Option(metavar="FILE", help="Write the updated vehicle to this new file instead.")
]
Out = Annotated[
    Path | None,
    Option(metavar="FILE", help="Where the residual plot goes.", show_default="reports/PART-SOURCE.html"),
]


def calibrated(result: Result) -> RenderableType:
    rows = [
        (each["title"], f"{each['value']:.4g}", f"{each['low']:.4g} to {each['high']:.4g}", each["unit"])
        for each in result["values"]
    ]
    facts = [
        *_listed("Warnings", result["warnings"]),
        *_listed("Notes", result["notes"]),
        ("Source", result["source"] + " (emulated)" * result["emulated"]),
        ("Method", result["method"]),
        *_listed("Plot", filter(None, [result["report"]])),
        ("Vehicle file", result["vehicle_file"] or "none was changed"),
    ]
    return Group(_table(("", "value", "90% interval", "unit"), rows), "", _labelled(facts))
