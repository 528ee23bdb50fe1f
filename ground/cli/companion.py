"""`mirrorrig fetch`, and the hidden command that answers it on the companion."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any

import typer
from rich.text import Text
from typer import Argument, Option

from ...models.core.errors import InputError
from . import options
from .output import BAD_INPUT_STATUS, printable, run


def register(app: typer.Typer) -> None:
    app.command()(fetch)
    app.command(hidden=True)(hand_over)


def fetch(
    destination: Annotated[str, Argument(metavar="DESTINATION", help="HOST or USER@HOST, as for ssh.")],
    command: Annotated[str, Option(metavar="PATH", help="What starts mirrorrig there.")] = "mirrorrig",
    remote_store: Annotated[
        str | None,
        Option(metavar="DIR", help="The store there.", show_default="~/.local/share/mirrorrig/runs.zarr"),
    ] = None,
    ssh_option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="As for `ssh -o`. Repeat for more.")
    ] = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Move runs from a companion computer. Each is removed there once its copy is verified."""
    from ..api import companion

    run(
        lambda _: companion.fetch(
            destination,
            store=store,
            command=command,
            remote_store=remote_store or companion.COMPANION_STORE,
            ssh_options=[word for option in ssh_option or () for word in ("-o", option)],
        ),
        as_json,
        _fetched,
    )


def hand_over(receivers_folder: str, store: options.Store = None) -> None:
    """Offer this store's runs to `fetch`, through standard input and output."""
    from ..api import companion

    try:
        companion.hand_over(store, receivers_folder, sys.stdin.buffer, sys.stdout.buffer)
    except InputError as error:
        print(f"mirrorrig: {printable(error)}", file=sys.stderr)
        raise SystemExit(BAD_INPUT_STATUS) from None


def _fetched(result: Mapping[str, Any]) -> Text:
    lines = [f"Fetched {run_id}" for run_id in result["runs"]]
    lines += [f"Left {run_id}: {why}" for run_id, why in result["left"].items()]
    return Text(printable("\n".join(lines) or "No runs to fetch."))
