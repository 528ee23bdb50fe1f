"""Whether a rover moves as it was told.

Wheels can agree with their commands while the rover does something else: with both motors and encoders
reversed or swapped, or with wrong sizes in its file. So motion capture is held to the commands as well.
"""

import math
from collections import deque

from ..links.link import DriveSetpoint
from ..links.wheel_odometry import STANDSTILL
from .faults import PATIENCE_S, Fault
from .wheels import RoverView, Wheels

FOLLOWS_WITHIN_M_S, FOLLOWS_WITHIN_SHARE = 0.05, 0.6
OVERSHOOT = 1.5  # of a speed loop, or of a file that is yet to be calibrated
TURNS_WITHIN_RAD_S = 0.3
UNEQUAL_WHEELS_SHARE = 0.15
OFF_AXLE_M = 0.2  # a point that is tracked this far from the middle of the axle moves as the rover turns
SIDEWAYS_SHARE = 0.5
LEAST_GRIP = 0.25


class Following:
    """Lagging behind takes long to tell from gathering speed. Doing what no command asked for does not."""

    def __init__(self, wheels: Wheels) -> None:
        self._wheels = wheels
        self._told: deque[tuple[float, DriveSetpoint]] = deque([(-math.inf, STANDSTILL)])

    def tell(self, now_s: float, command: DriveSetpoint) -> None:
        self._told.append((now_s, command))
        while self._told[0][0] < now_s - PATIENCE_S[Fault.WAYWARD_WHEELS]:
            self._told.popleft()

    def health(self, view: RoverView) -> dict[Fault, bool]:
        rim_m_s, commanded = self._wheels.rim_speed_m_s, self._told[-1][1]
        missed = DriveSetpoint(*(told - done for told, done in zip(commanded, view.motion, strict=True)))
        allowed_m_s = FOLLOWS_WITHIN_M_S + FOLLOWS_WITHIN_SHARE * rim_m_s(commanded)
        healthy = {
            Fault.WAYWARD_WHEELS: rim_m_s(missed) <= allowed_m_s,
            Fault.RUNAWAY_WHEELS: self._was_asked_for(view.motion),
        }
        if (seen := view.seen_motion) is not None:
            rolled_m_s, moved_m_s = rim_m_s(view.motion), rim_m_s(seen) + abs(view.seen_sideways_m_s)
            healthy[Fault.ASTRAY] = self._was_asked_for(seen, view.seen_sideways_m_s)
            healthy[Fault.UNMOVED] = rolled_m_s <= FOLLOWS_WITHIN_M_S or moved_m_s >= LEAST_GRIP * rolled_m_s
        return healthy

    def _was_asked_for(self, motion: DriveSetpoint, sideways_m_s: float = 0.0) -> bool:
        """Whether it lies between a standstill and some recent command, or not far outside."""
        speeds_m_s, rates_rad_s = zip(STANDSTILL, *(command for _, command in self._told), strict=True)
        fastest_m_s = max(map(abs, speeds_m_s))
        slack_m_s = FOLLOWS_WITHIN_M_S + OFF_AXLE_M * max(map(abs, rates_rad_s))
        veer_rad_s = UNEQUAL_WHEELS_SHARE * fastest_m_s / self._wheels.rover.track_width_m
        return (
            _lies_among(motion.speed_m_s, speeds_m_s, slack_m_s)
            and _lies_among(motion.turn_rate_rad_s, rates_rad_s, TURNS_WITHIN_RAD_S + veer_rad_s)
            and abs(sideways_m_s) <= slack_m_s + SIDEWAYS_SHARE * fastest_m_s
        )


def _lies_among(done: float, told: tuple[float, ...], slack: float) -> bool:
    return OVERSHOOT * min(told) - slack <= done <= OVERSHOOT * max(told) + slack
