"""The one quadrotor model. Every simulation, mirror and fit steps these loops.

Neglected: ground effect, propeller stall, frame flex, and the rotors' gyroscopic moment.
"""

from typing import Any

import numpy as np

from ..core.compiled import inlined, stage
from ..core.lanes import (
    HALF,
    ONE,
    ZERO,
    Quad,
    Vector,
    add,
    body_from_world,
    clamp,
    get3,
    get4,
    multiply,
    normal3,
    put3,
    put4,
    scale,
    subtract,
    turned,
    world_from_body,
)
from ..core.signals import GRAVITY_M_S2
from .parameters import thrust_for_command
from .tile import DELAY_TAPS

GRAVITY = np.float32(GRAVITY_M_S2)

_thrust_for_command = inlined(thrust_for_command)


@inlined
def _turning_parts(rotors: Quad) -> Vector:
    """The roll, pitch and yaw rows of `MIXER`."""
    front_right, rear_right, rear_left, front_left = rotors
    return (
        rear_left + front_left - front_right - rear_right,
        rear_right + rear_left - front_right - front_left,
        rear_right + front_left - front_right - rear_left,
    )


@inlined
def gyroscopic_acceleration(coefficients: Vector, rate: Vector) -> Vector:
    return multiply(coefficients, (rate[1] * rate[2], rate[2] * rate[0], rate[0] * rate[1]))


@inlined
def airspeed_acceleration(dynamics: Any, lane: int, airspeed: Vector) -> Vector:
    """Angular acceleration that tilts the rotors away from the oncoming air, all in the body frame."""
    return dynamics.airspeed_tilt[0, lane] * airspeed[1], -dynamics.airspeed_tilt[1, lane] * airspeed[0], ZERO


@inlined
def _step_rotor(tile: Any, lane: int, rotor: Any, taps: Any) -> None:
    command = tile.motor_command[rotor, lane]
    line = rotor * DELAY_TAPS  # a transposed FIR filter: row k holds what arrives in k + 1 steps
    delayed = tile.delay_line[line, lane] + tile.delay_weights[0, lane] * command if taps > 1 else command
    for tap in range(1, taps):
        arriving = tile.delay_line[line + tap, lane] + tile.delay_weights[tap, lane] * command
        tile.delay_line[line + tap - 1, lane] = arriving
    speed = tile.rotor_speed[rotor, lane]
    shortfall = np.sqrt(np.abs(_thrust_for_command(delayed, tile.plant.thrust_linearity[lane]))) - speed
    change = shortfall * tile.motor_blend[lane]
    mean_speed = speed + shortfall * tile.motor_mean_blend[lane]
    tile.rotor_speed[rotor, lane] = speed + change
    tile.rotor_change[rotor, lane] = change
    tile.rotor_thrust[rotor, lane] = tile.plant.thrust_per_mass[rotor, lane] * mean_speed * mean_speed


@inlined
def _step_rotors(tile: Any, lanes: int, taps: Any) -> None:
    # numba would compile a callee anew for each plain literal.
    for lane in range(lanes):
        _step_rotor(tile, lane, np.int64(0), taps)
        _step_rotor(tile, lane, np.int64(1), taps)
        _step_rotor(tile, lane, np.int64(2), taps)
        _step_rotor(tile, lane, np.int64(3), taps)


@stage
def step_rotors(tile: Any, lanes: int) -> None:
    """dΩ/dt = (Ω_commanded(t − delay) − Ω) / T, solved exactly over the step; f = η kF Ω²."""
    if tile.delay_taps[0] <= 1:  # each count is a constant, so that its loop unrolls
        _step_rotors(tile, lanes, np.int64(1))
    elif tile.delay_taps[0] <= 4:
        _step_rotors(tile, lanes, np.int64(4))
    else:
        _step_rotors(tile, lanes, np.int64(DELAY_TAPS))


@stage
def settle_rotors(tile: Any, lanes: int) -> None:
    """Put rotors and delay line where they would be had `motor_command` always been held."""
    for rotor in range(4):
        for lane in range(lanes):
            command, waiting = tile.motor_command[rotor, lane], ZERO
            for tap in range(DELAY_TAPS - 1, 0, -1):
                waiting += tile.delay_weights[tap, lane]
                tile.delay_line[rotor * DELAY_TAPS + tap - 1, lane] = waiting * command
            thrust = _thrust_for_command(command, tile.plant.thrust_linearity[lane])
            tile.rotor_speed[rotor, lane] = np.sqrt(np.abs(thrust))


