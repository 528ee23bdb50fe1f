"""The supervisor's own ways of flying. They use the autopilot's controllers, never the experimental one."""

import math

from ...models.core.signals import GRAVITY_M_S2
from ..links.link import LevelSetpoint, PositionSetpoint, Vector
from .faults import STATE_TIMEOUT_S
from .view import View

CLIMB_M_S = 0.5
SINK_M_S = 0.4
BELOW_GROUND_M = 0.3  # a landing aims this low, so that the autopilot lets go of the thrust
ON_GROUND_M = 0.06
RESTING_S = 0.3
BLIND_SINK_M_S = 0.5
BLIND_OVERRUN_S = 1.5  # after the expected touchdown, thrust fades for this long


class Ramp:
    """Straight up or down at a steady speed."""

    def __init__(self, start: Vector, end_height_m: float, speed_m_s: float, heading_rad: float) -> None:
        self._start, self._heading_rad = start, heading_rad
        self._climb_m_s = math.copysign(speed_m_s, end_height_m - start[2])
        self.duration_s = (end_height_m - start[2]) / self._climb_m_s

    def setpoint(self, elapsed_s: float) -> PositionSetpoint:
        x, y, z = self._start
        climb_m_s = self._climb_m_s if elapsed_s < self.duration_s else 0.0
        return PositionSetpoint(
            (x, y, z + self._climb_m_s * min(elapsed_s, self.duration_s)),
            self._heading_rad,
            (0.0, 0.0, climb_m_s),
        )


class TouchdownDetector:
    def __init__(self, ground_m: float) -> None:
        self._ground_m = ground_m
        self._resting_since_s = math.inf

    def landed(self, now_s: float, view: View, hover_thrust: float) -> bool:
        """Still, and either at the height that it left from or, on something higher, no longer carrying itself."""
        supported = view.position[2] - self._ground_m < ON_GROUND_M or view.status.thrust < 0.6 * hover_thrust
        resting = view.state_age_s <= STATE_TIMEOUT_S and abs(view.velocity[2]) < 0.1 and supported
        self._resting_since_s = min(self._resting_since_s, now_s) if resting else math.inf
        return now_s - self._resting_since_s >= RESTING_S


class BlindDescent:
    """Level, sinking by the accelerometer alone, from the last height and climb rate that could be trusted."""

    def __init__(
        self, height_m: float, climb_m_s: float, hover_thrust: float, resting_accel_m_s2: float
    ) -> None:
        self._touchdown_s = (max(height_m, 0.0) + max(climb_m_s, 0.0) * 0.5) / BLIND_SINK_M_S + 0.5
        self.duration_s = self._touchdown_s + BLIND_OVERRUN_S
        self._climb_m_s, self._hover_thrust, self._resting_accel_m_s2 = (
            climb_m_s,
            hover_thrust,
            resting_accel_m_s2,
        )
        self._elapsed_s = 0.0

    def setpoint(self, elapsed_s: float, view: View) -> LevelSetpoint:
        step_s, self._elapsed_s = elapsed_s - self._elapsed_s, elapsed_s
        share = 0.95
        if view.imu_age_s <= STATE_TIMEOUT_S and math.isfinite(view.upward_accel_m_s2):
            self._climb_m_s += (view.upward_accel_m_s2 - self._resting_accel_m_s2) * step_s
            share = min(max(1 + 2.5 * (-BLIND_SINK_M_S - self._climb_m_s) / GRAVITY_M_S2, 0.8), 1.15)
        fade = 1 - 0.3 * max(elapsed_s - self._touchdown_s, 0.0) / BLIND_OVERRUN_S
        return LevelSetpoint(min(self._hover_thrust * share * fade, 1.0))
