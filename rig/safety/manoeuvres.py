"""The supervisor's own ways of flying. They use the autopilot's controllers, never the experimental one."""

import math

from ...models.core.signals import GRAVITY_M_S2
from ..links.link import LevelSetpoint, PositionSetpoint, Vector
from .faults import STATE_TIMEOUT_S
from .view import View

CLIMB_M_S = 0.5
SINK_M_S = 0.4
BELOW_GROUND_M = 0.3  # a landing aims this far under the vehicle, so that the autopilot lets go of the thrust
ON_GROUND_M = 0.06
RESTING_S = 0.3
BLIND_SINK_M_S = 0.5
BLIND_BRAKING_S = 0.7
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
    """Height alone proves nothing: an estimate drifts, and the floor may lie below the take-off point."""

    def __init__(self, ground_m: float) -> None:
        self._ground_m = ground_m
        self._resting_since_s = self._carried_since_s = math.inf

    def landed(self, now_s: float, view: View, hover_thrust: float, aimed_at_m: float) -> bool:
        fresh = max(view.state_age_s, view.imu_age_s) <= STATE_TIMEOUT_S
        height_m = view.position[2]
        # Near the ground, it no longer follows a setpoint that is well below it.
        resting = (
            abs(view.velocity[2]) < 0.1
            and height_m - self._ground_m < ON_GROUND_M
            and height_m - aimed_at_m > 0.2
        )
        # Anywhere, even in a net: it is not falling, though its rotors do not carry it.
        carried = view.status.thrust < 0.6 * hover_thrust and math.hypot(*view.accel) > 0.85 * GRAVITY_M_S2
        self._resting_since_s = min(self._resting_since_s, now_s) if fresh and resting else math.inf
        self._carried_since_s = min(self._carried_since_s, now_s) if fresh and carried else math.inf
        return now_s - self._resting_since_s >= RESTING_S or now_s - self._carried_since_s >= 2 * RESTING_S


class BlindDescent:
    """Level, sinking by the accelerometer alone, from the last trusted height and climb rate."""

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
            if elapsed_s > BLIND_BRAKING_S:
                share = min(share, 0.99)  # a biased accelerometer must not hold it up until the time runs out
        fade = 1 - 0.3 * max(elapsed_s - self._touchdown_s, 0.0) / BLIND_OVERRUN_S
        return LevelSetpoint(min(self._hover_thrust * share * fade, 1.0))
