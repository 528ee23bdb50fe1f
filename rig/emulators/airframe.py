"""What every emulated firmware flies: the one physics, with a floor, a battery and control loops.

The control loops are ours, tuned to the vehicle as its owner would tune them. A firmware adds its protocol,
modes, limits and time-outs on top.
"""

import itertools
from collections.abc import Callable, Sequence
from operator import itemgetter

import numpy as np
from numpy.typing import ArrayLike

from ...models.core import rotations
from ...models.core.arrays import FloatArray
from ...models.core.events import Event
from ...models.core.frames import attitude_from_euler, euler_from_attitude
from ...models.core.references import hover
from ...models.core.seeds import member_seeds
from ...models.networks.network import Policy
from ...models.quadrotor.events import battery_sag, under_events
from ...models.quadrotor.fleet import OUTER_STEPS, STEP_S, Fleet, Setup, channel_rows
from ...models.quadrotor.parameters import MIXER, Parameters, command_for_thrust, thrust_for_command
from ...models.quadrotor.pilot import Pilot
from ...models.quadrotor.population import INDOOR_SENSORS, indoor_air
from ...models.quadrotor.settings import OuterGains, RateGains
from .estimator import Estimator

TICK_S = OUTER_STEPS * STEP_S
FULL_CELL_V, EMPTY_CELL_V = 4.15, 3.2
ENDURANCE_S = 3600.0  # generous, so that only a fault or a very long day empties it
LOADED_DROP_V = 0.25  # for each cell, at full command
CLAMP_M_S2 = 1000.0  # presses it onto the floor, where it neither moves nor turns

_CHANNELS = ("position", "velocity", "attitude", "gyro", "accel", "motor_command", "rotor_speed")
LOGGED_ROWS = channel_rows(_CHANNELS)
_PARTS = itemgetter(
    *itertools.starmap(slice, itertools.pairwise(np.cumsum([0, 3, 3, 4, 3, 3, 4, 4]).tolist()))
)


