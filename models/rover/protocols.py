"""The ways to score an observer: replay, rollouts and closed loop.

Each gives one score a drive. Where the observer failed that score is infinite, and `fault` says why. It is
NaN where there was nothing to score: no truth, or a drive shorter than the horizon.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray, IntArray
from .drives import Drives
from .motion import wrap
from .observer import Observer, Observing, Reading, State
from .world import World

BLIND = 0  # as an update interval: never
HORIZONS = (1, 5, 10, 20, 40, 80)  # steps
INTERVALS = (1, 2, 5, 10, 20, BLIND)  # steps between sightings
HEADLINE_HORIZON = 20
COPY_EVERY = 10  # steps
DIVERGED_M = 1.0
COPIES_AT_ONCE = 1024  # rovers in a batch of rollouts: more would fall out of the cache


@dataclass(frozen=True)
class Replay:
    estimates: FloatArray  # (step, drive, 3)
    position_rmse_m: FloatArray  # (drive,)
    heading_rmse_rad: FloatArray
    fault: str | None
    observer: Observer
    drives: Drives
    copies: dict[int, State]  # the observer's state after steps 10, 20, …, for as long as it worked


@dataclass(frozen=True)
class Rollouts:
    rmse_m: dict[tuple[int, int], FloatArray]  # by (horizon, interval); (drive,)
    fault: str | None


@dataclass(frozen=True)
class ClosedLoop:
    truth: FloatArray  # (step, episode, 3)
    estimates: FloatArray
    cross_track_rmse_m: FloatArray  # (episode,)
    divergence: FloatArray  # the share of steps more than 1 m off the path
    position_rmse_m: FloatArray
    heading_rmse_rad: FloatArray
    fault: str | None


def replay(observer: Observer, drives: Drives) -> Replay:
    """Run the observer over logged drives."""
    observing, copies = Observing(observer, drives.briefing), {}
    estimates = np.empty(drives.truth.shape)
    for step in range(drives.steps):
        estimates[step] = observing.step(drives.reading(step))
        if step and step % COPY_EVERY == 0 and not observing.broken:
            copies[step] = observing.snapshot()
    errors = position_rmse_m(estimates, drives.truth), heading_rmse_rad(estimates, drives.truth)
    return Replay(estimates, *errors, observing.fault, observer, drives, copies)


def rollouts(
    replayed: Replay, horizons: Sequence[int] = (HEADLINE_HORIZON,), intervals: Sequence[int] = (BLIND,)
) -> Rollouts:
    """Copies of the observer run on, and see the landmarks only at every interval-th step."""
    scores, fault = {}, replayed.fault
    for interval in intervals:
        ends, failure = rollout_ends(replayed, horizons, interval)
        scores |= {(horizon, interval): _score_ends(replayed, horizon, ends[horizon]) for horizon in horizons}
        fault = fault or failure
    return Rollouts(scores, fault)


def policy_coupled(replayed: Replay, horizon: int = HEADLINE_HORIZON) -> Rollouts:
    """A blind rollout in which pure pursuit steers from the copy, and its command replaces the odometry."""
    ends, failure = rollout_ends(replayed, (horizon,), BLIND, steered=True)
    score = _score_ends(replayed, horizon, ends[horizon])
    return Rollouts({(horizon, BLIND): score}, replayed.fault or failure)


def rollout_starts(steps: int, horizon: int) -> IntArray:
    """The steps after which a copy is made."""
    return np.arange(COPY_EVERY, steps - horizon, COPY_EVERY)


def rollout_ends(
    replayed: Replay, horizons: Sequence[int], interval: int, steered: bool = False
) -> tuple[dict[int, FloatArray], str | None]:
    """For each horizon, the poses at which the copies end, (start, drive, 3); and the first fault."""
    drives, fault = replayed.drives, None
    if interval == 1:  # a copy that sees everything is the replay itself
        return {
            each: replayed.estimates[rollout_starts(drives.steps, each) + each] for each in horizons
        }, None
    ends = {
        each: np.full((len(rollout_starts(drives.steps, each)), len(drives), 3), np.nan) for each in horizons
    }
    starts = rollout_starts(drives.steps, min(horizons))[: len(replayed.copies)]
    together = max(COPIES_AT_ONCE // len(drives), 1)
    for first in range(0, len(starts), together):
        group = starts[first : first + together]
        wanted = {each: poses[first : first + len(group)] for each, poses in ends.items()}
        failure = _roll_out(replayed, group, interval, steered, wanted)
        fault = fault or failure
    return ends, fault


def _roll_out(
    replayed: Replay, starts: IntArray, interval: int, steered: bool, ends: dict[int, FloatArray]
) -> str | None:
    """Run the copies from several starts as one batch, and fill in `ends`."""
    drives, states = replayed.drives, [replayed.copies[start] for start in starts.tolist()]
    rows = np.tile(np.arange(len(drives)), len(starts))
    state = {name: np.concatenate([each[name] for each in states]) for name in states[0]}
    copies = Observing(replayed.observer, drives.briefing.take(rows), state)
    darkness, pose = copies.briefing.darkness(), replayed.estimates[starts].reshape(-1, 3)
    pursuit = None
    if steered:
        if drives.route is None or drives.targets is None:
            raise ValueError("a policy-coupled rollout needs drives that have a route")
        pursuit = drives.route.take(rows), drives.targets[starts].ravel()

    for ahead in range(1, max(horizon for horizon, poses in ends.items() if len(poses)) + 1):
        steps = np.minimum(starts + ahead, drives.steps - 1)  # copies that run off the end are not scored
        odometry = pursuit[0].steer(pose, pursuit[1]) if pursuit else drives.odometry[steps]
        sees = interval != BLIND and ahead % interval == 0
        pose = copies.step(
            Reading(odometry, drives.sightings[steps] if sees else darkness, drives.briefing.step_s)
        )
        if ahead in ends:
            ends[ahead][:] = pose.reshape(len(starts), -1, 3)[: len(ends[ahead])]
    return copies.fault


def _score_ends(replayed: Replay, horizon: int, ends: FloatArray) -> FloatArray:
    drives = replayed.drives
    scores = position_rmse_m(ends, drives.truth[rollout_starts(drives.steps, horizon) + horizon])
    return np.where(np.isinf(replayed.position_rmse_m), np.inf, scores)


def closed_loop(observer: Observer, world: World) -> ClosedLoop:
    """Pure pursuit steers by the observer's estimate."""
    observing = Observing(observer, world.briefing)
    drives, estimates = world.drive(lambda step, reading, truth: observing.step(reading))
    return _score_loop(world, drives.truth, estimates, observing.fault)


