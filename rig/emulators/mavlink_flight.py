"""The ways in which both emulated MAVLink autopilots fly the airframe. Frames are ours."""

import math
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.frames import euler_from_attitude
from ...models.core.signals import GRAVITY_M_S2
from ..links.mavlink_messages import (
    ATTITUDE_AND_THRUST,
    RATES_AND_THRUST,
    Message,
    are_usable,
    flipped,
    flipped_attitude,
    mavlink,
)
from .airframe import TICK_S
from .emulator import Board

LEASH_M = 0.6  # stands in for their limits on speed: a far target pulls no harder than this
GYRO_RANGE_RAD_S = 35.0
HEADING_GAIN_PER_S = 3.0
CLIMB_GAIN_PER_S, CLIMB_INTEGRAL_PER_S2 = 4.0, 2.0
BRAKING_S = 0.4
CATCH_UP_S = 0.5


class PositionTarget(NamedTuple):
    position: FloatArray
    velocity: FloatArray
    acceleration: FloatArray
    heading_rad: float | None


class ThrustTarget(NamedTuple):
    """With either `angles_rad` (roll, pitch, heading) or `rates_rad_s`."""

    thrust: float
    angles_rad: FloatArray | None = None
    rates_rad_s: FloatArray | None = None


def _within(values: list[float], limit: float) -> FloatArray:
    return np.array([min(max(value, -limit), limit) for value in values], float)


def position_target(message: Message) -> PositionTarget | None:
    """None unless it gives a whole position in the local frame."""
    m, mask = message, message.type_mask
    parts = ((m.x, m.y, m.z), (m.vx, m.vy, m.vz), (m.afx, m.afy, m.afz))
    given = [(0, 0, 0) if mask >> 3 * k & 7 else part for k, part in enumerate(parts)]
    heading_rad = None if mask & mavlink.POSITION_TARGET_TYPEMASK_YAW_IGNORE else -m.yaw
    if mask & 7 or m.coordinate_frame != mavlink.MAV_FRAME_LOCAL_NED:
        return None
    if not are_usable(*given[0], *given[1], *given[2], heading_rad or 0.0):
        return None
    position, velocity, acceleration = map(flipped, given)
    return PositionTarget(np.array(position), _within(velocity, 12), _within(acceleration, 10), heading_rad)


def thrust_target(message: Message) -> ThrustTarget | None:
    """None unless it gives thrust, with either a unit quaternion or all three rates."""
    m = message
    rates = (m.body_roll_rate, m.body_pitch_rate, m.body_yaw_rate)
    if not are_usable(m.thrust, *m.q, *rates):
        return None
    thrust = min(max(m.thrust, 0.0), 1.0)
    if m.type_mask == RATES_AND_THRUST:
        return ThrustTarget(thrust, rates_rad_s=_within(flipped(rates), GYRO_RANGE_RAD_S))
    if m.type_mask == ATTITUDE_AND_THRUST and abs(math.hypot(*m.q) - 1) < 1e-3:
        return ThrustTarget(thrust, angles_rad=euler_from_attitude(np.array(flipped_attitude(m.q))))
    return None


def signal_for_thrust(thrust: float, curve: float) -> float:
    """Both firmwares take thrust to be (1 − curve)·signal + curve·signal²."""
    curve = min(max(curve, 0.0), 1.0)
    return 2 * thrust / (1 - curve + math.sqrt((1 - curve) ** 2 + 4 * curve * thrust) + 1e-12)


def thrust_for_signal(signal: float, curve: float) -> float:
    return signal * (1 - curve + curve * signal)


class Flight:
    """Each method commands the airframe for one tick."""

    def __init__(self, board: Board) -> None:
        self._airframe = board.airframe
        self._hover_share = 1 / float(board.vehicle.parameters().dynamics().thrust_to_weight[0])
        self.hover_command = self._airframe.command_for_thrust(min(self._hover_share, 1.0))
        self._climb_integral = 0.0
        self._behind_m: float | None = 0.0
        self.stay_here()

    @property
    def heading_rad(self) -> float:
        return float(euler_from_attitude(self._airframe.attitude)[2])

    @property
    def collective(self) -> float:
        """The command that, on all four motors, would give the thrust that they are now asked for."""
        airframe = self._airframe
        return airframe.command_for_thrust(sum(map(airframe.thrust_for_command, airframe.motor_command)) / 4)

    def stay_here(self) -> None:
        """Choose the place for `hold`: where it can stop."""
        self._place = self._airframe.estimated_position + BRAKING_S * self._airframe.estimated_velocity
        self._heading_rad, self._climb_integral = self.heading_rad, 0.0

    def catch_up_with(self, target: PositionTarget) -> None:
        """Follow a target that climbed on while the motors ramped up. Their controllers do not wind up."""
        if self._behind_m is None:
            self._behind_m = min(
                max(float(target.position[2] - self._airframe.estimated_position[2]), 0.0), 1.0
            )
        self._behind_m *= 1 - TICK_S / CATCH_UP_S
        behind = np.array([0, 0, self._behind_m])
        self.follow(
            target._replace(position=target.position - behind, velocity=target.velocity + behind / CATCH_UP_S)
        )

    def fall_behind(self) -> None:
        self._behind_m = None

    def follow(self, target: PositionTarget) -> None:
        here = self._airframe.estimated_position
        self._heading_rad = self._heading_rad if target.heading_rad is None else target.heading_rad
        aim = here + _within((target.position - here).tolist(), LEASH_M)
        self._airframe.fly_position(aim, self._heading_rad, target.velocity, target.acceleration)

    def hold(self, has_position: bool, climb_m_s: float = 0.0) -> None:
        if not has_position:
            self._airframe.fly_attitude(0.0, 0.0, 0.0, self.collective_to_climb(climb_m_s))
            return
        if climb_m_s:
            self._place[2] = self._airframe.estimated_position[2]
        self.follow(PositionTarget(self._place, np.array([0, 0, climb_m_s]), np.zeros(3), None))

    def steer(self, target: ThrustTarget, collective: float) -> None:
        if target.rates_rad_s is not None:
            self._airframe.fly_rates(target.rates_rad_s, collective)
        elif target.angles_rad is not None:
            roll_rad, pitch_rad, heading_rad = target.angles_rad
            turn_rad_s = HEADING_GAIN_PER_S * math.remainder(heading_rad - self.heading_rad, math.tau)
            self._airframe.fly_attitude(roll_rad, pitch_rad, turn_rad_s, collective)

    def collective_to_climb(self, climb_m_s: float) -> float:
        error_m_s = climb_m_s - float(self._airframe.velocity[2])  # the barometer keeps this one right
        self._climb_integral = min(max(self._climb_integral + error_m_s * TICK_S, -2.0), 2.0)
        lift = (
            1 + (CLIMB_GAIN_PER_S * error_m_s + CLIMB_INTEGRAL_PER_S2 * self._climb_integral) / GRAVITY_M_S2
        )
        return self._airframe.command_for_thrust(min(max(lift * self._hover_share, 0.0), 1.0))
