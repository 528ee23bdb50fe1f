"""Driving models with a log's motors: over windows from the measured state, or one tick at a time."""

from typing import Any

import numpy as np

from ..core.arrays import FloatArray, IntArray, intact
from ..core.compiled import inlined, kernel, stage
from ..core.lanes import (
    LANES,
    ONE,
    ZERO,
    Quad,
    Vector,
    add,
    dot,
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
from ..core.timeline import TICK_S, last_true
from . import tile as layout
from .allowances import Allowances
from .disturbances import Disturbances
from .flight_log import STATE_SIZE, FlightLog
from .parameters import Dynamics
from .physics import GRAVITY, settle_rotors, step_body, step_gusts, step_rotors

# Motors are fed this many ticks early and delayed as much, so that the net delay can be negative.
LEAD_TICKS = 2
COMMAND_HISTORY_TICKS = 40  # rotors are spun up on the commands before a window
LEAST_COMMAND_HISTORY_TICKS = 15

_TICK_S = np.float32(TICK_S)
_ALLOWANCES = np.dtype(layout.lane_rows(Allowances.widths()))


@stage
def _command(tile: Any, lanes: int, motors: Any) -> None:
    values = (motors[0], motors[1], motors[2], motors[3])
    for lane in range(lanes):
        put4(tile.motor_command, lane, values)


@inlined
def _later(
    position: Vector, velocity: Vector, attitude: Quad, rate: Vector, by_s: Any
) -> tuple[Vector, Vector, Quad]:
    """A few milliseconds on, taking the flight to be level."""
    up = world_from_body(attitude, (ZERO, ZERO, ONE))
    gained = scale((up[0], up[1], ZERO), GRAVITY * by_s)
    return add(position, scale(velocity, by_s)), add(velocity, gained), turned(attitude, scale(rate, by_s))


@stage
def _start(tile: Any, allow: Any, lanes: int, state: Any, strength: Any) -> None:
    """Positions are from the window's start, which keeps their precision in float32."""
    logged_velocity, logged_attitude = (
        (state[3], state[4], state[5]),
        (state[6], state[7], state[8], state[9]),
    )
    rate = (state[10], state[11], state[12])
    for lane in range(lanes):
        position, velocity, attitude = _later(
            (ZERO, ZERO, ZERO), logged_velocity, logged_attitude, rate, allow.state_delay[lane]
        )
        noise = scale(multiply(get3(allow.position_noise, lane), normal3(tile.random, lane)), strength)
        put3(tile.position, lane, add(position, noise))
        noise = scale(multiply(get3(allow.velocity_noise, lane), normal3(tile.random, lane)), strength)
        put3(tile.velocity, lane, add(velocity, noise))
        noise = scale(multiply(get3(allow.attitude_noise, lane), normal3(tile.random, lane)), strength)
        put4(tile.attitude, lane, turned(attitude, add(get3(allow.attitude_offset, lane), noise)))
        noise = scale(multiply(get3(allow.rate_noise, lane), normal3(tile.random, lane)), strength)
        put3(tile.rate, lane, add(rate, noise))
        put3(
            tile.position_drift, lane, multiply(get3(allow.position_drift, lane), normal3(tile.random, lane))
        )


@stage
def _record(tile: Any, allow: Any, lanes: int, out: Any) -> None:
    """The state as the vehicle's log would show it."""
    for lane in range(lanes):
        rate = get3(tile.rate, lane)
        attitude = turned(
            get4(tile.attitude, lane), subtract((ZERO, ZERO, ZERO), get3(allow.attitude_offset, lane))
        )
        position, velocity, attitude = _later(
            get3(tile.position, lane), get3(tile.velocity, lane), attitude, rate, -allow.state_delay[lane]
        )
        drift = scale(get3(tile.position_drift, lane), np.sqrt(dot(position, position)))
        values = add(multiply(position, get3(allow.position_gain, lane)), drift) + velocity + attitude + rate
        for column in range(STATE_SIZE):
            out[column, lane] = values[column]


@kernel
def _replay(
    tiles: Any,
    allowances: Any,
    lanes: Any,
    motors: Any,
    states: Any,
    windows: Any,
    seeds: Any,
    strengths: Any,
    leads: Any,
    out: Any,
) -> None:
    for window in range(len(windows)):
        start, history, index = windows[window]
        tile, allow, strength = tiles[index], allowances[index], strengths[window]
        first, last, lead = start - history, start + leads[-1] - 1, 0
        for lane in range(lanes):
            tile.random[lane] = seeds[window, lane]
        _start(tile, allow, lanes, states[window], strength)
        _command(tile, lanes, motors[first])
        settle_rotors(tile, lanes)
        for tick in range(first - LEAD_TICKS, last + 1):
            _command(tile, lanes, motors[min(tick + LEAD_TICKS, last)])
            step_rotors(tile, lanes)
            if tick >= start:
                step_gusts(tile, lanes, ONE if tick == start else ZERO, strength)
                step_body(tile, lanes, _TICK_S)
                if tick + 1 - start == leads[lead]:
                    _record(tile, allow, lanes, out[window, lead])
                    lead += 1


@kernel
def _respond(tiles: Any, lanes: Any, motors: Any, airspeeds: Any, rates: Any, out: Any) -> None:
    tile = tiles[0]
    _command(tile, lanes, motors[0])
    settle_rotors(tile, lanes)
    for tick in range(-LEAD_TICKS, len(motors)):
        _command(tile, lanes, motors[min(tick + LEAD_TICKS, len(motors) - 1)])
        step_rotors(tile, lanes)
        if tick >= 0:
            for lane in range(lanes):
                put4(tile.attitude, lane, (ONE, ZERO, ZERO, ZERO))
                put3(tile.velocity, lane, (airspeeds[tick, 0], airspeeds[tick, 1], airspeeds[tick, 2]))
                put3(tile.rate, lane, (rates[tick, 0], rates[tick, 1], rates[tick, 2]))
            step_body(tile, lanes, _TICK_S)
            for axis in range(3):
                for lane in range(lanes):
                    out[tick, axis, lane] = tile.specific_force[axis, lane]
                    out[tick, 3 + axis, lane] = tile.angular_acceleration[axis, lane]


def behind_the_rotors(dynamics: Dynamics) -> Dynamics:
    """The vehicle as measured speeds drive it: lag, delay and thrust curve have already had their say."""
    return dynamics.replace(motor_time_constant=1e-6, motor_delay=0.0, thrust_linearity=0.0)


def _tiles_of(dynamics: Dynamics, earlier_s: float) -> np.ndarray:
    tiles = layout.new_tiles(len(dynamics))
    layout.load_plant(
        tiles, dynamics.replace(motor_delay=dynamics.motor_delay + LEAD_TICKS * TICK_S - earlier_s), TICK_S
    )
    return tiles


def motor_history_ticks(log: FlightLog) -> IntArray:
    """How many ticks of motors before each tick a window there may use; −1 where there are too few."""
    if log.measured:
        return np.zeros(len(log.time_s), np.int64)
    ticks = np.arange(len(log.time_s))
    unbroken = ticks - 1 - last_true(~intact(log.coming_motors))
    return np.where(unbroken >= LEAST_COMMAND_HISTORY_TICKS, np.minimum(unbroken, COMMAND_HISTORY_TICKS), -1)


class Replay:
    """Up to 64 models, or several sets of exactly 64, ready to be driven by one log's motors."""

    def __init__(self, log: FlightLog, dynamics: Dynamics, allowances: Allowances, air: Disturbances) -> None:
        self._log = log
        driven = allowances.applied_to(behind_the_rotors(dynamics) if log.measured else dynamics)
        self.members = min(len(driven), LANES)
        # Logged motors are samples of a changing signal, and holding one makes it half a step late.
        self._tiles = _tiles_of(driven, min(log.motor_step_s / 2, LEAD_TICKS * TICK_S))
        layout.load_air(self._tiles, air, TICK_S)
        self._allowances = np.zeros(len(self._tiles), _ALLOWANCES)
        layout.write_batch(self._allowances, allowances)

    def run(
        self,
        starts: IntArray,
        histories: IntArray,
        leads: IntArray,
        seeds: np.ndarray,
        strengths: FloatArray,
        sets: IntArray | int = 0,
    ) -> FloatArray:
        """States as (window, lead, column, member), with positions measured from each window's start.

        `starts` and `leads` are in ticks. A window has a seed for each member, and a factor on all noise.
        """
        out = np.empty((len(starts), len(leads), STATE_SIZE, self.members), np.float32)
        first = int((starts - histories).min())
        motors = self._log.coming_motors[first : starts.max() + leads[-1]].astype(np.float32)
        windows = np.column_stack(np.broadcast_arrays(starts - first, histories, sets)).astype(np.int64)
        states = self._log.state[starts].astype(np.float32)
        arrays = (
            np.ascontiguousarray(seeds, np.uint32),
            strengths.astype(np.float32),
            leads.astype(np.int64),
        )
        _replay(self._tiles, self._allowances, np.uint64(self.members), motors, states, windows, *arrays, out)
        return out


def respond(dynamics: Dynamics, motors: FloatArray, airspeeds: FloatArray, rates: FloatArray) -> FloatArray:
    """Specific force and angular acceleration, (tick, 6, member), of up to 64 models held to a motion."""
    out = np.empty((len(motors), 6, len(dynamics)), np.float32)
    motors, airspeeds, rates = (np.ascontiguousarray(each, np.float32) for each in (motors, airspeeds, rates))
    _respond(_tiles_of(dynamics, 0.0), np.uint64(len(dynamics)), motors, airspeeds, rates, out)
    return out
