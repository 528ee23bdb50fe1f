"""Whether the logged motors explain the motion as they are numbered, as they spin, and when they are logged.

The three are judged together, since on a repeating path a delay can pass for a reversed sign.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.filters import low_pass
from ...models.core.signals import MOTOR_ORDER
from ...models.core.timeline import TICK_HZ
from ...models.quadrotor.flight_log import FlightLog
from ...models.quadrotor.parameters import MIXER
from .delays import DELAYS_S, in_band, products
from .effort import angular_acceleration
from .findings import SLOWEST_JUDGED_HZ, Finding

BAND_HZ = (1.0, 5.0)
LONGEST_JUDGED_TICKS = 120 * TICK_HZ
FEWEST_TICKS = 3 * TICK_HZ
USUAL_LAG_S = 0.04  # not the decoder's, which a wrong order misleads
SOUND_DELAYS_S = (-0.04, 0.06)  # what other lags and the sensors' filters look like beside it
# In summed correlations over thrust, roll, pitch and yaw: what a fault must gain, to be believed.
ORDER_COST, SPIN_COST, DELAY_COST = 0.6, 0.6, 0.6
LEAST_LIKENESS = 0.3

# Each order gives the place of each logged motor. The first is as logged.
ORDERS = np.array(list(itertools.permutations(range(4))))


def wiring_findings(log: FlightLog) -> Iterator[Finding]:
    if log.slowest_rate_hz < SLOWEST_JUDGED_HZ or log.usable.sum() < FEWEST_TICKS:
        return
    likeness = _likeness(log)
    # For each order, the logged mixer row that each true one equals, with its sign: (order, axis, row).
    rows = MIXER[:, ORDERS].swapaxes(0, 1) @ MIXER.T / 4
    by_axis = np.einsum("oar,dar->doa", rows, likeness)
    by_axis = np.stack([by_axis, by_axis * (1, 1, 1, -1)], axis=2)  # (delay, order, spin, axis)
    slack_s = 0.5 / log.slowest_rate_hz
    late = (SOUND_DELAYS_S[0] - slack_s > DELAYS_S) | (SOUND_DELAYS_S[1] + slack_s < DELAYS_S)
    costs = (
        (late * DELAY_COST + 0.05 * np.abs(DELAYS_S))[:, None, None]
        + (np.arange(len(ORDERS)) > 0)[:, None] * ORDER_COST
        + np.array([0.0, SPIN_COST])
    )
    delay, order, reversed_spin = np.unravel_index((by_axis.sum(axis=3) - costs).argmax(), costs.shape)
    _, roll, pitch, yaw = by_axis[delay, order, reversed_spin]
    if min(roll, pitch) < LEAST_LIKENESS:
        return
    if late[delay]:
        late_s = -float(DELAYS_S[delay])
        yield Finding(
            "clock_offset",
            f"The motors are logged about {abs(late_s):.2f} s too {'late' if late_s > 0 else 'early'} for "
            "the motion that they cause. Put motors and IMU on one clock; until then, do not trust the "
            "parameters.",
            {"stream": "motors", "offset_s": late_s},
        )
    if order:
        places = [MOTOR_ORDER[place] for place in ORDERS[order]]
        yield Finding(
            "motor_order",
            f"The motion contradicts the motor order. The motors read as {', '.join(MOTOR_ORDER)} act as "
            f"{', '.join(places)}. Correct their order or the IMU's axes; until then, do not trust the "
            "parameters.",
            {"acts_as": places},
        )
    if reversed_spin and yaw > LEAST_LIKENESS:
        yield Finding(
            "spin_direction",
            "It yaws against its motors: the front right rotor seems to turn clockwise from above, where the "
            "model has it anticlockwise. Or the gyro's z axis is reversed. Do not trust anything about yaw.",
        )


def _likeness(log: FlightLog) -> FloatArray:
    """Correlations as (delay, felt channel, mixer row), with the motion that much after the motors."""
    usable = log.usable & (np.cumsum(log.usable) <= LONGEST_JUDGED_TICKS)
    span = slice(int(usable.argmax()), int(np.flatnonzero(usable)[-1]) + 1)
    speeds = log.motors if log.measured else low_pass(log.motors, USUAL_LAG_S)
    felt, driven = (
        in_band(each[span], usable[span], BAND_HZ)
        for each in (np.column_stack([log.accel[:, 2], angular_acceleration(log)]), speeds @ MIXER.T)
    )
    felt, driven = (each / (np.linalg.norm(each, axis=0) + 1e-12) for each in (felt, driven))
    return products(felt[:, :, None], driven[:, None])
