"""Putting streams onto the 100 Hz ticks that decoding and mirrors work on.

Nothing here bridges a gap or a bad sample: where one would be needed, the result is NaN.
"""

import numpy as np

from .arrays import BoolArray, FloatArray
from .signals import Span, Stream, longest_step_s

TICK_HZ = 100
TICK_S = 1 / TICK_HZ
SAME_TIME_S = 1e-5  # a sample that is meant to lie on a tick may be written a rounding error late


def tick_times_s(duration_s: float) -> FloatArray:
    return np.arange(int((duration_s + SAME_TIME_S) * TICK_HZ) + 1) / TICK_HZ


def _newest(stream: Stream, times_s: FloatArray) -> tuple[np.ndarray, FloatArray]:
    """The index of the newest sample at each time, and its age, which is NaN if it is missing or stale."""
    index = np.searchsorted(stream.time_s, times_s + SAME_TIME_S, side="right") - 1
    age_s = np.maximum(times_s - stream.time_s[index], 0.0)
    return index, np.where((index >= 0) & (age_s <= longest_step_s(stream.step_s)), age_s, np.nan)


def latest(stream: Stream, signal: str, times_s: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The newest sample at each time, and its age in seconds as a column. Reads only the past."""
    index, age_s = _newest(stream, times_s)
    return stream[signal][index] + 0 * age_s[:, None], age_s[:, None]


def mean_since_last_tick(stream: Stream, signal: str, times_s: FloatArray) -> FloatArray:
    """The mean of the samples that arrived during each tick, or else the newest. Reads only the past."""
    values = stream[signal].astype(np.float64)
    index, age_s = _newest(stream, times_s)
    first = np.minimum(
        np.searchsorted(stream.time_s, times_s - TICK_S + SAME_TIME_S, side="right"), index
    ).clip(0)
    edges = np.column_stack([first, index.clip(0) + 1]).ravel()
    sums = np.add.reduceat(np.vstack([values, values[-1:]]), edges)[::2]
    return sums / (np.maximum(index - first, 0) + 1 + 0 * age_s)[:, None]


def mean_until_next_tick(stream: Stream, signal: str, times_s: FloatArray) -> FloatArray:
    """The mean over each coming tick of a signal that holds its value between samples."""
    parts = 5
    held = (latest(stream, signal, times_s + part * TICK_S / parts)[0] for part in range(parts))
    return sum(held, np.zeros(1)) / parts


def neighbours(stream: Stream, signal: str, times_s: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The samples before and after each time, and how far between them it lies. Reads the future."""
    before, age_s = _newest(stream, times_s)
    after = np.where(age_s > SAME_TIME_S, np.minimum(before + 1, len(stream.time_s) - 1), before)
    apart_s = stream.time_s[after] - stream.time_s[before]
    bracketed = (age_s <= SAME_TIME_S) | ((apart_s > 0) & (apart_s <= longest_step_s(stream.step_s)))
    fraction = np.where(bracketed, age_s / np.maximum(apart_s, SAME_TIME_S), np.nan)
    return stream[signal][before], stream[signal][after], fraction[:, None]


def interpolated(stream: Stream, signal: str, times_s: FloatArray) -> FloatArray:
    before, after, fraction = neighbours(stream, signal, times_s)
    return before + fraction * (after - before)


def all_within(flags: BoolArray, first: np.ndarray, last: np.ndarray) -> BoolArray:
    """Whether `flags` is true from each `first` to its `last` inclusive. Beyond either end it is false."""
    misses = np.concatenate([[0], np.cumsum(~flags)])
    inside = (first >= 0) & (last < len(flags))
    return inside & (misses[(last + 1).clip(0, len(flags))] == misses[first.clip(0, len(flags))])


def last_true(flags: BoolArray) -> np.ndarray:
    """At each index, the latest index so far where `flags` was true, or −1."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))


def spans_where(flags: BoolArray, times_s: FloatArray) -> list[Span]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return [Span(float(times_s[start]), float(times_s[end - 1])) for start, end in edges]
