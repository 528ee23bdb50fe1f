"""A run as flat tables: CSV for spreadsheets, Parquet for data frames, and TUM for trajectory tools."""

import csv
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...models.core.signals import MOTOR_ORDER, Signal, Stream
from ..store import Run, read_events
from ..store.events import EVENTS

Writer = Callable[[Path], None]
Files = Iterator[tuple[str, Writer]]  # each by the end of its name

AXIS_LABELS = {
    "xyz": "xyz",
    "wxyz": "wxyz",
    "motor": [place.replace(" ", "_") for place in MOTOR_ORDER],
    "wheel": ("left", "right"),
}
FORMULA_STARTS = ("=", "+", "-", "@")


def csv_files(run: Run) -> Files:
    for name, table in _tables(run):
        yield f"{name}.csv", partial(_write_csv, table)
    yield from _text_files(run)


def parquet_files(run: Run) -> Files:
    from pyarrow import parquet

    for name, table in _tables(run):
        yield f"{name}.parquet", partial(parquet.write_table, table)
    yield from _text_files(run)


def tum_files(run: Run) -> Files:
    """`time x y z qx qy qz qw`, for each stream that holds poses. The format has no way to mark a bad one."""
    for name, stream in run.recording.streams.items():
        if all(key in stream and stream[key].ndim == 2 for key in ("position", "attitude")):
            poses = np.column_stack([stream.time_s, stream["position"], stream["attitude"][:, [1, 2, 3, 0]]])
            if len(poses := poses[np.isfinite(poses).all(axis=1)]):
                yield f"{name}.tum", partial(_write_tum, poses)


def _tables(run: Run) -> Iterator[tuple[str, pa.Table]]:
    """One row a sample. Signals that have no time axis make a table of their own, one row a value."""
    for name, stream in run.recording.streams.items():
        if name == EVENTS:
            continue
        if len(stream.time_s):
            yield name, _samples(stream)
        constants = {key: each for key, each in stream.signals.items() if each.axes[:1] != ("time",)}
        if constants:
            labels = [label for key, each in constants.items() for label in _labels(key, each, skipped=0)]
            values = np.concatenate([np.ravel(each.values) for each in constants.values()], dtype=float)
            yield f"{name}.constants", pa.table({"name": labels, "value": values})


def _samples(stream: Stream) -> pa.Table:
    fields, columns = [pa.field("time", pa.float64(), metadata={"units": "s"})], [pa.array(stream.time_s)]
    for name, signal in stream.signals.items():
        if signal.axes[:1] == ("time",):
            flat = signal.values.reshape(len(stream.time_s), -1).T
            for label, values in zip(_labels(name, signal, skipped=1), flat, strict=True):
                columns.append(pa.array(np.ascontiguousarray(values), from_pandas=True))  # NaN is empty
                fields.append(pa.field(label, columns[-1].type, metadata={"units": str(signal.units)}))
    return pa.table(columns, schema=pa.schema(fields))


def _labels(name: str, signal: Signal, skipped: int) -> list[str]:
    parts = [
        AXIS_LABELS[axis] if len(AXIS_LABELS.get(axis, ())) == size else [str(n) for n in range(size)]
        for axis, size in zip(signal.axes[skipped:], signal.values.shape[skipped:], strict=True)
    ]
    return ["_".join([name, *labels]) for labels in itertools.product(*parts)]


def _write_csv(table: pa.Table, path: Path) -> None:
    from pyarrow.csv import write_csv

    units = [(field.metadata or {}).get(b"units", b"1").decode() for field in table.schema]
    headings = [
        name if unit == "1" else f"{name} ({unit})"
        for name, unit in zip(table.column_names, units, strict=True)
    ]
    write_csv(table.rename_columns(headings), path)


def _write_tum(poses: np.ndarray, path: Path) -> None:
    np.savetxt(path, poses, fmt=["%.6f"] * 4 + ["%.9f"] * 4, header="time x y z qx qy qz qw")


def _text_files(run: Run) -> Files:
    described = {
        "id": run.id,
        **run.attributes,
        "streams": {
            name: {**each.attributes, "gaps_s": each.gaps()} for name, each in run.recording.streams.items()
        },
    }
    yield "json", partial(_write_json, described)
    if run.recording.notes:
        yield "notes.csv", partial(write_rows, ["note"], [[note] for note in run.recording.notes])
    if events := read_events(run):
        keys = list(dict.fromkeys(["time_s", "kind", *(key for event in events for key in event)]))
        yield "events.csv", partial(write_rows, keys, [[event.get(key) for key in keys] for event in events])


def _write_json(value: Any, path: Path) -> None:
    path.write_text(json.dumps(value, indent=2))


def write_rows(headings: Sequence[str], rows: Iterable[Sequence[Any]], path: Path) -> None:
    # The byte-order mark tells Excel that this is UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([_cell(value) for value in row] for row in [headings, *rows])


def _cell(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    value = json.dumps(value) if isinstance(value, list | dict) else value
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
