"""Telling, from the past alone, when a logged vehicle is flying."""

import numpy as np

from ..core.arrays import BoolArray, FloatArray, intact
from ..core.filters import low_pass
from ..core.signals import GRAVITY_M_S2
from ..core.timeline import TICK_HZ, last_true

IDLE_LIMIT = 0.2  # of full command or top speed. Little hovers on less; Crazyflies idle at 0.11.
LOWEST_IDLE_LIMIT = 0.05
CLEARANCE_M = 0.05
SURELY_ALOFT_M = 0.25
STIRRING_RAD_S = 0.03
IMPACT_M_S2 = 6 * GRAVITY_M_S2
TUMBLE_RAD_S = 20.0
LOPSIDED = 0.5  # the slowest motor over the fastest. Held for long, it would flip anything that is free.
STILL_RAD_S = 0.15


def idle_limit_of(flown: FloatArray) -> float:
    """From an autopilot's commands while it says that it flies. Their zero is idle, so a hover may be low."""
    level = flown[intact(flown)].mean(axis=1)
    return (
        float(np.clip(np.quantile(level, 0.75) / 2, LOWEST_IDLE_LIMIT, IDLE_LIMIT))
        if len(level)
        else IDLE_LIMIT
    )


def motors_running(motors: FloatArray, idle_limit: float = IDLE_LIMIT) -> BoolArray:
    """Smoothed, so that a moment of free fall is no landing. Through a gap the last answer stands."""
    level = low_pass(motors.mean(axis=1), 0.1)
    return level[last_true(np.isfinite(level)).clip(0)] > idle_limit


def violent(gyro: FloatArray, accel: FloatArray) -> BoolArray:
    return (np.linalg.norm(accel, axis=1) > IMPACT_M_S2) | (np.linalg.norm(gyro, axis=1) > TUMBLE_RAD_S)


def held_by_the_ground(motors: FloatArray, gyro: FloatArray, accel: FloatArray) -> BoolArray:
    """Landed or crashed with its motors running: they strain and nothing turns, or it lies on its back."""
    effort = low_pass(motors, 0.3)
    turning_rad_s = low_pass(np.linalg.norm(low_pass(gyro, 0.1), axis=1), 0.3)
    straining = (effort.min(axis=1) < LOPSIDED * effort.max(axis=1)) & (turning_rad_s < STILL_RAD_S)
    return straining | (low_pass(accel[:, 2], 0.3) < -GRAVITY_M_S2 / 4)


def airborne(
    motors: FloatArray,
    gyro: FloatArray,
    accel: FloatArray,
    position: FloatArray | None,
    idle_limit: float = IDLE_LIMIT,
) -> BoolArray:
    """Motors above idle, a sign of having left the ground since they started, and no recent impact."""
    running = motors_running(motors, idle_limit)
    motors_known = last_true(intact(motors)) >= 0
    last_rest = last_true(~running & motors_known)
    stirred = (
        np.linalg.norm(low_pass(gyro[:, :2], 0.08) - low_pass(gyro[:, :2], 2.0), axis=1) > STIRRING_RAD_S
    )
    aloft = last_true(stirred) > last_rest
    if position is not None:
        known = last_true(np.isfinite(position[:, 2]))
        height_m = position[known.clip(0), 2]
        ground_m = np.where(last_rest >= 0, height_m[last_rest], np.nan)
        began_aloft = aloft | (last_true(height_m > SURELY_ALOFT_M) >= 0)  # if no ground was ever seen
        aloft = np.where(np.isnan(ground_m), began_aloft, np.abs(height_m - ground_m) > CLEARANCE_M)
    last_impact = last_true(violent(gyro, accel))
    unhurt = (last_impact < 0) | (np.arange(len(running)) - last_impact > TICK_HZ)
    return running & aloft & unhurt & ~held_by_the_ground(motors, gyro, accel)


def why_grounded(motors: FloatArray) -> str:
    """Say why `airborne` found no flight."""
    if not intact(motors).any():
        return (
            "no moment has all four motors intact, so no flight can be found. "
            "Try the other --motors, or mend the sensor."
        )
    cause = (
        "its motors run, but it neither rises nor tilts, or lies on its back (if it flew, check the axes)"
        if motors_running(motors).any()
        else f"its motors never pass {IDLE_LIMIT:.0%} of their range (if it flew, check their scale)"
    )
    return f"the vehicle never leaves the ground: {cause}. There is no flight to decode or mirror."
