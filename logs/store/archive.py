"""Runs as one zip file, for another store to take in.

It holds contents and not files, as a handover does: a description, and the bytes of each run's arrays. So
nothing in it is ever used as a path.
"""

import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from ...models.core.errors import InputError
from ...models.core.signals import Recording
from .handover import array_bytes, content_hash, describe_run, unpack_run
from .layout import RECORDING
from .nodes import DAMAGE
from .remarks import add_remark
from .store import FORMAT_VERSION, Run, Store, run_attributes
from .streams import check_stream

DESCRIPTION = "mirrorrig-runs.json"
LARGEST_BYTES = 4 * 10**9  # unpacked
TEXT_ATTRIBUTES = ("kind", "status", "parent", "platform", "vehicle_id", "created")


def is_archive(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) == b"PK\x03\x04"
    except OSError:
        return False


def write_archive(path: Path, runs: Sequence[Run]) -> None:
    described = [{**describe_run(run), "sha256": content_hash(run)} for run in runs]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(DESCRIPTION, json.dumps({"format_version": FORMAT_VERSION, "runs": described}))
        for index, run in enumerate(runs):
            with archive.open(f"arrays-{index}", "w", force_zip64=True) as arrays:
                arrays.writelines(array_bytes(run))


def take_in_archive(path: Path, store: Store) -> list[Run]:
    """All is checked before anything is stored. A run that the store has gains only the streams it lacks."""
    try:
        runs = _read_archive(path)
    except (
        *DAMAGE,
        AttributeError,
        EOFError,
        OverflowError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{path}: this zip file is damaged ({error}). Export the run again.") from None
    for run in runs:
        if run.id in store and not _is_same(run, store.read(run.id, run.recording.streams)):
            raise InputError(f"{path}: {store.path} has a different run named {run.id}. Use another --store.")
    for run in runs:
        store.write(run.id, run.attributes, run.recording)
        for name, stream in run.recording.streams.items():
            store.add_stream(run.id, name, stream)
        known = store.attributes(run.id).get("remarks") or ()
        for remark in run.attributes.get("remarks") or ():  # made since this store last got the run
            if remark not in known:
                add_remark(store, run.id, remark)
    return runs


def _read_archive(path: Path) -> list[Run]:
    with zipfile.ZipFile(path) as archive:
        if DESCRIPTION not in archive.namelist():
            raise InputError(
                f"{path}: not written by `mirrorrig export run`. Unpack it, and import the folder."
            )
        if (size := sum(member.file_size for member in archive.infolist())) > LARGEST_BYTES:
            raise InputError(
                f"{path}: {size / 1e9:.1f} GB unpacked, and the limit is {LARGEST_BYTES // 10**9} GB. Copy "
                "the run's folder from store to store instead."
            )
        description = json.loads(archive.read(DESCRIPTION))
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: written by a later release. Upgrade mirrorrig.")
        runs = []
        for index, described in enumerate(description["runs"]):
            with archive.open(f"arrays-{index}") as arrays:
                runs.append(run := unpack_run(described, arrays))
            if content_hash(run) != described["sha256"]:
                raise ValueError(f"{run.id} does not match its hash")
            _check(run)
    if not runs:
        raise ValueError("it holds no run")
    return runs


def _check(run: Run) -> None:
    attributes = run_attributes(run.id, run.attributes, run.recording)
    texts = [*(attributes[name] or "" for name in TEXT_ATTRIBUTES), *run.recording.notes]
    texts += attributes.get("remarks") or ()
    if attributes["status"] == RECORDING or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"{run.id} is not a finished run")
    for name, stream in run.recording.streams.items():
        check_stream(name, stream)


def _is_same(offered: Run, stored: Run) -> bool:
    """In the streams that both have. Two stores that imported one log differ in when they did so."""
    shared = {name: offered.recording.streams[name] for name in stored.recording.streams}
    as_stored = Run(stored.id, stored.attributes, Recording(shared))
    return offered.attributes["kind"] == stored.attributes["kind"] and content_hash(
        as_stored
    ) == content_hash(stored)
