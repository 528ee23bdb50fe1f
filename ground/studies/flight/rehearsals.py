"""Rehearsal as a gate: whether it stops the trials that would have left the fence, and only those."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....models.core.arrays import BoolArray, FloatArray
from ....models.core.events import Event
from ....models.core.progress import Progress
from ....models.core.references import Reference, by_name, lemniscate
from ....models.core.seeds import generator
from ....models.ensemble.flying_models import FlyingModels, band
from ....models.ensemble.members import MEMBERS, draw_prior
from ....models.ensemble.rehearsal import NO_GO_CHANCE, Rehearsed, rehearse_on
from ....models.ensemble.stock_loop import Tracked, fitted_to, over_a_link, with_stock_loops
from ....models.quadrotor.parameters import Dynamics, Parameters
from ....models.quadrotor.settings import OuterGains
from ...reports.exhibits import Figure, Panel, Series, Table
from ..results import Result, bootstrap, mean
from .cohort import Networks, Size, draw_class
from .shadowing import fly_logged, shadow_latents

TRIAL_S = 7.0
FENCES_A_FLIGHT = 8
NEAR = 0.2
POINTS = 70
CANDIDATES, VEHICLES_AT_ONCE = 256, 16
STIFF = OuterGains(lateral_frequency=2.6, tilt_time_constant=0.15)
WIND = Event(kind="wind", at_s=2, velocity_m_s=(2.5, 1.5, 0))
WEAK_ROTOR = Event(kind="weak_rotor", at_s=3, rotor="rear left", fraction=0.15)
PAYLOAD = Event(kind="payload", at_s=3, fraction=0.15)
LATE = Event(kind="delay", at_s=1, delay_s=0.03)
# Shape, peak speed in m/s, gains and events.
TRIALS = {
    "3 m/s lemniscate": ("lemniscate", 3.0, OuterGains(), ()),
    "wind": ("lemniscate", 1.0, OuterGains(), (WIND,)),
    "weak rotor": ("lemniscate", 2.0, OuterGains(), (WEAK_ROTOR,)),
    "payload": ("lemniscate", 2.0, STIFF, (PAYLOAD,)),
    "steps, late link": ("steps", 0.0, STIFF, (LATE,)),
}


def _sized_as(dynamics: Dynamics, vehicles: Parameters) -> Parameters:
    """Members with their vehicle's weighed mass and measured arm."""
    return Parameters.from_dynamics(
        dynamics, vehicles.mass, vehicles.arm_length, vehicles.top_speed, vehicles.thrust_coefficient
    )


def _reach_m(lowest: FloatArray, highest: FloatArray) -> FloatArray:
    """The half-width of the smallest square fence around the take-off point that holds a path."""
    return np.maximum(-lowest, highest)[..., :2].max(axis=-1)


def _would_end(flown: Rehearsed) -> FloatArray:
    """Its reach, or infinity if it hits the ground, which no fence makes right."""
    return np.where(flown.lowest[:, 2] <= 0, np.inf, _reach_m(flown.lowest, flown.highest))


