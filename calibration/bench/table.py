"""Reading a bench's CSV file: finding each quantity's column, and bringing it to SI."""

import contextlib
import difflib
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from ...logs.importers.column_map import Time
from ...logs.importers.csv_log import is_text
from ...logs.importers.csv_table import Header, best_header, read_table
from ...logs.importers.csv_time import order_rows
from ...logs.units import listed_units
from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.words import counted, listed
from .headings import ROLES, names_a_unit

LARGEST_FILE_BYTES = 200_000_000
LARGEST_NUMBER = 1e30  # beyond it, a logger's mark for no reading


@contextlib.contextmanager
def naming(source: Path | str) -> Iterator[None]:
    """Put the file's name before whatever is refused."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}. Check the path.") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


class BenchTable:
    """The columns that may hold each of `roles`. `columns` and `units` are the user's word, by role."""

    def __init__(
        self, path: Path, roles: Sequence[str], columns: Mapping[str, str], units: Mapping[str, str]
    ) -> None:
        _check_file(path)
        self._named, self._units = columns, {}
        for option, given in (("--column", columns), ("--unit", units)):
            if unknown := set(given) - set(roles):
                raise InputError(f"{option} names '{min(unknown)}'. Give one of {', '.join(roles)}.")
        for role, unit in units.items():
            self._units[role] = ROLES[role].unit_named(unit)
            if self._units[role] is None:
                raise InputError(f"'{unit}' is no unit of {role}. Give {listed_units(ROLES[role].units)}.")

        self.header = best_header(path, lambda header: sum(bool(self._find(header, each)) for each in roles))
        self._ranked = {role: self._find(self.header, role) for role in roles}
        for role in columns:
            if not self._ranked[role]:
                nearest = difflib.get_close_matches(columns[role], self.header.names, n=1, cutoff=0)
                raise InputError(f"no column '{columns[role]}'. The nearest is '{''.join(nearest)}'.")
        places = {place for ranked in self._ranked.values() for place in ranked}
        if not places:
            raise self.missing(roles[-1])
        self._table = table = read_table(path, self.header, places, {}, expects_groups=True)
        if len(table.ragged_lines) > max(len(table.lines) / 2, 1):
            raise InputError(
                f"most rows, such as line {table.ragged_lines[0]}, do not fit its {len(self.header.names)} "
                "headings. Name every column, and with decimal commas put semicolons between cells."
            )
        has_number = np.any([np.isfinite(values) for values in table.columns.values()], axis=0)
        has_number[len(has_number) - table.summary_rows :] = False
        if not has_number.any():
            raise InputError("no rows of numbers under its header. Check that the logger ran.")
        self._rows = np.flatnonzero(has_number)
        self._unit_row = () if has_number[0] else table.first_row
        self.notes: list[str] = []
        first, last = table.lines[self._rows[[0, -1]]]
        if ragged := [line for line in table.ragged_lines if first < line < last]:
            self.notes.append(f"{counted(len(ragged), 'line')} could not be read: {listed(ragged)}.")

    def _find(self, header: Header, role: str) -> dict[int, int]:
        """The rank of each column that may hold it, by place."""
        if role in self._named:
            whole = header.matches(self._named[role])
            several = [header.matches(name.strip()) for name in self._named[role].split(",")]
            return dict.fromkeys(whole or (chain(*several) if all(several) else ()), 0)
        ranks = {place: ROLES[role].rank(name) for place, name in enumerate(header.names)}
        return {place: rank for place, rank in ranks.items() if rank is not None}

    def places(self, role: str) -> list[int]:
        """The best-named columns that hold anything. A sensor that is not fitted reads zero."""
        ranks = {place: rank for place, rank in self._ranked[role].items() if self.is_alive(place)}
        return [place for place, rank in ranks.items() if rank == min(ranks.values())]

    def is_named(self, role: str) -> bool:
        return role in self._named

    def dead_places(self, role: str) -> list[int]:
        return [place for place in self._ranked[role] if not self.is_alive(place)]

    def is_alive(self, place: int) -> bool:
        return bool(np.any(np.abs(self.numbers(place)) > 0))

    def place(self, role: str) -> int | None:
        """The one column, or None. Of several that are named alike, the user must choose."""
        places = self.places(role)
        with_unit = [place for place in places if ROLES[role].unit_in(self.name(place))]
        places = with_unit or places
        if len(places) > 1 and not all(self._agree(role, places[0], other) for other in places[1:]):
            raise InputError(
                f"its {role} could be {' or '.join(self.quoted(places))}. Choose with --column {role}=NAME."
            )
        return places[0] if places else None

    def _agree(self, role: str, first: int, second: int) -> bool:
        """Whether two columns are one reading, perhaps in two units."""
        one, other = (
            self.numbers(place) * ROLES[role].units.get(self.unit(role, place) or "", 1.0)
            for place in (first, second)
        )
        return bool(np.allclose(one, other, rtol=0, atol=0.01 * np.nanmax(np.abs(one)), equal_nan=True))

    def required(self, role: str) -> int:
        if (place := self.place(role)) is None:
            raise self.missing(role)
        return place

    def missing(self, role: str) -> InputError:
        if dead := self.dead_places(role):
            names = " or ".join(self.quoted(dead))
            cell = self._table.first_row[dead[0]].strip()[:30]
            if cell and np.isnan(self.numbers(dead[0])).all():
                return InputError(f"{names} holds text such as '{cell}'. Keep only numbers under the header.")
            return InputError(
                f"it has no {role}: there is no number but zero in {names}. "
                f"Record again with a {role} sensor, or name another column with --column {role}=NAME."
            )
        headings = ", ".join(name[:30] for name in self.header.names[:12]) or "none"
        return InputError(f"no {role} column among its headings ({headings}). Give --column {role}=NAME.")

    def name(self, place: int) -> str:
        return self.header.names[place]

    def quoted(self, places: Sequence[int]) -> list[str]:
        return [f"'{self.name(place)}'" for place in places]

    def numbers(self, place: int) -> FloatArray:
        values = self._table.columns[place][self._rows]
        return np.where(np.abs(values) < LARGEST_NUMBER, values, np.nan)

    def unit(self, role: str, place: int) -> str | None:
        """As the user, the heading or a row of units under it says."""
        below = self._unit_row[place].strip("()[] ") if place < len(self._unit_row) else ""
        return self._units.get(role) or ROLES[role].unit_in(self.name(place)) or ROLES[role].unit_named(below)

    def has_unknown_unit(self, place: int) -> bool:
        """Whether a heading with none of its role's units still has one, so that SI cannot be assumed."""
        return names_a_unit(self.name(place))

    def assume(self, role: str, unit: str) -> None:
        self._units[role] = unit

    def in_si(self, role: str, place: int) -> FloatArray:
        if (unit := self.unit(role, place)) is None:
            raise InputError(self.asking_unit(role, place))
        return self.numbers(place) * ROLES[role].units[unit]

    def asking_unit(self, role: str, place: int) -> str:
        return (
            f"the heading '{self.name(place)}' leaves the unit open. "
            f"Give --unit {role}=UNIT, with {listed_units(ROLES[role].units)}."
        )

    def sort_by(self, place: int) -> None:
        """Put the rows in the order of a column, and drop those that lack it."""
        values = self.numbers(place)
        self._rows = self._rows[np.argsort(values, kind="stable")[: np.isfinite(values).sum()]]

    def timeline_s(self) -> FloatArray:
        """Keep only rows on one rising clock, as a flight log's importer does, and return their times."""
        place = self.required("time")
        self.in_si("time", place)
        self._rows, notes = order_rows(self._table, place, Time(column=self.name(place), unit="s"))
        self.notes += notes
        time_s = self.in_si("time", place)
        return time_s - time_s[0]


def _check_file(path: Path) -> None:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("not a file. Give the path of one CSV file.")
    if size == 0:
        raise InputError("the file is empty. Copy it again.")
    if size > LARGEST_FILE_BYTES:
        raise InputError(
            f"{size / 1e6:.0f} MB, and the limit for a bench file is {LARGEST_FILE_BYTES // 10**6} MB. "
            "Save each test on its own."
        )
    with path.open("rb") as file:
        if not is_text(file.read(512)):
            raise InputError("not UTF-8 text. Save it as CSV, in UTF-8.")
