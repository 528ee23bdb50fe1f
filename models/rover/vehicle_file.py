"""Rover files: what a lab has measured about one differential-drive robot."""

import math
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from ..core.arrays import FloatArray
from ..core.vehicle_files import Number, VehicleFile
from . import vehicles

BUNDLED = Path(vehicles.__file__).parent
LARGEST_RADIUS_RATIO = 1.5

Amount = TypeVar("Amount", float, FloatArray)
Radius = Annotated[Number, Field(ge=0.005, le=0.5)]
# One number stands for both wheels.
Radii = Annotated[
    tuple[Radius, Radius],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given] * 2),
]


class Rover(VehicleFile):
    """Only wheel radius and track width are needed. The limits are there to catch a wrong unit."""

    PLATFORM = "rover"
    BUNDLED = BUNDLED
    MODEL_KEYS = {"wheel_radius_m": 2, "track_width_m": 1, "ticks_per_turn": 1, "gyro_bias_rad_s": 1}  # noqa: RUF012

    wheel_radius_m: Radii  # left, right
    track_width_m: Number = Field(ge=0.03, le=3)
    ticks_per_turn: Number | None = Field(None, ge=1, le=1e7)  # of a wheel, after any gears
    gyro_bias_rad_s: Number = Field(0.0, ge=-0.5, le=0.5)  # what it reads at rest
    top_speed_m_s: Number = Field(0.5, ge=0.02, le=10)  # of one wheel's rim
    braking_m_s2: Number = Field(1.0, ge=0.05, le=10)  # the least, once told to stop

    @model_serializer(mode="wrap")
    def _without_history(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {"platform": self.PLATFORM, **self._stored(dump(self))}

    @model_validator(mode="after")
    def _wheels_match(self) -> Self:
        if max(self.wheel_radius_m) > LARGEST_RADIUS_RATIO * min(self.wheel_radius_m):
            raise ValueError("wheel_radius_m: one wheel is far larger than the other; check both")
        return self

    @property
    def tick_rad(self) -> float | None:
        return None if self.ticks_per_turn is None else math.tau / self.ticks_per_turn

    def motion(self, left_rad_s: Amount, right_rad_s: Amount) -> tuple[Amount, Amount]:
        """Speed and turn rate from the wheels' rates; or, from their angles, distance and turn."""
        left, right = left_rad_s * self.wheel_radius_m[0], right_rad_s * self.wheel_radius_m[1]
        return (left + right) / 2, (right - left) / self.track_width_m

    def wheel_rates_rad_s(self, speed_m_s: Amount, turn_rate_rad_s: Amount) -> tuple[Amount, Amount]:
        """Left and right."""
        difference = turn_rate_rad_s * self.track_width_m / 2
        return (speed_m_s - difference) / self.wheel_radius_m[0], (
            speed_m_s + difference
        ) / self.wheel_radius_m[1]


def load_rover(name_or_path: str | Path) -> Rover:
    return Rover.load(name_or_path)
