"""Importing a CSV flight log through its column map."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from ...models.core import frames, rotations
from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.signals import MOTOR_ORDER
from ...models.core.words import counted, listed
from .. import units
from . import column_map as tables
from .bad_samples import is_unit_quaternion
from .column_map import DATE_TIME, TARGETS, ColumnMap, Group, needs_turning
from .csv_layouts import absent_signals, match_layout
from .csv_table import CsvTable, Header, read_table
from .csv_time import order_rows, parse_date_times
from .draft import Draft, DraftStream, clock
from .physics_checks import check_physics
from .range_checks import check_logged_values

COMMAND_ROUNDING = 1e-3  # of full power


def is_text(head: bytes) -> bool:
    start = head[:512]
    return len(re.findall(rb"[\0-\x08\x0e-\x1f]", start)) <= len(start) // 100


def read_csv_log(path: Path, own_map: ColumnMap | None) -> Draft:
    layout, column_map, header = match_layout(path, own_map)
    if not dict(column_map.groups()):
        raise InputError("it has times, but no signal. Add the other columns.")
    time = column_map.time
    places = {column: header.matches(column)[0] for column in column_map.columns}
    time_place = places[time.column]
    parsers = {time_place: partial(parse_date_times, pattern=time.format)} if time.unit == DATE_TIME else {}
    table = read_table(path, header, set(places.values()), parsers)
    notes = _ragged_notes(table, header)
    rows, row_notes = order_rows(table, time_place, time)
    notes += row_notes
    if absent := absent_signals(layout, column_map):
        notes.append(f"The file is in the {layout} layout, but has no columns for {', '.join(absent)}.")

    stamps = table.columns.pop(time_place)[rows]
    seconds = units.TIME.get(time.unit, 1.0)
    time_s = (stamps - stamps[0]) * seconds
    if not (np.all(np.diff(time_s) > 0) and np.isfinite(time_s[-1])):
        raise InputError(
            f"no usable time: the column '{time.column}' runs from {stamps[0]:g} to {stamps[-1]:g}, which "
            "leaves too few digits for its steps. Remove the rows whose times are wrong."
        )
    streams: dict[str, DraftStream] = {}
    waiting = [places[column] for column in column_map.columns[1:]]
    for name, group in column_map.groups():
        logged = np.empty((len(rows), len(group.columns)))
        for index in range(len(group.columns)):
            place = waiting.pop(0)
            # Each column is let go after its last use, so that a long log is in memory only once.
            logged[:, index] = (table.columns[place] if place in waiting else table.columns.pop(place))[rows]
        check_logged_values(name, group, logged)
        stream, signal = TARGETS[name]
        values = _convert(logged, group, column_map)
        if needs_turning(group):
            values = _turn(values, group, streams["state"].signals["attitude"])
        streams.setdefault(stream, DraftStream(time_s)).signals[signal] = values

    check_physics(column_map, time_s, streams)
    for name, stream in streams.items():
        notes += _keep_own_rate(name, stream)
    settings = {
        "column_map": column_map.model_dump(mode="json", exclude_none=True),
        "clocks": {"log": clock(stamps[0] * seconds)},
    }
    return Draft(f"csv-{layout}", streams, settings, notes, column_map.zero_reference_is_unset)


def _ragged_notes(table: CsvTable, header: Header) -> list[str]:
    ragged = table.ragged_lines
    if len(ragged) > max(len(table.lines) / 2, 1):
        raise InputError(
            f"most rows, such as line {ragged[0]}, do not have one cell for each of the header's "
            f"{len(header.names)} columns. Name every column, and with decimal commas separate cells "
            "by semicolons."
        )
    if not ragged:
        return []
    return [f"{counted(len(ragged), 'line')} had too few or too many cells to be read: {listed(ragged)}."]


def _convert(logged: FloatArray, group: Group, column_map: ColumnMap) -> FloatArray:
    """Bring a table's columns to SI, to our axes and to our motor order."""
    is_ned, is_frd = column_map.world == "ned", column_map.body == "frd"
    if isinstance(group, tables.Measured):
        logged *= group.scale
    match group:
        case tables.Quaternion() | tables.Euler():
            if isinstance(group, tables.Euler):
                attitude = frames.attitude_from_euler(logged * (1, -1 if group.pitch_negated else 1, 1))
            else:
                attitude = logged.take([group.order.index(part) for part in "wxyz"], axis=1)
            attitude = frames.attitude_for_flu_body(attitude) if is_frd else attitude
            return frames.attitude_in_nwu_world(attitude) if is_ned else attitude
        case tables.Vector(frame="body"):
            return frames.flu_from_frd(logged) if is_frd else logged
        case tables.Vector() | tables.Position():
            return frames.nwu_from_ned(logged) if is_ned else logged
        case tables.Command() | tables.Speed():
            if isinstance(group, tables.Command):
                logged = _fraction_of_full(logged, *group.range)
            return logged.take([(column_map.motor_order or ()).index(place) for place in MOTOR_ORDER], axis=1)
        case tables.Heading() | tables.HeadingRate() if is_ned:
            return -logged[:, 0]
        case _:
            return logged[:, 0]


def _fraction_of_full(command: FloatArray, stopped: float, full: float) -> FloatArray:
    command[(command >= 0) & (command < stopped)] = stopped  # a disarmed autopilot sends 900 µs, or nothing
    command -= stopped
    command /= full - stopped
    is_rounded = (command > -COMMAND_ROUNDING) & (command < 1 + COMMAND_ROUNDING)
    return np.clip(command, 0, 1, out=command, where=is_rounded)


def _turn(vectors: FloatArray, group: Group, attitude: FloatArray) -> FloatArray:
    norms = np.where(is_unit_quaternion(attitude), np.linalg.norm(attitude, axis=1), np.nan)
    turn = rotations.world_from_body if isinstance(group, tables.Velocity) else rotations.body_from_world
    return turn(attitude / norms[:, None], vectors)


def _keep_own_rate(name: str, stream: DraftStream) -> list[str]:
    """Drop the rows that a slower source leaves empty between its samples."""
    filled = np.zeros(len(stream.time_s), bool)
    for values in stream.signals.values():
        filled |= np.isfinite(values).reshape(len(filled), -1).any(axis=1)
    if np.sum(filled[:-1] & ~filled[1:]) <= max(filled.sum() / 2, 2):
        return []
    stream.time_s = stream.time_s[filled]
    stream.signals = {signal: values[filled] for signal, values in stream.signals.items()}
    return [f"{name} has values in {filled.sum()} of {len(filled)} rows, and is stored at its own rate."]
