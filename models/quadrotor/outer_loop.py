"""The cascaded position and attitude controller: a reference in, thrust per mass and body rates out."""

from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.compiled import stage
from ..core.lanes import (
    ONE,
    TINY,
    TWO,
    ZERO,
    body_from_world,
    clamp,
    dot,
    get3,
    get4,
    larger,
    put3,
    scale,
    smaller,
    subtract,
    world_from_body,
)
from ..core.references import Reference
from .physics import GRAVITY

LEAST_LIFT_M_S2 = np.float32(2.0)  # below this the thrust direction, and so the attitude, is ill-defined
STEEPEST_TILT_TANGENT = np.float32(np.tan(np.radians(55)))
INTEGRAL_LIMIT_M_S2 = np.float32(6.0)


def target_rows(reference: Reference) -> FloatArray:
    """The reference as `run_outer_loop` reads it, one row a sample."""
    heading = [np.cos(reference.heading), np.sin(reference.heading), reference.heading_rate]
    motion = [reference.position, reference.velocity, reference.acceleration, reference.jerk]
    return np.column_stack(motion + heading).astype(np.float32)


@stage
def run_outer_loop(tile: Any, lanes: int, target: Any, step_s: Any, in_charge: bool) -> None:
    """Work out the tracking errors and, if `in_charge`, the commands."""
    position, velocity = (target[0], target[1], target[2]), (target[3], target[4], target[5])
    acceleration, jerk = (target[6], target[7], target[8]), (target[9], target[10], target[11])
    heading_cosine, heading_sine, heading_rate = target[12], target[13], target[14]
    gains = tile.outer
    for lane in range(lanes):
        put3(tile.position_error, lane, subtract(get3(tile.estimated_position, lane), position))
        put3(tile.velocity_error, lane, subtract(get3(tile.estimated_velocity, lane), velocity))
    if not in_charge:
        return
    for lane in range(lanes):
        attitude = get4(tile.estimated_attitude, lane)
        offset, drift = get3(tile.position_error, lane), get3(tile.velocity_error, lane)

        integral = tile.height_integral[lane] - gains.vertical_integral[lane] * offset[2] * step_s
        integral = clamp(integral, -INTEGRAL_LIMIT_M_S2, INTEGRAL_LIMIT_M_S2)
        tile.height_integral[lane] = integral
        frequency, damping = gains.vertical_frequency[lane], TWO * gains.vertical_damping[lane]
        lift = acceleration[2] - frequency * (frequency * offset[2] + damping * drift[2]) + integral + GRAVITY
        lift = larger(lift, LEAST_LIFT_M_S2)
        frequency, damping = gains.lateral_frequency[lane], TWO * gains.lateral_damping[lane]
        forward = acceleration[0] - frequency * (frequency * offset[0] + damping * drift[0])
        left = acceleration[1] - frequency * (frequency * offset[1] + damping * drift[1])
        allowed = smaller(STEEPEST_TILT_TANGENT * lift / np.sqrt(forward * forward + left * left + TINY), ONE)

        wanted = body_from_world(attitude, (forward * allowed, left * allowed, lift))
        tile.thrust_command[lane] = larger(wanted[2], LEAST_LIFT_M_S2)
        inverse_size = ONE / np.sqrt(dot(wanted, wanted))
        direction = scale(wanted, inverse_size)
        swing = scale(body_from_world(attitude, jerk), inverse_size)
        # Both errors below are 2 sin(angle / 2), which keeps growing all the way to a half turn.
        tilt_gain = np.sqrt(TWO / larger(ONE + direction[2], TINY)) / gains.tilt_time_constant[lane]

        nose = world_from_body(attitude, (ONE, ZERO, ZERO))
        level = np.sqrt(nose[0] * nose[0] + nose[1] * nose[1])
        along = nose[0] * heading_cosine + nose[1] * heading_sine
        across = nose[0] * heading_sine - nose[1] * heading_cosine
        heading_error = across * np.sqrt(TWO / larger(level * (level + along), TINY))
        heading_error = clamp(heading_error, -TWO, TWO)

        roll_rate = -direction[1] * tilt_gain - swing[1]
        pitch_rate = direction[0] * tilt_gain + swing[0]
        yaw_rate = heading_error / gains.yaw_time_constant[lane] + heading_rate
        put3(tile.rate_command, lane, (roll_rate, pitch_rate, yaw_rate))
