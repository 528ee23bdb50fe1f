"""Turning a recorder's rows into ordinary streams, in steps that can each be repeated after a kill.

1. The streams are built inside the rows' folder, synced, and renamed into the run.
2. The final attributes are written, with the status to come under `ENDING`.
3. The rows are removed.
4. The status is written.

A recorder holds the lock of its rows. Whoever tests that lock, reads the rows or lays them out holds the
lock of the run.
"""

import errno
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.signals import Recording, Signal, Stream
from .disk import FolderLock, sync, sync_tree
from .events import EVENTS, events_stream
from .nodes import read_metadata
from .rows import ROWS, StreamPlan, read_rows
from .staging import drop_consolidated_index, move_in, replace_group
from .streams import write_stream

RECORDING = "recording"
ENDING = "ending"
SPARE_BYTES = 2**20  # for metadata and part-filled blocks

Attributes = dict[str, Any]


def settle(run: Path, *, with_samples: bool = False) -> tuple[Attributes, Recording | None]:
    """Lay a run out if its recorder has gone. Gives its attributes, and its samples if only rows hold them.

    If the store is full or read-only, the answer is what laying out would have stored.
    """
    with FolderLock(run):
        attributes = read_metadata(run)["attributes"]
        if attributes["status"] != RECORDING:
            return attributes, None
        if _has_recorder(run):
            return _gather(run, {"status": RECORDING}) if with_samples else (attributes, None)
        attributes, recording = _gather(run, {})
        with suppress(OSError):
            _store(run, attributes, recording)
        return attributes, recording


def lay_out(run: Path, recorder_lock: FolderLock, last_words: Mapping[str, Any]) -> None:
    """End one's own recording, or raise `OSError`. `last_words` are attributes that the rows may lack."""
    with recorder_lock, FolderLock(run):
        if read_metadata(run)["attributes"]["status"] == RECORDING:
            try:
                _store(run, *_gather(run, last_words))
            finally:
                recorder_lock.release()  # before anyone who waits for the run can test it


def _has_recorder(run: Path) -> bool:
    try:
        FolderLock(run / ROWS, wait=False).release()
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _gather(run: Path, last_words: Mapping[str, Any]) -> tuple[Attributes, Recording | None]:
    attributes = read_metadata(run)["attributes"]
    if ENDING in attributes:
        attributes["status"] = attributes.pop(ENDING)
        return attributes, None
    samples, messages = read_rows(run / ROWS)
    attributes["status"] = "interrupted"
    for update in (*(message.get("update", {}) for message in messages), last_words):
        attributes.update(update)
    streams = {plan["name"]: stream for plan, rows in samples if (stream := _stream(plan, rows))}
    if events := [message["event"] for message in messages if "event" in message]:
        streams[EVENTS] = events_stream(events)
    notes = [*(attributes["notes"] or ()), *attributes.pop("recorder_notes", ())]
    recording = Recording(dict(sorted(streams.items())), tuple(notes))
    attributes.update(notes=notes, duration_s=recording.duration_s)
    return attributes, recording


def _stream(plan: StreamPlan, rows: FloatArray) -> Stream | None:
    usable = np.flatnonzero(np.isfinite(rows[:, 0]) & (rows[:, 0] >= 0))
    time_s, firsts = np.unique(rows[usable, 0], return_index=True)
    signals, column = {}, 1
    for signal in plan["signals"]:
        values = rows[usable[firsts], column : column + signal["width"]]
        column += signal["width"]
        values[np.isinf(values)] = np.nan
        if not np.isnan(values).all():
            axes = tuple(signal["axes"])
            signals[signal["name"]] = Signal(values if axes[1:] else values[:, 0], signal["units"], axes)
    constants = {
        name: Signal(np.array(values), units, tuple(axes))
        for name, (values, units, axes) in plan.get("constants", {}).items()
    }
    return Stream(time_s, signals | constants) if signals else None


def _store(run: Path, attributes: Attributes, recording: Recording | None) -> None:
    rows = run / ROWS
    final = {name: value for name, value in attributes.items() if name != "status"}
    if recording is not None:
        _store_streams(run, recording)
        replace_group(run, {**final, ENDING: attributes["status"], "status": RECORDING}, rows)
    if rows.exists():
        shutil.rmtree(rows)
    drop_consolidated_index(run.parent, run)
    replace_group(run, {**final, "status": attributes["status"]}, run)


def _store_streams(run: Path, recording: Recording) -> None:
    built = run / ROWS / ".streams"
    shutil.rmtree(built, ignore_errors=True)
    missing = {name: stream for name, stream in recording.streams.items() if not (run / name).exists()}
    needed_bytes = SPARE_BYTES + sum(
        stream.time_s.nbytes + sum(signal.values.nbytes for signal in stream.signals.values())
        for stream in missing.values()
    )
    # A hopeless attempt would fill the disk under whoever else is recording.
    if shutil.disk_usage(run).free < needed_bytes:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    built.mkdir()
    try:
        for name, stream in missing.items():
            write_stream(built, name, stream)
        sync_tree(built)
        for name in missing:
            move_in(built / name, run / name)
        sync(run)
    finally:
        shutil.rmtree(built, ignore_errors=True)
