"""Measurements that people type, such as 820g, 0.16 or 30±0.5mm, once or several times."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...logs import units
from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.errors import InputError
from ..result import Residuals
from .findings import Findings
from .headings import Role
from .intervals import mean_and_half_width
from .outliers import without_strays

Typed = float | str | Sequence[float | str]

_NUMBER = r"(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
READING = re.compile(
    rf"(?P<value>{_NUMBER})\s*(?P<unit>[^\W\d]*)\s*(?:(?:±|\+/?-)\s*(?P<tolerance>{_NUMBER})\s*(?P<last>[^\W\d]*))?"
)
THOUSANDS_OR_DECIMAL = re.compile(r"[1-9]\d{0,2},\d{3}")
LEAST_DEVIATION = 0.002  # readings often agree to their last digit
UNLIKE_READINGS = 0.05


@dataclass(frozen=True)
class Kind:
    unit: str
    sizes: Mapping[str, float]
    limits: tuple[float, float]  # wide, to catch a wrong unit
    usual_tolerance: float = 0.0  # at 90%, where none is typed: so much, and this share of the value
    usual_share: float = 0.0


MASS = Kind("kg", {"kg": 1.0, "g": 1e-3, "lb": 0.45359237, "oz": 0.45359237 / 16}, (0.005, 25), 0, 0.005)
ARM = Kind("m", units.BENCH_LENGTH, (0.01, 2), 1e-3)
DISTANCE = Kind("m", units.BENCH_LENGTH, (0.002, 10), 1e-3)
DURATION = Kind("s", units.TIME, (0.1, 1000))


@dataclass(frozen=True)
class Reading:
    value: float
    half_width: float


def measure(found: Findings, option: str, title: str, typed: Typed, kind: Kind) -> Reading:
    """The mean, with the scatter of the readings and the instrument's tolerance both in its interval."""
    parsed = [_parse(option, each, kind) for each in np.ravel(np.array(typed, object)).tolist() or [""]]
    readings = np.array([value for value, _ in parsed])
    used = _agreeing(found, option, readings, kind)
    mean, scatter = mean_and_half_width(readings[used]) if len(readings) > 1 else (float(readings[0]), 0.0)
    tolerance = max((each for _, each in parsed if each is not None), default=None)
    if tolerance is None:
        tolerance = kind.usual_tolerance + kind.usual_share * mean
        if tolerance:
            found.notes.append(
                f"{option} is taken as good to ±{tolerance:.2g} {kind.unit}; VALUE+-TOLERANCE says otherwise."
            )
    order = np.arange(1.0, len(readings) + 1)
    if len(readings) > 1:
        label = f"{title.lower()}, {kind.unit}"
        found.residuals.append(Residuals(title, "reading", label, order, readings, order * 0 + mean, used))
    return Reading(mean, float(np.hypot(scatter, tolerance)))


def _agreeing(found: Findings, option: str, readings: FloatArray, kind: Kind) -> BoolArray:
    middle = float(np.median(readings))
    used = without_strays(readings, LEAST_DEVIATION * middle)
    if not used.all():
        strays = ", ".join(f"{each:.4g}" for each in readings[~used])
        found.warnings.append(f"{option}: {strays} {kind.unit} lies far from the others, and is left out.")
    low, high = readings[used].min(), readings[used].max()
    if high > 1.5 * low:
        raise InputError(f"{option} runs from {low:.4g} to {high:.4g} {kind.unit}. Check each, and its unit.")
    if high - low > UNLIKE_READINGS * middle:
        found.warnings.append(f"The readings of {option} disagree, from {low:.4g} to {high:.4g} {kind.unit}.")
    return used


def _parse(option: str, typed: object, kind: Kind) -> tuple[float, float | None]:
    match = READING.fullmatch(str(typed).strip())
    names = [match["unit"] or match["last"], match["last"] or match["unit"]] if match else []
    known = [Role((), kind.sizes).unit_named(name or kind.unit) for name in names]
    if match is None or None in known:
        raise InputError(
            f"{option} is '{typed}'. Give a positive number in {kind.unit}, or with one of "
            f"{', '.join(kind.sizes)}, and perhaps a tolerance after +-."
        )
    if THOUSANDS_OR_DECIMAL.fullmatch(match["value"]):
        raise InputError(f"{option} is '{typed}', whose comma could mean two things. Use a point, or none.")
    value, tolerance = (
        float(text.replace(",", ".")) * kind.sizes[unit or ""] if text else None
        for text, unit in zip((match["value"], match["tolerance"]), known, strict=True)
    )
    if value is None or not kind.limits[0] <= value <= kind.limits[1]:
        raise InputError(
            f"{option} is {value:g} {kind.unit}, outside {kind.limits[0]:g} to {kind.limits[1]:g}. "
            f"If it is in another unit, add that: one of {', '.join(kind.sizes)}."
        )
    if tolerance is not None and tolerance >= value / 2:
        raise InputError(
            f"{option} is '{typed}', with a tolerance of half its value or more. Check its unit."
        )
    return value, tolerance
