"""Runs out of the store, for other programs and other stores."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...logs.exporters.tables import Files, Writer, csv_files, parquet_files, tum_files
from ...logs.store import Run, Store
from ...logs.store.archive import write_archive
from ...models.core.errors import InputError
from .arguments import Json, PathLike, one_of

FORMATS = ("csv", "parquet", "tum", "zip")


def export_run(
    run: str, *, out: PathLike = "exports", formats: Sequence[str] = (), store: PathLike | None = None
) -> Json:
    """Write a run into the folder `out`, in each of `formats` or else in all. Every name starts with its id.

    An `out` that ends in .zip is the zip file itself. That file also holds the run's mirrors, or its parent.
    """
    opened, target = Store(store), Path(out).expanduser()
    is_zip = target.suffix.lower() == ".zip"
    asked = [one_of("--format", each, FORMATS) for listed in formats for each in listed.split(",")]
    if is_zip and set(asked) - {"zip"}:
        raise InputError(f"{out}: only --format zip goes into a zip file. Give --out a folder.")
    folder = target.parent if is_zip else target
    if folder.resolve().is_relative_to(opened.path.resolve()):
        raise InputError(f"{out}: inside the store, where it would be taken for a run. Give another --out.")
    stored = opened.read(opened.resolve(run))
    if stored.attributes["status"] == "recording":
        raise InputError(f"{stored.id}: still being recorded. Wait until it has landed.")

    files = {"csv": csv_files, "parquet": parquet_files, "tum": tum_files, "zip": partial(_zip_file, opened)}
    writers = {
        target.name if is_zip else f"{stored.id}.{ending}": write
        for name in (["zip"] if is_zip else asked or FORMATS)
        for ending, write in files[name](stored)
    }
    if not writers:
        raise InputError(
            f"{stored.id}: no stream has both position and attitude, as TUM needs. Use --format csv."
        )
    write_all(folder, writers, "--out")
    return {"run": stored.id, "files": [str((folder / name).absolute()) for name in writers]}


def _zip_file(store: Store, run: Run) -> Files:
    parent = run.attributes["parent"]
    related = [parent] if parent else [each["id"] for each in store.runs() if each["parent"] == run.id]
    yield "zip", partial(write_archive, runs=[run, *(store.read(name) for name in related if name in store)])


def write_all(folder: Path, writers: dict[str, Writer], option: str) -> None:
    """No file appears until all are whole."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
            for name, write in writers.items():
                write(Path(scratch, name))
            for name in writers:
                Path(scratch, name).replace(folder / name)
    except OSError as error:
        raise InputError(
            f"{folder}: {error.strerror or error}. Give {option} a folder that can be written."
        ) from None