def scripted_loop(errors: FloatArray, world: World) -> ClosedLoop:
    """Pure pursuit steers by the true pose plus `errors`, of shape (step, 3) or (3,)."""
    script = np.broadcast_to(errors, (world.steps, 3))
    drives, estimates = world.drive(lambda step, reading, truth: truth + script[step])
    return _score_loop(world, drives.truth, estimates, None)


def error_scripts(steps: int, size: float = 0.3) -> dict[str, FloatArray]:
    """Errors of one size, in m or rad, that differ only in their structure."""
    sideways, ones = np.array([0.0, size, 0.0]), np.ones((steps, 1))
    return {
        "oscillating": (-1.0) ** np.arange(steps)[:, None] * sideways,
        "lasting": ones * sideways,
        "heading": ones * np.array([0.0, 0.0, size]),
    }


def _score_loop(world: World, truth: FloatArray, estimates: FloatArray, fault: str | None) -> ClosedLoop:
    distances_m = world.route.distances_m(truth)
    failed = np.isnan(estimates).any(axis=(0, 2))
    return ClosedLoop(
        truth,
        estimates,
        np.where(failed, np.inf, np.sqrt(np.mean(distances_m**2, axis=0))),
        np.where(failed, 1.0, np.mean(distances_m > DIVERGED_M, axis=0)),
        np.where(failed, np.inf, position_rmse_m(estimates, truth)),
        np.where(failed, np.inf, heading_rmse_rad(estimates, truth)),
        fault,
    )


def position_rmse_m(estimates: FloatArray, truth: FloatArray) -> FloatArray:
    """Over the first axis."""
    squares = (estimates[..., 0] - truth[..., 0]) ** 2 + (estimates[..., 1] - truth[..., 1]) ** 2
    return _root_mean(squares, estimates, truth[..., 0] + truth[..., 1])


def heading_rmse_rad(estimates: FloatArray, truth: FloatArray) -> FloatArray:
    return _root_mean(wrap(estimates[..., 2] - truth[..., 2]) ** 2, estimates, truth[..., 2])


def _root_mean(squares: FloatArray, estimates: FloatArray, truth: FloatArray) -> FloatArray:
    known = ~np.isnan(truth)
    with np.errstate(invalid="ignore"):
        root = np.sqrt(np.where(known, squares, 0.0).sum(axis=0) / known.sum(axis=0))
    return np.where(np.isnan(estimates[..., 0]).any(axis=0), np.inf, root)
