"""The study's one unit of work: some observers, scored in some conditions, on one block of seeds."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.rover import protocols
from ....models.rover.catalogue import load_observer
from ....models.rover.conditions import Condition, Mode
from ....models.rover.drives import Drives
from ....models.rover.observer import STEP_S, Observer
from ....models.rover.protocols import BLIND, HEADLINE_HORIZON
from ....models.rover.world import closed_loop_world, logged_drives

CROSS_TRACK = "cross_track"


@dataclass(frozen=True)
class Protocol:
    """An offline score. A rollout's horizon and update interval are in steps."""

    kind: Literal["replay", "replay_heading", "rollout", "policy_coupled"]
    horizon: int = HEADLINE_HORIZON
    interval: int = BLIND

    @property
    def key(self) -> str:
        if (self.horizon, self.interval) == (HEADLINE_HORIZON, BLIND):
            return self.kind
        return f"{self.kind}_{self.horizon}_{self.interval or 'blind'}"

    def __str__(self) -> str:
        if self.kind == "rollout":
            return f"rollout, H {self.horizon}, {f'K {self.interval}' if self.interval else 'blind'}"
        return {"replay": "replay", "replay_heading": "replay, heading"}.get(self.kind, "policy-coupled")

    @property
    def in_words(self) -> str:
        ahead = f"{self.horizon * STEP_S:g} s"
        seeing = f"sightings every {self.interval * STEP_S:g} s" if self.interval else "no sightings"
        return {
            "replay": "position error in replay",
            "replay_heading": "heading error in replay",
            "rollout": f"a rollout of {ahead} with {seeing}",
            "policy_coupled": f"a policy-coupled rollout of {ahead}",
        }[self.kind]


REPLAY, HEADING = Protocol("replay"), Protocol("replay_heading")
ROLLOUT, COUPLED = Protocol("rollout"), Protocol("policy_coupled")
UPDATED = Protocol("rollout", interval=1)


def rollout(horizon: int, interval: int) -> Protocol:
    """One that ends before its first update is blind."""
    return Protocol("rollout", horizon, interval if interval <= horizon else BLIND)


@dataclass(frozen=True)
class Task:
    mode: Mode
    block: int
    episodes: int
    conditions: tuple[Condition, ...]
    observers: tuple[str, ...]  # as `load_observer` takes them
    offline: tuple[Protocol, ...] = ()  # closed loop is always scored


@dataclass(frozen=True, eq=False)
class Measured:
    """By observer. A score is (condition, episode), and infinite where the observer diverged."""

    scores: dict[str, dict[str, FloatArray]]
    paths_m: dict[str, FloatArray]  # (step, condition, 2), of each first closed-loop episode
    faults: dict[str, str]
    cpu_s: float

    def __or__(self, other: "Measured") -> "Measured":
        """Other observers in the same conditions."""
        parts = (self.scores | other.scores, self.paths_m | other.paths_m, self.faults | other.faults)
        return Measured(*parts, self.cpu_s + other.cpu_s)

    def cells(self, key: str, observers: Sequence[str], conditions: int | None = None) -> FloatArray:
        """Means over episodes, as (condition, observer), of the first so many conditions."""
        return np.column_stack([self.scores[each][key][:conditions].mean(axis=1) for each in observers])


def measure(task: Task, models: Mapping[Mode, Path] | None = None) -> Measured:
    """A mode that has no folder in `models` takes the shipped networks."""
    started_s = time.process_time()
    world = closed_loop_world(task.conditions, task.mode, task.block, task.episodes)
    drives = logged_drives(task.conditions, task.mode, task.block, task.episodes) if task.offline else None
    scores, paths_m, faults = {}, {}, {}
    for name in task.observers:
        observer = load_observer(name, task.mode, models=(models or {}).get(task.mode))
        offline, fault = _offline(observer, drives, task.offline) if drives else ({}, None)
        loop = protocols.closed_loop(observer, world)
        online = {
            CROSS_TRACK: loop.cross_track_rmse_m,
            "divergence": loop.divergence,
            "closed_position": loop.position_rmse_m,
        }
        scores[name] = {key: each.reshape(-1, task.episodes) for key, each in (offline | online).items()}
        paths_m[name] = loop.truth[:, :: task.episodes, :2].copy()
        if fault := fault or loop.fault:
            faults[name] = fault
    return Measured(scores, paths_m, faults, time.process_time() - started_s)


def _offline(
    observer: Observer, drives: Drives, wanted: Sequence[Protocol]
) -> tuple[dict[str, FloatArray], str | None]:
    replayed = protocols.replay(observer, drives)
    scores = {REPLAY.key: replayed.position_rmse_m, HEADING.key: replayed.heading_rmse_rad}
    rollouts, fault = [each for each in wanted if each.kind == "rollout"], replayed.fault
    for interval in {each.interval for each in rollouts}:
        horizons = [each.horizon for each in rollouts if each.interval == interval]
        rolled = protocols.rollouts(replayed, horizons, [interval])
        scores |= {rollout(*place).key: each for place, each in rolled.rmse_m.items()}
        fault = fault or rolled.fault
    if COUPLED in wanted:
        rolled = protocols.policy_coupled(replayed)
        scores[COUPLED.key], fault = rolled.rmse_m[HEADLINE_HORIZON, BLIND], fault or rolled.fault
    return scores, fault