class Airframe:
    """A command stays in force until the next. Frames and motor order are ours; the floor is at height 0."""

    def __init__(self, vehicle: Parameters, seed: int, policy: Policy | None = None) -> None:
        self.time_s = 0.0
        self.cells = 1 if vehicle.mass[0] < 0.15 else 4
        self.estimator = Estimator(seed)
        self._vehicle = self._actual = vehicle
        self._belief = vehicle.dynamics()
        self._charge, self._sag = 1.0, 0.0
        self._clamped = False
        self._events: Sequence[Event] = ()
        proportional = RateGains.for_vehicle(self._belief).proportional * (1.25, 1.25, 1.5)
        rate_gains = RateGains(proportional, integral=1.5 * proportional)
        stiffness = float(np.clip(0.11 / vehicle.motor_time_constant[0], 1.0, 2.0) ** 0.7)
        usual = OuterGains()
        self._tilt_time_s = float(usual.tilt_time_constant[0]) / stiffness
        gains = usual.replace(
            lateral_frequency=usual.lateral_frequency * stiffness, tilt_time_constant=self._tilt_time_s
        )
        setup = Setup(self._belief, gains, self._belief, rate_gains, INDOOR_SENSORS, indoor_air(self._belief))
        self._fleet = Fleet(setup, [hover(1.0)], member_seeds(seed, "emulator", 1))
        self._fleet.write("position", (0.0, 0.0, 0.0))
        self.move_floor(0.0)
        self._fleet.settle_motors(np.zeros(4))
        self.policy, self._pilot = policy, Pilot(policy, self._fleet) if policy else None
        # Flies in the policy's place: from gyro, accelerometer and our loops' commands, to the motors'.
        self.on_step: Callable[[FloatArray, FloatArray, FloatArray], FloatArray] | None = None
        self._mode, self._command = "direct", np.zeros(4)
        self._take(self._fleet.advance(1, LOGGED_ROWS, by_rate_loop=False))

    @property
    def landed(self) -> bool:
        """The truth. A firmware's land detector needs some time to agree."""
        return self.position.item(2) <= self._floor_m + 1e-6

    @property
    def estimated_position(self) -> FloatArray:
        return self.position + self.estimator.position_error

    @property
    def estimated_velocity(self) -> FloatArray:
        return self.velocity + self.estimator.velocity_error

    @property
    def load(self) -> FloatArray:
        """What the rotors put on a stand: thrust in N, and torque about z in N m."""
        thrusts_n = self._fleet.read("rotor_thrust")[0] * self._actual.mass[0]
        return MIXER[[0, 3]] @ thrusts_n * (1.0, self._actual.torque_per_thrust[0])

    @property
    def full_load(self) -> FloatArray:
        """The most of each."""
        thrust_n = self._belief.thrust_per_mass.sum() * self._vehicle.mass[0]
        return thrust_n * np.array([1.0, self._vehicle.torque_per_thrust[0] / 2])

    @property
    def battery_fraction(self) -> float:
        return max((self._resting_cell_v - EMPTY_CELL_V) / (FULL_CELL_V - EMPTY_CELL_V), 0.0)

    @property
    def battery_v(self) -> float:
        return self.cells * (
            self._resting_cell_v - LOADED_DROP_V * (sum(self.motor_command.tolist()) / 4) ** 2
        )

    @property
    def _resting_cell_v(self) -> float:
        return (EMPTY_CELL_V + self._charge * (FULL_CELL_V - EMPTY_CELL_V)) * (1 - self._sag)

    @property
    def latent(self) -> FloatArray:
        """All that a decoder reads of the policy on board, whose adapter watches whoever flies."""
        source = self.policy and self.policy.latent_source
        return source.latent(self._pilot.signals)[0] if source and self._pilot else np.zeros(0)

    def restart_policy(self) -> None:
        for running in (self._pilot.policy, self._pilot.adapter) if self._pilot else ():
            if running:
                running.state = running.network.initial_state(1)

    def clear_integrators(self) -> None:
        for integrator in ("height_integral", "rate_integral"):
            self._fleet.write(integrator, 0.0)

    def commands_for_thrusts(self, fractions: FloatArray) -> FloatArray:
        return command_for_thrust(fractions, self._vehicle.thrust_linearity[0])

    def command_for_thrust(self, fraction: float) -> float:
        """The motor command that gives this fraction of full thrust, for a firmware that knows the curve."""
        return float(self.commands_for_thrusts(np.array(fraction)))

    def thrust_for_command(self, command: float) -> float:
        return float(thrust_for_command(np.array(command), self._vehicle.thrust_linearity[0]))

    def drive_motors(self, commands: ArrayLike) -> None:
        """Set the motors directly, from 0 to 1: off, idle or overridden. It also clears the integrators."""
        self._mode, self._command = "direct", np.full(4, commands, float)

    def fly_position(
        self,
        position: ArrayLike,
        heading_rad: float,
        velocity: ArrayLike = (0, 0, 0),
        acceleration: ArrayLike = (0, 0, 0),
    ) -> None:
        """The position and velocity are judged by the estimate, right or wrong."""
        self._mode, self._command = (
            "position",
            np.concatenate([position, velocity, acceleration, [heading_rad]]),
        )

    def fly_attitude(
        self, roll_rad: float, pitch_rad: float, yaw_rate_rad_s: float, collective: float
    ) -> None:
        """`collective` is the mean motor command, from 0 to 1."""
        self._mode, self._command = (
            "attitude",
            np.array([self._lift(collective), roll_rad, pitch_rad, yaw_rate_rad_s]),
        )

    def fly_rates(self, rates_rad_s: ArrayLike, collective: float) -> None:
        self._mode, self._command = "rates", np.append(self._lift(collective), rates_rad_s)

    def fly_learned(self, rates_rad_s: ArrayLike, thrust_m_s2: float) -> None:
        """Let the policy drive the motors."""
        self._mode, self._command = "learned", np.hstack([thrust_m_s2, rates_rad_s])

    def move_floor(self, height_m: float) -> None:
        """As over a table, a slope or a net."""
        self._floor_m = height_m
        self._fleet.write("floor", height_m)

    def clamp(self, clamped: bool) -> None:
        self._clamped = clamped
        self.set_events(self._events)

    def set_events(self, events: Sequence[Event]) -> None:
        """Make the vehicle and its air what these events, and no others, make them."""
        self._events = events
        self._sag = battery_sag(events)
        self._actual, air = under_events(
            self._vehicle, indoor_air(self._belief), events, most_thrust_lost=0.999
        )
        self._fleet.set_dynamics(self._actual.dynamics())
        self._fleet.set_air(air.replace(push=air.push - (0.0, 0.0, CLAMP_M_S2 * self._clamped)))

    def tick(self, steps: int = OUTER_STEPS) -> None:
        """Advance by that many of the physics' steps, which is `TICK_S` unless given."""
        fleet, mode, command = self._fleet, self._mode, self._command
        if mode == "direct":
            self.clear_integrators()
            fleet.write("motor_command", command)
        elif mode == "position":
            fleet.aim_at(
                command[:3] - self.estimator.position_error,
                command[3:6] - self.estimator.velocity_error,
                command[6:9],
                command[9],
            )
        else:
            fleet.write("thrust_command", command[0])
            fleet.write(
                "rate_command", self._rates_towards(*command[1:]) if mode == "attitude" else command[1:]
            )
        if self.landed and mode != "direct":
            fleet.write("rate_integral", 0.0)  # as every autopilot does, or it would flip on take-off

        loops = {"by_outer_loop": mode == "position", "by_rate_loop": mode not in ("direct", "learned")}
        if self.on_step:
            for _ in range(steps):
                self._take(fleet.advance(1, LOGGED_ROWS, **loops))
                self.motor_command = self.on_step(self.gyro, self.accel, self.motor_command)
                fleet.write("motor_command", self.motor_command)
        elif self._pilot is None:
            self._take(fleet.advance(steps, LOGGED_ROWS, steps, **loops))
        else:
            for _ in range(steps):
                self._pilot.step_beside(flying=mode == "learned", **loops)
            self._take(np.hstack([fleet.read(name) for name in _CHANNELS]))
        taken_s = steps * STEP_S
        self._charge = max(self._charge - any(self.motor_command.tolist()) * taken_s / ENDURANCE_S, 0.0)
        self.time_s += taken_s
        self.estimator.tick(taken_s, self.position)

    def _take(self, record: FloatArray) -> None:
        (
            self.position,
            self.velocity,
            self.attitude,
            self.gyro,
            self.accel,
            self.motor_command,
            speed_fraction,
        ) = _PARTS(record.ravel().astype(float))
        self.rotor_speed_rad_s = speed_fraction * self._actual.top_speed[0]

    def _lift(self, collective: float) -> float:
        return float(self._belief.thrust_per_mass.sum()) * self.thrust_for_command(
            min(max(collective, 0.0), 1.0)
        )

    def _rates_towards(self, roll_rad: float, pitch_rad: float, yaw_rate_rad_s: float) -> FloatArray:
        wanted = attitude_from_euler(np.array([roll_rad, pitch_rad, euler_from_attitude(self.attitude)[2]]))
        return np.append(
            rotations.turn_between(self.attitude, wanted)[:2] / self._tilt_time_s, yaw_rate_rad_s
        )
