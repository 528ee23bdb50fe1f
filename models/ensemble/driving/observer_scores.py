"""Scoring an observer on a recorded drive, with noise settings that never come from what is scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ...core.arrays import FloatArray, IntArray, intact
from ...rover import protocols
from ...rover.motion import sighted, wrap
from ...rover.observer import STEP_S, Noise, Observer
from ..intervals import NORMAL_90
from .recorded import RecordedDrive
from .travel import body_steps

ODOMETRY_BLOCK_STEPS = 10
FEWEST_SIGHTINGS = 10
LEAST_NOISE = Noise(0.002, 0.002, 0.005, 0.002)
# Real errors last, and a filter that takes them for white noise does best when told more than was measured.
FACTORS = np.array(list(product((1, 3, 9), (1, 3, 9), (1, 3, 9), (1,))), np.float64)
NEAR_BEST = 0.15  # of the least error: settings this much worse count 1/e as much
MOST_STEPS_CHOSEN_ON = 30_000


@dataclass(frozen=True, eq=False)
class Told:
    """Rows of noise, in the order of `Noise`, and the row by which each step is scored."""

    noise: FloatArray
    row_of_step: IntArray

    @classmethod
    def throughout(cls, noise: Sequence[float] | FloatArray, drive: RecordedDrive) -> "Told":
        return cls(np.array([noise], np.float64), np.zeros(len(drive.time_s), np.int64))

    @classmethod
    def by_the_other_half(cls, observer: Observer, drive: RecordedDrive) -> "Told":
        """Each half is scored under the settings that the other half chooses."""
        known = np.flatnonzero(intact(drive.drives.truth[:, 0]))
        middle = int(known[len(known) // 2])
        halves = drive.part(slice(middle, None)), drive.part(slice(middle))
        noise = np.array([choose_noise(observer, half) for half in halves])
        return cls(noise, (np.arange(len(drive.time_s)) >= middle).astype(np.int64))


@dataclass(frozen=True, eq=False)
class DriveScores:
    """Infinite where the observer failed, and NaN where the drive is too short."""

    estimates: FloatArray  # (step, 3)
    position_rmse_m: float
    heading_rmse_rad: float
    rollouts_m: dict[tuple[int, int], float]  # by horizon and update interval, in steps
    fault: str | None


def sighting_misses(drive: RecordedDrive) -> FloatArray:
    """Each sighting less what the true pose would see, as (step, landmark, 2)."""
    drives = drive.drives
    true = sighted(*drives.truth[:, 0].T[:, :, None], *drives.briefing.landmarks.T)
    return np.stack(
        [drives.sightings[:, 0, :, 0] - true[0], wrap(drives.sightings[:, 0, :, 1] - true[1])], -1
    )


def measured_noise(drive: RecordedDrive) -> FloatArray:
    """Against the truth. Odometry's is the white noise that would stray as far in a second."""
    misses = drive.drives.odometry[1:, 0] - body_steps(drive.drives.truth[:, 0])[:, [0, 2]] / STEP_S
    whole = len(misses) // ODOMETRY_BLOCK_STEPS
    blocks = misses[: whole * ODOMETRY_BLOCK_STEPS].reshape(whole, ODOMETRY_BLOCK_STEPS, 2).sum(axis=1)
    sizes = [
        *_deviations(blocks / np.sqrt(ODOMETRY_BLOCK_STEPS), 2),
        *_deviations(sighting_misses(drive).reshape(-1, 2), FEWEST_SIGHTINGS),
    ]
    return np.maximum(np.where(np.isnan(sizes), Noise(), sizes), LEAST_NOISE)


def _deviations(misses: FloatArray, fewest: int) -> FloatArray:
    """The standard deviation of a normal whose 90% range is theirs: a few misreadings do not sway it."""
    misses = misses[intact(misses)]
    return (
        np.quantile(np.abs(misses), 0.9, axis=0) / NORMAL_90 if len(misses) >= fewest else np.full(2, np.nan)
    )


def choose_noise(observer: Observer, drive: RecordedDrive) -> FloatArray:
    """What to tell this observer, by its replay error on this drive.

    The single best setting on one drive is often luck, so this takes the middle of those near the best.
    """
    candidates = measured_noise(drive) * FACTORS
    part = drive.part(slice(MOST_STEPS_CHOSEN_ON)) if len(drive.time_s) > MOST_STEPS_CHOSEN_ON else drive
    errors_m = protocols.replay(observer, part.told(candidates)).position_rmse_m
    surplus = np.log(np.clip(np.nan_to_num(errors_m, nan=1.0), 1e-6, 1e6))
    weights = np.exp((surplus.min() - surplus) / NEAR_BEST)
    return np.exp(weights @ np.log(candidates) / weights.sum())


def score_observer(
    observer: Observer, drive: RecordedDrive, told: Told, horizons: Sequence[int], intervals: Sequence[int]
) -> DriveScores:
    replayed, truth = protocols.replay(observer, drive.told(told.noise)), drive.drives.truth

    def scored(poses: FloatArray, steps: IntArray) -> FloatArray:
        return poses[np.arange(len(steps)), told.row_of_step[steps], None]

    estimates, fault, rollouts = scored(replayed.estimates, np.arange(len(truth))), replayed.fault, {}
    for interval in intervals:
        ends, failure = protocols.rollout_ends(replayed, horizons, interval)
        fault = fault or failure
        for horizon in horizons:
            steps = protocols.rollout_starts(len(truth), horizon) + horizon
            error_m = protocols.position_rmse_m(scored(ends[horizon], steps), truth[steps])
            rollouts[horizon, interval] = float(error_m[0])
    errors = (
        float(each(estimates, truth)[0]) for each in (protocols.position_rmse_m, protocols.heading_rmse_rad)
    )
    return DriveScores(estimates[:, 0], next(errors), next(errors), rollouts, fault)
