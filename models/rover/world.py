"""The study's world: landmarks, faulty odometry and outages, for a batch of seeded episodes.

Every draw comes in the published order from one generator an episode, so published numbers repeat exactly.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.compiled import kernel
from .conditions import Condition, Mode
from .drives import Drives
from .motion import moved, sighted, wrap
from .observer import STEP_S, Briefing, Reading
from .pursuit import Route, figure_eight

STEPS = 220
EPISODES = 10  # to a condition, in one block of seeds
START_POSE = (0.0, 0.0, math.pi / 4)
HALF_WIDTH_M = 3.0
SPEED_M_S = 1.0
SENSOR_RANGE_M = 6.0
CLOSED_LOOP_SEED, LOGGED_SEED = 1000, 5000
BLOCK_STRIDE = 10_000  # between blocks' seeds, so that no two blocks or protocols share one


def _study_map() -> FloatArray:
    rng = np.random.default_rng(12345)
    angle = 2 * np.pi * np.arange(8) / 8 + rng.normal(0.0, 0.15, 8)
    radius = 5 + rng.normal(0.0, 0.4, 8)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)


LANDMARKS = _study_map()


class Episode(NamedTuple):
    """All that chance decides of one episode."""

    half_width_m: float
    speed_m_s: float
    active: BoolArray  # (landmark,)
    dark: BoolArray  # (step,)
    slip: FloatArray  # (step,)
    gyro_bias: FloatArray  # (step,)
    noise: FloatArray  # (4,)
    normals: FloatArray  # more than it can use: unseen landmarks draw none


def dark_steps(steps: int, outage_steps: int, period: int, offset: int) -> BoolArray:
    since = np.arange(steps) - offset
    return (since >= 0) & (since % max(period, outage_steps + 1) < outage_steps)


def draw_episode(
    rng: np.random.Generator, condition: Condition, logged: bool, steps: int = STEPS, draws: int | None = None
) -> Episode:
    """A logged drive also draws the size of its path and its speed."""
    half_width_m = rng.uniform(2.5, 3.5) if logged else HALF_WIDTH_M
    active = np.zeros(len(LANDMARKS), bool)
    active[rng.permutation(len(LANDMARKS))[: condition.landmarks]] = True
    offset = int(rng.integers(0, max(condition.outage_period, condition.outage_steps + 1)))
    speed_m_s = rng.uniform(0.9, 1.2) if logged else SPEED_M_S
    normals = rng.standard_normal(draws or steps * (2 + LANDMARKS.size))

    slip, gyro_bias = np.full(steps, float(condition.slip)), np.full(steps, float(condition.gyro_bias))
    if condition.final_gyro_bias is not None:
        gyro_bias = np.linspace(condition.gyro_bias, condition.final_gyro_bias, steps)
    if condition.burst_steps:  # drawn last, so that all else is as without bursts
        for start in range(0, steps, condition.burst_period):
            first = start + rng.integers(0, max(condition.burst_period - condition.burst_steps, 0) + 1)
            slip[first : first + condition.burst_steps] = condition.burst_slip
    dark = dark_steps(steps, condition.outage_steps, condition.outage_period, offset)
    dark |= np.arange(steps) % condition.sighting_interval != 0
    return Episode(half_width_m, speed_m_s, active, dark, slip, gyro_bias, np.array(condition.noise), normals)


# From a step's number, its reading and the true poses, the poses to steer by.
Estimator = Callable[[int, Reading, FloatArray], FloatArray]


@dataclass(frozen=True)
class World:
    """A batch of episodes. Each run through it meets the same noise."""

    mode: Mode
    briefing: Briefing
    route: Route
    episodes: Episode  # each field stacked, with the episode first

    @classmethod
    def of(cls, episodes: Sequence[Episode], mode: Mode = "corrected") -> "World":
        stacked = Episode(*(np.array(field) for field in zip(*episodes, strict=True)))  # pyright: ignore
        path = figure_eight(stacked.half_width_m, stacked.dark.shape[1])
        route = Route(path, np.asarray(stacked.speed_m_s), cyclic=mode == "corrected")
        briefing = Briefing(np.tile(START_POSE, (len(episodes), 1)), LANDMARKS, stacked.noise)
        return cls(mode, briefing, route, stacked)

    @property
    def steps(self) -> int:
        return self.episodes.dark.shape[1]

    def drive(self, estimator: Estimator | None = None) -> tuple[Drives, FloatArray]:
        """Steer by the estimator, or else by the true pose. Gives the log, and the poses steered by."""
        shape = (self.steps, len(self.briefing))
        odometry, sightings = np.empty((*shape, 2)), np.empty((*shape, *LANDMARKS.shape))
        truth, estimates, aims = np.empty((*shape, 3)), np.empty((*shape, 3)), np.empty(shape, np.int64)
        drives = Drives(self.briefing, odometry, sightings, truth, self.route, aims)
        pose, targets = self.briefing.start_pose.copy(), self.route.first_targets()
        estimate, cursors = pose, np.zeros(shape[1], np.int64)
        for step in range(self.steps):
            command = self.route.steer(estimate, targets)
            _advance(
                *(step, self.mode == "corrected", LANDMARKS, command, pose, cursors),
                *self.episodes[2:],
                *(odometry[step], sightings[step], truth[step]),
            )
            estimate = pose if estimator is None else estimator(step, drives.reading(step), truth[step])
            estimates[step], aims[step] = estimate, targets
        return drives, estimates


def _world(conditions: Sequence[Condition], mode: Mode, block: int, episodes: int, logged: bool) -> World:
    first = (LOGGED_SEED if logged else CLOSED_LOOP_SEED) + block * BLOCK_STRIDE
    seeds = range(first, first + episodes)
    drawn = [draw_episode(np.random.default_rng(seed), each, logged) for each in conditions for seed in seeds]
    return World.of(drawn, mode)


def closed_loop_world(
    conditions: Sequence[Condition], mode: Mode = "corrected", block: int = 0, episodes: int = EPISODES
) -> World:
    """Episode j of condition i is row i × episodes + j. Block 0 has the published seeds."""
    return _world(conditions, mode, block, episodes, logged=False)


def logged_drives(
    conditions: Sequence[Condition], mode: Mode = "corrected", block: int = 0, episodes: int = EPISODES
) -> Drives:
    """Drives steered by the true pose, in the order of `closed_loop_world`, from seeds of their own."""
    return _world(conditions, mode, block, episodes, logged=True).drive()[0]


@kernel
def _advance(
    step: int,
    moves_first: bool,
    landmarks: FloatArray,
    command: FloatArray,
    pose: FloatArray,
    cursors: IntArray,
    active: BoolArray,
    dark: BoolArray,
    slip: FloatArray,
    gyro_bias: FloatArray,
    noise: FloatArray,
    normals: FloatArray,
    odometry: FloatArray,
    sightings: FloatArray,
    truth: FloatArray,
) -> None:
    for row in range(len(pose)):
        speed, turn_rate, at = command[row, 0], command[row, 1], cursors[row]
        odometry[row, 0] = slip[row, step] * speed + noise[row, 0] * normals[row, at]
        odometry[row, 1] = turn_rate + gyro_bias[row, step] + noise[row, 1] * normals[row, at + 1]
        at += 2
        before = (pose[row, 0], pose[row, 1], pose[row, 2])
        after = moved(before[0], before[1], before[2], speed, turn_rate, STEP_S)
        x, y, heading = after if moves_first else before
        pose[row, 0], pose[row, 1], pose[row, 2] = after
        truth[row, 0], truth[row, 1], truth[row, 2] = x, y, heading
        for mark in range(len(landmarks)):
            sightings[row, mark, 0] = sightings[row, mark, 1] = math.nan
            if active[row, mark] and not dark[row, step]:
                range_m, bearing = sighted(x, y, heading, landmarks[mark, 0], landmarks[mark, 1])
                if range_m <= SENSOR_RANGE_M:
                    sightings[row, mark, 0] = range_m + noise[row, 2] * normals[row, at]
                    sightings[row, mark, 1] = wrap(bearing + noise[row, 3] * normals[row, at + 1])
                    at += 2
        cursors[row] = at
