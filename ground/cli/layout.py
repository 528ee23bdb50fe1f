"""The pieces from which each command lays out its result for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Column, Table
from rich.text import Text

from ..text import printable

Result = Mapping[str, Any]


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    columns = (Column(heading, overflow="fold", no_wrap=index == 0) for index, heading in enumerate(headings))
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    return table


def _cell(value: object) -> str:
    return "–" if value is None else f"{value:.3g}" if isinstance(value, float) else printable(value)


def labelled(rows: Iterable[tuple[str, object]]) -> Table:
    grid = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, value in rows:
        grid.add_row(label, Text(_cell(value)))
    return grid


def listed(label: str, lines: Iterable[str]) -> list[tuple[str, object]]:
    return [(label if index == 0 else "", line) for index, line in enumerate(lines)]


def ranged(interval: Mapping[str, float], form: str = ".3f", unit: str = " m") -> str:
    return f"{interval['median']:{form}}{unit} ({interval['low']:{form}} to {interval['high']:{form}})"