def _ensembles(truth: FlyingModels, seed: int, networks: Networks) -> dict[str, list[FlyingModels]]:
    """Each in parts that fit the cache, with `MEMBERS` for each vehicle in turn. The prior is one for all."""
    path, count = lemniscate(), len(truth)
    log = fly_logged(truth, path, seed)
    latents = shadow_latents(networks.decoder, log, len(path.heading))[0]
    prior, prior_air = draw_prior(MEMBERS, seed)
    found = {"decoded": [], "prior": [with_stock_loops(prior.dynamics(), prior_air, seed + 1)], "true": []}
    for some in np.array_split(np.arange(count), -(-count // VEHICLES_AT_ONCE)):
        decoded = networks.decoder.sample(latents[some], CANDIDATES, seed)[0]
        candidates = with_stock_loops(decoded.dynamics(), decoded.air(), seed + 1 + some[0])
        tracked = Tracked(path, OuterGains(), log["position"][:, some], log["gyro"][:, some])
        found["decoded"].append(fitted_to(candidates, tracked, MEMBERS, seed)[0])
        exact = truth[some.repeat(MEMBERS)]
        handover = over_a_link(exact, seed + 1).handover.replace(latency=exact.handover.latency)
        found["true"].append(replace(exact, handover=handover))
    return found


def _rates(stopped: BoolArray, left: BoolArray) -> dict:
    """Intervals resample vehicles, as one vehicle's trials are alike."""
    return {
        "stopped_of_leaving": bootstrap(
            lambda stops, leaves: (stops & leaves).sum() / leaves.sum(), stopped, left
        ),
        "stopped_of_staying": bootstrap(
            lambda stops, leaves: (stops & ~leaves).sum() / (~leaves).sum(), stopped, left
        ),
    }


def _predicted(
    parts: Sequence[FlyingModels],
    vehicles: Parameters,
    gains: OuterGains,
    path: Reference,
    events: Sequence[Event],
    seed: int,
) -> tuple[FloatArray, FloatArray]:
    """Where each member would end, as (vehicle, member), and each vehicle's band of error."""
    ends, bands = [], []
    for models in parts:
        own = vehicles[sum(map(len, ends)) + np.arange(len(models)) // MEMBERS]
        flown = rehearse_on(
            models, _sized_as(models.dynamics, own), gains, path, events, seed=seed, most_points=POINTS
        )
        ends.append(_would_end(flown).reshape(-1, MEMBERS))
        bands.append(band(flown.error.reshape(-1, MEMBERS, *flown.error.shape[1:]), axis=1))
    return np.vstack(ends), np.hstack(bands)


def _figure(ratio: FloatArray, chances: Mapping[str, FloatArray]) -> Figure:
    trials, edges = np.histogram(ratio, 20)
    curves = []
    for name, chance in chances.items():
        stopped = np.histogram(ratio[chance >= NO_GO_CHANCE], edges)[0]
        curves.append(Series(name, (edges[1:] + edges[:-1]) / 2, stopped / trials.clip(1)))
    panel = Panel("", "the real reach over the fence's", "share stopped", curves)
    return Figure("rehearsal", "Trials to the right of 1 leave the fence.", [panel], 1)


def rehearsal_gate(size: Size, seed: int, networks: Networks, progress: Progress) -> Result:
    vehicles, setup = draw_class("standard", size.vehicles, seed)
    count, trials = len(vehicles), list(TRIALS.values())[: 2 if size.quick else None]
    truth = replace(with_stock_loops(setup.dynamics, setup.air, seed), sensors=setup.sensors)
    progress("Flying the vehicles that rehearse", None)
    ensembles = _ensembles(truth, seed, networks)
    real, planned, reaches, inside = [], [], defaultdict(list), defaultdict(list)
    for index, (shape, speed_m_s, gains, events) in enumerate(trials):
        progress("Rehearsing", index / len(trials))
        path = by_name(shape, TRIAL_S, speed_m_s)
        flown = rehearse_on(truth, vehicles, gains, path, events, seed=seed + 1 + index, most_points=POINTS)
        real.append(_would_end(flown))
        planned.append(_reach_m(path.position.min(axis=0), path.position.max(axis=0)))
        for name, parts in ensembles.items():
            ends_m, (low, _, high) = _predicted(parts, vehicles, gains, path, events, seed + 100)
            reaches[name].append(np.broadcast_to(ends_m, (count, MEMBERS)))
            inside[name].append(((low <= flown.error) & (flown.error <= high)).mean(axis=1))

    # (vehicle, trial, fence). A flight that hits the ground gets fences around its path.
    real_m, planned_m = np.column_stack(real)[..., None], np.array(planned)[:, None]
    ratio = generator(seed, "fences").uniform(
        1 - 2 * NEAR, 1 + 2 * NEAR, (count, len(trials), FENCES_A_FLIGHT)
    )
    fence_m = np.where(np.isfinite(real_m), real_m, planned_m) / ratio
    left = real_m >= fence_m
    chances = {
        name: (np.stack(each, axis=1)[:, :, None] >= fence_m[..., None]).mean(axis=3)
        for name, each in reaches.items()
    }
    numbers = {
        name: _rates(chance >= NO_GO_CHANCE, left)
        | {
            "lateral_coverage": mean(np.mean(inside[name], axis=0)[:, :2].mean(axis=1)),
            "vertical_coverage": mean(np.mean(inside[name], axis=0)[:, 2]),
        }
        for name, chance in chances.items()
    }
    numbers["path_alone"] = _rates(planned_m >= fence_m, left) | dict.fromkeys(
        ("lateral_coverage", "vertical_coverage")
    )
    near, ours = float((np.abs(real_m / fence_m - 1) <= NEAR).mean()), numbers["decoded"]
    columns = (
        "Ensemble",
        "Stopped, of those that leave",
        "Stopped, of those that stay",
        "Lateral coverage",
        "Vertical coverage",
    )
    return Result(
        "rehearsal",
        "Rehearsal",
        f"{count} unseen standard vehicles each have a stock rate loop and a link latency that no ensemble "
        "is told. They are decoded in shadow after one lemniscate, to which the decoded ensemble's loops "
        f"are also fitted; the true θ is given the true loop. They then fly {len(trials)} trials of "
        f"{TRIAL_S:g} s ({'; '.join(list(TRIALS)[: len(trials)])}). Each flight is judged against "
        f"{FENCES_A_FLIGHT} square fences, sized so that its reach from the take-off point is evenly 0.6 to "
        f"1.4 of the fence's: {near:.0%} pass within {NEAR:.0%} of it, and {left.mean():.0%} leave it or "
        f"hit the ground. A trial is stopped if {NO_GO_CHANCE:.0%} of {MEMBERS} members do.",
        numbers | {"vehicles": count, "trials": left.size, "near_fence": near, "leaving": float(left.mean())},
        [
            Table(
                "rehearsal",
                "Trials that rehearsal stops, and its 90% bands. The paper has no such experiment.",
                columns,
                [[name.replace("_", " "), *each.values()] for name, each in numbers.items()],
            )
        ],
        [_figure(ratio, chances)],
        [
            f"Rehearsal stopped {ours['stopped_of_leaving'].value:.1%} of the trials that would have left "
            f"the fence, and {ours['stopped_of_staying'].value:.1%} of the others."
        ],
    )
