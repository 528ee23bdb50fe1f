"""Putting a CSV log's rows in the order of their times."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray, IntArray
from ...models.core.errors import InputError
from ...models.core.words import counted, listed
from .column_map import DATE_TIME, Time
from .csv_table import CsvTable

CLASHING_SHARE = 0.05  # of rows that may share a time with a different row
STRAY_ROWS = 3
STRAY_BEYOND_STEPS = 1000


def parse_date_times(cells: Sequence[str], pattern: str | None) -> list[float]:
    """Unix seconds. A time with no zone is taken as UTC, which has no daylight-saving jumps."""

    def parse(text: str) -> float:
        try:
            moment = datetime.fromisoformat(text) if pattern is None else datetime.strptime(text, pattern)
        except ValueError:
            return math.nan
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    return [parse(cell.strip()) for cell in cells]


def order_rows(table: CsvTable, time_place: int, time: Time) -> tuple[IntArray, list[str]]:
    """The rows to keep, in strictly increasing time, and notes on the others."""
    stamps = table.columns[time_place]
    signals = [values for place, values in table.columns.items() if place != time_place]
    notes = []

    def note(rows: IntArray, cause: str) -> None:
        if len(rows):
            lines = f"line{'s' * (len(rows) > 1)} {listed(np.sort(table.lines[rows]).tolist())}"
            notes.append(f"{counted(len(rows), 'row')} left out {cause} ({lines}).")

    has_values = np.zeros(len(stamps), bool)
    for values in signals:
        has_values |= np.isfinite(values)
    has_values[len(stamps) - table.summary_rows :] = False
    end = np.flatnonzero(has_values)[-1] + 1 if has_values.any() else len(stamps)
    note(np.arange(end, len(stamps)), "at the end, as a summary or cut short")

    is_timed = np.isfinite(stamps[:end])
    rows = np.flatnonzero(is_timed)
    if len(rows) < max(2, has_values.sum() / 2):
        raise _no_usable_time(table, time_place, time, len(rows))
    note(np.flatnonzero(~is_timed), "for having no time")

    was_in_order = bool(np.all(np.diff(stamps[rows]) >= 0))
    rows = rows[np.argsort(stamps[rows], kind="stable")]
    repeats = np.flatnonzero(np.diff(stamps[rows]) == 0) + 1
    is_copy = _are_equal(signals, rows[repeats], rows[repeats - 1])
    clashes = rows[repeats[~is_copy]]
    if len(clashes) > max(CLASHING_SHARE * len(rows), 1) or len(rows) - len(repeats) < 2:
        raise InputError(
            f"no usable time: in the column '{time.column}', {len(repeats)} of {len(rows)} rows repeat "
            f"another's time, as on line {table.lines[rows[repeats[np.argmin(is_copy)]]]}. Save times with "
            "more digits, and one flight in a file."
        )
    note(rows[repeats[is_copy]], "as duplicates")
    note(clashes, "for repeating another row's time with other values")
    rows = np.delete(rows, repeats)

    is_stray = _strays(stamps[rows])
    note(rows[is_stray], "for a time far from all the others")
    rows = rows[~is_stray]
    _check_one_clock(rows, table.lines, time)
    if not was_in_order and np.any(np.diff(rows) < 0):
        notes.append("The rows were not in the order of their times, and have been sorted.")
    return rows, notes


def _are_equal(columns: Sequence[FloatArray], rows: IntArray, other_rows: IntArray) -> BoolArray:
    equal = np.ones(len(rows), bool)
    for values in columns:
        equal &= np.isclose(values[rows], values[other_rows], rtol=0, atol=0, equal_nan=True)
    return equal


def _strays(times: FloatArray) -> BoolArray:
    """The few first or last times that lie further from the rest than the whole log is long."""
    stray = np.zeros(len(times), bool)
    if len(times) > 4 * STRAY_ROWS:
        first, last = times[STRAY_ROWS], times[-STRAY_ROWS - 1]
        reach = max(last - first, STRAY_BEYOND_STEPS * np.median(np.diff(times)))
        stray = (times < first - reach) | (times > last + reach)
    return stray


def _check_one_clock(rows: IntArray, lines: IntArray, time: Time) -> None:
    """Sorting a log whose clock restarts would shuffle its two parts into each other."""
    rank_by_line = np.argsort(rows)
    restarts = np.flatnonzero(np.diff(rank_by_line) < 0)
    interleaved = np.sum(np.diff(rank_by_line) > 1)
    # A misplaced row, or block of rows, makes at most two forward skips for each step back.
    if interleaved > 10 * len(restarts) + 10:
        line = lines[np.sort(rows)[restarts[0] + 1]]
        raise InputError(
            f"no usable time: the column '{time.column}' starts again on line {line}. Split the file there."
        )


def _no_usable_time(table: CsvTable, place: int, time: Time, timed_rows: int) -> InputError:
    if len(table.lines) < 2:
        return InputError("fewer than two rows of samples under its header. Check that the logger ran.")
    untimed = np.flatnonzero(~np.isfinite(table.columns[place]))
    example = f" The first row has '{table.first_row[place]}'." if untimed[:1].tolist() == [0] else ""
    fix = (
        'Give its format in the column map, as in format = "%d/%m/%Y %H:%M:%S.%f".'
        if time.unit == DATE_TIME
        else f'Put numbers there, or give a column map whose time has unit = "{DATE_TIME}".'
    )
    return InputError(
        f"no usable time: the column '{time.column}' has one in {timed_rows} of {len(table.lines)} rows."
        f"{example} {fix}"
    )
