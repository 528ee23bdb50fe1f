"""Active probing: perturb latents, decode them, and keep the vehicles that a policy flies badly.

A vehicle *flies* if it stays within 0.5 m of the 2 m/s lemniscate, indoors, under the default gains. It is
*flyable* if K_θ given the true θ flies it, and *hard* if it is flyable and the policy does not fly it.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.errors import InputError
from ..core.progress import Progress, quietly
from ..core.references import REFERENCE_RATE_HZ, lemniscate
from ..core.seeds import generator
from ..networks.network import Policy
from ..quadrotor.fleet import STEP_S, Setup
from ..quadrotor.parameters import Dynamics
from ..quadrotor.population import BROAD, INDOOR_SENSORS, draw_vehicles, indoor_air
from ..quadrotor.simulator import simulate
from ..quadrotor.tile import DELAY_TAPS
from .coordinates import Coordinates
from .decoding import Decoder
from .sharing import Share, in_one_part
from .tuning.rollouts import FLIES_WITHIN_M

FLIGHT_S = 12.0
LOG_RATE_HZ = 50
LONGEST_DELAY_S = (DELAY_TAPS - 1) * STEP_S  # that the simulator flies
PARENT_SHARE = 0.06  # of the vehicles tried so far
KEPT_NOISE = 0.8
STRIDE = 0.15  # of the difference between two surveyed latents, so that steps follow the latent's own spread
DRAWS_PER_PLACE = 2  # some perturbed latents leave the training range, and some vehicles are not flyable


@dataclass(frozen=True)
class Tracking:
    """How each vehicle flew the lemniscate. A flight that diverged has infinite errors."""

    peak_m: FloatArray
    rmse_m: FloatArray
    latents: FloatArray  # the last before it strayed; no columns unless asked for

    @property
    def flies(self) -> BoolArray:
        return self.peak_m < FLIES_WITHIN_M


@dataclass(frozen=True)
class Probed:
    """Flyable vehicles that the search tried. Round 0 is the survey, drawn from the prior and not decoded."""

    dynamics: Dynamics
    latents: FloatArray
    noise: FloatArray  # the decoder's, which picks one vehicle among those that a latent allows
    round: IntArray
    peak_m: FloatArray
    true_theta_peak_m: FloatArray

    @property
    def hard(self) -> BoolArray:
        return ~(self.peak_m < FLIES_WITHIN_M)

    def joined(self, other: "Probed") -> "Probed":
        arrays = {
            name: np.concatenate([values, getattr(other, name)])
            for name, values in vars(self).items()
            if name != "dynamics"
        }
        return Probed(Dynamics.concatenate([self.dynamics, other.dynamics]), **arrays)


def track(
    dynamics: Dynamics,
    policy: Policy | None,
    seed: int,
    latent: tuple[str, ...] = (),
    duration_s: float = FLIGHT_S,
    share: Share = in_one_part,
) -> Tracking:
    """Fly the lemniscate under the policy or, without one, under K_θ given the true θ."""
    parts = share(
        lambda part: _track_part(dynamics[part], part.start, policy, seed, latent, duration_s), len(dynamics)
    )
    return Tracking(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _track_part(
    dynamics: Dynamics,
    first: int,
    policy: Policy | None,
    seed: int,
    latent: tuple[str, ...],
    duration_s: float,
) -> Tracking:
    reference = lemniscate(duration_s=duration_s)
    setup = Setup(dynamics, sensors=INDOOR_SENSORS, air=indoor_air(dynamics))
    with np.errstate(all="ignore"):
        flights = simulate(
            setup,
            reference,
            policy=policy,
            channels=["position", *latent],
            log_rate_hz=LOG_RATE_HZ,
            seed=seed,
            first_member=first,
        )
        wanted = reference.position[:: REFERENCE_RATE_HZ // LOG_RATE_HZ]
        error_m = np.nan_to_num(
            np.linalg.norm(flights["position"] - wanted, axis=2), nan=np.inf, posinf=np.inf
        )
        rmse_m = np.sqrt((error_m**2).mean(axis=1))
    # A second before it strays, a latent still describes the vehicle and not the tumble.
    steady = np.cumprod(error_m < FLIES_WITHIN_M, axis=1).sum(axis=1)
    moment = np.arange(len(dynamics)), np.maximum(steady - LOG_RATE_HZ, 0)
    latents = np.hstack([np.zeros((len(dynamics), 0)), *(flights[name][moment] for name in latent)])
    return Tracking(error_m.max(axis=1), rmse_m, latents)


def search(
    policy: Policy,
    decoder: Decoder,
    vehicles: int,
    rounds: int,
    seed: int,
    progress: Progress = quietly,
    duration_s: float = FLIGHT_S,
    share: Share = in_one_part,
) -> Probed:
    """Survey the prior, then perturb the latents of the worst flights, `rounds` times over."""
    progress("Surveying the prior", 0.0)
    rng, count = generator(seed, "probe"), DRAWS_PER_PLACE * vehicles

    def fly_flyable(dynamics: Dynamics, latent: tuple[str, ...]) -> tuple[IntArray, Tracking, FloatArray]:
        flight_seed = int(rng.integers(2**62))
        best = track(dynamics, None, flight_seed, (), duration_s, share) if len(dynamics) else None
        if best is None or not best.flies.any():
            raise InputError(
                f"{decoder.flow.card.file}: near this policy's latents it gives no vehicle that is inside "
                "its training range and can fly. Train the decoder for longer."
            )
        kept = np.flatnonzero(best.flies)[:vehicles]
        return kept, track(dynamics[kept], policy, flight_seed, latent, duration_s, share), best.peak_m[kept]

    drawn = draw_vehicles(BROAD, count, rng).dynamics()
    kept, survey, best_m = fly_flyable(drawn, decoder.adapter.card.latent)
    noise = rng.standard_normal((len(kept), Coordinates.size()))
    tried = Probed(drawn[kept], survey.latents, noise, np.zeros(len(kept), int), survey.peak_m, best_m)
    for number in range(1, rounds + 1):
        progress("Probing", number / (rounds + 1))
        # Less K_θ's error, or the search would settle on vehicles that only just fly under anything.
        badness = np.minimum(tried.peak_m, 2 * FLIES_WITHIN_M) - tried.true_theta_peak_m
        parents = rng.choice(np.argsort(-badness)[: round(PARENT_SHARE * number * vehicles)], count)
        there, back = rng.choice(survey.latents, (2, count))
        latents = tried.latents[parents] + STRIDE * (there - back)
        noise = rng.normal(KEPT_NOISE * tried.noise[parents], np.sqrt(1 - KEPT_NOISE**2))
        members, outside_range = _decode_each(decoder, latents, noise)
        familiar = np.flatnonzero(~outside_range)
        dynamics = members[familiar].dynamics()
        dynamics = dynamics.replace(motor_delay=np.minimum(dynamics.motor_delay, LONGEST_DELAY_S))
        kept, flown, best_m = fly_flyable(dynamics, ())
        rows, numbers = familiar[kept], np.full(len(kept), number)
        tried = tried.joined(
            Probed(dynamics[kept], latents[rows], noise[rows], numbers, flown.peak_m, best_m)
        )
    return tried


def _decode_each(decoder: Decoder, latents: FloatArray, noise: FloatArray) -> tuple[Coordinates, BoolArray]:
    """One vehicle for each latent, from noise of its own, and whether it is outside the training range."""
    flow, inputs = decoder.flow, np.hstack([latents, noise], dtype=np.float32)
    named = flow.split_outputs(flow.step(inputs, flow.initial_state(len(inputs)))[0])
    return Coordinates.from_matrix(named["coordinates"]), ~(named["novelty"][:, 0] <= 1.0)
