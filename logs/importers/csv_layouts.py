"""Matching a CSV file's header to a column map: the user's, or one of those built in."""

import difflib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ...models.core.errors import InputError
from ...models.core.words import listed
from .column_map import TARGETS, ColumnMap, column_key, read_column_map
from .csv_table import Header, find_header

# Each layout's map is the TOML file of its name. Names such as x and qw are everyone's, so a file with
# further columns counts as a layout only if one of its names contains one of that layout's marks.
LAYOUT_MARKS = {"idsia": ("_rads", "_body"), "nanobench": ("imu_", "motor_motor_")}
OWN_MAP = "mapped"
SHOWN_COLUMNS = 12


def match_layout(path: Path, own_map: ColumnMap | None) -> tuple[str, ColumnMap, Header]:
    """The layout's name, its map without the signals that the file wholly lacks, and the header."""
    if own_map is not None:
        header = find_header(path, own_map.columns)
        _require(header, own_map.columns, "which the column map names", "Correct the map or the header.")
        return OWN_MAP, own_map, header

    layouts = {name: _built_in(name) for name in LAYOUT_MARKS}
    header = find_header(path, [column for layout in layouts.values() for column in layout.columns])
    found = {name: _present(header, layout.columns) for name, layout in layouts.items()}
    name = max(found, key=lambda name: len(found[name]))
    has_mark = any(mark in column for column in found[name] for mark in LAYOUT_MARKS[name])
    if not has_mark and not 1 < len(found[name]) == sum(map(bool, header.names)):
        columns = f" Its columns seem to be {_shown(header)}." if len(header.names) > 1 else ""
        raise InputError(
            f"not a supported log: its header fits no known CSV layout ({', '.join(layouts)}).{columns} "
            "Give a column map that says what they hold."
        )

    layout = layouts[name]
    absent = {table: None for table, group in layout.groups() if not _present(header, group.columns)}
    layout = layout.model_copy(update=absent)
    _require(header, layout.columns, f"which the {name} layout needs", "Add it, or give a column map.")
    return name, layout, header


def absent_signals(name: str, layout: ColumnMap) -> list[str]:
    """The measurements that a built-in layout usually has, and this file lacks."""
    usual = () if name == OWN_MAP else _built_in(name).groups()
    targets = [TARGETS[table] for table, _ in usual if getattr(layout, table) is None]
    return [f"{stream}/{signal}" for stream, signal in targets if stream in ("imu", "state", "motors")]


@cache
def _built_in(name: str) -> ColumnMap:
    return read_column_map(Path(__file__).with_name(f"{name}.toml"))


def _present(header: Header, columns: Sequence[str]) -> list[str]:
    return [column for column in columns if header.matches(column)]


def _require(header: Header, columns: Sequence[str], reason: str, fix: str) -> None:
    if missing := [column for column in columns if not header.matches(column)]:
        used = {place for column in columns for place in header.matches(column)}
        spare = {column_key(name): name for place, name in enumerate(header.names) if place not in used}
        near = difflib.get_close_matches(column_key(missing[0]), spare, n=1)
        hint = f" The nearest is '{spare[near[0]]}'." if near else f" It has {_shown(header)}." * (not used)
        raise InputError(f"no column {listed([repr(column) for column in missing])}, {reason}.{hint} {fix}")
    for column in columns:
        if len(places := header.matches(column)) > 1:
            raise InputError(
                f"columns {listed([place + 1 for place in places])} are all named '{column}'. Keep one."
            )


def _shown(header: Header) -> str:
    return listed([repr(name[:40]) for name in header.names], SHOWN_COLUMNS) or "no header"
