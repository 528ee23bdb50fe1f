"""`mirrorrig export companion`, and the command that it installs there."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text
from typer import Option

from .. import api
from ..text import printable
from . import options
from .output import run

ON_A_COMPANION = ("onboard", "onboard_stand", "hand_over", "doctor", "emulate")


def register(app: typer.Typer) -> None:
    app.command()(companion)


def companion(
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or an earlier bundle.")] = Path(
        "companion"
    ),
    as_json: options.AsJson = False,
) -> None:
    """Write what a companion computer installs: no torch, no plots and no ground station."""
    run(lambda _: api.export_companion(out), as_json, _bundled)


def _bundled(result: Mapping[str, Any]) -> Text:
    folder = printable(result["folder"])
    return Text(f"Wrote {folder}. Copy it to the companion, and run in it there: {result['install']}")


def companion_main() -> None:
    """Only the commands whose libraries the bundle has."""
    from .main import app as whole

    app = typer.Typer(
        help="mirrorrig on a companion computer. Fly it from the ground, through the lab file's ssh.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.registered_commands = [
        each
        for each in whole.registered_commands
        if each.callback and each.callback.__name__ in ON_A_COMPANION
    ]
    app(prog_name="mirrorrig")
