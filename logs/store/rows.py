"""The one append-only array that holds a run while it records.

A row is float64: (tag, time, values…, tag). A tag from 1 up numbers a stream, and `TEXT_TAG` marks a piece
of a JSON message, whose bytes stand in for the values. Unwritten bytes are zeros, so a row that a power cut
has torn shows by its two tags, and recovery need not trust the array's shape.
"""

import json
import os
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...models.core.arrays import FloatArray
from .disk import sync
from .nodes import METADATA, chunk_layout, plain_json, read_metadata

ROWS = "rows"
TEXT_TAG = -1
FRAME_COLUMNS = 3
FEWEST_VALUES = 8  # so that text does not take a row for every few letters
CHUNK_ROWS = 4096

# The row count is overwritten in place, within one disk sector. Renaming a new file over the old one
# would need free space, and a power cut could leave it empty.
BEFORE_COUNT = b'{"shape": [     '
COUNT_FORMAT = b"%16d"

# Each stream's name, and its signals in the order of their columns: name, width, units and axes.
StreamPlan = Mapping[str, Any]


def stream_width(stream: StreamPlan) -> int:
    return sum(signal["width"] for signal in stream["signals"])


class RowWriter:
    """Packs and appends rows. One thread may append while another syncs."""

    def __init__(self, folder: Path, streams: Sequence[StreamPlan]) -> None:
        self.folder = folder
        self._streams = streams
        self._values = max([FEWEST_VALUES, *map(stream_width, streams)])
        self._row_bytes = 8 * (self._values + FRAME_COLUMNS)
        self._count = 0
        self._synced_count = 0

    def create(self, folder: Path) -> None:
        """Make the empty array in `folder`, which is then to be renamed to this writer's own."""
        columns = self._values + FRAME_COLUMNS
        rest = {
            "zarr_format": 3,
            "node_type": "array",
            "data_type": "float64",
            "fill_value": "NaN",
            **chunk_layout([CHUNK_ROWS, columns]),
            "dimension_names": ["row", "column"],
            "attributes": {"units": "1", "streams": self._streams},
        }
        folder.mkdir()
        after_count = f", {columns}], {json.dumps(rest).removeprefix('{')}"
        (folder / METADATA).write_bytes(BEFORE_COUNT + COUNT_FORMAT % 0 + after_count.encode())

    def sample_format(self, width: int) -> struct.Struct:
        return struct.Struct(f"<dd{width}d{8 * (self._values - width)}xd")

    def text_rows(self, message: Mapping[str, Any]) -> list[bytes]:
        text = json.dumps(plain_json(message), default=str, skipkeys=True).encode()
        line = b"\n%08x%s" % (zlib.crc32(text), text)
        size = 8 * self._values
        pack = struct.Struct(f"<dd{size}sd").pack
        return [pack(TEXT_TAG, np.nan, line[at : at + size], TEXT_TAG) for at in range(0, len(line), size)]

    def append(self, rows: bytes) -> None:
        """Write the data, then the shape. After an `OSError`, the same rows may be given again."""
        count, rest = self._count, memoryview(rows)
        while rest:
            chunk, row = divmod(count, CHUNK_ROWS)
            piece = rest[: (CHUNK_ROWS - row) * self._row_bytes]
            whole_size = None if row else CHUNK_ROWS * self._row_bytes  # Zarr has no short chunks
            _write_at(_chunk(self.folder, chunk), row * self._row_bytes, piece, whole_size)
            count, rest = count + len(piece) // self._row_bytes, rest[len(piece) :]
        _write_at(self.folder / METADATA, len(BEFORE_COUNT), memoryview(COUNT_FORMAT % count))
        self._count = count

    def sync(self) -> None:
        count = self._count
        if count > self._synced_count:
            for chunk in range(self._synced_count // CHUNK_ROWS, (count - 1) // CHUNK_ROWS + 1):
                sync(_chunk(self.folder, chunk))
            sync(self.folder)
            sync(self.folder / METADATA)
            self._synced_count = count


def read_rows(folder: Path) -> tuple[list[tuple[StreamPlan, FloatArray]], list[dict[str, Any]]]:
    """Each stream with its whole rows, as (time, values…), and the whole messages, in the order written."""
    metadata = read_metadata(folder)
    streams, columns = metadata["attributes"]["streams"], metadata["shape"][1]
    pieces: list[list[FloatArray]] = [[np.empty((0, 1 + stream_width(stream)))] for stream in streams]
    text = bytearray()
    for rows in _whole_rows(folder, columns):
        text += rows[rows[:, 0] == TEXT_TAG, 2:-1].tobytes()
        for tag, stream in enumerate(streams, 1):
            pieces[tag - 1].append(rows[rows[:, 0] == tag, 1 : 2 + stream_width(stream)])
    lines = (line.rstrip(b"\0") for line in text.split(b"\n"))
    messages = [
        json.loads(line[8:]) for line in lines if line[8:] and line[:8] == b"%08x" % zlib.crc32(line[8:])
    ]
    return [(stream, np.concatenate(pieces.pop(0))) for stream in streams], messages


def _whole_rows(folder: Path, columns: int) -> Iterator[FloatArray]:
    for number in sorted(int(path.name.split(".")[1]) for path in folder.glob("c.*.0")):
        flat = np.fromfile(_chunk(folder, number), "<f8")
        rows = flat[: flat.size - flat.size % columns].reshape(-1, columns)
        yield rows[rows[:, 0] == rows[:, -1]]


def _chunk(folder: Path, number: int) -> Path:
    return folder / f"c.{number}.0"


def _write_at(path: Path, offset: int, data: memoryview, new_size: int | None = None) -> None:
    # Opening it each time also notices a store that has been removed or unplugged.
    descriptor = os.open(path, os.O_WRONLY | (os.O_CREAT if new_size else 0), 0o666)
    try:
        if new_size:
            os.ftruncate(descriptor, new_size)
        while data:
            written = os.pwrite(descriptor, data, offset)
            data, offset = data[written:], offset + written
    finally:
        os.close(descriptor)
