"""Candidate models of each vehicle: how each mirrors a logged flight, and how gains tuned on it fly."""

from dataclasses import dataclass, replace

import numpy as np

from ....models.core.arrays import BoolArray, FloatArray
from ....models.core.compiled import spread
from ....models.core.progress import Progress
from ....models.core.references import Reference, lemniscate
from ....models.core.seeds import generator, member_seeds
from ....models.core.timeline import TICK_HZ
from ....models.ensemble.coordinates import Coordinates
from ....models.ensemble.flying_models import FlyingModels
from ....models.ensemble.members import draw_prior
from ....models.ensemble.motor_driven import drivable_starts
from ....models.ensemble.prediction import QUANTITIES, Schedule
from ....models.ensemble.scoring import difference, scorable
from ....models.ensemble.tuning.gains import NAIVE
from ....models.ensemble.tuning.rollouts import FLIES_WITHIN_M
from ....models.ensemble.tuning.stand_in import policy_stand_in
from ....models.ensemble.tuning.tuner import Tuner, stretch_ahead
from ....models.quadrotor.allowances import given_the_motors
from ....models.quadrotor.disturbances import Disturbances
from ....models.quadrotor.fleet import OUTER_STEPS, Fleet, Setup
from ....models.quadrotor.flight_log import POSITION, FlightLog, flight_log
from ....models.quadrotor.parameters import Dynamics
from ....models.quadrotor.pilot import Pilot
from ....models.quadrotor.population import draw_air
from ....models.quadrotor.replay import Replay, motor_history_ticks
from ....models.quadrotor.settings import OuterGains
from ....models.quadrotor.simulator import Flights, fly, groups_of, simulate
from .cohort import Networks, draw_class
from .tuned_flights import TRUE_COPIES

DECODED_AFTER_S = (0.3, 1.0, 4.0)
DECODED_MEMBERS = 16
# Each of these candidates lies this share of the way from the true vehicle to another one of the prior.
WRONG_BY = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)
CANDIDATES = len(DECODED_AFTER_S) + len(WRONG_BY) + 1
PRIOR_DRAWS = 256
AT_FULL_SPEED_S = 4.0

LEADS_S = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0, 2.0)
WINDOW_EVERY_S = 0.05


@dataclass(frozen=True, eq=False)
class Judged:
    errors: list[FloatArray]  # for each vehicle, (window, quantity, lead, candidate)
    tracking_m: FloatArray  # (vehicle, candidate): position RMSE under the gains tuned on the candidate
    lost: BoolArray


def judge_candidates(
    vehicles: int, flight_s: float, generations: int, seed: int, networks: Networks, progress: Progress
) -> Judged:
    """Three flights of each vehicle, in different gusts: one to decode, one to mirror, and the tuned ones."""
    setup, adapter = draw_class("standard", vehicles, seed)[1], networks.decoder.adapter
    setup = replace(setup, air=draw_air(setup.dynamics, generator(seed, "candidates' air")))
    first, second, third = member_seeds(seed, "candidates' flights", 3).tolist()
    policy, path = networks.policy, lemniscate(duration_s=flight_s)

    progress("Mirroring candidate models", None)
    watched = simulate(
        setup,
        lemniscate(duration_s=DECODED_AFTER_S[-1]),
        policy=policy,
        channels=list(adapter.card.outputs),
        seed=first,
    )
    models = _candidates(setup, watched, networks, seed)
    logged, mirrored = simulate(setup, path, policy=policy, seed=second), []
    for vehicle, rows in enumerate(np.arange(len(models)).reshape(vehicles, CANDIDATES)):
        log = flight_log(logged.recording(vehicle, path), "command")
        mirrored.append(mirror_each(log, models[rows], setup.air[[vehicle]]))

    progress("Tuning on candidate models", None)
    adapted = {name: np.repeat(each[:, -1], CANDIDATES, axis=0) for name, each in watched.channels.items()}
    copies = FlyingModels(models[np.arange(len(models)).repeat(TRUE_COPIES)])
    advice = Tuner(NAIVE.repeated(len(models)), seed).advise(
        policy_stand_in(copies, policy.network, adapted),
        stretch_ahead(lemniscate(), AT_FULL_SPEED_S),
        np.zeros(len(models), bool),
        generations,
    )
    return Judged(mirrored, *_tracking(setup, OuterGains.from_matrix(advice.gains), path, networks, third))


