"""From a simulated flight's true signals to what a real log would hold."""

import itertools

import numpy as np

from ..core.arrays import FloatArray
from ..core.seeds import log_uniform
from ..quadrotor.fleet import channel_rows
from ..quadrotor.parameters import Dynamics

MEASURED_SPEED_SHARE = 0.2
STRANGE_SHARE = 0.06
WATCHED_ROWS = channel_rows(["gyro", "accel", "motor_command", "rotor_speed"])


class Loggers:
    """What logging does to the 500 Hz signals: fewer samples, speeds in place of commands, and skew."""

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self._rng = rng
        by_rate = np.array(
            [[1, 1, 1, 1, 1], [1, 0, 1, 0, 1], [0, 1, 0, 1, 0], [0, 0, 0, 0, 1], [0, 0, 0, 0, 1]]
        )
        kind = rng.choice(len(by_rate), count, p=[0.45, 0.08, 0.07, 0.28, 0.12])  # 500, 250, 200, 100, 50 Hz
        self._weights = (by_rate / by_rate.sum(axis=1, keepdims=True))[kind].T[:, None].astype(np.float32)
        self._slow = kind == 4
        self.measured = rng.random(count) < MEASURED_SPEED_SHARE
        self._speed_noise = (log_uniform(rng, 3e-4, 1e-2, count) * self.measured).astype(np.float32)
        # Signals that reach a log by different routes are smoothed and late by different amounts.
        skewed = np.where(self.measured, 0.7, 0.3 * (kind >= 3)) > rng.random(count)
        self._staleness = np.repeat(rng.uniform(0, 0.6, (3, count)) * skewed, [3, 3, 4], axis=0).astype(
            np.float32
        )
        self._logged: FloatArray | None = None

    def sample(self, tick: int, frames: FloatArray) -> FloatArray:
        """One 100 Hz sample of gyro, accel and motors, (column, vehicle), from five simulator steps."""
        mean = (frames * self._weights).sum(axis=0)
        speeds = mean[10:] + self._speed_noise * self._rng.standard_normal(mean[10:].shape, np.float32)
        fresh = np.concatenate([mean[:6], np.where(self.measured, speeds, mean[6:10])])
        if self._logged is not None:
            fresh += (self._logged - fresh) * np.maximum(self._staleness, self._slow * np.float32(tick % 2))
        self._logged = fresh
        return fresh


class Mistakes:
    """Logs that no vehicle of the population gives: motors or axes mixed up, or far too much thrust.

    A network gives confident nonsense for what it has never seen, so it is shown these and taught to say so.
    """

    def __init__(self, dynamics: Dynamics, rng: np.random.Generator) -> None:
        count = len(dynamics)
        self.strange = rng.random(count) < STRANGE_SHARE
        kind = np.where(self.strange, rng.integers(1, 5, count), 0)
        other_orders = np.array(list(itertools.permutations(range(4)))[1:])
        self._rows, self._gains = np.tile(np.arange(10)[:, None], count), np.ones((10, count), np.float32)
        self._rows[6:] = np.where(kind == 1, 6 + rng.choice(other_orders, count).T, self._rows[6:])
        self._rows[:6] = np.where(kind == 2, np.array([1, 0, 2, 4, 3, 5])[:, None], self._rows[:6])
        self._gains[:3] = np.where(
            kind == 3, rng.choice([(1, -1, -1), (1, -1, 1), (-1, -1, 1), (-1, 1, 1)], count).T, 1
        )
        excess = log_uniform(rng, 10.0, 30.0, count) / dynamics.thrust_to_weight
        self._gains[6:] = np.where(kind == 4, excess ** (-1 / (2 - dynamics.thrust_linearity)), 1)

    def spoil(self, logged: FloatArray) -> FloatArray:
        return np.take_along_axis(logged, self._rows, axis=0) * self._gains
