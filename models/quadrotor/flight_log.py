"""A recorded flight on 100 Hz ticks, as decoding, mirrors and fits read it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..core import rotations, timeline
from ..core.arrays import BoolArray, FloatArray, intact
from ..core.errors import InputError
from ..core.signals import GROUNDED, OTHER_AIRFRAME, Recording, Stream
from .airborne import IDLE_LIMIT, airborne, idle_limit_of

Motors = Literal["command", "speed"]

# Columns of a state.
POSITION, VELOCITY, ATTITUDE, RATE = slice(0, 3), slice(3, 6), slice(6, 10), slice(10, 13)
STATE_SIZE = 13

INTERPOLATION_REACH_TICKS = 25  # the longest step of a 10 Hz stream that is no gap
USUAL_HOVER_SPEED = 0.58  # of top speed, at the population's median thrust-to-weight


@dataclass(frozen=True, eq=False)
class FlightLog:
    """One row a tick; NaN where the log has a gap or a bad sample.

    Only `coming_motors` and `truth` depend on samples later than their tick.
    """

    time_s: FloatArray
    gyro: FloatArray  # means over the tick just ended
    accel: FloatArray
    motors: FloatArray  # fractions of full command, or of `top_speed_rad_s`
    airborne: BoolArray
    state: FloatArray  # the newest measurements, for a mirror to start from
    coming_motors: FloatArray  # means over the coming tick, to drive a mirror
    truth: FloatArray  # the state, interpolated, to score against
    has_state: bool  # if not, the state is level and at rest, and only its rate is measured
    motor_step_s: float
    slowest_rate_hz: float  # of motors and IMU
    top_speed_rad_s: float | None  # set where the motors are measured speeds
    idle_limit: float = IDLE_LIMIT

    @property
    def measured(self) -> bool:
        return self.top_speed_rad_s is not None

    @property
    def under_way(self) -> BoolArray:
        return self.airborne

    @property
    def free_axes(self) -> dict[str, slice]:
        return dict.fromkeys(
            ("position", "velocity", "attitude", "rate") if self.has_state else ("rate",), slice(3)
        )

    @property
    def usable(self) -> BoolArray:
        """Airborne, with IMU and motors intact."""
        return self.airborne & intact(np.hstack([self.gyro, self.accel, self.motors]))

    def until(self, tick: int) -> "FlightLog":
        """The log before this tick."""
        earlier = {
            name: values[:tick] for name, values in vars(self).items() if isinstance(values, np.ndarray)
        }
        earlier["truth"] = earlier["truth"].copy()
        earlier["truth"][-INTERPOLATION_REACH_TICKS:] = np.nan  # it may lean on samples from after the cut
        return replace(self, **earlier)


def choose_motors(recording: Recording, wanted: Motors | None) -> Motors:
    """Commands if the log has them, since only they show the motor lag."""
    for stream in recording.streams.values():
        if airframe := stream.attributes.get(OTHER_AIRFRAME):
            raise InputError(
                f"the vehicle is {airframe}, and only a quadrotor in X layout whose front right rotor turns "
                "anticlockwise can be decoded. `mirrorrig export run` gives its data."
            )
    logged: list[Motors] = [kind for kind in ("command", "speed") if recording.has("motors", kind)]
    if not logged:
        raise InputError(
            "the log has no motor commands or speeds, and nothing can be told without. Log them next time."
        )
    if wanted is not None and wanted not in logged:
        raise InputError(f"the log has no motor {wanted}s. Use --motors {logged[0]}.")
    return wanted or logged[0]


def assumed_top_speed_rad_s(recording: Recording) -> float:
    """A scale for measured speeds where no vehicle file gives one. It is only a unit."""
    level = recording.streams["motors"]["speed"].mean(axis=1)
    turning = level[level > 0.5 * np.nanmax(level, initial=0.0)]
    return max(float(np.median(turning)) if len(turning) else 0.0, 500.0) / USUAL_HOVER_SPEED


def flight_log(recording: Recording, motors: Motors, top_speed_rad_s: float | None = None) -> FlightLog:
    if not recording.has("imu", "gyro"):
        raise InputError("the log has no gyro, and nothing can be told without. Log the IMU next time.")
    time_s = timeline.tick_times_s(recording.duration_s)
    imu, motor_stream = recording.streams["imu"], recording.streams["motors"]
    top_speed_rad_s = (top_speed_rad_s or assumed_top_speed_rad_s(recording)) if motors == "speed" else None
    past_motors = timeline.mean_since_last_tick(motor_stream, motors, time_s) / (top_speed_rad_s or 1.0)
    gyro = timeline.mean_since_last_tick(imu, "gyro", time_s)
    accel = (
        timeline.mean_since_last_tick(imu, "accel", time_s) if "accel" in imu else np.full_like(gyro, np.nan)
    )
    has_state = recording.has("state", "position", "velocity", "attitude")
    position = (
        timeline.latest(recording.streams["state"], "position", time_s)[0]
        if recording.has("state", "position")
        else None
    )
    rate = timeline.latest(imu, "gyro", time_s)[0]
    at_rest = np.tile(np.eye(RATE.start)[ATTITUDE.start], (len(time_s), 1))
    pose = _interpolated_pose(recording, time_s) if has_state else at_rest * np.nan
    grounded, by_autopilot = _grounded(motor_stream, time_s), GROUNDED in motor_stream.attributes
    idle_limit = idle_limit_of(past_motors[~grounded]) if by_autopilot and motors == "command" else IDLE_LIMIT
    return FlightLog(
        time_s=time_s,
        gyro=gyro,
        accel=accel,
        motors=past_motors,
        airborne=airborne(past_motors, gyro, accel, position, idle_limit) & ~grounded,
        state=np.hstack([_newest_pose(recording, time_s, rate) if has_state else at_rest, rate]),
        coming_motors=timeline.mean_until_next_tick(motor_stream, motors, time_s) / (top_speed_rad_s or 1.0),
        truth=np.hstack([pose, timeline.interpolated(imu, "gyro", time_s)]),
        has_state=has_state,
        motor_step_s=motor_stream.step_s,
        slowest_rate_hz=1 / max(motor_stream.step_s, imu.step_s, 1e-6),
        top_speed_rad_s=top_speed_rad_s,
        idle_limit=idle_limit,
    )


def _grounded(motors: Stream, time_s: FloatArray) -> BoolArray:
    return np.searchsorted(np.ravel(motors.attributes.get(GROUNDED, ())), time_s) % 2 == 1


def _newest_pose(recording: Recording, time_s: FloatArray, rate: FloatArray) -> FloatArray:
    state = recording.streams["state"]
    position, age_s = timeline.latest(state, "position", time_s)
    velocity, attitude = (timeline.latest(state, name, time_s)[0] for name in ("velocity", "attitude"))
    attitude = rotations.compose(attitude, rotations.from_rotation_vector(rate * age_s))
    return np.hstack([position + velocity * age_s, velocity, attitude])


def _interpolated_pose(recording: Recording, time_s: FloatArray) -> FloatArray:
    state = recording.streams["state"]
    before, after, fraction = timeline.neighbours(state, "attitude", time_s)
    attitude = rotations.compose(
        before, rotations.from_rotation_vector(fraction * rotations.turn_between(before, after))
    )
    position, velocity = (timeline.interpolated(state, name, time_s) for name in ("position", "velocity"))
    return np.hstack([position, velocity, attitude])