def _candidates(setup: Setup, watched: Flights, networks: Networks, seed: int) -> Dynamics:
    """Each vehicle's in turn: the decoded ones, the wrong ones, and the prior's median."""
    count, decoder = len(setup.dynamics), networks.decoder
    latents = decoder.adapter.latent(watched.channels)
    moments = np.rint(np.array(DECODED_AFTER_S) * TICK_HZ).astype(int)
    members = decoder.sample(np.concatenate(latents[:, moments]), DECODED_MEMBERS, seed)[0].matrix()
    decoded = np.median(members.reshape(count, len(moments), DECODED_MEMBERS, -1), axis=2)
    drawn, air = draw_prior(PRIOR_DRAWS, seed)
    prior = Coordinates.of(drawn.dynamics(), air).matrix()
    others = prior[generator(seed, "wrong models").integers(PRIOR_DRAWS, size=(count, len(WRONG_BY)))]
    true = Coordinates.of(setup.dynamics, setup.air).matrix()[:, None]
    wrong = true + np.array(WRONG_BY)[:, None] * (others - true)
    middle = np.broadcast_to(np.median(prior, axis=0), true.shape)
    return Coordinates.from_matrix(np.concatenate(np.hstack([decoded, wrong, middle]))).dynamics()


def mirror_each(log: FlightLog, models: Dynamics, air: Disturbances) -> FloatArray:
    """As a motor-driven mirror of each model would be scored, but without noise: only its mean counts."""
    leads = np.rint(np.array(LEADS_S) * TICK_HZ).astype(np.int64)
    starts = drivable_starts(log, Schedule(LEADS_S[-1], WINDOW_EVERY_S))
    starts = starts[scorable(log, starts, leads[-1])]
    if not len(starts):
        return np.empty((0, len(QUANTITIES), len(leads), len(models)))
    replay = Replay(log, models, *given_the_motors(air))
    seeds, no_noise = np.ones((len(starts), len(models))), np.zeros(len(starts))
    states = replay.run(starts, motor_history_ticks(log)[starts], leads, seeds, no_noise).swapaxes(2, 3)
    states[..., POSITION] += log.state[starts, None, None, POSITION]
    actual = log.truth[starts[:, None] + leads][:, :, None]
    with np.errstate(all="ignore"):  # a model may diverge
        misses = [difference(name, states[..., its], actual[..., its]) for name, its in QUANTITIES.items()]
        return np.stack([np.linalg.norm(each, axis=-1) for each in misses], axis=1)


def _tracking(
    setup: Setup, gains: OuterGains, path: Reference, networks: Networks, seed: int
) -> tuple[FloatArray, BoolArray]:
    """A vehicle meets the same gusts under all its gains. Once it is lost, it counts as only just lost."""
    count = len(setup.dynamics)
    vehicle = np.arange(count).repeat(CANDIDATES)
    seeds = member_seeds(seed, "tuned on candidates", count)[vehicle]

    def errors_m(group: slice) -> FloatArray:
        fleet = Fleet(replace(setup[vehicle[group]], outer_gains=gains[group]), [path], seeds[group])
        steps = (len(path.position) - 1) * OUTER_STEPS + 1
        with np.errstate(all="ignore"):
            flown = fly(fleet, Pilot(networks.policy, fleet), steps, ["position"], OUTER_STEPS)
            return np.linalg.norm(flown - path.position[-len(flown) :, :, None], axis=1)

    error_m = np.hstack(spread(errors_m, groups_of(len(vehicle)))).reshape(-1, count, CANDIDATES)
    gone = np.logical_or.accumulate(~(error_m < FLIES_WITHIN_M))
    return np.sqrt((np.where(gone, FLIES_WITHIN_M, error_m) ** 2).mean(axis=0)), gone[-1]
