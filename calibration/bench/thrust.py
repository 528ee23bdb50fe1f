"""A rotor's thrust and torque coefficients and its speed map, from a sweep on a stand."""

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.errors import InputError
from ..result import Calibration, Residuals
from .findings import Findings, around
from .outliers import near_line
from .speed_map import add_speed_map
from .square_law import SLOWEST_FITTED, SquareLaw, fit_square_law

METHOD = "least squares on speed squared, without outliers or the load cell's zero"
FEWEST_ROWS = 3
STOPPED = 0.02  # of the top speed
POOR_BEND = 0.03
POOR_SCATTER = 0.05
MANY_OUTLIERS = 0.1
NOTABLE_ZERO = 0.02  # of the top load
UNUSABLE_HALF_WIDTH = 0.5
WIDE_HALF_WIDTH = 0.05
# Wide limits, which only a wrong unit passes.
TORQUE_PER_THRUST_LIMITS_M = (1e-3, 0.15)
FASTEST_LIMITS_RAD_S = (30, 12_000)


def fit_thrust(
    speed_rad_s: FloatArray,
    thrust_n: FloatArray,
    *,
    torque_n_m: FloatArray | None = None,
    command: FloatArray | None = None,
    voltage_v: FloatArray | None = None,
    time_s: FloatArray | None = None,
    rotors: int | None = None,
    source: str = "arrays",
) -> Calibration:
    """Fit a sweep. NaN marks a missing reading, and the loads may have either sign.

    `speed_rad_s` has a column for each rotor whose speed is known. The cell carries `rotors` of them, by
    default just those. `command` runs from 0 to 1. Without `time_s`, rows are taken as evenly spaced.
    """
    speeds = np.abs(np.asarray(speed_rad_s, np.float64)).reshape(len(thrust_n), -1)
    rotors = rotors or speeds.shape[1]
    speed = np.sqrt(np.mean(speeds**2, axis=1))
    time = np.arange(len(speed), dtype=np.float64) if time_s is None else time_s
    found = Findings()

    is_sound = _sound_rows("thrust", speed, thrust_n)
    fastest = float(speed[is_sound].max())
    if not FASTEST_LIMITS_RAD_S[0] < fastest < FASTEST_LIMITS_RAD_S[1]:
        raise InputError(
            f"its fastest speed is {fastest:.3g} rad/s, as no rotor's is. Check the speed's unit."
        )
    at_rest = _rows_at_rest(speed <= STOPPED * fastest, speed, thrust_n, is_sound)
    if command is not None:  # a sensor also reads zero below its range
        at_rest &= ~(command > np.nanmin(command) + STOPPED)
    found.details |= {"rotors": rotors, "fastest_speed_rad_s": fastest, "torque_coefficient": None}
    if rotors > 1:
        found.notes.append(
            f"The load is taken as the thrust of {rotors} rotors together; values are for one."
        )

    thrust = fit_square_law(time, rotors * speed**2, thrust_n, at_rest, is_sound)
    if not thrust.half_width < UNUSABLE_HALF_WIDTH * abs(thrust.coefficient):
        raise InputError(
            "its thrust does not follow the speed squared. Check both sensors, and that a propeller is on."
        )
    _add_law(found, "thrust", "N", thrust, speed, thrust_n, rotors)
    _add_assumptions(found, thrust)
    if torque_n_m is None or rotors > 1:
        cause = "there is no torque reading" if torque_n_m is None else "several rotors' torques cancel"
        found.notes.append(f"No torque coefficient: {cause}.")
    else:
        _add_torque(found, thrust, time, speed, torque_n_m, at_rest)
    if command is not None:
        # Rows between two load readings count too, but not those whose speed the load belies.
        is_running = (speed >= SLOWEST_FITTED * fastest) & (speed <= fastest)
        add_speed_map(found, command, speed, voltage_v, is_running & (is_sound | np.isnan(thrust_n)))
    return found.calibration("thrust", METHOD, source)


def _sound_rows(name: str, speed: FloatArray, load: FloatArray) -> BoolArray:
    is_sound = np.isfinite(speed) & np.isfinite(load) & (speed > 0)
    if is_sound.sum() >= FEWEST_ROWS:
        is_sound[is_sound] = near_line(speed[is_sound] ** 2, load[is_sound])
    if np.sum(speed[is_sound] >= SLOWEST_FITTED * speed[is_sound].max(initial=0)) < FEWEST_ROWS:
        raise InputError(
            f"fewer than {FEWEST_ROWS} rows have both a {name} and a turning rotor. Record a longer sweep."
        )
    return is_sound


