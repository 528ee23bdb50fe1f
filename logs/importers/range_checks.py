"""Refusing a CSV log's columns whose values, as logged, cannot be what the column map says."""

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from .bad_samples import is_unit_quaternion
from .column_map import Command, Euler, Group, Quaternion

OUTSIDE_SHARE = 0.1  # up to this share are bad samples; more means a wrong range
OVERSHOOT = 0.02  # of the range
LEAST_TOP_COMMAND = 0.002  # which 0 to 1 and 0 to 100 stay under, when read as 0 to 65535
LARGEST_TILT_RAD = 2.05 * np.pi


def check_logged_values(table: str, group: Group, logged: FloatArray) -> None:
    filled = [bool(np.isfinite(column).any()) for column in logged.T]
    if not any(filled):
        return
    if not all(filled):
        raise InputError(
            f"the column '{group.columns[filled.index(False)]}' holds no numbers, though the rest of "
            f"{describe(table, group)} does. Fill it, or leave out the whole group."
        )
    match group:
        case Quaternion():
            _check_quaternion(table, group, logged)
        case Command():
            _check_command(group, logged)
        case Euler():
            if np.mean(np.abs(logged[:, :2]) * group.scale > LARGEST_TILT_RAD) > OUTSIDE_SHARE:
                raise wrong_unit(table, group, "rolls or pitches by more than a full turn", "deg")


def describe(table: str, group: Group) -> str:
    return f"{table} ({', '.join(group.columns)})"


def wrong_unit(table: str, group: Group, evidence: str, likely_unit: str | None) -> InputError:
    unit = getattr(group, "unit", "")
    guess = f"It looks like {likely_unit}. " if likely_unit not in (None, unit) else ""
    return InputError(
        f"{describe(table, group)}, read as {unit}, {evidence}. {guess}Convert those columns to {unit}, or "
        "give their unit in a column map."
    )


def _check_quaternion(table: str, group: Quaternion, logged: FloatArray) -> None:
    # Zeros stand for a body that was not seen, and are merely bad samples.
    given = np.isfinite(logged).all(axis=1) & logged.any(axis=1)
    if np.sum(is_unit_quaternion(logged)) < given.sum() / 2:
        norm = np.median(np.linalg.norm(logged[given], axis=1))
        raise InputError(
            f"{describe(table, group)} is mostly not of length 1 (its median is {norm:.3g}), so it is no "
            "attitude. Check which columns hold the quaternion, and that they are not scaled."
        )


def _check_command(group: Command, logged: FloatArray) -> None:
    stopped, full = group.range
    given = logged[np.isfinite(logged) & (logged != 0)]
    if not len(given):
        return
    margin = OVERSHOOT * (full - stopped)
    outside = (given > full + margin) | (given < min(stopped, 0) - margin)
    top = given.max()
    is_tiny = 0 < top < (stopped / 2 if stopped > 0 else stopped + LEAST_TOP_COMMAND * (full - stopped))
    if np.mean(outside) > OUTSIDE_SHARE or is_tiny:
        raise InputError(
            f"{describe('command', group)} runs from {given.min():.5g} to {top:.5g}, but its range is taken "
            f"as {stopped:g} to {full:g}. Convert those columns, or give their range in a column map."
        )