@stage
def step_body(tile: Any, lanes: int, step_s: Any) -> None:
    """m dv/dt = R (e₃ Σf − D v_air) − m g e₃ + F;  J dω/dt = B f + τe − ω × Jω + aerodynamic moments.

    Attitude and position advance by the step's mean rates, and thrust acts at its mean attitude.
    """
    plant = tile.plant
    for lane in range(lanes):
        attitude, rate = get4(tile.attitude, lane), get3(tile.rate, lane)
        velocity, thrusts = get3(tile.velocity, lane), get4(tile.rotor_thrust, lane)
        airspeed = body_from_world(attitude, subtract(velocity, get3(tile.air.wind, lane)))

        spin = multiply(get3(plant.authority, lane), _turning_parts(thrusts))
        spin = add(spin, add(get3(plant.torque_per_inertia, lane), get3(tile.torque_gust_now, lane)))
        spin = add(spin, gyroscopic_acceleration(get3(tile.gyroscopic, lane), rate))
        spin = subtract(spin, multiply(get3(plant.rate_damping, lane), rate))
        spin = add(spin, airspeed_acceleration(plant, lane, airspeed))
        reaction = plant.spin_up_yaw[lane] * _turning_parts(get4(tile.rotor_change, lane))[2] / step_s
        spin = (spin[0], spin[1], spin[2] + reaction)

        lift = plant.translational_lift[lane] * (airspeed[0] * airspeed[0] + airspeed[1] * airspeed[1])
        force = subtract(get3(tile.force_gust_now, lane), multiply(get3(plant.drag_per_mass, lane), airspeed))
        force = (force[0], force[1], force[2] + thrusts[0] + thrusts[1] + thrusts[2] + thrusts[3] + lift)
        put3(tile.angular_acceleration, lane, spin)
        put3(tile.specific_force, lane, force)

    # Several short loops outrun one long one, whose chain of dependent operations stalls the processor.
    for lane in range(lanes):
        spin = get3(tile.angular_acceleration, lane)
        half_turn = scale(add(get3(tile.rate, lane), scale(spin, HALF * step_s)), HALF * step_s)
        put3(tile.half_turn, lane, half_turn)
        put4(tile.attitude, lane, turned(get4(tile.attitude, lane), half_turn))

    for lane in range(lanes):
        position, velocity = get3(tile.position, lane), get3(tile.velocity, lane)
        midway = get4(tile.attitude, lane)
        felt = add(world_from_body(midway, get3(tile.specific_force, lane)), get3(tile.air.push, lane))
        new_velocity = add(velocity, scale((felt[0], felt[1], felt[2] - GRAVITY), step_s))
        new_position = add(position, scale(add(velocity, new_velocity), HALF * step_s))

        # The floor is sticky: a vehicle that is on it, and not rising, neither moves nor turns.
        resting = (new_position[2] <= tile.floor[lane]) & (new_velocity[2] <= ZERO)
        free = ZERO if resting else ONE
        felt = (felt[0] * free, felt[1] * free, GRAVITY if resting else felt[2])
        height = clamp(new_position[2], tile.floor[lane], np.float32(np.inf))
        put3(tile.position, lane, (new_position[0], new_position[1], height))
        put3(tile.velocity, lane, scale(new_velocity, free))
        put3(tile.specific_force, lane, felt)
        tile.free[lane] = free

    for lane in range(lanes):
        midway, spin, free = get4(tile.attitude, lane), get3(tile.angular_acceleration, lane), tile.free[lane]
        put3(tile.specific_force, lane, body_from_world(midway, get3(tile.specific_force, lane)))
        put4(tile.attitude, lane, turned(midway, scale(get3(tile.half_turn, lane), free + free - ONE)))
        put3(tile.rate, lane, scale(add(get3(tile.rate, lane), scale(spin, step_s)), free))
        put3(tile.angular_acceleration, lane, scale(spin, free))


@stage
def step_gusts(tile: Any, lanes: int, fresh: Any, strength: Any) -> None:
    """Advance the gusts. With `fresh` at 1 instead of 0, draw them anew from their steady spread."""
    for lane in range(lanes):
        drive = tile.gust_drive[0, lane] + fresh * (ONE - tile.gust_drive[0, lane])
        kept = scale(get3(tile.force_gust_now, lane), tile.gust_keep[0, lane] * (ONE - fresh))
        drawn = multiply(get3(tile.air.force_gust, lane), normal3(tile.random, lane))
        put3(tile.force_gust_now, lane, add(kept, scale(drawn, drive * strength)))

        drive = tile.gust_drive[1, lane] + fresh * (ONE - tile.gust_drive[1, lane])
        kept = scale(get3(tile.torque_gust_now, lane), tile.gust_keep[1, lane] * (ONE - fresh))
        drawn = multiply(get3(tile.air.torque_gust, lane), normal3(tile.random, lane))
        put3(tile.torque_gust_now, lane, add(kept, scale(drawn, drive * strength)))
