"""What an autopilot's log says of the vehicle, and of the outputs that drive its motors."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray
from ..motor_numbers import USUAL_NUMBERS

Parameters = Mapping[str, float]

USUAL_RANGE_US = (1000.0, 2000.0)
PLUS = "a quadrotor in + layout"
REVERSED = "a quadrotor whose front right rotor turns clockwise"
FIXED_WING, VTOL, HELICOPTER = "a fixed-wing aircraft", "a VTOL aircraft", "a helicopter"
ROVER, SUBMARINE = "a rover or boat", "a submarine"
BY_ROTOR_COUNT = {3: "a tricopter", 6: "a hexacopter", 8: "an octocopter"}
BY_MAV_TYPE = {
    1: FIXED_WING,
    3: "a coaxial helicopter",
    4: HELICOPTER,
    5: "an antenna tracker",
    7: "an airship",
    10: ROVER,
    11: ROVER,
    12: SUBMARINE,
    13: BY_ROTOR_COUNT[6],
    14: BY_ROTOR_COUNT[8],
    15: BY_ROTOR_COUNT[3],
    **dict.fromkeys(range(19, 26), VTOL),
    29: "a dodecacopter",
    35: "a decacopter",
}
OVERSHOOT = 0.05  # of the range
OUTSIDE_SHARE = 0.02
SHORTEST_PULSE_US = 700


class Airframe(NamedTuple):
    other: str | None = None  # what it is, if not a quad X with our directions of spin
    numbers: Sequence[int] = USUAL_NUMBERS
    assumed: bool = False  # the log does not say


class Wiring(NamedTuple):
    """Each motor's output, counted from 1, and its values when stopped and at full. In our motor order."""

    pins: Sequence[int]
    low: Sequence[float]
    high: Sequence[float]
    assumed: bool = False

    def fits(self, outputs: FloatArray) -> bool:
        """Whether the four outputs' values can be of this range."""
        is_no_pulse = (outputs > 0) & (outputs < SHORTEST_PULSE_US) & (min(self.low) >= SHORTEST_PULSE_US)
        return bool(np.mean(is_no_pulse | (self._scaled(outputs) > 1 + OVERSHOOT)) <= OUTSIDE_SHARE)

    def commands(self, outputs: FloatArray) -> FloatArray:
        """Anything under the range is a stopped motor. What is far over it is left to be marked as bad."""
        scaled = self._scaled(outputs)
        return np.where(scaled > 1 + OVERSHOOT, scaled, scaled.clip(0, 1))

    def _scaled(self, outputs: FloatArray) -> FloatArray:
        return (outputs - self.low) / np.subtract(self.high, self.low)


def with_rotors(count: int) -> str:
    return BY_ROTOR_COUNT.get(count, f"a vehicle with {count} rotors")


def whole(parameters: Parameters, name: str, default: int = 0) -> int:
    value = parameters.get(name, default)
    return int(value) if np.isfinite(value) else default
