"""The drives that observers learn from, and what a network reads and should give along them."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray
from .conditions import OUTAGE_LEVELS, Condition, Mode
from .drives import Drives
from .learned import ANCHORS, StudyFrame, study_signals
from .world import Episode, World, draw_episode

STEPS = 200
GAP_STEPS = (32, 58)


@dataclass(frozen=True)
class Curriculum:
    drives: int
    seed: int  # validation takes the next one
    validation_drives: int
    gap_share: float = 0.0  # of the drives, which lose all landmarks for one long stretch
    test_outages: bool = False  # outages as long and as frequent as the study's own


RECIPES = {
    "standard": Curriculum(200, 1, 16),
    "long-outage": Curriculum(300, 11, 25, gap_share=0.5),
    "standard-300": Curriculum(300, 11, 25),
    "matched-300": Curriculum(300, 11, 25, test_outages=True),
}


def _random_condition(rng: np.random.Generator) -> Condition:
    return Condition(
        sigma_speed=rng.uniform(0.02, 0.05),
        sigma_turn_rate=rng.uniform(0.02, 0.05),
        slip=rng.uniform(0.82, 1.0),
        gyro_bias=rng.uniform(-0.15, 0.15),
        sigma_range=rng.uniform(0.05, 0.35),
        sigma_bearing=rng.uniform(0.03, 0.18),
        outage_steps=int(rng.integers(6, 28)),
        outage_period=int(rng.integers(30, 70)),
        landmarks=int(rng.integers(2, 9)),
    )


def _draw_exactly(rng: np.random.Generator, condition: Condition, mode: Mode) -> Episode:
    """Leave the generator just after the drive's last number, where the published next drive begins."""
    before = rng.bit_generator.state
    episode = draw_episode(rng, condition, logged=True, steps=STEPS)
    drive, _ = World.of([episode], mode).drive()
    rng.bit_generator.state = before
    draw_episode(
        rng, condition, True, STEPS, draws=drive.odometry.size + int(np.isfinite(drive.sightings).sum())
    )
    return episode


@functools.lru_cache(2)  # a curriculum's drives and its validation, for one network after another
def training_drives(curriculum: Curriculum, mode: Mode) -> Drives:
    """A curriculum and its controls differ in their outages alone, which have a generator of their own."""
    rng, outages = np.random.default_rng(curriculum.seed), np.random.default_rng([curriculum.seed, 1])
    episodes = []
    for _ in range(curriculum.drives):
        condition = _random_condition(rng)
        if curriculum.test_outages:
            condition = replace(condition, outage_steps=int(outages.choice(OUTAGE_LEVELS)), outage_period=45)
        episodes.append(_draw_exactly(rng, condition, mode))
    drives, _ = World.of(episodes, mode).drive()
    for drive in np.flatnonzero(outages.random(len(drives)) < curriculum.gap_share):
        length = outages.integers(*GAP_STEPS, endpoint=True)
        first = outages.integers(1, STEPS - 2 - length, endpoint=True)
        drives.sightings[first : first + length, drive] = np.nan
    return drives


def validation_drives(curriculum: Curriculum, mode: Mode) -> Drives:
    """Ordinary drives, whatever the curriculum."""
    return training_drives(Curriculum(curriculum.validation_drives, curriculum.seed + 1, 0), mode)


def lessons(anchor_name: str, drives: Drives) -> tuple[FloatArray, FloatArray]:
    """The network's inputs, and the truth less the anchor's pose, as float32 of shape (step, drive, size)."""
    anchor, inputs, wanted = ANCHORS[anchor_name], [], []
    state = anchor.start(drives.briefing)
    for step in range(drives.steps):
        pose, state = anchor.step(state, drives.reading(step), drives.briefing)
        inputs.append(study_signals(state, pose, drives.reading(step), StudyFrame()))
        wanted.append(drives.truth[step] - pose)
    return np.array(inputs), np.array(wanted, np.float32)