def _rows_at_rest(
    reads_zero: BoolArray, speed: FloatArray, thrust_n: FloatArray, is_sound: BoolArray
) -> BoolArray:
    """Where the speed drops to zero but the thrust carries on, it is the sensor that stopped."""
    turning = np.flatnonzero(is_sound & ~reads_zero)
    squared = speed[turning] ** 2
    slope = abs(squared @ thrust_n[turning]) / (squared @ squared)
    at_rest = reads_zero.copy()
    for first, end in np.flatnonzero(np.diff(reads_zero, prepend=False, append=False)).reshape(-1, 2):
        after = np.searchsorted(turning, first)
        read_n = thrust_n[first:end][np.isfinite(thrust_n[first:end])]
        if 0 < after < len(turning) and len(read_n):
            sides = turning[after - 1 : after + 1]
            lost_n = abs(np.median(read_n) - thrust_n[sides].mean())
            at_rest[first:end] = lost_n > 0.5 * slope * np.mean(speed[sides] ** 2)
    return at_rest


def _add_torque(
    found: Findings,
    thrust: SquareLaw,
    time: FloatArray,
    speed: FloatArray,
    torque_n_m: FloatArray,
    at_rest: BoolArray,
) -> None:
    try:
        is_sound = _sound_rows("torque", speed, torque_n_m) & (speed <= found.details["fastest_speed_rad_s"])
    except InputError as error:
        found.warnings.append(f"No torque coefficient: {error}")
        return
    torque = fit_square_law(time, speed**2, torque_n_m, at_rest, is_sound)
    ratio_m = abs(torque.coefficient / thrust.coefficient)
    if not torque.half_width < UNUSABLE_HALF_WIDTH * abs(torque.coefficient):
        found.warnings.append(
            "No torque coefficient: the torque does not follow the speed. Check its sensor."
        )
        return
    if not TORQUE_PER_THRUST_LIMITS_M[0] < ratio_m < TORQUE_PER_THRUST_LIMITS_M[1]:
        raise InputError(
            f"it has {ratio_m:.3g} N·m of torque for each N of thrust, as no propeller does. "
            "Check the units of both."
        )
    del found.details["torque_coefficient"]
    _add_law(found, "torque", "N·m", torque, speed, torque_n_m, 1)
    share = np.hypot(torque.doubt, thrust.doubt)
    found.values.append(around("torque_per_thrust_m", "Torque per thrust", "m", ratio_m, ratio_m * share))


def _add_law(
    found: Findings, name: str, unit: str, law: SquareLaw, speed: FloatArray, load: FloatArray, rotors: int
) -> None:
    size, sign, title = abs(law.coefficient), np.sign(law.coefficient), name.capitalize()
    found.values.append(
        around(f"{name}_coefficient", f"{title} coefficient", f"{unit}/(rad/s)²", size, size * law.doubt)
    )
    measured, fitted = sign * (load - law.zero) / rotors, size * speed**2
    found.residuals.append(
        Residuals(
            f"{title} of one rotor", "speed, rad/s", f"{name}, {unit}", speed, measured, fitted, law.used
        )
    )
    if sign < 0:
        found.notes.append(f"The {name} is logged negative; its size is given.")
    if law.bend > POOR_BEND:
        found.warnings.append(
            f"The {name} departs from a square law by {law.bend:.1%}, RMS, so its coefficient depends on the "
            "speed. Sweep the speeds at which the vehicle flies."
        )
    if law.scatter > POOR_SCATTER:
        found.warnings.append(
            f"The {name} fits badly: it scatters by {law.scatter:.1%}, RMS. "
            "Hold each step until it is steady, and check the propeller's balance and the speed sensor."
        )
    elif law.half_width > WIDE_HALF_WIDTH * size:
        found.warnings.append(
            f"The {name} coefficient is only known to ±{law.half_width / size:.0%}. "
            "Sweep up and down, with a rest at both ends."
        )
    is_belied = ~law.used & (fitted >= SLOWEST_FITTED**2 * fitted[law.used].max()) & np.isfinite(measured)
    if count := int(is_belied.sum()):
        said = f"{count} of {count + law.used.sum()} {name} readings lie far from the rest, and are left out."
        (found.warnings if count > MANY_OUTLIERS * law.used.sum() else found.notes).append(said)
    zero = law.zero[law.used][[0, -1]]
    if np.abs(zero).max() > NOTABLE_ZERO * rotors * fitted[law.used].max():
        moved = f"{zero[0]:.3g}" + f" to {zero[1]:.3g}" * ("drift" in law.nuisances)
        found.notes.append(f"With no load the {name} would read {moved} {unit}, which is taken off.")


def _add_assumptions(found: Findings, law: SquareLaw) -> None:
    if "zero" not in law.nuisances:
        said = "assumes that the load cell was tared"
    elif "drift" not in law.nuisances:
        said = "assumes that the load cell's zero did not drift"
    else:
        return
    found.notes.append(f"The interval {said}, which this sweep cannot tell. Begin and end one at rest.")
