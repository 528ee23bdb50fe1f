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
LEAST_LIKENESS = 0.9
SMALL_RATE_RAD_S = 0.3  # larger rates are compressed, so that a crash does not outweigh the flight


class Alignment(NamedTuple):
    """The log's time is offset_s + rate × the run's."""

    offset_s: float
    rate: float
    likeness: float  # how well the fine detail of the two agrees, up to 1
    overlap_s: float

    def run_time_s(self, log_time_s: FloatArray) -> FloatArray:
        return (log_time_s - self.offset_s) / self.rate


class Turning:
    """Body rates as their integral, which gives the mean over any stretch at any sampling rate."""

    def __init__(self, recording: Recording, whose: str) -> None:
        posed = next((name for name in ("mocap", "state") if recording.has(name, "attitude")), None)
        if recording.has("imu", "gyro"):
            stream = recording.streams["imu"]
            steps_s = np.diff(stream.time_s)[:, None]
            turns = (stream["gyro"][1:] + stream["gyro"][:-1]) / 2 * steps_s
        elif posed:
            stream = recording.streams[posed]
            steps_s = np.diff(stream.time_s)[:, None]
            turns = turn_between(stream["attitude"][:-1], stream["attitude"][1:])
        else:
            raise InputError(
                f"{whose} has neither a gyro nor an attitude to align by. Log the gyro next time."
            )
        # A radio loses packets all the time, and a few in a row hardly change a mean.
        longest_s = max(longest_step_s(stream.step_s), MEAN_WIDTH_S)
        is_bad = ~np.isfinite(turns).all(axis=1) | (steps_s[:, 0] > longest_s)
        self.time_s, self.step_s = stream.time_s, stream.step_s
        self._angle = np.vstack([np.zeros(3), np.cumsum(np.where(is_bad[:, None], 0, turns), axis=0)]).T
        self._bad = np.append(0, np.cumsum(is_bad))

    def means(self, time_s: FloatArray, width_s: float) -> FloatArray:
        """About each time; NaN where samples are missing."""
        ends_s = np.stack([time_s - width_s / 2, time_s + width_s / 2])
        bad = np.diff(np.interp(ends_s, self.time_s, self._bad, np.nan, np.nan), axis=0)[0]
        turned = [np.diff(np.interp(ends_s, self.time_s, angle), axis=0)[0] for angle in self._angle]
        return np.where(bad[:, None] == 0, np.transpose(turned) / width_s, np.nan)

    def detail(self, time_s: FloatArray, width_s: float) -> FloatArray:
        """Without the slow part, which holds a gyro's bias and which two flights of one trial share."""
        slow = self.means(time_s, max(DETAIL_WIDTH_S, 4 * width_s))
        return np.arcsinh((self.means(time_s, width_s) - slow) / SMALL_RATE_RAD_S)


def align(run: Recording, log: Recording) -> Alignment:
    """Refuses a log of another flight."""
    ours, theirs = Turning(run, "the run"), Turning(log, "the log")
    width_s = max(MEAN_WIDTH_S, 2 * ours.step_s, 2 * theirs.step_s)
    fits = [_refined(ours, theirs, width_s, *guess) for guess in _guesses(ours, theirs, width_s)]
    fits = [fit for fit in fits if fit.overlap_s >= SHORTEST_OVERLAP_S]
    best = max(fits, key=lambda fit: fit.likeness, default=None)
    if best is None:
        raise InputError(
            f"the log and the run share less than {SHORTEST_OVERLAP_S:g} s in which the vehicle moves, so they "
            "cannot be aligned. Import the log on its own."
        )
    if best.likeness < LEAST_LIKENESS:
        raise InputError(
            f"the log is not of this flight: at best, its body rates agree with the run's to {best.likeness:.2f}, "
            f"and one flight's agree to {LEAST_LIKENESS} or more. Check the run, or import the log on its own."
        )
    return best


def _guesses(ours: Turning, theirs: Turning, width_s: float) -> list[tuple[float, float, float]]:
    """The run's and the log's times of one moment, and the rate. Either may start first, or be the shorter."""
    guesses = _matches(ours, theirs, width_s)
    return guesses + [(run_s, log_s, 1 / rate) for log_s, run_s, rate in _matches(theirs, ours, width_s)]


def _matches(sought: Turning, within: Turning, width_s: float) -> list[tuple[float, float, float]]:
    """Where the liveliest stretch of one recording lies in the other."""
    own_s, other_s = (np.arange(each.time_s[0], each.time_s[-1], GRID_S) for each in (sought, within))
    count = min(round(SEARCH_WINDOW_S / GRID_S), len(own_s), len(other_s))
    if count * GRID_S < SHORTEST_OVERLAP_S:
        return []
    energy = np.cumsum(np.append(0, np.nan_to_num(np.linalg.norm(sought.detail(own_s, width_s), axis=1))))
    middle_s = own_s[np.argmax(energy[count:] - energy[:-count]) + count // 2]
    other = np.nan_to_num(within.detail(other_s, width_s))
    size = 1 << (len(other) + count).bit_length()
    spectrum = np.fft.rfft(other, size, axis=0)
    power = np.cumsum(np.pad(np.sum(other**2, axis=1), (count, count - 1)))
    power = power[count:] - power[:-count]
    scores = np.zeros((len(RATES), len(power)))
    for row, rate in enumerate(RATES):
        window = sought.detail(middle_s + (np.arange(count) - count // 2) * GRID_S / rate, width_s)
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
        wanted = ours.detail(run_s + near_s, width_s)
        for _ in range(5):
            at_s, nudge_s = log_s + rate * near_s, width_s / 4
            misfit = wanted - theirs.detail(at_s, width_s)
            slope = (
                (theirs.detail(at_s + nudge_s, width_s) - theirs.detail(at_s - nudge_s, width_s))
                / nudge_s
                / 2
            )
            known = np.isfinite(misfit + slope)
            if not known.any():
                return Alignment(0.0, 1.0, 0.0, 0.0)
            design = np.stack([slope[known], (slope * near_s[:, None])[known]], axis=1)
            step = np.linalg.lstsq(design, misfit[known])[0]
            log_s, rate = log_s + step[0], float(np.clip(rate + step[1], RATES[0] - 0.01, RATES[-1] + 0.01))
        likeness, overlap_s = _likeness(wanted, theirs.detail(log_s + rate * near_s, width_s))
        if reach_s >= whole_s or likeness < LEAST_LIKENESS / 2:
            return Alignment(float(log_s - rate * run_s), rate, likeness, overlap_s)


def _likeness(ours: FloatArray, theirs: FloatArray) -> tuple[float, float]:
    """The median agreement of each second in which the vehicle moves, and how many such seconds there are.

    The median, since the few large manoeuvres of a trial look alike in every flight of it.
    """
    known = np.isfinite(ours + theirs).all(axis=1)
    second = (np.arange(known.sum()) * GRID_S).astype(int)
    shared = np.bincount(second, np.sum(2 * ours[known] * theirs[known], axis=1))
    power = np.bincount(second, np.sum(ours[known] ** 2 + theirs[known] ** 2, axis=1))
    moves = power > max(np.quantile(power, 0.9) / 100, 1e-9) if len(power) else np.zeros(0, bool)
    return (float(np.median(shared[moves] / power[moves])), float(moves.sum())) if moves.any() else (0.0, 0.0)
