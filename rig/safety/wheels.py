"""What the safety layer knows of a rover, and how far it goes before it stands."""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

from ...models.rover.vehicle_file import Rover
from ..links.link import Abilities, DriveSetpoint, Vector
from ..links.wheel_odometry import STANDSTILL, rim_speed_m_s, within_limits
from .view import View

STILL_WITHIN_M_S = 0.02  # at either rim
DRIFT_SHARE = 0.1  # without motion capture, it may be wrong about its place by this much of the way driven
WHEEL_LAG_S = 0.15  # of a motor and its speed loop
ARC_POINTS = 12


@dataclass
class RoverView(View):
    """`position` is the observer's, which is under test. The fence is kept by `place` instead."""

    place: complex = complex(math.nan, math.nan)  # x + iy, from motion capture, or else from the wheels
    facing_rad: float = math.nan
    doubt_m: float = 0.0  # of `place`
    motion: DriveSetpoint = STANDSTILL  # from odometry, smoothed
    seen_motion: DriveSetpoint | None = None  # by motion capture, where there is any
    seen_sideways_m_s: float = 0.0
    guarded: bool = False


class Wheels(NamedTuple):
    rover: Rover
    run_on_s: float  # as in `Abilities`
    top_speed_m_s: float  # these two are the lower of the file's and the firmware's
    braking_m_s2: float
    run_on_lag_s: float = 0.0  # as in `Abilities`

    @classmethod
    def of(cls, rover: Rover, abilities: Abilities) -> "Wheels":
        top_speed_m_s = min(rover.top_speed_m_s, abilities.top_speed_m_s)
        braking_m_s2 = min(rover.braking_m_s2, abilities.braking_m_s2)
        return cls(rover, abilities.run_on_s, top_speed_m_s, braking_m_s2, abilities.run_on_lag_s)

    def rim_speed_m_s(self, motion: DriveSetpoint) -> float:
        return rim_speed_m_s(motion, self.rover)

    def can_follow(self, command: DriveSetpoint) -> bool:
        return math.dist(within_limits(command, self.rover, self.top_speed_m_s), command) <= 1e-6

    def halts_within_m(self, speed_m_s: float, delay_s: float) -> float:
        return abs(speed_m_s) * self._as_if_at_speed_s(speed_m_s, delay_s)

    def _as_if_at_speed_s(self, speed_m_s: float, delay_s: float) -> float:
        return delay_s + WHEEL_LAG_S + abs(speed_m_s) / (2 * self.braking_m_s2)

    def run_on_m(self, speed_m_s: float) -> float:
        """Once the cable is cut."""
        return self.halts_within_m(speed_m_s, self.run_on_s + self.run_on_lag_s)

    def run_on_arc(self, place: complex, facing_rad: float, command: DriveSetpoint) -> list[complex]:
        """Where it would go if this were the last command to reach it."""
        step_s = self._as_if_at_speed_s(command.speed_m_s, self.run_on_s + self.run_on_lag_s) / ARC_POINTS
        points = [place]
        for step in range(ARC_POINTS):
            midway_rad = facing_rad + command.turn_rate_rad_s * step_s * (step + 0.5)
            points.append(points[-1] + cmath.rect(command.speed_m_s * step_s, midway_rad))
        return points


def on_floor(place: complex) -> Vector:
    return place.real, place.imag, 0.0
