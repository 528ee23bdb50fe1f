"""The Crazyflie's log variables that hold each signal, and how to bring them to our units and frames."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.frames import attitude_from_euler
from ..units import ACCELERATION, ANGLE, RATE

FULL_PWM = 65535
INVALID_RPM = 65535
MILLI = 1e-3
PITCH_NEGATED = np.array([1.0, -1.0, 1.0])  # the firmware's legacy angles have it so


class Source(NamedTuple):
    variables: tuple[str, ...]
    convert: Callable[[FloatArray], FloatArray]  # takes (samples, variables)


def _names(pattern: str, parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(pattern.format(part) for part in parts)


def _scaled(pattern: str, parts: Iterable[str], scale: float | FloatArray = 1.0) -> Source:
    return Source(_names(pattern, parts), lambda values: np.multiply(values, scale, out=values))


def _scalar(variable: str, scale: float = 1.0) -> Source:
    return Source((variable,), lambda values: values[:, 0] * scale)


def _speed_from_rpm(rpm: FloatArray) -> FloatArray:
    rpm[rpm == INVALID_RPM] = np.nan
    return np.multiply(rpm, RATE["rpm"], out=rpm)


def _attitude_from_degrees(angles_deg: FloatArray) -> FloatArray:
    return attitude_from_euler(angles_deg * PITCH_NEGATED * ANGLE["deg"])


def _attitude_from_packed(packed: FloatArray) -> FloatArray:
    """Two bits index the largest of x, y, z, w. The others follow, each a sign and 9 bits of 511·√2·|q|."""
    bits = packed.astype(np.int64)
    fields = (bits >> np.array([20, 10, 0])) & 1023
    others = np.where(fields & 512, -1.0, 1.0) * (fields & 511) / (511 * np.sqrt(2))
    is_largest = np.arange(4) == (bits >> 30) & 3
    xyzw = np.full(is_largest.shape, np.nan)
    xyzw[~is_largest] = others.ravel()
    xyzw[is_largest] = np.sqrt(1 - np.sum(others**2, axis=1))
    xyzw[bits[:, 0] == 0] = np.nan  # not yet computed
    return xyzw[:, [3, 0, 1, 2]]


ANGLES = ("roll", "pitch", "yaw")

# stream → signal → its sources, the best first
SOURCES: Mapping[str, Mapping[str, Sequence[Source]]] = {
    "imu": {
        "gyro": (
            _scaled("gyro.{}", "xyz", RATE["deg/s"]),
            _scaled("stateEstimateZ.rate{}", ("Roll", "Pitch", "Yaw"), MILLI * PITCH_NEGATED),
        ),
        "accel": (_scaled("acc.{}", "xyz", ACCELERATION["g"]),),
    },
    "state": {
        "position": (_scaled("stateEstimate.{}", "xyz"), _scaled("stateEstimateZ.{}", "xyz", MILLI)),
        "velocity": (_scaled("stateEstimate.v{}", "xyz"), _scaled("stateEstimateZ.v{}", "xyz", MILLI)),
        "attitude": (
            _scaled("stateEstimate.q{}", "wxyz"),
            Source(_names("stateEstimate.{}", ANGLES), _attitude_from_degrees),
            Source(_names("stabilizer.{}", ANGLES), _attitude_from_degrees),
            Source(("stateEstimateZ.quat",), _attitude_from_packed),
        ),
    },
    "motors": {
        "command": (
            Source(_names("motor.m{}", "1234"), lambda pwm: np.divide(pwm, FULL_PWM, out=pwm)),
            Source(_names("pwm.m{}_pwm", "1234"), lambda pwm: np.divide(pwm, FULL_PWM, out=pwm)),
        ),
        "speed": (
            Source(_names("motor.m{}_rpm", "1234"), _speed_from_rpm),
            Source(_names("rpm.m{}", "1234"), _speed_from_rpm),
        ),
    },
    "mocap": {"position": (_scaled("locSrv.{}", "xyz"),), "attitude": (_scaled("locSrv.q{}", "wxyz"),)},
    "reference": {
        "position": (_scaled("ctrltarget.{}", "xyz"), _scaled("ctrltargetZ.{}", "xyz", MILLI)),
        "velocity": (_scaled("ctrltarget.v{}", "xyz"), _scaled("ctrltargetZ.v{}", "xyz", MILLI)),
        "acceleration": (_scaled("ctrltarget.a{}", "xyz"), _scaled("ctrltargetZ.a{}", "xyz", MILLI)),
        "heading_rate": (_scalar("ctrltarget.yaw", RATE["deg/s"]),),  # a rate, despite its name
    },
    "battery": {"voltage": (_scalar("pm.vbat"), _scalar("pm.vbatMV", MILLI))},
}
