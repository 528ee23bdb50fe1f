"""Samples on an autopilot's own clock: putting them in order, and joining those of different messages."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.signals import longest_step_s

SAME_STEP_S = 0.002  # what one pass of the autopilot's loop logs is stamped over about this long
WILD_STEP_S = 60.0
FEWEST_AFTER_WILD_STEP = 5


@dataclass(frozen=True)
class Series:
    time_s: FloatArray
    values: np.ndarray  # time is the first axis

    def __getitem__(self, chosen: np.ndarray) -> "Series":
        return Series(self.time_s[chosen], self.values[chosen])

    @property
    def step_s(self) -> float:
        return float(np.median(np.diff(self.time_s))) if len(self.time_s) > 1 else np.inf

    def in_order(self) -> "Series":
        """Without repeats, and without samples whose times contradict their neighbours'."""
        series = self
        if not (np.diff(self.time_s) > 0).all() or not np.isfinite(self.time_s).all():
            series = series[np.isfinite(self.time_s) & (np.diff(self.time_s, prepend=np.nan) != 0)]
            if (np.diff(series.time_s) <= 0).any():
                series = series[_longest_rising(series.time_s)]
        stretch = np.cumsum(np.diff(series.time_s, prepend=series.time_s[:1]) > WILD_STEP_S)
        if stretch.any():
            series = series[np.bincount(stretch)[stretch] >= FEWEST_AFTER_WILD_STEP]
        return series

    def newest(self, times_s: FloatArray) -> tuple[np.ndarray, FloatArray]:
        """The index of the newest sample at each time, and its age as a column: NaN if it is stale."""
        index = np.searchsorted(self.time_s, times_s + SAME_STEP_S) - 1
        age_s = times_s - self.time_s[index]
        is_fresh = (index >= 0) & (age_s <= longest_step_s(min(self.step_s, 1.0)))
        return index, np.where(is_fresh, age_s, np.nan)[:, None]

    def held(self, times_s: FloatArray) -> FloatArray:
        index, age_s = self.newest(times_s)
        return self.values[index] + 0 * age_s

    def last_said(self, times_s: FloatArray) -> np.ndarray:
        """For a state that is logged only now and then. Before its first sample, that sample."""
        return self.values[(np.searchsorted(self.time_s, times_s, side="right") - 1).clip(0)]


def carried(motion: Series, times_s: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Position and velocity, carried from their newest sample to each time. Reads only the past."""
    position, velocity = motion.values[:, :3], motion.values[:, 3:]
    steps_s = np.diff(motion.time_s, prepend=-np.inf)[:, None]
    acceleration = np.nan_to_num(np.diff(velocity, axis=0, prepend=velocity[:1]) / steps_s)
    index, age_s = motion.newest(times_s)
    gain = acceleration[index] * age_s
    return position[index] + (velocity[index] + gain / 2) * age_s, velocity[index] + gain


def _longest_rising(times_s: FloatArray) -> np.ndarray:
    """The indices of the most samples whose times rise."""
    ends: list[float] = []  # the lowest last time of a rising choice of each length
    lengths = []
    for time_s in times_s.tolist():
        length = bisect_left(ends, time_s)
        ends[length : length + 1] = [time_s]
        lengths.append(length)
    chosen, wanted = [], len(ends) - 1
    for index in range(len(lengths) - 1, -1, -1):
        if lengths[index] == wanted:
            chosen.append(index)
            wanted -= 1
    return np.array(chosen[::-1], np.int64)
