"""All that the safety layer knows at one moment."""

import math
from dataclasses import dataclass, field
from typing import TypeVar

from ..links.link import Quaternion, Status, Vector

_UNKNOWN = (math.nan, math.nan, math.nan)


@dataclass
class View:
    """Ages are in seconds. `mocap_age_s` is None where no motion capture is configured."""

    status: Status = field(default_factory=Status)
    link_age_s: float = math.inf
    position: Vector = _UNKNOWN
    velocity: Vector = _UNKNOWN
    attitude: Quaternion = (math.nan, *_UNKNOWN)
    state_age_s: float = math.inf
    accel: Vector = _UNKNOWN
    imu_age_s: float = math.inf
    battery_fraction: float = math.nan  # smoothed
    mocap_age_s: float | None = None
    mocap_position: Vector = _UNKNOWN
    mocap_attitude: Quaternion = (math.nan, *_UNKNOWN)
    ground_age_s: float = math.inf
    recorder_failed: bool = False
    lands_itself: bool = False  # as in `Abilities`

    @property
    def upward_accel_m_s2(self) -> float:
        """The accelerometer's reading along the world's vertical."""
        w, x, y, z = self.attitude
        return (
            2 * (x * z - w * y) * self.accel[0]
            + 2 * (y * z + w * x) * self.accel[1]
            + uprightness(self.attitude) * self.accel[2]
        )


ViewT = TypeVar("ViewT", bound=View)


def uprightness(attitude: Quaternion) -> float:
    """The cosine of the tilt."""
    _, x, y, _ = attitude
    return 1 - 2 * (x * x + y * y)


def heading_rad(attitude: Quaternion) -> float:
    w, x, y, z = attitude
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
