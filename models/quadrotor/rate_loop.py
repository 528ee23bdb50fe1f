"""K_θ, the parametric inner loop: thrust per mass and body rates in, motor commands out."""

from typing import Any

import numpy as np

from ..core.compiled import inlined, stage
from ..core.lanes import (
    HALF,
    ONE,
    QUARTER,
    ZERO,
    add,
    body_from_world,
    clamp,
    get3,
    get4,
    larger,
    multiply,
    put3,
    scale,
    smaller,
    subtract,
)
from .parameters import command_for_thrust
from .physics import airspeed_acceleration, gyroscopic_acceleration

IDLE_THRUST_FRACTION = np.float32(0.01)
DERIVATIVE_FILTER_S = np.float32(0.006)
LIFT_FILTER_S = np.float32(0.03)
LIFT_INTEGRAL_LIMIT_M_S2 = np.float32(4.0)

_command_for_thrust = inlined(command_for_thrust)


@inlined
def _command_rotor(tile: Any, lane: int, rotor: int) -> None:
    thrust = tile.rate_loop_command[rotor, lane]
    fraction = clamp(thrust * tile.believed_inverse_thrust[rotor, lane], IDLE_THRUST_FRACTION, ONE)
    tile.rate_loop_command[rotor, lane] = _command_for_thrust(fraction, tile.belief.thrust_linearity[lane])


@inlined
def _thrust_demand(tile: Any, lane: int, step_s: Any) -> Any:
    command, error = tile.thrust_command[lane], tile.lift_error[lane]
    error += (command - tile.accel[2, lane] - error) * (step_s / LIFT_FILTER_S)
    total = tile.lift_error_sum[lane] + tile.inner.lift_integral[lane] * error * step_s
    tile.lift_error[lane] = error
    tile.lift_error_sum[lane] = clamp(total, -LIFT_INTEGRAL_LIMIT_M_S2, LIFT_INTEGRAL_LIMIT_M_S2)
    return command + tile.inner.lift_proportional[lane] * error + total


@stage
def run_rate_loop(tile: Any, lanes: int, step_s: Any) -> None:
    """τ = J Kω (ω_cmd − ω) + ω × Jω − τe, allocated to the rotors that the controller believes it has.

    It also cancels the airspeed moment, if it believes in one.
    Under saturation it gives up yaw first, then thrust, and tilt last.
    """
    belief, gains = tile.belief, tile.inner
    for lane in range(lanes):
        gyro = get3(tile.gyro, lane)
        error = subtract(get3(tile.rate_command, lane), gyro)
        integral = get3(tile.rate_integral, lane)
        slope = scale(subtract(gyro, get3(tile.smoothed_gyro, lane)), ONE / DERIVATIVE_FILTER_S)
        put3(tile.smoothed_gyro, lane, add(get3(tile.smoothed_gyro, lane), scale(slope, step_s)))

        spin = add(multiply(get3(gains.proportional, lane), error), integral)
        spin = subtract(spin, multiply(get3(gains.derivative, lane), slope))
        spin = subtract(spin, gyroscopic_acceleration(get3(tile.believed_gyroscopic, lane), gyro))
        airspeed = body_from_world(get4(tile.estimated_attitude, lane), get3(tile.estimated_velocity, lane))
        spin = subtract(spin, airspeed_acceleration(belief, lane, airspeed))
        spin = scale(subtract(spin, get3(belief.torque_per_inertia, lane)), QUARTER)
        put3(tile.wanted_spin, lane, multiply(spin, get3(tile.believed_inverse_authority, lane)))

    for lane in range(lanes):
        roll, pitch, yaw = get3(tile.wanted_spin, lane)
        # One diagonal pair turns anticlockwise and the other clockwise; yaw trades thrust between them.
        full = get4(belief.thrust_per_mass, lane)
        anticlockwise_split, clockwise_split = roll + pitch, roll - pitch
        anticlockwise_low, clockwise_low = np.abs(anticlockwise_split), np.abs(clockwise_split)
        anticlockwise_high = smaller(full[0] + anticlockwise_split, full[2] - anticlockwise_split)
        clockwise_high = smaller(full[1] + clockwise_split, full[3] - clockwise_split)
        share = larger(
            QUARTER * _thrust_demand(tile, lane, step_s), HALF * (anticlockwise_low + clockwise_low)
        )
        share = smaller(share, HALF * (anticlockwise_high + clockwise_high))
        least_yaw = larger(share - anticlockwise_high, clockwise_low - share)
        most_yaw = smaller(share - anticlockwise_low, clockwise_high - share)
        given_yaw = (
            clamp(yaw, least_yaw, most_yaw) if least_yaw <= most_yaw else HALF * (least_yaw + most_yaw)
        )

        tile.rate_loop_command[0, lane] = share - given_yaw - anticlockwise_split
        tile.rate_loop_command[1, lane] = share + given_yaw - clockwise_split
        tile.rate_loop_command[2, lane] = share - given_yaw + anticlockwise_split
        tile.rate_loop_command[3, lane] = share + given_yaw + clockwise_split

        winding_s = step_s if given_yaw == yaw else ZERO  # no wind-up while saturated
        error = subtract(get3(tile.rate_command, lane), get3(tile.gyro, lane))
        wound = scale(multiply(get3(gains.integral, lane), error), winding_s)
        put3(tile.rate_integral, lane, add(get3(tile.rate_integral, lane), wound))

    for lane in range(lanes):
        for rotor in range(4):
            _command_rotor(tile, lane, rotor)
