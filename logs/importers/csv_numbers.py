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
BRACKETED = re.compile(r"[(\[]([^\d)\]][^)\]]*)[)\]]")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<group>[.,])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells use, if any shows one. One like 1,234 could be either, and does not count."""
    plain = (_plain(cell) for cell in cells if "," in cell or "." in cell)
    marks = [match[1] for cell in plain if (match := DECIMAL.fullmatch(cell)) and not GROUPED.fullmatch(cell)]
    return max(".,", key=marks.count) if marks else None


def parse_numbers(
    cells: Sequence[str], mark: str, column: str, lines: Sequence[int], expects_groups: bool = False
) -> FloatArray:
    """Read a column's cells, with NaN for those that are not numbers.

    Among decimal points, 1,234 is refused, unless it `expects_groups` of thousands.
    """
    try:
        if mark == ".":
            return np.array(cells, np.float64)
        return np.array([cell.replace(".", "?").replace(",", ".") for cell in cells], np.float64)
    except ValueError:
        # A spreadsheet's number format may repeat the heading's unit in each cell.
        unit = "".join(BRACKETED.findall(column)[-1:])
        return np.array(
            [
                _parse_number(cell.rstrip().removesuffix(unit), mark, column, line, expects_groups)
                for cell, line in zip(cells, lines, strict=True)
            ]
        )


def _plain(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).translate(PLAIN_SPELLING)
    return ACCOUNTANTS_MINUS.sub(r"-\1\2", text) if text.endswith((")", "-")) else text


def _parse_number(cell: str, mark: str, column: str, line: int, expects_groups: bool) -> float:
    if not cell:
        return math.nan
    if OTHER_MARK[mark] not in cell:
        with suppress(ValueError):
            return float(cell.replace(",", "."))
    text, other = _plain(cell), OTHER_MARK[mark]
    if other in text:
        grouped = GROUPED.fullmatch(text)
        if DECIMAL.fullmatch(text) and not (grouped and expects_groups):
            raise InputError(
                f"line {line} has '{cell}' in the column '{column}', but other cells have decimal "
                f"{MARK_NAMES[mark]}. Save the file with one decimal mark and no thousands separators."
            )
        if grouped is None or grouped["group"] != other:
            return math.nan
        text = text.replace(other, "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
