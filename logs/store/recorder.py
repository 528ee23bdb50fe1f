"""Recording a live run without ever making the control loop wait."""

import shutil
import struct
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from ...models.core.errors import InputError
from ...models.core.signals import STANDARD_SIGNALS, Recording, Signal, Stream
from .disk import FolderLock
from .events import EVENTS
from .layout import ENDING, RECORDING, lay_out
from .nodes import DAMAGE, write_group
from .rows import ROWS, RowWriter, StreamPlan, stream_width
from .store import Store, run_attributes
from .streams import check_stream

MOST_VALUES = 128
WRITE_EVERY_S = 0.1
SYNC_EVERY_S = 1.0
WRITE_STALL_S = 3.0  # SD cards pause for a second or two in ordinary use
SYNC_STALL_S = 15.0
STALL_ROWS = 200  # with fewer waiting, it was the whole process that paused, and not the disk
MOST_WAITING_ROWS = 100_000  # over two minutes of flight, in at most 32 MB
TEXT_ROWS = 10_000  # further room that samples cannot take from events and attributes
BATCH_ROWS = 2000  # joining these holds the GIL for about 0.1 ms
LEAST_FREE_BYTES = 100 * 10**6  # at least five minutes of flight, and room to lay them out
RESERVE_BYTES = 4 * 10**6  # given back when writing fails, so that the landing is recorded too
RESERVE = ".reserve"


