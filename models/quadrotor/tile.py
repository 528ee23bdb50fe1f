"""The simulator's memory: 64 vehicles a tile, each number a row of 64 lanes.

All offsets are known when a kernel is compiled, and that is what lets its loops vectorise.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray
from ..core.batch import Batch
from ..core.lanes import LANES
from .disturbances import Disturbances
from .parameters import Dynamics
from .settings import OuterGains, RateGains, Sensors

DELAY_TAPS = 8

# What a caller can read or record. Rotor speeds are fractions of top speed.
CHANNELS = {
    "position": 3,
    "velocity": 3,
    "attitude": 4,
    "rate": 3,
    "rotor_speed": 4,
    "gyro": 3,
    "accel": 3,
    "estimated_position": 3,
    "estimated_velocity": 3,
    "estimated_attitude": 4,
    "position_error": 3,  # estimate minus reference
    "velocity_error": 3,
    "thrust_command": 1,  # per mass
    "rate_command": 3,
    "motor_command": 4,
    "rate_loop_command": 4,  # what K_θ asked for, whoever drives the motors
}

_WORKING = {
    "specific_force": 3,
    "angular_acceleration": 3,
    "half_turn": 3,
    "free": 1,
    "wanted_spin": 3,
    "rotor_thrust": 4,
    "rotor_change": 4,
    "delay_line": 4 * DELAY_TAPS,
    "force_gust_now": 3,
    "torque_gust_now": 3,
    "velocity_drift": 3,
    "position_drift": 3,
    "height_integral": 1,
    "rate_integral": 3,
    "smoothed_gyro": 3,
    "lift_error": 1,
    "lift_error_sum": 1,
    "floor": 1,
}

# Worked out once, when a vehicle or its surroundings are loaded.
_DERIVED = {
    "delay_weights": DELAY_TAPS,
    "delay_taps": 1,  # that any lane has used, in the first
    "noisy": 1,  # whether any lane has had gusts or imperfect sensors, in the first
    "motor_blend": 1,
    "motor_mean_blend": 1,
    "gyroscopic": 3,
    "believed_gyroscopic": 3,
    "believed_inverse_authority": 3,
    "believed_inverse_thrust": 4,
    "gust_keep": 2,
    "gust_drive": 2,
    "imu_blend": 2,
    "drift_keep": 1,
}


def lane_rows(widths: Mapping[str, int]) -> list[tuple[str, Any, tuple[int, ...]]]:
    return [(name, np.float32, (width, LANES) if width > 1 else (LANES,)) for name, width in widths.items()]


TILE = np.dtype(
    [
        *lane_rows(CHANNELS | _WORKING | _DERIVED),
        ("random", np.uint32, (LANES,)),
        ("plant", lane_rows(Dynamics.widths())),
        ("belief", lane_rows(Dynamics.widths())),
        ("air", lane_rows(Disturbances.widths())),
        ("outer", lane_rows(OuterGains.widths())),
        ("inner", lane_rows(RateGains.widths())),
        ("sensors", lane_rows(Sensors.widths())),
    ]
)
ROW_BYTES = 4 * LANES


def new_tiles(vehicles: int) -> np.ndarray:
    count = -(-vehicles // LANES)
    memory = np.zeros(count * TILE.itemsize + ROW_BYTES, np.uint8)
    start = -memory.ctypes.data % ROW_BYTES  # rows that straddle cache lines load slowly
    tiles = memory[start : start + count * TILE.itemsize].view(TILE)
    tiles["floor"] = -np.inf
    tiles["attitude"][:, 0] = 1.0
    return tiles


def write(rows: np.ndarray, values: ArrayLike) -> None:
    """Fill a field of the tiles from one row a vehicle. Spare lanes get copies, so they stay finite."""
    values = np.asarray(values)
    values = np.atleast_2d(values) if rows.ndim == 3 else values.reshape(-1)
    lanes = len(rows) * LANES
    if len(values) == 1:
        rows[...] = values[..., None]
        return
    if len(values) != lanes:
        values = values[np.arange(lanes) % len(values)]
    rows[...] = values.reshape(len(rows), LANES, *values.shape[1:]).swapaxes(1, -1)


def read(rows: np.ndarray, vehicles: int) -> FloatArray:
    """A field of the tiles as (vehicles, width)."""
    by_lane = rows.swapaxes(1, 2) if rows.ndim == 3 else rows
    return np.array(by_lane, order="C").reshape(len(rows) * LANES, -1)[:vehicles]


def write_batch(block: np.ndarray, batch: Batch) -> None:
    for name, values in batch.columns().items():
        write(block[name], values)


def _blend(time_constant_s: FloatArray, step_s: float) -> FloatArray:
    """The share of the way that a first-order lag goes in one step."""
    return -np.expm1(-step_s / np.maximum(time_constant_s, 1e-9))


def _gyroscopic(dynamics: Dynamics) -> FloatArray:
    """(Jy − Jz)/Jx, (Jz − Jx)/Jy and (Jx − Jy)/Jz, of Euler's equations."""
    x = np.sqrt(dynamics.authority[:, 1] / dynamics.authority[:, 0])
    y, z = 1 / x, dynamics.inertia_ratio
    return np.column_stack([(y - z) / x, (z - x) / y, (x - y) / z])


