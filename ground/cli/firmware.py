"""`mirrorrig export firmware`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from typer import Option

from .. import api
from ..text import printable
from . import options
from .output import run

NEEDS = {
    "flash_bytes": "flash, bytes",
    "ram_bytes": "RAM, bytes",
    "stack_bytes": "stack, bytes",
    "tick_cycles": "longest tick, cycles",
}


def register(app: typer.Typer) -> None:
    app.command()(firmware)


def firmware(
    out: Annotated[Path, Option(metavar="DIR", help="Where the C and its build files go.")],
    models: options.Models = None,
    measure: Annotated[
        bool,
        Option("--measure", help="Cross-compile it, count its cycles, and compare it with ONNX Runtime."),
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Write the policy as C99, with a Crazyflie controller that flies it."""
    run(
        lambda progress: api.export_firmware(out, models=models, measure=measure, progress=progress),
        as_json,
        exported,
    )


def exported(result: Mapping[str, Any]) -> RenderableType:
    measured = result.get("measured")
    columns = {"budget": result["budgets"], "at most": result["needs"]} | (
        {"measured": measured} if measured else {}
    )
    table = Table("on a Cortex-M4F", box=None)
    for heading in columns:
        table.add_column(heading, justify="right")
    for key, label in NEEDS.items():
        table.add_row(label, *(f"{column[key]:,}" for column in columns.values()))
    lines = []
    if measured:
        largest = ", ".join(f"{name} {size:.1e}" for name, size in measured["largest_difference"].items())
        lines.append(
            f"Largest difference from ONNX Runtime: {largest}."
            + " That is more than 1e-4." * (not measured["within_tolerance"])
        )
    elif result["rounded"]:
        rounded = " and ".join(result["rounded"])
        lines.append(f"To fit, the {rounded}'s weights were rounded to 16 bits. --measure shows the effect.")
    lines += [
        f"Written to {result['out']}",
        "With that folder as --models, an emulated Crazyflie flies this C. To flash it: docs/firmware.md.",
    ]
    return Group(table, *(Text(printable(line), overflow="ignore", no_wrap=True) for line in lines))
