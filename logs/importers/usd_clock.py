"""Recognising the Crazyflie's slow clock.

Firmware from before about August 2026 counts microseconds at 84/85 of the true rate. The deck logs every
whole number of true milliseconds, so the sample period tells a slow clock from a right one.
"""

import numpy as np

from ...models.core.arrays import FloatArray

SLOW_RATE = 84 / 85
PERIODS_S = np.unique(1000 // np.arange(1, 1001)) / 1000  # for each frequency that can be configured
PERIOD_TOLERANCE = 0.005  # the IMU's own oscillator paces the log, and is up to 0.2% off
SHORTEST_SPAN_S = 0.25


def clock_rate(periodic_time_s: FloatArray) -> float | None:
    """The log's seconds in one true second, or None if the period does not tell."""
    steps_s = np.diff(periodic_time_s)
    if not len(steps_s):
        return None
    # The mean, since uneven jitter moves the median by more than the 1.2% in question.
    steps_s = steps_s[(steps_s >= 0) & (steps_s <= 1.5 * np.median(steps_s))]
    if steps_s.sum() < SHORTEST_SPAN_S:
        return None
    misfits = {rate: np.abs(steps_s.mean() / rate / PERIODS_S - 1).min() for rate in (1.0, SLOW_RATE)}
    rate = min(misfits, key=misfits.__getitem__)
    return rate if misfits[rate] < PERIOD_TOLERANCE else None
