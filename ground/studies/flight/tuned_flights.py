"""Simulated flights under the policy, with the online tuner and its governor in the loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ....models.core.arrays import BoolArray, FloatArray
from ....models.core.references import Reference
from ....models.core.seeds import member_seeds
from ....models.ensemble.flying_models import FlyingModels
from ....models.ensemble.members import prior_ensemble
from ....models.ensemble.tuning.governor import Governor, tracking_errors
from ....models.ensemble.tuning.rollouts import FLIES_WITHIN_M
from ....models.ensemble.tuning.stand_in import policy_stand_in
from ....models.ensemble.tuning.tuner import ONLINE_MEMBERS, UPDATE_EVERY_S, Advice, Tuner, stretch_ahead
from ....models.quadrotor.fleet import OUTER_STEPS, RATE_HZ, Fleet, Setup
from ....models.quadrotor.pilot import Pilot
from ....models.quadrotor.settings import OuterGains
from ....models.quadrotor.simulator import fly
from .cohort import Networks

STEP_S = 0.02  # of the governor and the scoring
ADVICE_TAKES_S = 0.1
TRUE_COPIES = 4  # one model, in several gusts


@dataclass(frozen=True)
class Flown:
    """One condition's flights: (vehicle, time) for errors. From the moment it is lost, a vehicle has none."""

    position_m: FloatArray
    heading_rad: FloatArray
    gains: FloatArray  # (vehicle, gain), at the end
    fallen_back: BoolArray

    @property
    def lost(self) -> BoolArray:
        return np.isnan(self.position_m[:, -1])


def _adviser(
    name: str, setup: Setup, first: OuterGains, reference: Reference, networks: Networks, seed: int
) -> Callable[[float, dict[str, FloatArray]], Advice]:
    """The one tuner, on the `decoded`, `prior` or `true` ensemble."""
    count, decoder = len(setup.dynamics), networks.decoder
    # The prior sees no flight, so its advice is the same for every vehicle.
    tuner = Tuner(first if name == "prior" else first.repeated(count), seed)

    def advise(time_s: float, adapted: dict[str, FloatArray]) -> Advice:
        stretch = stretch_ahead(reference, time_s)
        if name == "prior":  # each model under K_θ, as if the policy had adapted to it
            return tuner.advise(FlyingModels(prior_ensemble(seed).dynamics), stretch, np.zeros(1, bool))
        if name == "decoded":
            members, outside_range = decoder.sample(decoder.adapter.latent(adapted), ONLINE_MEMBERS, seed)
            dynamics = members.dynamics()
        else:
            dynamics, outside_range = (
                setup.dynamics[np.arange(count).repeat(TRUE_COPIES)],
                np.zeros(count, bool),
            )
        models = policy_stand_in(FlyingModels(dynamics), networks.policy.network, adapted)
        return tuner.advise(models, stretch, outside_range)

    return advise


def fly_conditions(
    setup: Setup,
    reference: Reference,
    fixed: Mapping[str, OuterGains],
    tuned: Mapping[str, OuterGains],
    networks: Networks,
    seed: int,
) -> dict[str, Flown]:
    """Fly every vehicle under each `fixed` set, and from each `tuned` one by that ensemble's tuner.

    A vehicle meets the same noise and gusts in each. Its adapter starts empty.
    """
    count, conditions = len(setup.dynamics), {**fixed, **tuned}
    rows = {name: slice(k * count, (k + 1) * count) for k, name in enumerate(conditions)}
    vehicle = np.tile(np.arange(count), len(conditions))
    first = OuterGains.concatenate([gains.repeated(count) for gains in conditions.values()])
    seeds = member_seeds(seed, "tuned flights", count)[vehicle]
    fleet = Fleet(replace(setup[vehicle], outer_gains=first), [reference], seeds)
    pilot, gains = Pilot(networks.policy, fleet), first.matrix()
    governors = {name: Governor(first[rows[name]]) for name in tuned}
    advisers = {name: _adviser(name, setup, each, reference, networks, seed) for name, each in tuned.items()}
    update_steps, late_steps = round(UPDATE_EVERY_S / STEP_S), round(ADVICE_TAKES_S / STEP_S)
    errors, advice, gone = [], {}, np.zeros(len(vehicle), bool)
    fly(fleet, pilot, 1, [], 1)
    for step in range(1, round(reference.duration_s / STEP_S) + 1):
        fly(fleet, pilot, round(STEP_S * RATE_HZ), [], 1)
        now_s, tick = step * STEP_S, fleet.step // OUTER_STEPS
        heading_rad, rate_error = reference.heading[tick], fleet.read("rate_command") - fleet.read("gyro")
        missed_m = fleet.read("position") - reference.position[tick]
        errors.append(tracking_errors(missed_m, fleet.read("attitude"), heading_rad, rate_error))
        sensed = tracking_errors(
            fleet.read("position_error"), fleet.read("estimated_attitude"), heading_rad, rate_error
        )
        gone |= ~(errors[-1][:, 0] < FLIES_WITHIN_M)
        errors[-1][gone] = sensed[gone] = np.nan
        for name, governor in governors.items():
            if step % update_steps == 0:
                adapted = {
                    key: pilot.signals[key][rows[name]] for key in networks.decoder.adapter.card.outputs
                }
                advice[name] = advisers[name](now_s, adapted)
            if step % update_steps == late_steps and name in advice:
                governor.take(advice[name], now_s - ADVICE_TAKES_S)
            governor.step(now_s, STEP_S, sensed[rows[name]])
            gains[rows[name]] = governor.gains
        fleet.set_outer_gains(OuterGains.from_matrix(gains))

    position_m, heading_rad, _ = np.transpose(errors)
    fallen_back = {name: each.fallen_back for name, each in governors.items()}
    return {
        name: Flown(
            position_m[its], heading_rad[its], gains[its], fallen_back.get(name, np.zeros(count, bool))
        )
        for name, its in rows.items()
    }
