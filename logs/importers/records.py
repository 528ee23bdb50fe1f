"""Finding the records of a binary log, on both sides of any damage, and reading them as arrays."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import BoolArray

Offsets = np.ndarray
Table = Mapping[str, np.ndarray]  # one kind of record: field → a value for each record
OFFSET = "file offset"  # the field that says where each record lies
BLOCK_BYTES = 2**20  # keeps a scan's temporary arrays in the cache
LINKS_TO_TRUST = 3  # chance bytes may look like one record, but not like several in a row


class Chain(NamedTuple):
    kept: np.ndarray  # indices of the candidates that are records
    damaged_at: list[int]  # the offset at which each unreadable stretch begins
    cut_short: bool  # the file does not end with a whole record


def scan(data: np.ndarray, width: int, matches: Callable[..., BoolArray]) -> Offsets:
    """The offsets at which `matches` holds. It gets `width` arrays: the byte there, the next, and so on."""
    found = [np.empty(0, np.int64)]
    for start in range(0, len(data) - width + 1, BLOCK_BYTES):
        end = min(start + BLOCK_BYTES, len(data) - width + 1)
        found.append(start + np.flatnonzero(matches(*(data[start + k : end + k] for k in range(width)))))
    return np.concatenate(found)


def follow(starts: Offsets, ends: Offsets, sure: BoolArray, span: range, header_bytes: int) -> Chain:
    """Walk through `span` from record to record, among candidates of which some are chance bytes.

    A record counts only if another starts where it ends, since damage may begin inside it. After damage the
    walk resumes at a `sure` candidate.
    """
    count, lost = len(starts), len(starts) + 1
    after = np.searchsorted(starts, ends)
    after[np.append(starts, -1)[after] != ends] = lost
    after[(ends <= span.stop) & (ends > span.stop - header_bytes)] = count
    after[ends > span.stop] = lost
    after = np.append(after, [count, lost])
    ahead = np.flatnonzero(sure & (after[:count] != lost))
    resumes = ahead
    for _ in range(LINKS_TO_TRUST):
        ahead = after[ahead]
    resumes = resumes[ahead != lost]

    is_record, successors = bytearray(count), after.data
    damaged_at, position = [], span.start
    index = int(np.searchsorted(starts, position))
    if index == count or starts[index] != position:
        index = lost
    while True:
        last = None
        while index < count and (following := successors[index]) != lost:
            is_record[index], last, index = 1, index, following
        position = position if last is None else int(ends[last])
        if index == count:
            break
        if last is not None and not sure[index] and ends[index] <= span.stop:
            is_record[last] = 0  # what follows it may be chance bytes
        resume = np.searchsorted(resumes, np.searchsorted(starts, position, side="right"))
        if resume == len(resumes):
            break
        damaged_at.append(position)
        index = int(resumes[resume])
        position = int(starts[index])
    return Chain(np.flatnonzero(np.frombuffer(is_record, np.uint8)), damaged_at, position < span.stop)


def rows_at(data: np.ndarray, offsets: Offsets, size: int) -> np.ndarray:
    """A copy of the `size` bytes at each offset."""
    if not len(offsets):
        return np.empty((0, size), np.uint8)
    return np.lib.stride_tricks.sliding_window_view(data, size)[offsets]


def numbers_at(data: np.ndarray, offsets: Offsets, kind: str) -> np.ndarray:
    return rows_at(data, offsets, np.dtype(kind).itemsize).view(kind)[:, 0].astype(np.int64)


def as_table(rows: np.ndarray, layout: np.dtype, offsets: Offsets) -> dict[str, np.ndarray]:
    records = rows.view(layout)[:, 0]
    return {name: records[name] for name in layout.names or ()} | {OFFSET: offsets}


def where(table: Table, chosen: np.ndarray) -> Table:
    return {name: values[chosen] for name, values in table.items()}


def has(table: Table | None, *fields: str) -> bool:
    return table is not None and all(field in table for field in fields) and len(table[OFFSET]) > 0


def columns(table: Table, *fields: str) -> np.ndarray:
    return np.stack([table[field] for field in fields], axis=1, dtype=np.float64)
