"""`mirrorrig import` and `mirrorrig export`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Group, RenderableType
from rich.text import Text
from typer import Argument, Option

from .. import api
from . import options
from .contents import InFull
from .layout import Result, labelled, listed, table
from .output import printable, run

export = typer.Typer(help="Write out what other programs and other stores can read.", no_args_is_help=True)


def register(app: typer.Typer) -> None:
    app.command("import")(import_log)
    app.add_typer(export, name="export", cls=InFull)


def import_log(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE_OR_FOLDER",
            help="A ULog, dataflash, tlog, Crazyflie uSD, CSV or MRCLAM file, a folder of them, or a zip.",
        ),
    ],
    into: Annotated[
        str | None, Option(metavar="RUN", help="Add this onboard log to the live run of the same flight.")
    ] = None,
    vehicle: options.Vehicle = None,
    columns: options.Columns = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Put logs into the store."""
    run(
        lambda progress: api.import_log(
            file, into=into, vehicle=vehicle, columns=columns, store=store, progress=progress
        ),
        as_json,
        _imported,
    )


@export.command("run")
def export_run(
    flight: options.Run,
    out: Annotated[Path, Option(metavar="DIR|FILE.zip", help="Where the files go.")] = Path("exports"),
    formats: Annotated[
        list[str] | None,
        Option(
            "--format", metavar="NAME", help="csv, parquet, tum or zip. Repeat for more.", show_default="all"
        ),
    ] = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a run as CSV, Parquet and TUM files, and as a zip file that `import` takes."""
    run(lambda _: api.export_run(flight, out=out, formats=formats or (), store=store), as_json, _exported)


def _imported(result: Result) -> RenderableType:
    if "run" not in result:
        files = [
            (each["file"], each["run"], f"{each['duration_s']:.1f}", len(each["notes"]))
            for each in result["imported"]
        ]
        skipped = listed("Skipped", (each["why"] for each in result["skipped"]))
        return Group(
            table(("file", "run", "s", "notes"), files), *(["", labelled(skipped)] if skipped else [])
        )
    rows: list[tuple[str, object]] = [("Run", result["run"]), ("Duration", f"{result['duration_s']:.2f} s")]
    if result.get("firmware"):
        rows.append(("Vehicle", f"{result['airframe']}, {result['firmware']}"))
    if (spans := result.get("airborne_s")) is not None:
        rows.append(("Airborne", ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in spans) or "never"))
    if clock := result.get("clock"):
        rows.append(("Clock", f"the log's reads {clock['offset_s']:.4f} s + {clock['rate']:.6f} × the run's"))
        rows.append(
            ("Decoded from", ", ".join(result["faster_streams"]) or "the run's own streams, as before")
        )
    streams = [f"{name}: {', '.join(signals)}" for name, signals in result["streams"].items()]
    rows += listed("Streams", streams) + listed("With it", result.get("related", ()))
    return labelled(rows + listed("Notes", result["notes"]))


def _exported(result: Result) -> RenderableType:
    return Text("\n".join(map(printable, result["files"])), overflow="ignore", no_wrap=True)
