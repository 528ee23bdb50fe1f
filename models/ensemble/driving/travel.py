"""How far a rover went: by its odometry, and by motion capture."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import FloatArray, intact
from ...core.signals import Stream
from ...core.timeline import SAME_TIME_S
from ...rover.motion import wrap
from ...rover.streams import HELD, poses_of

LONGEST_HOLD_S = 2.0  # of one sample of odometry; firmware stops the wheels after about as long
LONGEST_BRIDGED_S = 0.5  # of motion capture. A rover cannot stray far from a straight line meanwhile.


@dataclass(frozen=True, eq=False)
class Tally:
    """Running totals, such as distance and turn, which grow evenly between their times."""

    time_s: FloatArray
    totals: FloatArray  # (time, column)
    unknown_s: FloatArray  # a running total of the time that no sample accounts for

    @classmethod
    def of_steps(cls, time_s: FloatArray, steps: FloatArray, longest_s: float = LONGEST_HOLD_S) -> "Tally":
        """From the change between each time and the next, which is NaN where unknown."""
        apart_s = np.diff(time_s)
        known = intact(steps) & (apart_s <= longest_s)
        totals = np.cumsum(np.where(known[:, None], steps, 0.0), axis=0)
        return cls(time_s, np.pad(totals, ((1, 0), (0, 0))), np.append(0.0, np.cumsum(apart_s * ~known)))

    @classmethod
    def of_rates(cls, time_s: FloatArray, rates: FloatArray, held: bool) -> "Tally":
        """A rate holds until the next one, or else is the mean since the one before."""
        return cls.of_steps(time_s, (rates[:-1] if held else rates[1:]) * np.diff(time_s)[:, None])

    def between(self, start_s: FloatArray, end_s: FloatArray) -> FloatArray:
        """(..., column). NaN where any of that time is unaccounted for."""

        def change(total: FloatArray) -> FloatArray:
            return np.interp(end_s, self.time_s, total) - np.interp(start_s, self.time_s, total)

        inside = (start_s >= self.time_s[0] - SAME_TIME_S) & (end_s <= self.time_s[-1] + SAME_TIME_S)
        known = inside & (change(self.unknown_s) <= SAME_TIME_S)
        return np.stack([np.where(known, change(total), np.nan) for total in self.totals.T], axis=-1)


def speeds_of(stream: Stream) -> FloatArray:
    return np.column_stack([stream["speed"], stream["turn_rate"]])


def travel_of(stream: Stream, held: bool = False) -> Tally:
    """Distance and turn, from `odometry/` or `drive/`."""
    return Tally.of_rates(stream.time_s, speeds_of(stream), held or bool(stream.attributes.get(HELD)))


@dataclass(frozen=True, eq=False)
class Track:
    """The poses that were measured, with the heading unwrapped."""

    time_s: FloatArray
    poses: FloatArray

    @classmethod
    def of(cls, time_s: FloatArray, poses: FloatArray) -> "Track":
        known = intact(poses)
        return cls(time_s[known], np.column_stack([poses[known, :2], np.unwrap(poses[known, 2])]))

    @classmethod
    def of_stream(cls, stream: Stream) -> "Track":
        return cls.of(stream.time_s, poses_of(stream).astype(np.float64))

    def at(self, time_s: FloatArray) -> FloatArray:
        """Interpolated, so it reads the future. NaN in a long gap."""
        if len(self.time_s) < 2:
            return np.full((len(time_s), 3), np.nan)
        before = np.searchsorted(self.time_s, time_s + SAME_TIME_S, side="right") - 1
        is_bridged = np.diff(self.time_s, append=np.inf)[before] <= LONGEST_BRIDGED_S
        known = (before >= 0) & (is_bridged | (time_s - self.time_s[before] <= SAME_TIME_S))
        poses = np.column_stack([np.interp(time_s, self.time_s, each) for each in self.poses.T])
        return np.where(known[:, None], poses, np.nan)

    def travel(self) -> Tally:
        """Forward, leftward and turn, in the body's own axes."""
        return Tally.of_steps(self.time_s, body_steps(self.poses), LONGEST_BRIDGED_S)


def body_steps(poses: FloatArray) -> FloatArray:
    """Forward, leftward and turn from each pose to the next, along an arc."""
    steps = np.diff(poses, axis=0)
    steps[:, 2] = wrap(steps[:, 2])
    chord = (steps[:, 0] + 1j * steps[:, 1]) * np.exp(-1j * (poses[:-1, 2] + steps[:, 2] / 2))
    arc = chord * (1 / np.sinc(steps[:, 2] / (2 * np.pi)))
    return np.column_stack([arc.real, arc.imag, steps[:, 2]])
