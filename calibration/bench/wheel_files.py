"""A rover's drive from a CSV file: time, both wheels, the true pose, and perhaps a gyro."""

import math
from collections.abc import Mapping
from itertools import product
from pathlib import Path

import numpy as np

from ...models.core.arrays import FloatArray, intact
from ...models.core.errors import InputError
from ...models.ensemble.driving.travel import Tally, Track
from ...models.rover.streams import heading_of
from .drive_blocks import BLOCK_S, Blocks, unexplained
from .drive_gyro import gyro_scale
from .headings import ROLES, TICKS
from .table import BenchTable
from .wheels import SIDES

READ_ROLES = ("gyro", "qx", "qy", "qz", "qw", "heading", "x", "y", "time", "right", "left")
DEGREE_RAD = math.pi / 180
LONGEST_ROW_S = 0.5


class DriveFile:
    """Where a heading names no unit, the motion settles it, or else SI is assumed. The notes say which."""

    def __init__(
        self,
        path: Path,
        columns: Mapping[str, str],
        units: Mapping[str, str],
        ticks_per_turn: float | None,
    ) -> None:
        self._table, self._ticks_per_turn = BenchTable(path, READ_ROLES, columns, units), ticks_per_turn
        self._read: dict[str, str] = {}
        self.counts_ticks = False
        for role in (*SIDES, "x", "y"):
            self._table.required(role)
        self._time_s = self._timeline_s()
        position = np.column_stack([self._column(axis, "m") for axis in "xy"])
        is_hidden = (position == 0).all(axis=1)  # as motion capture writes a body that it has lost
        position[is_hidden], self._hidden_rows = np.nan, int(is_hidden.sum())
        tracks = {
            unit: Track.of(self._time_s, np.column_stack([position, heading]))
            for unit, heading in self._headings().items()
        }
        ways = self._wheel_readings()
        way, unit = min(product(ways, tracks), key=lambda pair: _misfit(ways[pair[0]], tracks[pair[1]]))
        self.wheels, self.track = ways[way], tracks[unit]
        for role, settled in (("heading", unit), *((side, way) for side in SIDES)):
            self._read[role] = self._read.get(role, "the quaternion") + f" as {settled}" * bool(settled)

    def gyro(self, blocks: Blocks) -> Tally | None:
        if (place := self._table.place("gyro")) is None:
            return None
        gyro = self._tally(self._column("gyro", "rad/s")[:, None])
        if self._table.unit("gyro", place) is None and 40 < (gyro_scale(gyro, blocks) or 1) < 80:
            self._read["gyro"] = f"'{self._table.name(place)}' as deg/s"
            return Tally(gyro.time_s, gyro.totals * DEGREE_RAD, gyro.unknown_s)
        return gyro

    def notes(self) -> list[str]:
        return [
            f"Read: {'; '.join(f'{role} from {how}' for role, how in self._read.items())}.",
            *[f"In {self._hidden_rows} rows x and y are exactly 0, and the pose is taken as unknown."]
            * (self._hidden_rows > 1),
            *self._table.notes,
        ]

    def _timeline_s(self) -> FloatArray:
        place = self._table.required("time")
        stamps = np.unique(self._table.numbers(place))
        if (
            self._table.unit("time", place) is None
            and len(stamps) > 2
            and np.nanmedian(np.diff(stamps)) <= LONGEST_ROW_S
        ):
            self._table.assume("time", "s")
        time_s = self._table.timeline_s()
        if (step_s := float(np.median(np.diff(time_s)))) > LONGEST_ROW_S:
            raise InputError(
                f"its rows are {step_s:.3g} s apart. Log at 2 Hz or more, or correct --unit time=…."
            )
        return time_s

    def _column(self, role: str, usual_unit: str | None) -> FloatArray:
        place = self._table.required(role)
        self._read[role] = f"'{self._table.name(place)}'"
        if self._table.unit(role, place) is not None or self._table.has_unknown_unit(place):
            return self._table.in_si(role, place)
        self._read[role] += f" as {usual_unit}" * bool(usual_unit)
        return self._table.numbers(place)

    def _headings(self) -> dict[str, FloatArray]:
        """In radians, by each unit that it may be in."""
        table = self._table
        if table.place("heading") is None and table.place("qw") is not None:
            parts = [table.place(role) for role in ("qw", "qx", "qy", "qz")]
            return {
                "": heading_of(
                    np.column_stack([0 * self._time_s if at is None else table.numbers(at) for at in parts])
                )
            }
        if (
            table.place("heading") is None
            and (dead := table.dead_places("heading"))
            and np.isfinite(table.numbers(dead[0])).any()
        ):
            self._read["heading"] = f"'{table.name(dead[0])}'"  # it drove straight along x
            return {"": table.numbers(dead[0])}
        heading = self._column("heading", None)
        if table.unit("heading", table.required("heading")):
            return {"": heading}
        return {"rad": heading, "deg": heading * DEGREE_RAD}

    def _wheel_readings(self) -> dict[str, Tally]:
        """Both wheels' angles, by each way in which the columns may give them."""
        units = {self._wheel_unit(side) for side in SIDES}
        if len(units) > 1:
            raise InputError(
                f"its wheels are in {' and '.join(sorted(units))}. Choose alike ones with --column."
            )
        unit = units.pop()
        size_rad = ROLES["left"].units[unit]
        if unit.partition("/")[0] in TICKS:
            if self._ticks_per_turn is None:
                raise InputError(
                    "its wheels are in ticks. Give --ticks-per-turn, or a --vehicle file that has it."
                )
            size_rad, self.counts_ticks = math.tau / self._ticks_per_turn, True
        values = np.column_stack([self._table.numbers(self._table.required(side)) for side in SIDES])
        self._read |= {side: f"'{self._table.name(self._table.required(side))}'" for side in SIDES}
        if "/" in unit or unit == "rpm":
            return {unit: self._tally(values * size_rad)}
        known = intact(values)
        time_s, values = self._time_s[known], values[known]
        totals = np.column_stack([_unwrapped(each, math.tau / size_rad) for each in values.T])
        return {
            f"a total, in {unit}": Tally.of_steps(time_s, np.diff(totals, axis=0) * size_rad),
            f"{unit} since the row before": Tally.of_steps(time_s, values[1:] * size_rad),
        }

    def _wheel_unit(self, side: str) -> str:
        place = self._table.required(side)
        if unit := self._table.unit(side, place):
            return unit
        values = self._table.numbers(place)
        if self._table.has_unknown_unit(place) or (np.nan_to_num(values) % 1).any():
            raise InputError(self._table.asking_unit(side, place))
        return TICKS[0]

    def _tally(self, rates: FloatArray) -> Tally:
        known = intact(rates)
        return Tally.of_rates(self._time_s[known], rates[known], held=False)


def _unwrapped(readings: FloatArray, turn: float) -> FloatArray:
    """A counter wraps around at a power of two, and an absolute encoder at each turn."""
    if len(readings) < 2 or not (span := float(np.ptp(readings))):
        return readings
    period = turn if 0.9 * turn < span <= 1.001 * turn else 2.0 ** math.ceil(math.log2(span + 1))
    return np.unwrap(readings, 0.75 * period, period=period)


def _misfit(wheels: Tally, track: Track) -> float:
    if len(wheels.time_s) < 2 or len(track.time_s) < 2:
        return math.inf
    edges_s = np.arange(wheels.time_s[0], wheels.time_s[-1], BLOCK_S)
    return unexplained(*(each.between(edges_s[:-1], edges_s[1:]) for each in (wheels, track.travel())))
