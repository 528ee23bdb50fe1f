"""Fitting the offset and the rate of one recording's clock to another's, from how the vehicle turned."""

from typing import NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.rotations import turn_between
from ...models.core.signals import Recording, longest_step_s

GRID_S = 0.02
RATES = 1 + np.arange(-10, 11) * 0.002  # a slow Crazyflie's is 1.2% off
SEARCH_WINDOW_S = 16.0  # over which the nearest of `RATES` drifts by under a grid step
CANDIDATES = 6  # a trial may repeat its manoeuvres
SHORTEST_OVERLAP_S = 3.0
MEAN_WIDTH_S, DETAIL_WIDTH_S = 0.06, 0.4
LEAST_LIKENESS = 0.4
# How many times the usual width a mean is → the share of power by which one flight's records may differ
MOST_UNEXPLAINED = {1: 0.025, 4: 0.006}
NOISE_MARGIN = 1.5
SMALL_RATE_RAD_S = 0.3  # larger rates are compressed, so that a crash does not outweigh the flight
_FIX = "Check the run, or import the log on its own."


class Alignment(NamedTuple):
    """The log's time is offset_s + rate × the run's."""

    offset_s: float
    rate: float
    likeness: float  # how well the fine detail of the two agrees, up to 1
    overlap_s: float

    def run_time_s(self, log_time_s: FloatArray) -> FloatArray:
        return (log_time_s - self.offset_s) / self.rate


class Turning:
    """Body rates and their integral, which gives the mean over any stretch at any sampling rate."""

    def __init__(self, time_s: FloatArray, rates: FloatArray) -> None:
        steps_s = np.diff(time_s)
        self.time_s, self.rates, self.step_s = time_s, rates, float(np.median(steps_s))
        turns = (rates[1:] + rates[:-1]) / 2 * steps_s[:, None]
        # A radio loses packets all the time, and a few in a row hardly change a mean.
        is_bad = ~np.isfinite(turns).all(axis=1) | (steps_s > max(longest_step_s(self.step_s), MEAN_WIDTH_S))
        self._angle = np.vstack(
            [np.zeros(3), np.cumsum(np.where(is_bad[:, None], 0, turns), axis=0)]
        ).T.copy()
        self._bad = np.append(0.0, np.cumsum(is_bad))

    def means(self, time_s: FloatArray, width_s: float) -> FloatArray:
        """About each time; NaN where samples are missing."""
        ends_s = np.stack([time_s - width_s / 2, time_s + width_s / 2])
        bad = np.diff(np.interp(ends_s, self.time_s, self._bad, np.nan, np.nan), axis=0)[0]
        turned = [np.diff(np.interp(ends_s, self.time_s, angle), axis=0)[0] for angle in self._angle]
        return np.where(bad[:, None] == 0, np.transpose(turned) / width_s, np.nan)

    def detail(self, time_s: FloatArray, width_s: float) -> FloatArray:
        """Without the slow part, which holds a gyro's bias and which two flights of one trial share."""
        return self.means(time_s, width_s) - self.means(time_s, max(DETAIL_WIDTH_S, 4 * width_s))

    def softened(self, time_s: FloatArray, width_s: float) -> FloatArray:
        return np.arcsinh(self.detail(time_s, width_s) / SMALL_RATE_RAD_S)


def align(run: Recording, log: Recording) -> Alignment:
    """Refuses a log of another flight."""
    ours, theirs = _turning(run, "the run"), _turning(log, "the log")
    width_s = max(MEAN_WIDTH_S, 2 * ours.step_s, 2 * theirs.step_s)
    fits = [_refined(ours, theirs, width_s, *guess) for guess in _guesses(ours, theirs, width_s)]
    fits = [fit for fit in fits if fit.overlap_s >= SHORTEST_OVERLAP_S]
    best = max(fits, key=lambda fit: fit.likeness, default=None)
    if best is None:
        raise InputError(
            f"nowhere do the log and the run show the same movement for {SHORTEST_OVERLAP_S:g} s, so it is "
            f"of another flight, or too short. {_FIX}"
        )
    if best.likeness < LEAST_LIKENESS:
        raise InputError(f"the log is of another flight: its body rates match the run's nowhere. {_FIX}")
    # Rates from a tracked attitude have errors of their own, which would hide those of another flight.
    if run.has("imu", "gyro") and log.has("imu", "gyro"):
        moved = Turning(best.run_time_s(theirs.time_s), theirs.rates)
        for widening, most in MOST_UNEXPLAINED.items():
            if (unexplained := _unexplained(ours, moved, widening * width_s)) > most:
                raise InputError(
                    "the log is of another flight, though a similar one: its body rates differ from the "
                    f"run's by {unexplained**0.5:.0%} beyond their noise. {_FIX}"
                )
    return best


def _turning(recording: Recording, whose: str) -> Turning:
    for name, signal in (("imu", "gyro"), ("mocap", "attitude"), ("state", "attitude")):
        if recording.has(name, signal) and len(recording.streams[name].time_s) > 2:
            time_s, values = recording.streams[name].time_s, recording.streams[name][signal]
            if signal == "gyro":
                return Turning(time_s, values)
            rates = turn_between(values[:-1], values[1:]) / np.diff(time_s)[:, None]
            return Turning((time_s[1:] + time_s[:-1]) / 2, rates)
    raise InputError(f"{whose} has neither a gyro nor an attitude to align by. Log the gyro next time.")


def _guesses(ours: Turning, theirs: Turning, width_s: float) -> list[tuple[float, float, float]]:
    """The run's and the log's times of one moment, and the rate. Either may start first."""
    guesses = _matches(ours, theirs, width_s)
    return guesses + [(run_s, log_s, 1 / rate) for log_s, run_s, rate in _matches(theirs, ours, width_s)]


