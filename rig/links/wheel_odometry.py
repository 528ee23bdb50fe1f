"""Between a rover's wheels and its motion: odometry that never leaps, and commands that they can follow.

Counters are cumulative, so a doubtful reading can be passed over at no loss: the next good one covers it.
"""

import itertools
import math
from collections import Counter, deque
from typing import NamedTuple

from ...models.rover.vehicle_file import Rover
from .link import DriveSetpoint, Sample

Pair = tuple[float, float]  # left and right
STANDSTILL = DriveSetpoint(0.0, 0.0)

# How far a rim may stray from a straight line through two earlier readings.
SLACK_M, SLACK_TICKS, TIMING_SLACK_S, USUAL_ACCELERATION_M_S2 = 0.001, 2, 0.005, 3.0
PATIENCE_READINGS, LENIENCY = 2.5, 2.5  # with none believed for so long, it may stray this much further
MOST_DOUBTED = 4
GYRO_READINGS = 8  # of a longer gap, only the wheels can tell
OVERSPEED = 1.5
STILL_FOR_S = 0.15  # wheels that have not turned for so long have stopped
LATEST_REPLY_S = 0.5
RESTARTED_FOR_S = 0.25  # a counter that was zeroed has run for no longer when we first see it
LONGEST_BRIDGE_S = 0.1  # across a restart, the wheels are taken to have kept their rate for so long


class _Reading(NamedTuple):
    time_s: float
    counts: Pair


