"""What ArduCopter makes of a thrust from 0 to 1."""

import math
from collections.abc import Mapping

from ...models.core.arrays import FloatArray
from ..links.ardupilot import THRUST_AS_THRUST
from .mavlink_flight import Flight, signal_for_thrust, thrust_for_signal

TIMED_OUT = math.nan  # as a target's thrust: it holds its height, and drifts


def reads_thrust_as_thrust(values: Mapping[str, float]) -> bool:
    return bool(int(values["GUID_OPTIONS"]) & THRUST_AS_THRUST)


def command_for(thrust: float, values: Mapping[str, float]) -> float:
    low, high = values["MOT_SPIN_MIN"], values["MOT_SPIN_MAX"]
    return min(
        max(low + (high - low) * signal_for_thrust(min(thrust, 1.0), values["MOT_THST_EXPO"]), 0.0), 1.0
    )


def thrust_for(command: float, values: Mapping[str, float]) -> float:
    low, high = values["MOT_SPIN_MIN"], values["MOT_SPIN_MAX"]
    return thrust_for_signal(
        min(max((command - low) / max(high - low, 0.01), 0.0), 1.0), values["MOT_THST_EXPO"]
    )


def guided_collective(
    thrust: float, attitude: FloatArray, flight: Flight, values: Mapping[str, float]
) -> float:
    if math.isnan(thrust):
        return flight.collective_to_climb(0.0)
    if not reads_thrust_as_thrust(values):
        top_m_s = values["WPNAV_SPEED_UP" if thrust > 0.5 else "WPNAV_SPEED_DN"] / 100
        return flight.collective_to_climb((2 * thrust - 1) * top_m_s)
    _, x, y, _ = attitude
    upright = 1 - 2 * (x * x + y * y) if values["ATC_ANGLE_BOOST"] else 1.0
    return command_for(thrust / max(upright, 0.1), values)
