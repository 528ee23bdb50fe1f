"""What every emulated rover's firmware drives: the one rover model, on wheels that lag and slip."""

import math
from collections.abc import Sequence

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.events import Event
from ...models.core.seeds import generator
from ...models.rover.motion import moved
from ...models.rover.streams import attitude_of
from ...models.rover.vehicle_file import Rover

TICK_S = 0.01
WHEEL_LAG_S = 0.08  # of a motor and its speed loop together
SPEED_RESERVE = 1.2  # the motors reach this much of the file's top speed
CREEP = 0.02  # how far the ground's speed strays from a rim's, at random, in one tick
GYRO_NOISE_RAD_S = 0.002
FULL_BATTERY_V = 12.4


class Chassis:
    """The vehicle file is the truth here, so a link that is given another file has its radii and track wrong.

    A command stays in force until the next. It starts at the origin, facing along x.
    """

    def __init__(self, rover: Rover, seed: int) -> None:
        self.time_s = 0.0
        self.pose = (0.0, 0.0, 0.0)
        self.speed_m_s = self.turn_rate_rad_s = 0.0  # over the ground
        self.gyro_rad_s = rover.gyro_bias_rad_s
        self.wheel_rates_rad_s, self.wheel_angles_rad = [0.0, 0.0], [0.0, 0.0]
        self.commands_rad_s = (0.0, 0.0)
        self.battery_v = FULL_BATTERY_V
        self._rover, self._rng = rover, generator(seed, "chassis")
        self._grip = 1.0

    @property
    def position(self) -> FloatArray:
        return np.array([*self.pose[:2], 0.0])

    @property
    def attitude(self) -> FloatArray:
        return attitude_of(self.pose[2])

    @property
    def landed(self) -> bool:
        """At rest."""
        return not any(self.wheel_rates_rad_s)

    def drive_wheels(self, left_rad_s: float, right_rad_s: float) -> None:
        self.commands_rad_s = (left_rad_s, right_rad_s)

    def set_events(self, events: Sequence[Event]) -> None:
        def left_after(kind: str) -> float:
            return math.prod(1 - (event.fraction or 0.0) for event in events if event.kind == kind)

        self._grip, self.battery_v = left_after("wheel_slip"), FULL_BATTERY_V * left_after("battery_sag")

    def tick(self, step_s: float = TICK_S) -> None:
        *creeps, gyro_noise = self._rng.normal(size=3).tolist()
        gripping_rad_s = []
        for side, creep in enumerate(creeps):
            rate_rad_s = self.wheel_rates_rad_s[side] = self._next_rate_rad_s(side, step_s)
            self.wheel_angles_rad[side] += rate_rad_s * step_s
            gripping_rad_s.append(rate_rad_s * self._grip * (1 + CREEP * math.sqrt(TICK_S / step_s) * creep))
        self.speed_m_s, self.turn_rate_rad_s = self._rover.motion(*gripping_rad_s)
        # Half of the turn comes first, so that the step runs along the arc's chord.
        x_m, y_m, heading_rad = moved(*self.pose, 0.0, self.turn_rate_rad_s, step_s / 2)
        x_m, y_m, heading_rad = moved(x_m, y_m, heading_rad, self.speed_m_s, self.turn_rate_rad_s / 2, step_s)
        self.pose = (float(x_m), float(y_m), float(heading_rad))
        self.gyro_rad_s = self.turn_rate_rad_s + self._rover.gyro_bias_rad_s + GYRO_NOISE_RAD_S * gyro_noise
        self.time_s += step_s

    def _next_rate_rad_s(self, side: int, step_s: float) -> float:
        rover, rate_rad_s = self._rover, self.wheel_rates_rad_s[side]
        radius_m = rover.wheel_radius_m[side]
        top_rad_s = SPEED_RESERVE * rover.top_speed_m_s / radius_m * self.battery_v / FULL_BATTERY_V
        wanted_rad_s = min(max(self.commands_rad_s[side], -top_rad_s), top_rad_s)
        change = (wanted_rad_s - rate_rad_s) * -math.expm1(-step_s / WHEEL_LAG_S)
        if wanted_rad_s:
            return rate_rad_s + change
        # Friction brings a wheel to rest, which a lag alone never does.
        slowing = max(abs(change), rover.braking_m_s2 / radius_m * step_s)
        return math.copysign(max(abs(rate_rad_s) - slowing, 0.0), rate_rad_s)
