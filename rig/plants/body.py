"""What a plant needs of the vehicle that it simulates."""

import math
from collections.abc import Sequence
from typing import Protocol

from ...models.core.arrays import FloatArray
from ..emulators import surroundings

ALL_OFF = (math.nan,) * 16


class Body(surroundings.Body, Protocol):
    """Frames are ours. `gyro` and `accel` are as its IMU reads them, and the rest is the truth."""

    velocity: FloatArray
    gyro: FloatArray
    accel: FloatArray
    rotor_speed_rad_s: FloatArray
    cells: int

    @property
    def rate(self) -> FloatArray: ...

    @property
    def battery_v(self) -> float: ...

    def drive(self, outputs: Sequence[float]) -> None:
        """The autopilot's outputs by pin, from 0 at 1000 µs to 1 at 2000 µs. NaN is no pulse."""

    def step(self) -> None:
        """Advance by the physics' `STEP_S`."""

    def put_back(self) -> None:
        """At rest where it started, facing north. `time_s` runs on."""
