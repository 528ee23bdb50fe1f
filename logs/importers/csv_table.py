"""Reading columns of numbers from delimited text, as people and spreadsheets save it."""

import csv
import re
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path
from typing import TextIO

import numpy as np

from ...models.core.arrays import FloatArray, IntArray
from ...models.core.errors import InputError
from .column_map import column_key
from .csv_numbers import decimal_mark, parse_numbers

DELIMITERS = ",;\t| "
HEADER_WITHIN_LINES = 200
HEADER_WITHIN_CHARACTERS = 1_000_000
LONGEST_ROW_LINES = 20  # a quoted remark may hold line breaks
BLOCK_ROWS = 512  # small enough to stay in the processor's cache
MARK_SAMPLE_ROWS = 200
SUMMARY_ROWS = 12

ColumnParser = Callable[[Sequence[str]], Sequence[float]]


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    delimiter: str
    line: int

    def matches(self, column: str) -> list[int]:
        """Where a column is: by its exact name if that is there, else by any spelling of it."""
        exact = [index for index, name in enumerate(self.names) if name == column]
        key = column_key(column)
        return exact or [index for index, name in enumerate(self.names) if column_key(name) == key]


@dataclass
class CsvTable:
    columns: dict[int, FloatArray]  # by place in the header; NaN where a cell is not a number
    lines: IntArray
    ragged_lines: list[int]  # too few or too many cells to tell which is which: only the first is kept
    summary_rows: int  # how many rows at the end have a label, such as "Mean", where the others have a number
    first_row: Sequence[str]


def find_header(path: Path, wanted: Collection[str]) -> Header:
    """The line, and the delimiter, that show most of the wanted columns."""
    keys = {column_key(column) for column in wanted}
    return best_header(path, lambda header: len(keys & {column_key(name) for name in header.names}))


def best_header(path: Path, count_wanted: Callable[[Header], int]) -> Header:
    with _open(path) as file:
        lines = file.read(HEADER_WITHIN_CHARACTERS).split("\n")[:HEADER_WITHIN_LINES]
    best, best_score = Header((), ",", 0), (0, 0)
    for number, line in enumerate(lines, start=1):
        if not re.search(r"[^\W\d_eE]", line) and best.names:  # a row of numbers
            continue
        for delimiter in DELIMITERS:
            with suppress(csv.Error):
                names = [name.strip() for name in next(_reader([line], delimiter))]
                names = names[1:] if delimiter == " " and names[:1] in (["#"], ["%"]) else names
                # With none of the wanted columns, the likeliest header still serves the error message.
                found = count_wanted(Header(tuple(names), delimiter, number))
                score = (found, len(names) * (delimiter != " "))
                if score > best_score:
                    while names and not names[-1]:
                        names.pop()
                    best, best_score = Header(tuple(names), delimiter, number), score
    return best


def read_table(
    path: Path,
    header: Header,
    places: Collection[int],
    parsers: Mapping[int, ColumnParser],
    expects_groups: bool = False,
) -> CsvTable:
    """Read the columns at `places`: as numbers, unless `parsers` has another way.

    With `expects_groups`, 1,234 is a thousand and more in a file whose other cells show decimal points.
    """
    values = {place: array("d") for place in places}
    lines, ragged_lines = array("q"), []
    first_row: Sequence[str] = ()
    labels: list[str] = []
    with _open(path) as file:
        shown = _file_decimal_mark(file, header, [place for place in places if place not in parsers])
        mark, expects_groups = shown or ".", expects_groups and shown is not None
        rows = _rows(file, header, max(places), ragged_lines)
        while block := list(islice(rows, BLOCK_ROWS)):
            numbers, cells = zip(*block, strict=True)
            columns = list(zip(*cells, strict=False))
            lines.extend(numbers)
            for place, column in values.items():
                if place in parsers:
                    column.extend(parsers[place](columns[place]))
                else:
                    parsed = parse_numbers(columns[place], mark, header.names[place], numbers, expects_groups)
                    column.frombytes(parsed.tobytes())
            first_row = first_row or cells[0]
            labels = [*labels, *columns[0]][-2 * SUMMARY_ROWS :]
    return CsvTable(
        {place: np.frombuffer(column) for place, column in values.items()},
        np.frombuffer(lines, np.int64),
        ragged_lines,
        _count_summary_rows(labels),
        first_row,
    )


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def _reader(lines: Iterator[str] | Sequence[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _rows(
    file: TextIO, header: Header, last_place: int, ragged: list[int]
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line number and with a cell at every place up to the last."""
    file.seek(0)
    # A logger that loses power leaves zeros where its last block should be.
    text = map(str.rstrip, islice(file, header.line, None), repeat("\0"))
    reader = csv.reader(text, delimiter=header.delimiter, skipinitialspace=True)
    width, line = len(header.names), header.line
    try:
        for cells in reader:
            previous, line = line, header.line + reader.line_num
            if line - previous > LONGEST_ROW_LINES:
                line = previous
                raise csv.Error
            if len(cells) != width or not cells[0]:
                if not "".join(cells).strip():
                    continue
                if len(cells) <= last_place or "".join(cells[width:]).strip():
                    ragged.append(line)
                    cells = cells[:1] + [""] * last_place
            yield line, cells
    except csv.Error:
        raise InputError(
            f"line {line + 1} opens a quotation mark that is never closed, or is not text. Correct that line."
        ) from None


def _file_decimal_mark(file: TextIO, header: Header, places: Sequence[int]) -> str | None:
    rows = islice(_rows(file, header, max(places), []), MARK_SAMPLE_ROWS)
    return decimal_mark(cells[place] for _, cells in rows for place in places)


def _count_summary_rows(last_labels: Sequence[str]) -> int:
    has_digit = [re.match(r"\W*\d", label) is not None for label in last_labels]
    count = has_digit[::-1].index(True) if any(has_digit) else 0
    is_labelled = count and any(label.strip() for label in last_labels[-count:])
    return count if is_labelled and count <= SUMMARY_ROWS else 0
