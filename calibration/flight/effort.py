"""How hard the rotors worked, beside the motion that this effort bought."""

from dataclasses import dataclass

import numpy as np

from ...models.core import rotations
from ...models.core.arrays import FloatArray, intact
from ...models.core.filters import low_pass
from ...models.core.signals import GRAVITY_M_S2
from ...models.core.timeline import TICK_HZ, spans_where
from ...models.quadrotor.flight_log import ATTITUDE, VELOCITY, FlightLog
from ...models.quadrotor.parameters import MIXER, Dynamics, thrust_for_command
from .airspeed import airspeed_from_imu

BLOCK_TICKS = 10
LONGEST_PAUSE_TICKS = 150  # a longer one parts two flights
EDGE_TICKS = 50  # the lag and the airspeed settle
GROUND_TICKS = 200  # after take-off and before landing, the ground may carry some of the weight
# Effort, as a share of the hover's, that a unit of each cause may take. They are kept small: under feedback
# the motion answers a fault too, and a fit that was free to use it would explain the fault away.
PER_NEEDED, PER_AIRSPEED, PER_RATE, PER_SECOND = 0.03, 0.01, 0.003, 0.001


@dataclass(frozen=True, eq=False)
class Effort:
    """One flight, as means over short blocks of time. NaN where the log has a gap."""

    time_s: FloatArray  # each block's start
    thrusts: FloatArray  # each rotor's, were they all alike, with the four summing to about 1
    needed: FloatArray  # thrust, roll, pitch and yaw that the felt motion took, on the same scale
    causes: FloatArray  # what else moves the effort, in a healthy vehicle

    @property
    def block_s(self) -> float:
        return float(self.time_s[1] - self.time_s[0])

    @property
    def surplus(self) -> FloatArray:
        """Thrust, roll, pitch and yaw effort that bought no motion."""
        return self.thrusts @ MIXER.T - self.needed


def rotor_thrusts(log: FlightLog, vehicle: Dynamics) -> FloatArray:
    """By tick, as fractions of full thrust, were the rotors all alike."""
    if log.measured:
        return log.motors**2
    speeds = np.sqrt(thrust_for_command(log.motors.clip(0.0, 1.0), vehicle.thrust_linearity[0]))
    return low_pass(speeds, float(vehicle.motor_time_constant[0] + vehicle.motor_delay[0])) ** 2


def angular_acceleration(log: FlightLog) -> FloatArray:
    return np.gradient(log.gyro, axis=0) * TICK_HZ


def flights_of(log: FlightLog) -> list[slice]:
    """The ticks of each flight, from take-off to landing."""
    ticks = np.flatnonzero(log.airborne)
    parts = np.split(ticks, np.flatnonzero(np.diff(ticks) > LONGEST_PAUSE_TICKS) + 1)
    return [slice(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]


def efforts_of(log: FlightLog, vehicle: Dynamics) -> list[Effort]:
    """One for each flight. `vehicle` is a single rough model: the fits here correct its gains and its lag."""
    airspeed = _airspeed(log, vehicle)
    thrust = log.accel[:, 2] + vehicle.drag_per_mass[0, 2] * airspeed[:, 2]
    needed = np.column_stack([thrust, angular_acceleration(log) / vehicle.authority]) / GRAVITY_M_S2
    air = np.column_stack([airspeed, (airspeed[:, :2] ** 2).sum(axis=1) / 2])
    by_tick = np.hstack([rotor_thrusts(log, vehicle), needed, PER_AIRSPEED * air, PER_RATE * log.gyro])
    by_tick[~log.usable] = np.nan
    size = max(BLOCK_TICKS, round(TICK_HZ / log.slowest_rate_hz))
    efforts = []
    for flight in flights_of(log):
        near_ground = min(GROUND_TICKS, (flight.stop - flight.start) // 6)
        first = flight.start + (near_ground if flight.start > TICK_HZ else EDGE_TICKS)
        end = flight.stop - (near_ground if flight.stop < len(log.time_s) - EDGE_TICKS else EDGE_TICKS)
        starts = np.arange(first, end - size, size)
        blocks = by_tick[starts[:, None] + np.arange(size)].mean(axis=1)
        if intact(blocks).sum() < 3:
            continue
        thrusts, needed, others = np.split(blocks, [4, 8], axis=1)
        thrusts = thrusts * np.nanmean(needed[:, 0]) / np.nanmean(thrusts.sum(axis=1))
        time_s = log.time_s[starts]
        # The change of `needed` stands for a wrong lag, and time for a battery that runs down.
        motion = PER_NEEDED * np.hstack([needed, np.gradient(needed, axis=0)])
        causes = np.column_stack([motion, others, PER_SECOND * time_s])
        efforts.append(Effort(time_s, thrusts, needed, causes))
    return efforts


def _airspeed(log: FlightLog, vehicle: Dynamics) -> FloatArray:
    logged = rotations.body_from_world(log.state[:, ATTITUDE], log.state[:, VELOCITY])
    if log.has_state and intact(logged[log.usable]).sum() > 0.9 * log.usable.sum():
        return logged
    airspeed = np.full_like(log.gyro, np.nan)
    for first, last in spans_where(log.usable, log.time_s * TICK_HZ):
        ticks = slice(round(first), round(last) + 1)
        airspeed[ticks] = airspeed_from_imu(log.gyro[ticks], log.accel[ticks], vehicle.drag_per_mass[0])
    return airspeed
