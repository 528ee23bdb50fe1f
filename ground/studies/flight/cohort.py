"""The unseen vehicles that the flight experiments share: drawn by class, flown once, and decoded."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ....models.core.arrays import BoolArray, FloatArray
from ....models.core.references import lemniscate
from ....models.core.seeds import generator
from ....models.ensemble.decoding import Decoder, load_decoder
from ....models.ensemble.members import MEMBERS, Ensemble, decoded_ensemble, prior_ensemble
from ....models.ensemble.tuning.rollouts import FLIES_WITHIN_M
from ....models.networks.network import SHIPPED, Policy, load_policy
from ....models.quadrotor.fleet import Setup
from ....models.quadrotor.parameters import Parameters
from ....models.quadrotor.population import STANDARD, draw_sensors, draw_vehicles, indoor_air
from ....models.quadrotor.simulator import simulate

ENSEMBLES = ("decoded", "prior", "true")
CLASSES = {
    "standard": STANDARD,
    "stressed": replace(STANDARD, motor_time_constant_s=(0.070, 0.100), thrust_to_weight=(1.6, 2.0)),
    "unstressed": replace(STANDARD, motor_time_constant_s=(0.010, 0.050), thrust_to_weight=(2.5, 5.0)),
}


@dataclass(frozen=True)
class Size:
    vehicles: int
    quick: bool  # an experiment may then also shorten its flights and searches


FULL = Size(128, quick=False)
QUICK = Size(16, quick=True)


@dataclass(frozen=True, eq=False)
class Networks:
    folder: Path
    policy: Policy
    decoder: Decoder


@functools.cache
def load_networks(folder: Path = SHIPPED) -> Networks:
    return Networks(folder, load_policy(folder), load_decoder(folder))


def draw_class(kind: str, count: int, seed: int) -> tuple[Parameters, Setup]:
    """Vehicles of one of `CLASSES`, with noisy sensors and delay, in indoor air, on the default gains."""
    rng, population = generator(seed, f"study of {kind} vehicles"), CLASSES[kind]
    drawn = draw_vehicles(population, 2 * count + 32, rng)
    # Uneven rotors move a vehicle's thrust-to-weight, and some out of their class.
    (least, most), actual = population.thrust_to_weight, drawn.dynamics().thrust_to_weight
    vehicles = drawn[np.flatnonzero((least <= actual) & (actual <= most))[:count]]
    dynamics = vehicles.dynamics()
    return vehicles, Setup(dynamics, sensors=draw_sensors(count, rng), air=indoor_air(dynamics))


@dataclass(frozen=True, eq=False)
class Cohort:
    """Vehicles after one 2 m/s lemniscate under the policy. Every array and batch has a row for each."""

    vehicles: Parameters
    setup: Setup
    flew: BoolArray
    latents: FloatArray  # at the flight's end
    outside_range: BoolArray
    decoded: Ensemble  # `MEMBERS` rows for each vehicle in turn
    seed: int

    def __len__(self) -> int:
        return len(self.vehicles)

    def ensemble(self, name: str, vehicle: int) -> Ensemble:
        """One vehicle's `MEMBERS` models, for one of `ENSEMBLES`. The true ones are all the same."""
        if name == "prior":
            return prior_ensemble(self.seed)
        source, rows = {
            "decoded": (self.decoded, Ensemble.rows_of(np.array([vehicle]))),
            "true": (self.setup, np.full(MEMBERS, vehicle)),
        }[name]
        return Ensemble.unfitted(source.dynamics[rows], source.air[rows])


@functools.cache
def fly_cohort(kind: str, count: int, seed: int, networks: Networks) -> Cohort:
    """Kept, so that experiments on the same class share one flight."""
    vehicles, setup = draw_class(kind, count, seed)
    reference, adapter = lemniscate(), networks.decoder.adapter
    channels = ["position", *adapter.card.latent]
    flights = simulate(setup, reference, policy=networks.policy, channels=channels, log_rate_hz=10, seed=seed)
    with np.errstate(all="ignore"):
        error_m = np.linalg.norm(flights["position"] - reference.position[::10], axis=2)
    latents = adapter.latent(flights.channels)[:, -1]
    members, outside_range = networks.decoder.sample(latents, MEMBERS, seed)
    flew = error_m.max(axis=1) < FLIES_WITHIN_M
    return Cohort(vehicles, setup, flew, latents, outside_range, decoded_ensemble(members), seed)