def _raise_to(rows: np.ndarray, values: ArrayLike) -> None:
    """Keep each tile's highest value so far in its first lane, so that a kernel can skip work."""
    before = rows[:, 0].copy()
    write(rows, values)
    rows[:, 0] = np.maximum(before, rows.max(axis=1))


def load_plant(tiles: np.ndarray, dynamics: Dynamics, step_s: float) -> None:
    write_batch(tiles["plant"], dynamics)
    blend = _blend(dynamics.motor_time_constant, step_s)
    write(tiles["motor_blend"], blend)
    write(tiles["motor_mean_blend"], 1 - dynamics.motor_time_constant / step_s * blend)
    write(tiles["gyroscopic"], _gyroscopic(dynamics))
    delay_steps = np.clip(dynamics.motor_delay / step_s, 0, DELAY_TAPS - 1)
    write(tiles["delay_weights"], np.maximum(1 - np.abs(delay_steps[:, None] - np.arange(DELAY_TAPS)), 0))
    _raise_to(tiles["delay_taps"], np.ceil(delay_steps) + 1)


def load_belief(tiles: np.ndarray, belief: Dynamics, gains: RateGains) -> None:
    write_batch(tiles["belief"], belief)
    write(tiles["believed_gyroscopic"], _gyroscopic(belief))
    write(tiles["believed_inverse_authority"], 1 / belief.authority)
    write(tiles["believed_inverse_thrust"], 1 / belief.thrust_per_mass)
    write_batch(tiles["inner"], gains)


def load_air(tiles: np.ndarray, air: Disturbances, gust_step_s: float) -> None:
    write_batch(tiles["air"], air)
    keep = 1 - _blend(np.column_stack([air.force_gust_time, air.torque_gust_time]), gust_step_s)
    write(tiles["gust_keep"], keep)
    _raise_to(tiles["noisy"], air.force_gust.any(axis=1) | air.torque_gust.any(axis=1))
    write(tiles["gust_drive"], np.sqrt(1 - keep**2))


def load_sensors(tiles: np.ndarray, sensors: Sensors, step_s: float) -> None:
    write_batch(tiles["sensors"], sensors)
    _raise_to(tiles["noisy"], sensors.matrix().any(axis=1))
    write(tiles["imu_blend"], _blend(np.column_stack([sensors.gyro_filter, sensors.accel_filter]), step_s))
    write(tiles["drift_keep"], 1 - _blend(sensors.dead_reckoning, step_s))
