"""How a differential-drive vehicle moves, and what it sees of a landmark. A pose is (x, y, heading).

These take numbers or arrays, need no compiling, and are also what the kernels call.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable


@register_jitable
def wrap(angle_rad: Any) -> Any:
    """Into [−π, π)."""
    return angle_rad - 2 * np.pi * np.floor((angle_rad + np.pi) / (2 * np.pi))


@register_jitable
def moved(
    x_m: Any, y_m: Any, heading_rad: Any, speed_m_s: Any, turn_rate_rad_s: Any, step_s: float
) -> tuple[Any, Any, Any]:
    """The pose after one Euler step: forward along the old heading, and then the turn."""
    distance_m = speed_m_s * step_s
    return (
        x_m + distance_m * np.cos(heading_rad),
        y_m + distance_m * np.sin(heading_rad),
        wrap(heading_rad + turn_rate_rad_s * step_s),
    )


@register_jitable
def sighted(x_m: Any, y_m: Any, heading_rad: Any, landmark_x_m: Any, landmark_y_m: Any) -> tuple[Any, Any]:
    """A landmark's range, and its bearing anticlockwise from the heading."""
    east_m, north_m = landmark_x_m - x_m, landmark_y_m - y_m
    return np.sqrt(east_m * east_m + north_m * north_m), wrap(np.arctan2(north_m, east_m) - heading_rad)
