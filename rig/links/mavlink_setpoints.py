"""Our setpoints and poses as MAVLink messages. Those that hold a NaN are not sent."""

import math

import numpy as np

from ...models.core.frames import euler_from_attitude
from .link import LevelSetpoint, PositionSetpoint, Quaternion, RateSetpoint, Setpoint, Vector
from .mavlink_channel import Channel
from .mavlink_messages import (
    ALL_BUT_YAW_RATE,
    ATTITUDE_AND_THRUST,
    RATES_AND_THRUST,
    are_usable,
    flipped,
    flipped_attitude,
    mavlink,
)

_UNKNOWN_COVARIANCE = [math.nan] + [0.0] * 20  # the estimator then uses its own parameters


def can_send(setpoint: Setpoint) -> bool:
    match setpoint:
        case PositionSetpoint(position, heading_rad, velocity, acceleration):
            return are_usable(*position, heading_rad, *velocity, *acceleration)
        case RateSetpoint(thrust, rates_rad_s, learned):
            return not learned and are_usable(thrust, *rates_rad_s)
        case LevelSetpoint(thrust):
            return are_usable(thrust)


def send_setpoint(channel: Channel, setpoint: Setpoint) -> None:
    head = (int(channel.clock.now_s() * 1e3) % 2**32, *channel.target)
    if isinstance(setpoint, PositionSetpoint):
        channel.mav.set_position_target_local_ned_send(
            *head,
            mavlink.MAV_FRAME_LOCAL_NED,
            ALL_BUT_YAW_RATE,
            *flipped(setpoint.position),
            *flipped(setpoint.velocity),
            *flipped(setpoint.acceleration),
            yaw=math.remainder(-setpoint.heading_rad, math.tau),
            yaw_rate=0.0,
        )
        return
    thrust = min(max(setpoint.thrust, 0.0), 1.0)
    if isinstance(setpoint, RateSetpoint):
        mask, attitude, rates = RATES_AND_THRUST, (1, 0, 0, 0), flipped(setpoint.rates_rad_s)
    else:
        half_rad = _yaw_rad(channel) / 2
        mask, attitude, rates = ATTITUDE_AND_THRUST, (math.cos(half_rad), 0, 0, math.sin(half_rad)), (0, 0, 0)
    channel.mav.set_attitude_target_send(*head, mask, attitude, *rates, thrust=thrust)


def _yaw_rad(channel: Channel) -> float:
    now = channel.latest["ATTITUDE_QUATERNION"]
    attitude = (now.q1, now.q2, now.q3, now.q4)
    return float(euler_from_attitude(np.array(attitude))[2]) if are_usable(*attitude) else 0.0


def send_pose(channel: Channel, position: Vector, attitude: Quaternion, measured_s: float) -> None:
    if are_usable(*position, *attitude) and math.isfinite(measured_s):
        angles_rad = euler_from_attitude(np.array(flipped_attitude(attitude))).tolist()
        channel.mav.vision_position_estimate_send(
            int(measured_s * 1e6) % 2**64, *flipped(position), *angles_rad, covariance=_UNKNOWN_COVARIANCE
        )