class Recorder:
    """Records one run. Only the constructor and `finish` wait for the disk, or raise.

    `layout` is stream → signal → width. `units` is "stream/signal" → units, for signals that are not
    standard. `constants` is stream → signals without a time axis. `failure` says why, from the moment that
    writing fails or falls behind, and then stays set.
    """

    def __init__(
        self,
        store: Store,
        run_id: str,
        attributes: Mapping[str, Any],
        layout: Mapping[str, Mapping[str, int]],
        *,
        units: Mapping[str, str] | None = None,
        constants: Mapping[str, Mapping[str, Signal]] | None = None,
    ) -> None:
        self.failure: str | None = None
        self._run = store.path / run_id
        plans = [
            _plan(name, widths, units or {}, (constants or {}).get(name, {}))
            for name, widths in layout.items()
        ]
        self._rows = RowWriter(self._run / ROWS, plans)
        self._packers = {
            plan["name"]: (tag, self._rows.sample_format(stream_width(plan)).pack)
            for tag, plan in enumerate(plans, 1)
        }
        self._waiting: deque[bytes] = deque()
        self._batch = b""
        self._notes: list[str] = []
        self._malformed = 0
        self._lock = self._create(store, run_id, attributes)
        self._written_s = self._synced_s = time.monotonic()
        self._ended = threading.Event()
        # A slow sync must not hold up writing, which alone decides what a kill loses.
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._write, self._sync)]
        for thread in self._threads:
            thread.start()

    def add(self, stream: str, time_s: float, values: Sequence[float]) -> None:
        """Record a sample. One that does not fit the layout is left out, and counted in the run's notes."""
        waiting = len(self._waiting)
        if waiting > STALL_ROWS and time.monotonic() - self._written_s > WRITE_STALL_S:
            self._fail("the disk has stopped taking data")
        if waiting >= MOST_WAITING_ROWS:
            self._fail("samples come faster than the disk takes them")
            return
        try:
            tag, pack = self._packers[stream]
            self._waiting.append(pack(tag, time_s, *values, tag))
        except (KeyError, TypeError, OverflowError, struct.error):
            self._malformed += 1

    def event(self, time_s: float, kind: str, **details: Any) -> None:
        self._say({"event": {"time_s": float(time_s), "kind": kind, **details}})

    def update(self, **attributes: Any) -> None:
        """Set attributes of the run, other than its status. They are listed once it has ended."""
        self._say({"update": {k: v for k, v in attributes.items() if k not in ("status", ENDING)}})

    def finish(self, status: str) -> None:
        """Lay the run out, as "complete" or "aborted". After an `InputError`, it may be called again."""
        if status not in ("complete", "aborted"):
            raise ValueError(f"a run cannot finish as {status!r}")
        if not self._ended.is_set():
            self._ended.set()
            for thread in self._threads:
                thread.join()
            # In the rows too, for whoever lays them out if this process cannot.
            self._waiting.extend(self._rows.text_rows({"update": self._last_words(status)}))
            if not (self._flush() or self._flush()):  # the first failure gives the reserve back
                self._notes.append("The last samples could not be written.")
            self._sync_once()
            self._free_reserve()
        try:
            lay_out(self._run, self._lock, self._last_words(status))
        except DAMAGE as error:
            raise InputError(
                f"{self._run}: cannot lay this run out: {_cause(error)}. What was written is kept. Put that "
                "right, and `mirrorrig runs` will finish the job."
            ) from None

    def _create(self, store: Store, run_id: str, given: Mapping[str, Any]) -> FolderLock:
        notes = tuple(given.get("notes", ()))
        attributes = run_attributes(run_id, {**given, "status": RECORDING}, Recording({}, notes))
        with ExitStack() as on_error:
            with store.adding(run_id) as built:
                if (free_bytes := shutil.disk_usage(built).free) < LEAST_FREE_BYTES:
                    raise InputError(
                        f"{store.path}: {free_bytes // 10**6} MB is free, and recording needs "
                        f"{LEAST_FREE_BYTES // 10**6} MB. Free some space, or use another --store."
                    )
                self._rows.create(built / ROWS)
                (built / ROWS / RESERVE).write_bytes(bytes(RESERVE_BYTES))
                write_group(built, attributes)
                lock = FolderLock(built / ROWS)  # before anyone can see the run
                on_error.callback(lock.release)
                ours = built.stat().st_ino
            if self._run.stat().st_ino != ours:
                raise InputError(f"{store.path}: already has a run '{run_id}'. Record under another id.")
            on_error.pop_all()
        return lock

    def _say(self, message: Mapping[str, Any]) -> None:
        rows = self._rows.text_rows(message)
        if len(self._waiting) + len(rows) > MOST_WAITING_ROWS + TEXT_ROWS:
            self._fail("events come faster than the disk takes them")
        else:
            self._waiting.extend(rows)

    def _last_words(self, status: str) -> dict[str, Any]:
        malformed = [f"{self._malformed} samples did not fit their streams, and were left out."]
        return {"status": status, "recorder_notes": self._notes + (malformed if self._malformed else [])}

    def _write(self) -> None:
        while not self._ended.wait(WRITE_EVERY_S):
            self._flush()
            if time.monotonic() - self._synced_s > SYNC_STALL_S:
                self._fail("the disk has stopped confirming what is written")

    def _flush(self) -> bool:
        """Write what waits. What cannot be written now is kept for the next try."""
        try:
            for _ in range(len(self._waiting) // BATCH_ROWS + 2):
                if not self._batch:
                    count = min(len(self._waiting), BATCH_ROWS)
                    self._batch = b"".join([self._waiting.popleft() for _ in range(count)])
                if self._batch:
                    self._rows.append(self._batch)
                self._batch, self._written_s = b"", time.monotonic()
        except OSError as error:
            self._fail(_cause(error))
            self._free_reserve()
            return False
        return True

    def _sync(self) -> None:
        while not self._ended.wait(self._synced_s + SYNC_EVERY_S - time.monotonic()):
            self._synced_s = time.monotonic()
            self._sync_once()

    def _sync_once(self) -> None:
        try:
            self._rows.sync()
        except OSError as error:
            self._fail(_cause(error))

    def _free_reserve(self) -> None:
        with suppress(OSError):
            (self._rows.folder / RESERVE).unlink()

    def _fail(self, cause: str) -> None:
        if self.failure is None:
            self.failure = f"{self._run.parent}: cannot record: {cause}. Free some space, or check the disk."
            self._notes.append(f"Recording failed or fell behind: {cause}.")
            self._waiting.extend(self._rows.text_rows({"update": {"recorder_notes": self._notes}}))


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _plan(
    name: str, widths: Mapping[str, int], units: Mapping[str, str], constants: Mapping[str, Signal]
) -> StreamPlan:
    """Describe a stream, and refuse now what could not be laid out later."""
    if name == EVENTS:
        raise ValueError(f"{name!r} cannot name a stream of samples")
    if min(widths.values(), default=0) < 1 or sum(widths.values()) > MOST_VALUES:
        raise ValueError(f"{name}: a stream holds 1 to {MOST_VALUES} values, and a signal at least one")
    signals, empty = [], {}
    for signal, width in widths.items():
        given = (units.get(f"{name}/{signal}", "1"), None)
        unit, axis = STANDARD_SIGNALS.get(name, {}).get(signal, given)
        axes = ("time", axis or f"{signal}_index") if axis or width > 1 else ("time",)
        signals.append({"name": signal, "width": int(width), "units": unit, "axes": axes})
        empty[signal] = Signal(np.empty((0, width)[: len(axes)]), unit, axes)
    check_stream(name, Stream(np.empty(0), {**empty, **constants}))
    fixed = {key: [each.values.tolist(), each.units, each.axes] for key, each in constants.items()}
    return {"name": name, "signals": signals} | ({"constants": fixed} if fixed else {})
