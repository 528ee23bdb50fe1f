"""A table's cells as text, for a page, a terminal or LaTeX."""

import math
from typing import NamedTuple

from .exhibits import Cell, Estimate, Published, Table

MARKS = {"hardware": "†", "simulation": "‡", None: "§"}


class Written(NamedTuple):
    value: str
    interval: str = ""
    mark: str = ""

    def __str__(self) -> str:
        return f"{self.value}{self.mark} {self.interval}".rstrip()


def written(cell: Cell) -> Written:
    match cell:
        case None:
            return Written("–")
        case str():
            return Written(cell)
        case Published(value, measured_on):
            return Written(
                value if isinstance(value, str) else _signed(f"{value:g}"), mark=MARKS[measured_on]
            )
        case Estimate(value, low, high) if math.isfinite(value) and not math.isnan(low + high):
            # Two figures of the value, or a third where the interval is narrow enough to deserve it.
            width = high - low
            size = max(abs(value), width / 10) if math.isfinite(width) else abs(value)
            places = min(max(_places(size, 2), _places(width, 2)), _places(size, 3))
            return Written(_fixed(value, places), f"[{_fixed(low, places)}, {_fixed(high, places)}]")
        case Estimate(value):
            return written(float(value))
        case _:
            return Written(_fixed(cell, 0 if float(cell).is_integer() else _places(cell, 3)))


def _places(size: float, figures: int) -> int:
    return max(figures - 1 - math.floor(math.log10(abs(size))), 0) if size and math.isfinite(size) else 0


def _fixed(value: float, places: int) -> str:
    if not math.isfinite(value):
        return "–" if math.isnan(value) else _signed("∞" if value > 0 else "-∞")
    return _signed(f"{value:z.{places}f}" if places <= 5 and abs(value) < 1e7 else f"{value:.2e}")


def _signed(number: str) -> str:
    return number.replace("-", "−")


def footnote(table: Table) -> str:
    """What the marks on published values mean."""
    kinds = {cell.measured_on for row in table.rows for cell in row if isinstance(cell, Published)}
    return " ".join(
        f"{mark} Published{f', from {kind}' if kind else ''}."
        for kind, mark in MARKS.items()
        if kind in kinds
    )


def word_columns(table: Table) -> list[bool]:
    """Which columns hold words, and are set to the left."""
    return [
        any(isinstance(row[index], str) for row in table.rows)
        and all(isinstance(row[index], str | None) for row in table.rows)
        for index in range(len(table.columns))
    ]
