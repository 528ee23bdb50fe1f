"""How a rover's true motion follows its odometry, and how far it strays from that.

With ṽ and ω̃ the logged speed and turn rate, after a delay and a first-order lag:

    (forward speed, leftward speed, turn rate) = G (ṽ, ω̃, 1)

G holds slip, the gyro's scale and bias, unequal wheels, and a marker that is off the axle. After τ seconds
each of the three has strayed by a variance of ℓ² (a + b τ + c τ²). The loudness ℓ grows with |ṽ| and |ω̃|.
"""

from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.timeline import TICK_S

FORWARD, LEFTWARD, TURN = range(3)  # G's rows
SPEED, TURN_RATE, CONSTANT = range(3)  # and its columns
LAG_REACH = 6  # time constants, after which a lag has died away
AS_LOGGED = np.array([[1.0, 0, 0], [0, 0, 0], [0, 1, 0]])
# What is usual for small rovers, as one standard deviation of G.
USUAL_SPREAD = np.array([[0.12, 0.03, 1e-4], [0.03, 0.03, 1e-4], [0.08, 0.12, 0.06]])
USUAL_STRAYING = np.array([[0.002, 0.01, 0.01], [0.002, 0.004, 0.004], [0.01, 0.02, 0.02]]) ** 2
USUAL_RATE_NOISE = np.array([0.025, 0.015, 0.07])


@dataclass(frozen=True, eq=False)
class OdometryModel:
    """A belief about G, with the rest as single numbers. The default is the odometry as logged."""

    gains: FloatArray = field(default_factory=AS_LOGGED.copy)
    covariances: FloatArray = field(default_factory=lambda: np.zeros((3, 3, 3)))  # of each row of G
    straying: FloatArray = field(default_factory=lambda: np.zeros((3, 3)))  # a, b and c for each row
    rate_noise: FloatArray = field(default_factory=lambda: np.zeros(3))  # one standard deviation, at ℓ = 1
    loudness: FloatArray = field(default_factory=lambda: np.zeros((3, 2)))  # ℓ = 1 + this · (|ṽ|, |ω̃|)
    freedom: float = np.inf  # how many independent windows the straying rests on
    delay_ticks: int = 0
    lag_s: float = 0.0

    @classmethod
    def usual(cls) -> "OdometryModel":
        covariances = np.array([np.diag(row**2) for row in USUAL_SPREAD])
        return cls(AS_LOGGED, covariances, USUAL_STRAYING, USUAL_RATE_NOISE, freedom=4.0)


class Inputs:
    """Logged speeds and turn rates by tick, to be summed over any stretch. A gap counts as standing still."""

    def __init__(self, by_tick: FloatArray) -> None:
        self._by_tick = np.nan_to_num(by_tick)
        self._totals: dict[float, FloatArray] = {}

    def between(
        self, start: IntArray, end: IntArray, delay_ticks: int | IntArray, lag_s: float
    ) -> FloatArray:
        """The integrals of ṽ, ω̃, 1, |ṽ| and |ω̃| from tick to tick, which read nothing after `end`."""
        if lag_s not in self._totals:
            response = (
                np.exp(-np.arange(LAG_REACH * lag_s / TICK_S) * TICK_S / lag_s) if lag_s else np.ones(1)
            )
            lagged = np.column_stack(
                [np.convolve(each, response / response.sum())[: len(each)] for each in self._by_tick.T]
            )
            columns = np.column_stack([lagged, np.ones(len(lagged)), np.abs(lagged)])
            self._totals[lag_s] = np.pad(np.cumsum(columns, axis=0) * TICK_S, ((1, 0), (0, 0)))
        totals = self._totals[lag_s]
        sums = totals[np.maximum(end - delay_ticks, 0)] - totals[np.maximum(start - delay_ticks, 0)]
        sums[..., CONSTANT] = (end - start) * TICK_S
        return sums


def mean_loudness(sums: FloatArray, loudness: FloatArray) -> FloatArray:
    """ℓ over each stretch of `Inputs.between`, for each row of `loudness`."""
    return 1 + (sums[..., 3:] / np.maximum(sums[..., CONSTANT, None], TICK_S)) @ loudness.T
