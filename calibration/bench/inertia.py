"""A moment of inertia, from the period of a bifilar or a compound pendulum."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...logs import units as log_units
from ...models.core.errors import InputError
from ...models.core.signals import GRAVITY_M_S2
from ...models.core.words import counted
from ..result import Calibration
from .findings import Findings, around
from .headings import ROLES
from .table import BenchTable, naming
from .typed import DISTANCE, DURATION, MASS, Reading, Typed, measure

AXES = ("x", "y", "z")
AXIS_WORDS = {"roll": "x", "pitch": "y", "yaw": "z"}
STOPWATCH_S = 0.15  # at 90%, over a start and a stop
WIDE_SWING_RAD = 0.5
WIDE_HALF_WIDTH = 0.15
PERIOD_LIMITS_S = (0.1, 120)


@dataclass(frozen=True)
class Rig:
    """A bifilar pendulum has strings of `length`, `spacing` apart. A compound one has a `pivot_distance`."""

    mass: Typed
    length: Typed | None = None
    spacing: Typed | None = None
    pivot_distance: Typed | None = None

    def __post_init__(self) -> None:
        given = [each is not None for each in (self.length, self.spacing, self.pivot_distance)]
        if given not in ([True, True, False], [False, False, True]):
            raise InputError(
                "give --length and --spacing for a bifilar pendulum, or else --pivot-distance for a "
                "compound one."
            )


def inertia_from_periods(rig: Rig, axis: str | None, times: Typed, swings: int) -> Calibration:
    """Each of `times` is that of so many whole swings, there and back."""
    found = Findings()
    timed = measure(found, "--period", f"Time of {counted(swings, 'swing')}", times, DURATION)
    half_width_s = timed.half_width
    if half_width_s == 0:
        half_width_s = STOPWATCH_S if swings > 1 else 0.01 * timed.value
        found.notes.append(
            f"--period is taken as good to ±{half_width_s:.2g} s. Time it several times to find out."
        )
    period = Reading(timed.value / swings, half_width_s / swings)
    return _calibration(found, rig, axis, period, "typed periods", "typed")


def inertia_from_file(
    rig: Rig, axis: str | None, path: Path, columns: Mapping[str, str], units: Mapping[str, str]
) -> Calibration:
    from .swing import fit_swing

    with naming(path):
        table = BenchTable(path, ("time", "swing"), columns, units)
        time_s, found = table.timeline_s(), Findings(notes=table.notes)
        place, axis = _swinging_column(found, table, axis)
        unit, signal = table.unit("swing", place), table.numbers(place)
        if unit in log_units.ANGLE:  # a heading may swing across north
            is_read = np.isfinite(signal)
            signal[is_read] = np.unwrap(signal[is_read], period=2 * np.pi / log_units.ANGLE[unit])
        swing = fit_swing(found, time_s, signal, f"'{table.name(place)}'")
        slowing = 1.0
        if unit:
            to_rad = ROLES["swing"].units[unit] * (
                swing.period_s / (2 * np.pi) if unit in log_units.RATE else 1
            )
            amplitude_rad = np.sqrt(swing.mean_squared_amplitude) * to_rad
            # Both pendulums are slower when they swing wide, by θ²/16.
            slowing += min(amplitude_rad, np.pi / 2) ** 2 / 16
            if amplitude_rad > WIDE_SWING_RAD:
                found.warnings.append(
                    f"It swings by {np.degrees(amplitude_rad):.0f}°, which is only roughly corrected for. "
                    "Keep it under 15°."
                )
        else:
            found.notes.append(
                "The swing is taken as small: with --unit swing=rad/s, or deg, its width is corrected for."
            )
        period = Reading(swing.period_s / slowing, swing.half_width_s)
        return _calibration(found, rig, axis, period, "a decaying sine fitted to its swing", path.name)


def _axis_in(heading: str) -> str | None:
    words = re.findall(r"[a-z]+", heading.lower())
    named = [AXIS_WORDS.get(word) or re.sub(r"^(w|g|gyro?|rate|omega)(?=[xyz]$)", "", word) for word in words]
    return next((each for each in named if each in AXES), None)


def _swinging_column(found: Findings, table: BenchTable, axis: str | None) -> tuple[int, str | None]:
    def width(place: int) -> float:
        return float(np.ptp(np.nanquantile(table.numbers(place), [0.1, 0.9])))

    place = max(table.places("swing"), key=width, default=None)
    if place is None:
        raise table.missing("swing")
    logged = _axis_in(table.name(place))
    if axis and logged and axis != logged:
        found.warnings.append(
            f"It swings in '{table.name(place)}', but the result is given for {axis}, as asked. "
            "That is only right if the sensor's axes are not the vehicle's."
        )
    return place, axis or logged


def _calibration(
    found: Findings, rig: Rig, axis: str | None, period: Reading, timing: str, source: str
) -> Calibration:
    if axis is None:
        raise InputError("nothing says which axis it turned about. Give --axis x, y or z.")
    if not PERIOD_LIMITS_S[0] < period.value < PERIOD_LIMITS_S[1]:
        raise InputError(f"a period of {period.value:.3g} s is no pendulum's. Check the unit of time.")
    mass = measure(found, "--mass", "Mass", rig.mass, MASS)
    # Each share is a relative error, times the power with which its reading enters.
    if rig.length is not None and rig.spacing is not None:
        kind = "bifilar"
        length = measure(found, "--length", "String length", rig.length, DISTANCE)
        spacing = measure(found, "--spacing", "String spacing", rig.spacing, DISTANCE)
        inertia = mass.value * GRAVITY_M_S2 * (spacing.value * period.value / (4 * np.pi)) ** 2 / length.value
        powers = {"--length": (length, 1.0), "--spacing": (spacing, 2.0), "the period": (period, 2.0)}
    else:
        kind = "compound"
        pivot = measure(found, "--pivot-distance", "Pivot distance", rig.pivot_distance or 0, DISTANCE)
        about_pivot = mass.value * GRAVITY_M_S2 * pivot.value * (period.value / (2 * np.pi)) ** 2
        inertia = about_pivot - mass.value * pivot.value**2
        if inertia <= 0:
            raise InputError(
                f"a period of {period.value:.4g} s is shorter than a point mass has at {pivot.value:.4g} m. "
                "Check --pivot-distance, and that a period is a whole swing, there and back."
            )
        gain = about_pivot / inertia
        powers = {"--pivot-distance": (pivot, 2 - gain), "the period": (period, 2 * gain)}
    shares = {
        name: abs(power) * reading.half_width / reading.value
        for name, (reading, power) in (powers | {"--mass": (mass, 1.0)}).items()
    }
    share = float(np.linalg.norm(list(shares.values())))
    if share > WIDE_HALF_WIDTH:
        advice = "Hang it nearer its centre" if kind == "compound" else "Measure that more closely"
        found.warnings.append(
            f"The inertia is only known to ±{share:.0%}, mostly through "
            f"{max(shares, key=shares.__getitem__)}. {advice}."
        )
    index = AXES.index(axis)
    found.values += [
        around("inertia_kg_m2", f"Inertia about {axis}", "kg·m²", inertia, inertia * share, index),
        around("pendulum_period_s", "Period", "s", period.value, period.half_width, index),
    ]
    found.details |= {"axis": axis, "inertia_kg_m2": [inertia if each == axis else None for each in AXES]}
    return found.calibration("inertia", f"a {kind} pendulum, with {timing}", source)