class WheelOdometry:
    """Believes a reading only if it lies in line with two recent ones, which a garbled one does not.

    A believed reading that no wheel could have reached means that the counters have restarted.
    """

    def __init__(
        self, rover: Rover, count_rad: Pair, period_s: float, modulus: int | None, bad_input: Counter[str]
    ) -> None:
        self.angles_rad: Pair = (0.0, 0.0)
        self.moved_s = -math.inf  # when a wheel was last seen to turn
        self._rover, self._count_rad, self._period_s = rover, count_rad, period_s
        self._modulus, self._bad_input = modulus, bad_input
        self._count_m = max(rad * radius for rad, radius in zip(count_rad, rover.wheel_radius_m, strict=True))
        self._top_rate = rover.top_speed_m_s / self._count_m  # counts a second, as are all rates here
        self._slack = SLACK_TICKS + (SLACK_M + USUAL_ACCELERATION_M_S2 * period_s**2) / self._count_m
        self._recent: deque[_Reading] = deque(maxlen=MOST_DOUBTED)
        self._believed: _Reading | None = None
        self._doubted: deque[_Reading] = deque(maxlen=100)
        self._rates: Pair = (0.0, 0.0)
        self._rested_rad: Pair = (0.0, 0.0)
        self._gyro: deque[float] = deque(maxlen=1000)

    def add_gyro(self, rate_rad_s: float) -> None:
        """Readings since the last sample are averaged into the next."""
        if math.isfinite(rate_rad_s):
            self._gyro.append(rate_rad_s)

    def take(self, time_s: float, arrival_s: float, counts: Pair) -> Sample | None:
        if self._recent and time_s - self._recent[-1].time_s < self._period_s / 4:
            return None  # it was held up with the one before, and its time means nothing
        reading, last = _Reading(time_s, counts), self._believed
        witness = self._witness(reading)
        steps = self._steps(last, witness, reading) if last and witness else None
        self._recent.append(reading)
        if witness is None or (last and steps is None):
            self._doubted.append(reading)
            return None
        self._believed = reading
        sample = last and steps and self._sample(last.time_s, time_s, arrival_s, steps)
        self._doubted.clear()
        self._gyro.clear()
        return sample

    def _witness(self, reading: _Reading) -> _Reading | None:
        """The earlier of two readings that bear this one out."""
        pairs = list(itertools.combinations(self._recent, 2))[::-1]
        waited_s = reading.time_s - self._believed.time_s if self._believed else 0.0
        leniency = LENIENCY if waited_s > PATIENCE_READINGS * self._period_s else 1.0
        for first, second in pairs:
            if self._is_in_line(first, second, reading, leniency):
                return first
        if len(self._doubted) >= MOST_DOUBTED:  # a line with erratic delays must still give odometry
            first, second = pairs[0]
            if self._is_within_reach(first, second) and self._is_within_reach(second, reading):
                return first
        return None

    def _steps(self, last: _Reading, witness: _Reading, reading: _Reading) -> Pair | None:
        """How far each wheel has turned, in counts. None while a leap may yet prove to be garbling."""
        earliest = witness if witness.time_s > last.time_s else reading
        if self._was_zeroed(last, earliest):
            return self._bridge("resets", last, earliest, reading)
        if not self._is_within_reach(last, earliest, LATEST_REPLY_S):
            # A lost last digit garbles readings so that they lie in line, and that can happen three times.
            since = [*self._recent, reading]
            lasts = all(itertools.starmap(self._is_within_reach, itertools.pairwise(since)))
            return (
                self._bridge("leaps", last, since[0], reading)
                if lasts and since[0].time_s > last.time_s
                else None
            )
        self._bad_input.update(
            "leaps" for each in self._doubted if not self._is_on_the_way(last, each, reading)
        )
        steps = self._between(last, reading)
        if self._modulus:
            pairs = zip(last.counts, reading.counts, strict=True)
            self._bad_input.update("wraps" for old, new in pairs if abs(new - old) > self._modulus / 2)
        return steps

    def _bridge(self, kind: str, last: _Reading, restart: _Reading, reading: _Reading) -> Pair:
        self._bad_input[kind] += 1
        bridge_s = min(restart.time_s - last.time_s, LONGEST_BRIDGE_S)
        left, right = self._between(restart, reading)
        return left + self._rates[0] * bridge_s, right + self._rates[1] * bridge_s

    def _sample(self, from_s: float, time_s: float, arrival_s: float, steps: Pair) -> Sample:
        span_s, (left, right) = time_s - from_s, steps
        self._rates = left / span_s, right / span_s
        left_rad, right_rad = left * self._count_rad[0], right * self._count_rad[1]
        self.angles_rad = self.angles_rad[0] + left_rad, self.angles_rad[1] + right_rad
        # An encoder that rests on an edge flickers by one count.
        if math.dist(self.angles_rad, self._rested_rad) > 1.5 * max(self._count_rad):
            self.moved_s, self._rested_rad = time_s, self.angles_rad
        speed_m_s, turn_rate_rad_s = self._rover.motion(left_rad / span_s, right_rad / span_s)
        gyro_rad_s = sum(self._gyro) / len(self._gyro) if self._gyro else math.nan
        if self._gyro and span_s <= GYRO_READINGS * self._period_s:
            turn_rate_rad_s = gyro_rad_s - self._rover.gyro_bias_rad_s
        return Sample(
            "odometry", time_s, arrival_s, (speed_m_s, turn_rate_rad_s, *self.angles_rad, gyro_rad_s)
        )

    def _between(self, earlier: _Reading, later: _Reading) -> Pair:
        left, right = later.counts[0] - earlier.counts[0], later.counts[1] - earlier.counts[1]
        if self._modulus:
            return math.remainder(left, self._modulus), math.remainder(right, self._modulus)
        return left, right

    def _is_in_line(self, first: _Reading, second: _Reading, third: _Reading, leniency: float = 1.0) -> bool:
        span_s, ahead_s = second.time_s - first.time_s, third.time_s - second.time_s
        return all(
            abs(step - earlier / span_s * ahead_s)
            <= leniency * (self._slack + TIMING_SLACK_S * min(abs(earlier) / span_s, self._top_rate))
            for earlier, step in zip(self._between(first, second), self._between(second, third), strict=True)
        )

    def _is_on_the_way(self, first: _Reading, middle: _Reading, last: _Reading) -> bool:
        """As a true reading is, however sharply the speed changed."""
        return all(
            min(whole, 0.0) - self._slack <= part <= max(whole, 0.0) + self._slack
            for part, whole in zip(self._between(first, middle), self._between(first, last), strict=True)
        )

    def _is_within_reach(self, earlier: _Reading, later: _Reading, late_by_s: float = 0.0) -> bool:
        rate = max(map(abs, self._rates))
        reach = OVERSPEED * max(self._top_rate, rate) * (later.time_s - earlier.time_s) + rate * late_by_s
        return max(map(abs, self._between(earlier, later))) <= self._slack + reach

    def _was_zeroed(self, last: _Reading, reading: _Reading) -> bool:
        """Whether a start from zero explains it far better than rolling on, or stopping, does."""
        span_s = reading.time_s - last.time_s
        unexplained = max(
            max(step - max(rate * span_s, 0.0), min(rate * span_s, 0.0) - step)
            for step, rate in zip(self._between(last, reading), self._rates, strict=True)
        )
        from_zero = max(map(abs, reading.counts))
        return from_zero <= self._top_rate * RESTARTED_FOR_S and unexplained > self._slack + 2 * from_zero


def rim_speed_m_s(motion: DriveSetpoint, rover: Rover) -> float:
    """Of the faster wheel."""
    return abs(motion.speed_m_s) + abs(motion.turn_rate_rad_s) * rover.track_width_m / 2


def within_limits(setpoint: DriveSetpoint, rover: Rover, top_speed_m_s: float = math.inf) -> DriveSetpoint:
    """Slowed along the same arc until the body and both rims keep to their top speeds. NaN means stop."""
    speed_m_s, turn_rate_rad_s = setpoint
    rim_m_s = rim_speed_m_s(setpoint, rover)
    if not math.isfinite(rim_m_s):
        return STANDSTILL
    excess = max(rim_m_s / rover.top_speed_m_s, abs(speed_m_s) / top_speed_m_s, 1.0)
    return DriveSetpoint(speed_m_s / excess, turn_rate_rad_s / excess)
