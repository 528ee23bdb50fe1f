"""The messages of an ArduPilot dataflash log, binary or as text, with pymavlink's table of field types."""

import re
import struct
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .records import OFFSET, Table, as_table, follow, rows_at, scan

HEAD = b"\xa3\x95"
HEADER_BYTES = 3
FMT_ID = 128
FMT = struct.Struct("<3xBB4s16s64s")  # id, length, name, field types, field names
TEXT_TYPES = "nNZMa"  # a flight mode is a name in a text log
TEXT_FMT = re.compile(rb"\bFMT, ?\d+, ?\d+, ?\w+,")
ERASED = b"\xff"


@dataclass(frozen=True)
class DataflashFile:
    messages: dict[str, Table]
    damaged_at: list[int]
    cut_short: bool


def is_dataflash(head: bytes) -> bool:
    return re.search(HEAD + rb"\x80..[A-Z0-9\0]{4}[a-zA-Z\0]{16}", head, re.DOTALL) is not None


def is_dataflash_text(head: bytes) -> bool:
    return TEXT_FMT.search(head) is not None


def parse_binary(content: bytes, wanted: Collection[str]) -> DataflashFile:
    from pymavlink.DFReader import FORMAT_TO_STRUCT

    # A download is filled up to a whole page of flash.
    padding = content[-1:] if content[-4:] in (ERASED * 4, b"\0" * 4) else b""
    filled = len(content.rstrip(padding)) if padding else len(content)
    data = np.frombuffer(content, np.uint8)
    starts = scan(data, HEADER_BYTES, lambda first, second, _: (first == HEAD[0]) & (second == HEAD[1]))
    ids = data[starts + 2]
    lengths, layouts = np.zeros(256, np.int64), {}
    for start in starts[(ids == FMT_ID) & (starts + FMT.size <= len(data))].tolist():
        with suppress(KeyError, ValueError, TypeError):  # chance bytes, or a damaged definition
            number, length, *texts = FMT.unpack_from(content, start)
            name, types, fields = (text.partition(b"\0")[0].decode("ascii") for text in texts)
            codes = [FORMAT_TO_STRUCT[letter][0] for letter in types]
            if name.isalnum() and not lengths[number] and length >= HEADER_BYTES:
                lengths[number] = length
                if name in wanted and HEADER_BYTES + struct.calcsize("<" + "".join(codes)) <= length:
                    kinds = [f"S{code[:-1]}" if code.endswith("s") else f"<{code}" for code in codes]
                    scales = [FORMAT_TO_STRUCT[letter][1] for letter in types]
                    layouts[number] = name, np.dtype(list(zip(fields.split(","), kinds, strict=True))), scales
    lengths[FMT_ID] = FMT.size
    # A message whose definition is lost reaches to the next one.
    ends = np.where(lengths[ids] > 0, starts + lengths[ids], np.append(starts[1:], len(data)))
    is_last = (ends >= filled) & (ends <= len(data)) & (lengths[ids] > 0)
    if padding == ERASED:  # a record that runs far into erased flash was never finished
        is_last &= ends - filled < 4
    stop = int(ends[is_last][0]) if is_last.any() else filled
    chain = follow(starts, ends, lengths[ids] > 0, range(stop), HEADER_BYTES)
    starts, ids = starts[chain.kept], ids[chain.kept]

    messages = {}
    for number, (name, layout, scales) in layouts.items():
        if len(offsets := starts[ids == number]):
            table = as_table(rows_at(data, offsets + HEADER_BYTES, layout.itemsize), layout, offsets)
            for field, scale in zip(layout.names, scales, strict=True):
                if scale:
                    table[field] = table[field] * scale
            messages[name] = table
    return DataflashFile(messages, chain.damaged_at, chain.cut_short)


def parse_text(content: bytes, wanted: Collection[str]) -> DataflashFile:
    """As Mission Planner saves it: a line a message, with values already scaled. Offsets count lines."""
    lines = content.decode("utf-8-sig", "replace").splitlines()
    cut_short = not content.endswith((b"\n", b"\r"))
    if cut_short:
        lines.pop()
    rows_by_name: dict[str, list[int]] = {}
    for row, line in enumerate(lines):
        rows_by_name.setdefault(line[: line.find(",")], []).append(row)
    definitions = {}
    for row in rows_by_name.get("FMT", ()):
        cells = [cell.strip() for cell in lines[row].rstrip(", ").split(",")]
        if len(cells) > 5 and len(cells[4]) == len(cells[5:]):
            definitions[cells[3]] = cells[4], cells[5:]
    damaged_at = []
    for name, rows in rows_by_name.items():
        if name not in definitions:
            damaged_at += [row for row in rows if not lines[row].strip().isprintable()]
        elif name not in wanted and set(TEXT_TYPES).isdisjoint(definitions[name][0]):
            damaged_at += [row for row in rows if lines[row].count(",") != len(definitions[name][1])]
    messages = {}
    for name in definitions.keys() & rows_by_name.keys() & set(wanted):
        rows = rows_by_name[name]
        table = _text_table(lines, rows, *definitions[name])
        damaged_at += np.setdiff1d(rows, table[OFFSET], assume_unique=True).tolist()
        if len(table[OFFSET]):
            messages[name] = table
    return DataflashFile(messages, sorted(damaged_at), cut_short)


def _text_table(lines: list[str], rows: list[int], types: str, fields: list[str]) -> Table:
    numeric = [index for index, letter in enumerate(types) if letter not in TEXT_TYPES]
    ends_in_text = types[-1] in TEXT_TYPES  # which may hold commas
    rows = [
        row
        for row in rows
        if (commas := lines[row].count(",")) == len(fields) or (ends_in_text and commas > len(fields))
    ]

    def numbers(chosen: Iterable[int]) -> np.ndarray:
        cells = [index + 1 for index in numeric]
        return np.loadtxt(
            [lines[row] for row in chosen], delimiter=",", usecols=cells, ndmin=2, comments=None
        )

    def readable(chosen: list[int]) -> list[tuple[list[int], np.ndarray]]:
        try:
            return [(chosen, numbers(chosen))]
        except ValueError:  # halve the lines until the damaged ones stand alone
            half = len(chosen) // 2
            return readable(chosen[:half]) + readable(chosen[half:]) if half else []

    table = {}
    if numeric and rows:
        parts = readable(rows)
        rows = [row for chosen, _ in parts for row in chosen]
        values = np.vstack([np.empty((0, len(numeric))), *(part for _, part in parts)])
        table = {fields[index]: column for index, column in zip(numeric, values.T, strict=True)}
    for index in set(range(len(fields))) - set(numeric):
        texts = [lines[row].split(",", len(fields))[index + 1].strip().encode() for row in rows]
        table[fields[index]] = np.array(texts, "S64")
    return table | {OFFSET: np.array(rows, np.int64)}
