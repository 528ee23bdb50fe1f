"""What the flight experiments share: their size, their networks, and unseen vehicles drawn by class."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ....models.core.seeds import generator
from ....models.ensemble.decoding import Decoder, load_decoder
from ....models.networks.network import SHIPPED, Policy, load_policy
from ....models.quadrotor.fleet import Setup
from ....models.quadrotor.parameters import Parameters
from ....models.quadrotor.population import STANDARD, draw_sensors, draw_vehicles, indoor_air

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


def load_networks(folder: Path = SHIPPED) -> Networks:
    """Anew each time: a cluster's worker or a notebook outlives the next training into that folder."""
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
