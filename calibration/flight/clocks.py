"""Clocks that disagree, from motion that two streams both saw, and a clock that physics contradicts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...models.core import rotations, timeline
from ...models.core.arrays import FloatArray, intact
from ...models.core.signals import Recording, Stream, standard_stream
from ...models.core.timeline import TICK_HZ, TICK_S
from ...models.quadrotor.flight_log import POSITION, RATE, VELOCITY, FlightLog
from .delays import DELAYS_S, LONGEST_DELAY_TICKS, in_band, products
from .findings import Finding

WORDS = {"state": "The state estimate", "mocap": "Motion capture"}
BAND_HZ = (0.2, 3.0)
PART_TICKS, MOST_PARTS = 4 * TICK_HZ, 12
ALIKE = 0.9
LEAST_TURNING_RAD_S = 0.02
NOTABLE_OFFSET_S = 0.04  # filters and radios explain less
NOTABLE_DRIFT_S = 0.045
NOTABLE_RATE_ERROR = 0.01
SPAN_TICKS = 30  # over which a change is set against its logged rate


def clock_findings(recording: Recording, log: FlightLog, source: Mapping[str, Any]) -> Iterator[Finding]:
    """`source` is what the importer recorded about the file."""
    for clock in source.get("clocks", {}).values():
        if abs(clock["rate"] - 1) > NOTABLE_RATE_ERROR / 10:
            yield Finding(
                "clock_rate",
                f"The log's clock ran {_pace(clock['rate'])}. Its times were corrected on import.",
                {"stream": "all", "rate": clock["rate"], "corrected": True},
            )
    turning = {
        name: _turning(recording.streams[name], log.time_s)
        for name in WORDS
        if recording.has(name, "attitude")
    }
    apart = [
        finding
        for name, rates in turning.items()
        for finding in _against_the_gyro(name, rates, log, recording.streams[name].step_s)
    ]
    yield from apart
    if log.has_state and not apart:
        yield from _against_physics(log, turning["state"])


def _pace(rate: float) -> str:
    return f"{abs(rate - 1):.1%} {'fast' if rate > 1 else 'slow'}"


def _turning(stream: Stream, time_s: FloatArray) -> FloatArray:
    """The body rate that a stream's attitude implies, at each tick."""
    attitude = stream["attitude"].astype(float)
    rates = rotations.turn_between(attitude[:-1], attitude[1:]) / np.diff(stream.time_s)[:, None]
    middles = standard_stream("imu", (stream.time_s[:-1] + stream.time_s[1:]) / 2, gyro=rates)
    if len(rates) < 2:
        return np.full((len(time_s), 3), np.nan)
    return timeline.mean_until_next_tick(middles, "gyro", time_s + (stream.step_s - TICK_S) / 2)


def _against_the_gyro(name: str, rates: FloatArray, log: FlightLog, step_s: float) -> Iterator[Finding]:
    theirs, gyro = (in_band(each, log.airborne, BAND_HZ) for each in (rates, log.truth[:, RATE]))
    ticks, found = np.flatnonzero(log.airborne), []
    parts = np.array_split(ticks, max(len(ticks) // PART_TICKS, 1))
    for part in parts[:: -(-len(parts) // MOST_PARTS)]:
        near = slice(max(part[0] - LONGEST_DELAY_TICKS, 0), part[-1] + LONGEST_DELAY_TICKS)
        inside = np.isin(np.arange(len(gyro))[near], part)[:, None]
        own = gyro[near] * inside
        energy = products(theirs[near] ** 2, inside * 1.0).sum(axis=1).clip(0) * (own**2).sum()
        likeness = products(theirs[near], own).sum(axis=1) / np.sqrt(energy + 1e-12)
        best = (likeness - 0.02 * np.abs(DELAYS_S)).argmax()  # a repeating path fits a period later too
        if likeness[best] > ALIKE and np.sqrt((own**2).sum() / len(part)) > LEAST_TURNING_RAD_S:
            found.append((log.time_s[part].mean(), DELAYS_S[best]))
    if 2 * len(found) < min(len(parts), MOST_PARTS // 2 + 1):
        return
    time_s, late_s = np.array(found).T
    if len(found) >= 3:
        line = np.polyfit(time_s, late_s, 1)
        scatter_s = (late_s - np.polyval(line, time_s)).std()
        if abs(line[0]) * np.ptp(time_s) > max(NOTABLE_DRIFT_S, step_s, 8 * scatter_s):
            yield Finding(
                "clock_rate",
                f"{WORDS[name]}'s clock runs {_pace(1 + line[0])} beside the IMU's: they drift "
                f"{abs(line[0]) * np.ptp(time_s):.2f} s apart in this flight. Put them on one clock.",
                {"stream": name, "rate": float(1 + line[0]), "corrected": False},
            )
            return
    offset_s = float(np.median(late_s))
    if abs(offset_s) > max(NOTABLE_OFFSET_S, step_s):
        yield Finding(
            "clock_offset",
            f"{WORDS[name]} is logged {abs(offset_s):.2f} s {'later' if offset_s > 0 else 'earlier'} than "
            "the gyro shows the same turns. Put them on one clock.",
            {"stream": name, "offset_s": offset_s},
        )


def _against_physics(log: FlightLog, turning: FloatArray) -> Iterator[Finding]:
    """Under a fast clock, gyro and velocity both promise more change than there is, and by one factor."""
    moving = np.gradient(log.truth[:, POSITION], axis=0) * TICK_HZ
    factors = [
        _factor(*pair, log) for pair in ((log.truth[:, RATE], turning), (log.truth[:, VELOCITY], moving))
    ]
    rate = float(np.mean(factors))
    if abs(rate - 1) > max(NOTABLE_RATE_ERROR, 5 * np.ptp(factors)):
        yield Finding(
            "clock_rate",
            f"The log's clock seems to run {_pace(rate)}: the gyro and the velocity both say so. "
            f"Divide its times by {rate:.3f}.",
            {"stream": "all", "rate": rate, "corrected": False},
        )


def _factor(logged: FloatArray, derived: FloatArray, log: FlightLog) -> float:
    """How many times larger a logged rate is than its quantity's own. NaN if they are not alike."""
    both = np.hstack([logged, derived])[: len(logged) // SPAN_TICKS * SPAN_TICKS]
    both[~log.airborne[: len(both)]] = np.nan
    means = both.reshape(-1, SPAN_TICKS, 6).mean(axis=1)
    logged, derived = np.split(means[intact(means)], 2, axis=1)
    sizes = np.linalg.norm(logged), np.linalg.norm(derived)
    alike = len(logged) > 10 and (logged * derived).sum() > 0.99 * sizes[0] * sizes[1] > 0
    return float(sizes[0] / sizes[1]) if alike else np.nan
