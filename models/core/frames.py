"""Changes of frame and of attitude notation. Quaternions are (w, x, y, z), on the last axis."""

import numpy as np

from .arrays import FloatArray


def flu_from_frd(vectors_frd: FloatArray) -> FloatArray:
    """Turn body vectors, shape (..., 3), from forward-right-down to forward-left-up."""
    return vectors_frd * (1.0, -1.0, -1.0)


def nwu_from_ned(vectors_ned: FloatArray) -> FloatArray:
    """Turn world vectors, shape (..., 3), from north-east-down to north-west-up."""
    return vectors_ned * (1.0, -1.0, -1.0)


def attitude_for_flu_body(attitude_frd: FloatArray) -> FloatArray:
    """Restate a forward-right-down body's attitude for the same body with forward-left-up axes."""
    return attitude_frd[..., [1, 0, 3, 2]] * (-1.0, 1.0, 1.0, -1.0)  # q ⊗ i


def attitude_in_nwu_world(attitude_ned: FloatArray) -> FloatArray:
    """Restate an attitude in a north-east-down world for a north-west-up one."""
    return attitude_ned[..., [1, 0, 3, 2]] * (1.0, -1.0, 1.0, -1.0)  # −i ⊗ q


def attitude_from_euler(roll_pitch_yaw_rad: FloatArray) -> FloatArray:
    """The attitude reached by yaw about z, then pitch about the new y, then roll about the new x."""
    half = np.moveaxis(roll_pitch_yaw_rad, -1, 0) / 2
    (cr, cp, cy), (sr, sp, sy) = np.cos(half), np.sin(half)
    w, x = cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy
    y, z = cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy
    return np.stack([w, x, y, z], axis=-1)


def euler_from_attitude(attitude: FloatArray) -> FloatArray:
    """The inverse of `attitude_from_euler`."""
    w, x, y, z = np.moveaxis(attitude, -1, 0)
    roll = np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    yaw = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return np.stack([roll, np.arcsin(np.clip(2 * (w * y - x * z), -1, 1)), yaw], axis=-1)
