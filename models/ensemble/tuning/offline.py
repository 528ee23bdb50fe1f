"""Tuning before a flight: a long search along the whole path, which the full simulator must then confirm."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import FloatArray
from ...core.progress import Progress, quietly
from ...core.references import REFERENCE_RATE_HZ, Reference
from ...core.seeds import generator
from ...quadrotor.parameters import Dynamics
from ...quadrotor.settings import OuterGains
from ..flying_models import FlyingModels
from ..linked_flight import fly_linked
from .governor import tracking_errors
from .rollouts import POSITION, TICK_S, Rollouts, jumps_m
from .search import Judge, judge_by, ladder, search
from .tuner import HORIZON_S, Tuner, Verdict, diverging, improves, stretch_ahead, with_margin

GENERATIONS = 50
SCREENING_MEMBERS = 16
STRETCH_EVERY_S = 2.0  # they overlap, so that no jump falls between two
MOST_STRETCHES = 6
LONGEST_CONFIRMED_S = 20.0
BASELINE_GENERATIONS = 120


@dataclass(frozen=True)
class Predicted:
    """Members under one gain set, in the full simulator."""

    gains: OuterGains
    errors: FloatArray  # (member, 4), as a rollout's
    position_m: FloatArray  # (tick, member)
    peak_m: FloatArray


@dataclass(frozen=True)
class Tuned:
    verdict: Verdict
    time_s: FloatArray
    old: Predicted
    new: Predicted  # the old again, unless the verdict is BETTER


def _liveliest_starts_s(path: Reference, length_s: float) -> FloatArray:
    """Where stretches of that length might begin, those that ask most of the vehicle first."""
    asked = np.append(0.0, np.cumsum(np.linalg.norm(path.acceleration[1:], axis=1) + jumps_m(path) / TICK_S))
    starts_s = np.arange(0.0, max(path.duration_s - length_s, 0.0) + STRETCH_EVERY_S, STRETCH_EVERY_S)
    starts_s = starts_s.clip(0.0, max(path.duration_s - length_s, 0.0))
    first, last = (np.rint((starts_s + each) / TICK_S).astype(int) for each in (0.0, length_s))
    return starts_s[np.argsort(asked[first] - asked[last.clip(0, len(asked) - 1)], kind="stable")]


def _predict(
    models: FlyingModels, sets: list[OuterGains], path: Reference, seed: int, progress: Progress
) -> list[Predicted]:
    count, ticks = len(models), len(path.heading)
    gains = OuterGains.concatenate([each.repeated(count) for each in sets])
    channels = ("position", "attitude", "rate_command", "rate")
    rows = []
    for stretch, flown in fly_linked(models.repeated(len(gains)), gains, [path], channels, seed=seed):
        progress("Confirming in the full simulator", stretch.start / ticks)
        position, attitude, wanted, rate = (flown[name].swapaxes(1, 2) for name in channels)
        missed_m = position - path.position[stretch, None]
        rows.append(tracking_errors(missed_m, attitude, path.heading[stretch, None], wanted - rate))
    predictions = []
    for each, sizes in zip(sets, np.split(np.concatenate(rows), len(sets), axis=1), strict=True):
        peak_m = sizes[..., POSITION].max(axis=0)
        errors = np.column_stack([np.sqrt((sizes**2).mean(axis=0)), peak_m - jumps_m(path).max()])
        predictions.append(Predicted(each, errors, sizes[..., POSITION], peak_m))
    return predictions


def tune_for(
    path: Reference,
    old: OuterGains,
    models: FlyingModels,
    stand_ins: FlyingModels,
    outside_range: bool,
    seed: int = 0,
    progress: Progress = quietly,
) -> Tuned:
    """The search flies the `stand_ins`, under rate loops. The `models`, policy and all, then judge it."""
    verdict, sets = Verdict.OUTSIDE_RANGE, [old]
    if not outside_range:
        progress("Searching for gains", None)
        starts_s = _liveliest_starts_s(path, HORIZON_S)[:MOST_STRETCHES]
        stretches = [stretch_ahead(path, each) for each in starts_s]
        advice = Tuner(old, seed).advise(
            stand_ins, stretches, np.zeros(1, bool), GENERATIONS, SCREENING_MEMBERS
        )
        verdict = advice.verdicts[0]
        sets += [OuterGains.from_matrix(advice.gains)] if verdict is Verdict.BETTER else []

    # A flight starts from rest, so a long path is confirmed from the last rest before its liveliest part.
    resting = np.flatnonzero(~path.velocity.any(axis=1))
    wanted = _liveliest_starts_s(path, LONGEST_CONFIRMED_S)[0] * REFERENCE_RATE_HZ
    first = resting[resting <= wanted].max(initial=0)
    ticks = np.arange(first, min(first + round(LONGEST_CONFIRMED_S / TICK_S) + 1, len(path.heading)))
    predictions = _predict(models, sets, path[ticks], seed, progress)
    before, after = predictions[0], predictions[-1]
    if verdict is Verdict.BETTER and not improves(after.errors, before.errors):
        verdict, after = Verdict.UNCONFIRMED, before
    if not outside_range and diverging(after.errors):
        verdict, after = Verdict.DIVERGES, before
    return Tuned(verdict, ticks * TICK_S, before, after)


def judge_of_a_fleet(dynamics: Dynamics, stretch: Reference) -> Judge:
    """The tuner's cost of one gain set for all these vehicles, each known exactly and under K_θ."""
    rollouts = Rollouts(with_margin(FlyingModels(dynamics), 1), len(dynamics), stretch)
    return judge_by(rollouts, np.arange(len(dynamics))[None])


def best_single_gains(judge: Judge, seed: int, generations: int = BASELINE_GENERATIONS) -> OuterGains:
    return OuterGains.from_matrix(
        np.exp(search(judge, ladder()[None], generations, generator(seed, "baseline")))
    )