def _matches(sought: Turning, within: Turning, width_s: float) -> list[tuple[float, float, float]]:
    """Where the liveliest stretch of one recording lies in the other."""
    own_s, other_s = (np.arange(each.time_s[0], each.time_s[-1], GRID_S) for each in (sought, within))
    count = min(round(SEARCH_WINDOW_S / GRID_S), len(own_s), len(other_s))
    if count * GRID_S < SHORTEST_OVERLAP_S:
        return []
    energy = np.cumsum(np.append(0, np.nan_to_num(np.linalg.norm(sought.softened(own_s, width_s), axis=1))))
    middle_s = own_s[np.argmax(energy[count:] - energy[:-count]) + count // 2]
    other = np.nan_to_num(within.softened(other_s, width_s))
    size = 1 << (len(other) + count).bit_length()
    spectrum = np.fft.rfft(other, size, axis=0)
    power = np.cumsum(np.pad(np.sum(other**2, axis=1), (count, count - 1)))
    power = power[count:] - power[:-count]
    scores = np.zeros((len(RATES), len(power)))
    for row, rate in enumerate(RATES):
        window = sought.softened(middle_s + (np.arange(count) - count // 2) * GRID_S / rate, width_s)
        kernel = np.fft.rfft(np.nan_to_num(window)[::-1], size, axis=0)
        products = np.fft.irfft(np.sum(spectrum * kernel, axis=1), size)[: len(power)]
        scores[row] = products / (power + np.nansum(window**2) + 1e-12)
    best, matches = scores.max(axis=0), []
    for _ in range(CANDIDATES):
        end = int(np.argmax(best))
        at_s = other_s[0] + (end - (count - 1) + count // 2) * GRID_S
        matches.append((middle_s, at_s, RATES[np.argmax(scores[:, end])]))
        best[max(end - 10, 0) : end + 10] = -np.inf
    return matches


def _refined(
    ours: Turning, theirs: Turning, width_s: float, run_s: float, log_s: float, rate: float
) -> Alignment:
    """Gauss-Newton steps, over a stretch that doubles as the rate gets surer."""
    since_s = np.arange(ours.time_s[0], ours.time_s[-1], GRID_S) - run_s
    reach_s, whole_s = SEARCH_WINDOW_S / 4, np.abs(since_s).max()
    while True:
        reach_s *= 2
        near_s = since_s[np.abs(since_s) <= reach_s]
        wanted = ours.softened(run_s + near_s, width_s)
        for _ in range(5):
            at_s, nudge_s = log_s + rate * near_s, width_s / 4
            misfit = wanted - theirs.softened(at_s, width_s)
            slope = (
                (theirs.softened(at_s + nudge_s, width_s) - theirs.softened(at_s - nudge_s, width_s))
                / nudge_s
                / 2
            )
            known = np.isfinite(misfit + slope)
            if not known.any():
                return Alignment(0.0, 1.0, 0.0, 0.0)
            design = np.stack([slope[known], (slope * near_s[:, None])[known]], axis=1)
            step = np.linalg.lstsq(design, misfit[known])[0]
            log_s, rate = log_s + step[0], float(np.clip(rate + step[1], RATES[0] - 0.01, RATES[-1] + 0.01))
        likeness, overlap_s = _likeness(wanted, theirs.softened(log_s + rate * near_s, width_s))
        if reach_s >= whole_s or likeness < LEAST_LIKENESS / 2:
            return Alignment(float(log_s - rate * run_s), rate, likeness, overlap_s)


def _likeness(ours: FloatArray, theirs: FloatArray) -> tuple[float, float]:
    return _usual_share(2 * ours * theirs, ours**2 + theirs**2)


def _unexplained(ours: Turning, theirs: Turning, width_s: float) -> float:
    """The share of the detail's power by which the two differ, beyond what noise would give.

    Two records of one gyro differ by white noise, such as vibration that is caught at other moments. Two
    flights of one trial differ smoothly.
    """
    slow, fast = (ours, theirs) if ours.step_s >= theirs.step_s else (theirs, ours)
    time_s = slow.time_s
    apart = slow.rates - np.transpose([np.interp(time_s, fast.time_s, axis) for axis in fast.rates.T])
    grid_s = np.arange(time_s[0], time_s[-1], GRID_S)
    noise_power = Turning(time_s[1:-1], np.diff(apart, 2, axis=0) ** 2 / 6).means(grid_s, width_s)
    misfit = Turning(time_s, apart).detail(grid_s, width_s) ** 2
    beyond_noise = misfit - NOISE_MARGIN * noise_power * slow.step_s / width_s
    return _usual_share(beyond_noise, slow.detail(grid_s, width_s) ** 2 + fast.detail(grid_s, width_s) ** 2)[
        0
    ]


def _usual_share(part: FloatArray, power: FloatArray) -> tuple[float, float]:
    """The median share over the seconds in which the vehicle moves, and how many those are.

    The median, since the few large manoeuvres of a trial look alike in every flight of it.
    """
    known = np.isfinite(part + power).all(axis=1)
    second = (np.arange(known.sum()) * GRID_S).astype(int)
    part, power = (np.bincount(second, each[known].sum(axis=1)).astype(float) for each in (part, power))
    moves = power > max(np.quantile(power, 0.9) / 100, 1e-9) if len(power) else np.zeros(0, bool)
    return (float(np.median(part[moves] / power[moves])), float(moves.sum())) if moves.any() else (0.0, 0.0)
