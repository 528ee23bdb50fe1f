"""Mirrors of a drive: each window restarts from motion capture, and runs on by odometry or commands alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import FloatArray, IntArray, intact
from ...core.seeds import generator
from ...core.signals import Signal, Stream
from ...core.timeline import TICK_HZ, TICK_S, all_within
from ...quadrotor.flight_log import ATTITUDE
from ...rover.streams import heading_of
from ..members import MEMBERS
from ..prediction import Prediction, Schedule, predict
from .drive_log import RATE_TICKS, TRUTH_REACH_TICKS, DriveLog, states_of
from .odometry_fit import BLOCK_TICKS, FEWEST_BLOCKS, Evidence, fit_odometry
from .odometry_model import Inputs, OdometryModel, mean_loudness

LONGEST_STEP_TICKS = 20
STEPS_AT_ONCE = 2000  # windows times their steps
RENEWAL_TICKS, RENEWAL_SHARE = 100, 0.1  # each second, or each tenth of what it has seen


@dataclass(frozen=True, eq=False)
class RoverEnsemble:
    """Models, each in force from its own tick on, and the members that are drawn from them."""

    models: Sequence[OdometryModel]
    from_ticks: IntArray
    seed: int

    @classmethod
    def single(cls, model: OdometryModel, seed: int, from_tick: int = 0) -> "RoverEnsemble":
        return cls([model], np.array([from_tick]), seed)

    @classmethod
    def renewed(cls, evidence: Evidence, horizon_ticks: int, seed: int) -> "RoverEnsemble":
        """Fitted again and again to all that went before."""
        known_from = evidence.block_starts + BLOCK_TICKS + TRUTH_REACH_TICKS + 1
        ticks, count = [], FEWEST_BLOCKS
        while count <= len(known_from):
            ticks.append(int(known_from[count - 1]))
            count += max(RENEWAL_TICKS // BLOCK_TICKS, int(RENEWAL_SHARE * count))
        models = [fit_odometry([evidence], horizon_ticks, tick) for tick in ticks or [0]]
        return cls(models, np.array(ticks), seed)

    @cached_property
    def members(self) -> tuple[FloatArray, FloatArray]:
        """Their G, (model, member, 3, 3), and a factor on each row's noise, (model, member, 3)."""
        rng = generator(self.seed, "rover members")
        draws = _even_normals(rng, (3, 3))
        gains, factors = [], []
        for model in self.models:
            values, axes = np.linalg.eigh(model.covariances)
            roots = (axes * np.sqrt(values.clip(0))[:, None]) @ axes.swapaxes(1, 2)
            # Student's mixture: the noise's own size is known only as well as its few windows tell it.
            freedom = min(model.freedom, 1e6)
            factors.append(np.tile(np.sqrt(freedom / rng.chisquare(freedom, (MEMBERS // 2, 3))), (2, 1)))
            gains.append(model.gains + np.einsum("rij,mrj->mri", roots, draws) * factors[-1][..., None])
        return np.array(gains), np.array(factors)

    def stream(self) -> Stream:
        """Every member's numbers, for the store."""

        def of_models(name: str, units: str, *axes: str, factor: float = 1.0) -> Signal:
            return Signal(
                np.array([getattr(each, name) for each in self.models]) * factor, units, ("time", *axes)
            )

        signals = {
            "gains": Signal(self.members[0], "SI", ("time", "member", "motion", "input")),
            "noise_factor": Signal(self.members[1], "1", ("time", "member", "motion")),
            "straying": of_models("straying", "SI", "motion", "power"),
            "rate_noise": of_models("rate_noise", "m/s, m/s, rad/s", "motion"),
            "loudness": of_models("loudness", "s/m, s/rad", "motion", "cause"),
            "delay": of_models("delay_ticks", "s", factor=TICK_S),
            "lag": of_models("lag_s", "s"),
        }
        labels = {"motions": ["forward", "leftward", "turn"], "inputs": ["speed", "turn_rate", "one"]}
        return Stream(self.from_ticks / TICK_HZ, signals, labels)


def _even_normals(rng: np.random.Generator, shape: tuple[int, ...]) -> FloatArray:
    """For each member, in opposite pairs and of unit variance, so that so few still have the right spread."""
    half = rng.standard_normal((MEMBERS // 2, *shape))
    half /= np.sqrt(np.mean(half**2, axis=0))
    return np.concatenate([half, -half])


def mirror_drive(log: DriveLog, mode: str, ensemble: RoverEnsemble, schedule: Schedule) -> Prediction:
    """A window reads the log up to its start, and only the mode's inputs after it."""
    leads, inputs = schedule.leads, Inputs(log.inputs[mode])
    edges = np.union1d(leads, np.arange(0, leads[-1], LONGEST_STEP_TICKS))
    starts = schedule.starts(log, ensemble.from_ticks[0])
    starts = starts[all_within(intact(log.inputs[mode]), starts, starts + leads[-1] - 1)]
    ensemble.members  # noqa: B018 - drawn before the threads start

    def drive(some: IntArray) -> FloatArray:
        in_force = np.searchsorted(ensemble.from_ticks, some, side="right") - 1
        parts = [
            _drive(log, inputs, ensemble, index, some[in_force == index], edges, leads)
            for index in np.unique(in_force).tolist()
        ]
        return np.concatenate(parts).swapaxes(2, 3).astype(np.float32)

    return predict(log, starts, leads, drive, max(STEPS_AT_ONCE // len(edges), 1))


def _drive(
    log: DriveLog,
    inputs: Inputs,
    ensemble: RoverEnsemble,
    index: int,
    starts: IntArray,
    edges: IntArray,
    leads: IntArray,
) -> FloatArray:
    """States of shape (window, lead, member, column), with positions from each window's start."""
    model, gains, factors = ensemble.models[index], *(each[index] for each in ensemble.members)

    def summed(first: IntArray, last: IntArray) -> tuple[FloatArray, FloatArray]:
        """Each member's forward, leftward and turn without noise, and the size of its noise."""
        sums = inputs.between(first, last, model.delay_ticks, model.lag_s)
        moved = sum(sums[..., column, None, None] * gains[..., column] for column in range(3))
        return np.asarray(moved), mean_loudness(sums, model.loudness)[..., None, :] * factors

    # A window's noise depends on where it starts, and not on the other windows.
    rngs = (np.random.default_rng([ensemble.seed, start]) for start in starts.tolist())
    draws = np.array([_even_normals(rng, (len(edges) + 1 + len(leads), 3)) for rng in rngs]).swapaxes(1, 2)
    offset, drift, walk, jitter = np.split(draws, [1, 2, len(edges) + 1], axis=1)
    lead_s = edges[1:, None, None] * TICK_S
    walked = np.cumsum(walk * np.sqrt(np.diff(edges) * TICK_S)[:, None, None], axis=1)
    a, b, c = np.sqrt(model.straying).T
    moved, loud = summed(starts[:, None], starts[:, None] + edges[1:])
    moved += loud * (a * offset + b * walked + c * drift * lead_s)

    moved = moved.astype(np.float32)  # its sines are several times faster
    steps = np.diff(moved, axis=1, prepend=np.float32(0))
    heading = heading_of(log.state[starts, ATTITUDE]).astype(np.float32)[:, None, None] + moved[..., 2]
    places = np.cumsum(_in_world(steps, heading), axis=1)
    stored = np.searchsorted(edges, leads) - 1
    places, heading, ends = places[:, stored], heading[:, stored], starts[:, None] + leads

    lately, loud = summed(ends - RATE_TICKS, ends)
    lately += loud * jitter * model.rate_noise * RATE_TICKS * TICK_S
    lately = lately.astype(np.float32)
    rates = np.concatenate([_in_world(lately, heading), lately[..., 2:]], axis=-1) * TICK_HZ / RATE_TICKS
    return states_of(np.concatenate([places, heading[..., None]], axis=-1), rates)


def _in_world(steps: FloatArray, end_heading_rad: FloatArray) -> FloatArray:
    """The chord of each arc (forward, leftward, turn) that ends at that heading."""
    midway, shrink = end_heading_rad - steps[..., 2] / 2, np.sinc(steps[..., 2] / (2 * np.pi))
    cosine, sine = shrink * np.cos(midway), shrink * np.sin(midway)
    forward, leftward = steps[..., 0], steps[..., 1]
    return np.stack([cosine * forward - sine * leftward, sine * forward + cosine * leftward], axis=-1)
