"""Moving runs from one store to another through a pair of pipes.

The sender greets, then offers each run that has ended: a line of JSON, and the bytes of its arrays. The
receiver stores it, reads it back, and answers with the hash of what it read. Only if that is the hash of
the source does the sender remove it.

Contents travel, and not files. So no path is ever received, and a run that a full disk keeps from being
laid out can be moved like any other.
"""

import hashlib
import json
import math
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from ...models.core.errors import InputError
from ...models.core.signals import Recording, Signal, Stream
from .disk import FolderLock, sync, sync_tree
from .layout import RECORDING
from .staging import drop_consolidated_index
from .store import Run, Store

GREETING = b"mirrorrig hands over runs, version 1\n"
REMOVING_PREFIX = ".removing-"
LONGEST_LINE_BYTES = 2**26


@dataclass
class Received:
    runs: list[str] = field(default_factory=list)  # copied, verified, and removed at the source
    left: dict[str, str] = field(default_factory=dict)  # id → why it was not offered
    failed: dict[str, str] = field(default_factory=dict)  # id → cause and fix; the source is kept


def send_runs(store: Store, receivers_folder: str, answers: IO[bytes], out: IO[bytes]) -> None:
    """`receivers_folder` names one that the receiver has just made in its own store."""
    out.write(b"\n" + GREETING)
    for leftover in store.path.glob(f"{REMOVING_PREFIX}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    # A run would pass as its own verified copy, and be removed.
    same_store = (store.path / receivers_folder).exists()
    for listed in store.runs():
        if same_store:
            _say(out, left=listed["id"], why="both ends use the same store")
        elif listed["status"] == RECORDING:
            _say(out, left=listed["id"], why="still recording")
        else:
            _offer(store, listed["id"], answers, out)
    _say(out, done=True)


def receive_runs(into: Store, offers: IO[bytes], answers: IO[bytes]) -> Received:
    """Raises `EOFError` if the sender goes, and `ValueError` if what it sends is not a run."""
    # The far end's login scripts may print first.
    while (line := offers.readline(LONGEST_LINE_BYTES)) != GREETING:
        if not line:
            raise EOFError
    received = Received()
    try:
        while "done" not in (message := _hear(offers)):
            if "offer" in message:
                _say(answers, sha256=_keep(into, unpack_run(message["offer"], offers), message, received))
            elif "removed" in message:
                received.runs.append(str(message["removed"]))
            elif "failed" in message:
                received.failed.setdefault(str(message["failed"]), str(message["why"]))
            else:
                received.left[str(message["left"])] = str(message["why"])
    except (KeyError, TypeError, AttributeError, MemoryError) as error:
        raise ValueError(repr(error)) from None
    return received


def content_hash(run: Run) -> str:
    digest = hashlib.sha256(json.dumps(describe_run(run), sort_keys=True).encode())
    for values in array_bytes(run):
        digest.update(values)
    return digest.hexdigest()


def _offer(store: Store, run_id: str, answers: IO[bytes], out: IO[bytes]) -> None:
    try:
        run = store.read(run_id)
    except InputError as error:
        _say(out, left=run_id, why=str(error))
        return
    sha256 = content_hash(run)
    _say(out, offer=describe_run(run), sha256=sha256)
    out.writelines(array_bytes(run))
    out.flush()
    if _hear(answers)["sha256"] != sha256:
        _say(out, failed=run_id, why="its copy here differs from it. Delete the copy, and check the disk.")
        return
    try:
        _remove(store, run_id)
    except OSError as error:
        _say(out, failed=run_id, why=f"copied, but not removed: {error.strerror}. Check that store's disk.")
    else:
        _say(out, removed=run_id)


def _remove(store: Store, run_id: str) -> None:
    """Rename first, so that a kill cannot leave half a run. This needs no free space."""
    hidden = store.path / f"{REMOVING_PREFIX}{run_id}"
    with FolderLock(store.path / run_id):
        with suppress(OSError):  # a stale index is no reason to leave the disk full
            drop_consolidated_index(store.path, store.path / run_id)
        (store.path / run_id).rename(hidden)
        sync(store.path)
        shutil.rmtree(hidden, ignore_errors=True)


def _keep(into: Store, run: Run, message: dict[str, Any], received: Received) -> str | None:
    """Store a run durably, and give the hash of the stored copy."""
    if content_hash(run) != message["sha256"]:
        received.failed[run.id] = "it changed on the way. Fetch again."
        return None
    if run.attributes["status"] == RECORDING:
        raise ValueError(f"{run.id} is still recording")
    known = run.id in into
    into.write(run.id, run.attributes, run.recording)
    # Streams may have been added to an earlier copy, and its writer may have died before its last sync.
    stored_sha256 = content_hash(into.read(run.id, run.recording.streams))
    if known:
        sync_tree(into.path / run.id)
        sync(into.path)
        if stored_sha256 != message["sha256"]:
            received.failed[run.id] = f"{into.path} has a different run of that id. Use another --store."
    return stored_sha256


def _signals(stream: Stream) -> list[tuple[str, Signal]]:
    return [("time", Signal(stream.time_s, "s", ("time",))), *sorted(stream.signals.items())]


def describe_run(run: Run) -> dict[str, Any]:
    streams = [
        {
            "name": name,
            "attributes": stream.attributes,
            "signals": [
                (signal_name, signal.values.dtype.name, signal.values.shape, signal.units, signal.axes)
                for signal_name, signal in _signals(stream)
            ],
        }
        for name, stream in sorted(run.recording.streams.items())
    ]
    return {"id": run.id, "attributes": run.attributes, "streams": streams}


def array_bytes(run: Run) -> Iterator[bytes]:
    for _, stream in sorted(run.recording.streams.items()):
        for _, signal in _signals(stream):
            yield signal.values.astype(signal.values.dtype.newbyteorder("<"), copy=False).tobytes()


def unpack_run(described: dict[str, Any], source: IO[bytes]) -> Run:
    streams = {}
    for stream in described["streams"]:
        signals = {}
        for name, type_name, shape, units, axes in stream["signals"]:
            dtype = np.dtype(type_name).newbyteorder("<")
            size = math.prod(map(int, shape)) * dtype.itemsize
            if len(data := source.read(max(size, 0))) < size:
                raise EOFError
            signals[name] = Signal(np.frombuffer(data, dtype).reshape(shape), units, tuple(axes))
        streams[stream["name"]] = Stream(signals.pop("time").values, signals, stream["attributes"])
    attributes = described["attributes"]
    return Run(described["id"], attributes, Recording(streams, tuple(attributes.get("notes", ()))))


def _say(pipe: IO[bytes], **message: Any) -> None:
    pipe.write(json.dumps(message).encode() + b"\n")
    pipe.flush()


def _hear(pipe: IO[bytes]) -> dict[str, Any]:
    line = pipe.readline(LONGEST_LINE_BYTES)
    if not line.endswith(b"\n"):
        raise EOFError
    return json.loads(line)
