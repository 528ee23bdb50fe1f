"""Refusing a CSV log whose units or axes physics rules out.

Every test rests on medians over the whole log, so that bad samples, a crash or a long wait on the ground
do not set it off.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.rotations import turn_between, world_from_body
from ...models.core.signals import GRAVITY_M_S2
from .. import units
from .bad_samples import LARGEST_RATE_RAD_S, POSSIBLE_RANGES
from .column_map import TARGETS, ColumnMap, Measured
from .draft import DraftStream
from .range_checks import describe, wrong_unit

STEP_RANGE_S = (5e-5, 0.9)  # 20 kHz to about 1 Hz
SAMPLES = 4000  # looked at, spread evenly over the log

ACCEL_RANGE_G = (0.35, 6.0)
LONGEST_FALL_S = 3.0
SUSTAINED_TILT_RATE_RAD_S = 6.0  # a flip every second
LONGEST_TUMBLE_S = 5.0
TOP_ROTOR_SPEED_RAD_S = 10_000.0  # 95,000 rpm
TOP_VELOCITY_M_S = 150.0
LEAST_FLYING_COMMAND = 0.04  # above 2000 µs read as 0 to 65535
LEAST_CLIMB_M = 0.3

WINDOW_S = 0.2  # long beside the delays between sensors
WINDOW_SAMPLES = (5, 200)
WINDOW_PARTS = 5  # so that even in a tumble each holds less than half a turn
LEAST_WINDOWS = 5  # end to end; a shorter log is not judged
LEAST_MOTION = 0.2  # m/s or rad/s; less may be noise or bias
ALIGNED_COSINE = 0.8
WRONG_FACTOR = 2.5  # a foot is 3.3 times too small


@dataclass(frozen=True)
class Rates:
    """Over each of many windows, a logged rate's mean beside the rate at which its quantity changed."""

    logged: FloatArray
    derived: FloatArray
    count_in_a_second: float

    def factor(self) -> float | None:
        """How many times larger the logged rate is, if the log moves enough to tell."""
        logged, derived = np.linalg.norm(self.logged, axis=1), np.linalg.norm(self.derived, axis=1)
        liveliest = np.argsort(logged * derived)[-max(len(logged) // 5, 1) :]
        if not len(liveliest):
            return None
        logged, derived = logged[liveliest], derived[liveliest]
        cosines = np.sum(self.logged * self.derived, axis=1)[liveliest] / (logged * derived)
        if np.median(cosines) > ALIGNED_COSINE and max(np.median(logged), np.median(derived)) > LEAST_MOTION:
            return float(np.median(logged / derived))
        return None

    def reversed_axes(self) -> list[str]:
        moving = (np.abs(self.logged) > LEAST_MOTION) & (np.abs(self.derived) > LEAST_MOTION)
        opposed = np.sum(moving & (self.logged * self.derived < 0), axis=0)
        is_reversed = opposed > np.maximum(0.9 * moving.sum(axis=0), self.count_in_a_second)
        return [axis for axis, flag in zip("xyz", is_reversed, strict=True) if flag]


def check_physics(column_map: ColumnMap, time_s: FloatArray, streams: Mapping[str, DraftStream]) -> None:
    """Raise an InputError for the first thing that cannot be so. All streams are still on `time_s`."""
    log = _Log(column_map, time_s, streams)
    log.check_step()
    log.check_rates()
    log.check_accel()
    log.check_sizes()
    log.check_command()


class _Log:
    def __init__(self, column_map: ColumnMap, time_s: FloatArray, streams: Mapping[str, DraftStream]) -> None:
        self.map, self.time_s = column_map, time_s
        self.step_s = float(np.median(np.diff(time_s)))
        self.groups = dict(column_map.groups())
        self.values = {name: streams[TARGETS[name][0]].signals[TARGETS[name][1]] for name in self.groups}
        self.attitude = next((name for name in ("quaternion", "euler") if name in self.groups), None)
        self.rates = {
            rate: self._rates(rate, quantity)
            for rate, quantity in (("velocity", "position"), ("gyro", self.attitude))
            if rate in self.groups and quantity is not None and quantity in self.groups
        }
        self.factors = {rate: factor for rate, pair in self.rates.items() if (factor := pair.factor())}

    def check_step(self) -> None:
        if not STEP_RANGE_S[0] < self.step_s < STEP_RANGE_S[1]:
            raise self._wrong_time(f"puts {self.step_s:.3g} s between rows, which is no flight log's rate")

    def check_rates(self) -> None:
        wrong = {rate: k for rate, k in self.factors.items() if not 1 / WRONG_FACTOR < k < WRONG_FACTOR}
        if len(wrong) == 2 and 0.5 < wrong["gyro"] / wrong["velocity"] < 2:
            raise self._wrong_time(
                f"runs {wrong['velocity']:.4g} times as fast as velocity and gyro both say"
            )
        if factor := wrong.get("velocity"):
            # Position, velocity or time may be at fault. A gyro that fits its attitude clears the time.
            if "gyro" not in self.factors and factor > 300 and self.step_s > 0.1:
                raise self._wrong_time(f"runs {factor:.4g} times as fast as the velocity says")
            velocity_m_s = np.percentile(np.linalg.norm(self.rates["velocity"].logged, axis=1), 90)
            # Of the two speeds, the one further from an ordinary 1 m/s is taken to be wrong.
            if abs(np.log(velocity_m_s)) > abs(np.log(velocity_m_s / factor)):
                raise self._wrong_unit("velocity", f"is {factor:.4g} times the position's own rate", factor)
            evidence = f"changes {1 / factor:.4g} times as fast as {self._describe('velocity')} says"
            raise self._wrong_unit("position", evidence, 1 / factor)
        if factor := wrong.get("gyro"):
            if self.attitude == "euler" and factor < 1 and self._unit("euler") == "rad":
                raise self._wrong_unit(
                    "euler", f"turns {1 / factor:.4g} times as fast as the gyro says", 57.3
                )
            raise self._wrong_unit("gyro", f"is {factor:.4g} times the attitude's own rate", factor)
        for rate, pair in self.rates.items():
            if axes := pair.reversed_axes():
                quantity = self._describe("position" if rate == "velocity" else self.attitude or "")
                raise InputError(
                    f"{self._describe(rate)} runs against {quantity} on {' and '.join(axes)}. In a column "
                    "map, check world, body and frame, and the quaternion's order or the pitch's sign."
                )

    def check_accel(self) -> None:
        accel = self._sampled("accel")
        if not accel.any():
            return
        sizes_g = np.linalg.norm(accel, axis=1) / GRAVITY_M_S2
        usual_g = float(np.median(sizes_g))
        could_be_a_fall = self.time_s[-1] < LONGEST_FALL_S and not 0.9 < usual_g * GRAVITY_M_S2 < 1.2
        if usual_g > ACCEL_RANGE_G[1] or (
            np.percentile(sizes_g, 75) < ACCEL_RANGE_G[0] and not could_be_a_fall
        ):
            evidence = f"is usually {usual_g:.3g} g, but gravity alone gives 1 g"
            raise self._wrong_unit("accel", evidence, usual_g)
        if self.attitude is not None:
            upward = world_from_body(self._thinned(self.attitude), self._thinned("accel"))[:, 2]
            if np.sum(upward < -GRAVITY_M_S2 / 2) > 0.75 * np.isfinite(upward).sum():
                raise InputError(
                    f"{self._describe('accel')}, turned by {self._describe(self.attitude)}, points down, "
                    'not up. In a column map, check world = "ned", body = "frd" and the '
                    "quaternion's order."
                )

    def check_sizes(self) -> None:
        if len(gyro := np.abs(self._sampled("gyro"))) and "gyro" not in self.factors:
            top, usual_tilt = np.percentile(gyro.max(axis=1), 90), np.median(gyro[:, :2].max(axis=1))
            if top > LARGEST_RATE_RAD_S:
                raise self._wrong_unit(
                    "gyro", f"often exceeds {top:.3g} rad/s, beyond any gyro's range", 57.3
                )
            if usual_tilt > SUSTAINED_TILT_RATE_RAD_S and self.time_s[-1] > LONGEST_TUMBLE_S:
                raise self._wrong_unit("gyro", f"would tumble at {usual_tilt:.3g} rad/s throughout", 57.3)
        speeds = np.abs(self._sampled("speed"))
        if speeds.any() and (top := np.percentile(speeds[speeds > 0], 75)) > TOP_ROTOR_SPEED_RAD_S:
            raise self._wrong_unit("speed", f"often exceeds {top:.0f} rad/s, beyond any rotor", 30 / np.pi)
        if len(volts := self._sampled("voltage")) and np.median(volts) > POSSIBLE_RANGES["voltage"][1]:
            raise self._wrong_unit("voltage", f"is usually {np.median(volts):.0f} V", 1000)
        for name in ("velocity", "position", "mocap_position"):
            if name in self.groups:
                moves = self._sampled(name) if name == "velocity" else self._rates(name, name).derived
                if (
                    len(moves)
                    and (top := np.percentile(np.linalg.norm(moves, axis=1), 90)) > TOP_VELOCITY_M_S
                ):
                    raise self._wrong_unit(name, f"often exceeds {top:.0f} m/s", 1000)

    def check_command(self) -> None:
        command, position = self._sampled("command"), self._sampled("position")
        if not (command.any() and len(position)) or self.map.command is None:
            return
        climb_m = np.ptp(np.percentile(position[:, 2], [5, 95]))
        if command.max() < LEAST_FLYING_COMMAND and climb_m > LEAST_CLIMB_M:
            raise InputError(
                f"{self._describe('command')} stays under {command.max():.1%} of its range "
                f"{list(self.map.command.range)}, yet the vehicle climbs {climb_m:.1f} m. Convert those "
                "columns, or give their range in a column map."
            )

    def _rates(self, rate: str, quantity: str) -> Rates:
        # Rows in which the quantity is empty are passed over, as a slower source leaves many.
        rows = np.flatnonzero(np.isfinite(self.values[quantity]).all(axis=1))
        step_s = float(np.median(np.diff(self.time_s[rows]))) if len(rows) > 1 else self.step_s
        width = int(np.clip(WINDOW_S / step_s, *WINDOW_SAMPLES))
        stride = max(len(rows) // SAMPLES, 1)
        starts = np.arange(0, len(rows) - width if len(rows) > LEAST_WINDOWS * width else 0, stride)
        windows = rows[starts[:, None] + np.arange(width + 1)]
        marks = self.values[quantity][windows[:, np.linspace(0, width, WINDOW_PARTS + 1, dtype=int)]]
        parts = (
            turn_between(marks[:, :-1], marks[:, 1:]) if quantity == self.attitude else np.diff(marks, axis=1)
        )
        change = parts.sum(axis=1)
        derived = change / (self.time_s[windows[:, -1]] - self.time_s[windows[:, 0]])[:, None]
        logged = self.values[rate][windows].mean(axis=1)
        valid = np.isfinite(logged + derived).all(axis=1)
        return Rates(logged[valid], derived[valid], 1 / (stride * step_s))

    def _thinned(self, name: str) -> FloatArray:
        return self.values[name][:: max(len(self.time_s) // SAMPLES, 1)]

    def _sampled(self, name: str) -> FloatArray:
        """Complete samples from all over the log; none if it lacks the signal."""
        if name not in self.values:
            return np.empty((0, 1))
        table = self.values[name].reshape(len(self.time_s), -1)
        rows = np.flatnonzero(np.isfinite(table).all(axis=1))
        return table[rows[:: max(len(rows) // SAMPLES, 1)]]

    def _describe(self, name: str) -> str:
        return describe(name, self.groups[name])

    def _unit(self, name: str) -> str | None:
        return getattr(self.groups[name], "unit", None)

    def _wrong_unit(self, name: str, evidence: str, too_large_by: float) -> InputError:
        group = self.groups[name]
        likely = (
            _nearest_unit(group.SIZES, np.divide(group.scale, too_large_by))
            if isinstance(group, Measured)
            else None
        )
        return wrong_unit(name, group, evidence, likely)

    def _wrong_time(self, evidence: str) -> InputError:
        time = self.map.time
        # Without a rate to go by, guess the unit that gives about 100 rows a second.
        too_large_by = next(iter(self.factors.values()), self.step_s / 0.01)
        likely = _nearest_unit(units.TIME, units.TIME.get(time.unit, np.nan) / too_large_by, within=30)
        guess = f" It looks like {likely}." if likely not in (None, time.unit) else ""
        return InputError(
            f"no usable time: the column '{time.column}', read as {time.unit}, {evidence}.{guess} Convert "
            "it, or give its unit in a column map."
        )


def _nearest_unit(sizes: Mapping[str, float], size: float, within: float = 1.5) -> str | None:
    misfits = {unit: abs(np.log(np.divide(known, size))) for unit, known in sizes.items()}
    nearest = min(misfits, key=misfits.__getitem__)
    return nearest if misfits[nearest] < np.log(within) else None
