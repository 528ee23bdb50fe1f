"""Numbers as they are spelled in CSV cells: with a decimal point or comma, and perhaps in groups."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError

OTHER_MARK = {".": ",", ",": "."}
MARK_NAMES = {".": "points", ",": "commas"}
# A true minus sign; spaces and apostrophes between groups; a spreadsheet's ="1.5".
PLAIN_SPELLING = str.maketrans("−–", "--", " '’=\"")
ACCOUNTANTS_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")
DECIMAL = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<group>[.,])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?")


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that most cells use. One like 1,234 could be either, and does not count."""
    plain = (_plain(cell) for cell in cells if "," in cell or "." in cell)
    marks = [match[1] for cell in plain if (match := DECIMAL.fullmatch(cell)) and not GROUPED.fullmatch(cell)]
    return "," if marks.count(",") > marks.count(".") else "."


def parse_numbers(cells: Sequence[str], mark: str, column: str, lines: Sequence[int]) -> FloatArray:
    """Read a column's cells, with NaN for those that are not numbers."""
    try:
        if mark == ".":
            return np.array(cells, np.float64)
        return np.array([cell.replace(".", "?").replace(",", ".") for cell in cells], np.float64)
    except ValueError:
        return np.array(
            [_parse_number(cell, mark, column, line) for cell, line in zip(cells, lines, strict=True)]
        )


def _plain(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).translate(PLAIN_SPELLING)
    return ACCOUNTANTS_MINUS.sub(r"-\1\2", text) if text.endswith((")", "-")) else text


def _parse_number(cell: str, mark: str, column: str, line: int) -> float:
    if not cell:
        return math.nan
    if OTHER_MARK[mark] not in cell:
        with suppress(ValueError):
            return float(cell.replace(",", "."))
    text, other = _plain(cell), OTHER_MARK[mark]
    if other in text:
        if DECIMAL.fullmatch(text):
            raise InputError(
                f"line {line} has '{cell}' in the column '{column}', but other cells have decimal "
                f"{MARK_NAMES[mark]}. Save the file with one decimal mark and no thousands separators."
            )
        grouped = GROUPED.fullmatch(text)
        if grouped is None or grouped["group"] != other:
            return math.nan
        text = text.replace(other, "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
