"""The records of a ULog file.

pyulog reads the definitions. The samples are gathered here, since pyulog can stop at damage without a word.
"""

import contextlib
import io
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ...models.core.errors import InputError
from .records import Offsets, Table, as_table, follow, numbers_at, rows_at, scan

MAGIC = b"ULog\x01\x12\x35"
FILE_HEADER_BYTES = 16
HEADER_BYTES = 3  # a record's size, then its kind
DATA, SUBSCRIPTION, PARAMETER = b"DAP"
PADDING_BYTES = 8  # a sample may end in fewer
LONGEST_RECORD = 10_000
APPENDED_OFFSETS = struct.Struct("<3Q")  # after 16 bytes of flags
TYPE_NAMES = {"float": "float32", "double": "float64", "bool": "uint8", "char": "uint8"}


@dataclass(frozen=True)
class UlogFile:
    topics: dict[str, list[Table]]  # each topic's instances that have samples, the first one first
    parameters: dict[str, float]
    changed_parameters: dict[str, float]
    info: dict[str, Any]
    damaged_at: list[int]
    cut_short: bool


def is_ulog(head: bytes) -> bool:
    return head.startswith(MAGIC)


def parse_ulog(content: bytes, wanted: Collection[str]) -> UlogFile:
    data = np.frombuffer(content, np.uint8)
    # Any capital letter is a kind of record, so that kinds from later versions are passed over.
    starts = scan(data, HEADER_BYTES, lambda _, high, kind: (kind - 65 < 26) & (high <= LONGEST_RECORD >> 8))
    starts = starts[starts >= FILE_HEADER_BYTES]
    kinds, sizes = data[starts + 2], numbers_at(data, starts, "<u2")
    starts, kinds, sizes = (each[sizes > 0] for each in (starts, kinds, sizes))
    ends = starts + HEADER_BYTES + sizes

    def records(chosen: np.ndarray) -> list[bytes]:
        return [content[start:end] for start, end in np.column_stack([starts[chosen], ends[chosen]]).tolist()]

    has_id = (kinds == DATA) & (ends <= len(data)) & (sizes > 2)
    ids = np.full(len(starts), -1)
    ids[has_id] = numbers_at(data, starts[has_id] + HEADER_BYTES, "<u2")
    sure = np.isin(kinds, list(b"FP")) & (sizes < 2000) | has_id & (ids < 1024) & (sizes < 1024)
    kept, damaged_at, cut_short = [], [], False
    for start, stop in pairwise([FILE_HEADER_BYTES, *_appended_offsets(content), len(data)]):
        first, last = np.searchsorted(starts, [start, stop])
        chain = follow(
            starts[first:last], ends[first:last], sure[first:last], range(start, stop), HEADER_BYTES
        )
        kept.append(first + chain.kept)
        damaged_at += chain.damaged_at
        cut_short |= chain.cut_short
    kept = np.concatenate(kept)
    starts, kinds, sizes, ends, ids = (each[kept] for each in (starts, kinds, sizes, ends, ids))

    in_definitions = np.cumsum((kinds == SUBSCRIPTION) | (kinds == DATA)) == 0
    header = content[:FILE_HEADER_BYTES]
    defined = _definitions(header, records(in_definitions & np.isin(kinds, list(b"BFIP"))))
    changed = _definitions(header, records(~in_definitions & (kinds == PARAMETER)))
    found: dict[str, dict[int, Table]] = {}
    for record in records((kinds == SUBSCRIPTION) & (sizes > 3)):
        instance, topic_id = struct.unpack_from("<BH", record, HEADER_BYTES)
        name = record[HEADER_BYTES + 3 :].decode(errors="replace")
        if name in wanted and (layout := _layout(name, defined.message_formats)) is not None:
            offsets: Offsets = starts[
                (ids == topic_id) & ((sizes - 2 - layout.itemsize) // PADDING_BYTES == 0)
            ]
            if len(offsets):
                rows = rows_at(data, offsets + HEADER_BYTES + 2, layout.itemsize)
                found.setdefault(name, {})[instance] = as_table(rows, layout, offsets)
    topics = {name: [tables[key] for key in sorted(tables)] for name, tables in found.items()}
    return UlogFile(
        topics,
        _numbers(defined.initial_parameters),
        _numbers(changed.initial_parameters),
        defined.msg_info_dict,
        damaged_at,
        cut_short,
    )


def _numbers(parameters: dict[str, Any]) -> dict[str, float]:
    return {name: value for name, value in parameters.items() if isinstance(value, int | float)}


def _appended_offsets(content: bytes) -> list[int]:
    """Where crash dumps were added. The record before one may be unfinished."""
    at = FILE_HEADER_BYTES + HEADER_BYTES
    if content[at - 1 : at] != b"B" or len(content) < at + 16 + APPENDED_OFFSETS.size:
        return []
    return sorted(
        {each for each in APPENDED_OFFSETS.unpack_from(content, at + 16) if at < each < len(content)}
    )


def _definitions(header: bytes, records: list[bytes]) -> Any:
    from pyulog import ULog
    from pyulog.exceptions import ULogException

    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints its warnings
            return ULog(io.BytesIO(b"".join([header, *records])), parse_header_only=True)
    except ULogException as error:
        raise InputError(
            f"this ULog cannot be read ({error}). Copy it from the vehicle again, or upgrade pyulog."
        ) from None


def _layout(topic: str, formats: dict[str, Any]) -> np.dtype | None:
    """None if damage has taken its definition."""

    def fields(prefix: str, name: str) -> Iterator[tuple[str, np.dtype]]:
        for kind, count, field in formats[name].fields:
            for label in [f"{field}[{index}]" for index in range(count)] or [field]:
                if kind in formats:
                    yield from fields(f"{prefix}{label}.", kind)
                else:
                    number = np.dtype(TYPE_NAMES.get(kind, kind.removesuffix("_t")))
                    yield prefix + label, number.newbyteorder("<")

    try:
        flat = list(fields("", topic))
        while flat[-1][0].startswith("_padding"):  # which is not written
            flat.pop()
        return np.dtype(flat) if "timestamp" in dict(flat) else None
    except (LookupError, TypeError, ValueError, RecursionError):
        return None
