"""Opening the ground station, and the commands that do what its lists do."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text
from typer import Argument

from ...models.core.errors import InputError
from .. import api
from . import options, views
from .output import printable, refusing_bad_input, run


def register(app: typer.Typer) -> None:
    app.command(context_settings={"ignore_unknown_options": True})(runs)
    app.command()(note)
    app.command()(scan)


def open_unless_commanded(context: typer.Context, **places: Path | None) -> None:
    given = [f"--{name}" for name, place in places.items() if place]
    with refusing_bad_input():
        if context.invoked_subcommand:
            if given:
                raise InputError(f"{given[0]} here is for the ground station. Put it after the command.")
            return
        if not (sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()):
            raise InputError("the ground station needs a terminal. `mirrorrig --help` lists the commands.")
    from ..tui.app import open_station

    raise typer.Exit(open_station(**places))


def runs(
    words: Annotated[
        list[str] | None,
        Argument(help="Only runs that hold these, such as: wind status:aborted since:2027-01-31."),
    ] = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """List or search the runs in the store."""

    def work(_: object) -> Any:
        if unknown := [word for word in words or () if word.startswith("--")]:
            raise InputError(f"no such option: {unknown[0]}. See `mirrorrig runs --help`.")
        return api.runs(" ".join(words or ()), store=store)

    run(work, as_json, lambda found: views.runs(found) if found or not words else Text("No run matches."))


def note(
    flight: options.Run,
    text: Annotated[str, Argument(metavar="TEXT", help="The remark. `runs` searches it.")],
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Add a remark to a finished run."""
    run(lambda _: api.note(flight, text, store=store), as_json, lambda told: Text(f"Noted on {told['run']}."))


def scan(as_json: options.AsJson = False) -> None:
    """Look for Crazyflies on a radio or USB, and for USB serial ports."""

    def show(found: Sequence[Mapping[str, str]]) -> Text:
        lines = [f"{each['link']}  {each['about']}" for each in found]
        return Text(
            printable("\n".join(lines)) or "Nothing found. `mirrorrig doctor` checks the permissions."
        )

    run(lambda _: api.scan(), as_json, show)
