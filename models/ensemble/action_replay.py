"""Action replay: what K_θ would have told the motors, had it been given a flight's states and commands."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.references import hover
from ..core.seeds import generator
from ..networks.network import Network, check_pairing, load_network
from ..quadrotor.fleet import Fleet, Setup
from ..quadrotor.parameters import THETA_SIZE, Dynamics, Parameters
from .coordinates import Coordinates
from .decoding import MANY_MEMBERS, Decoder
from .members import draw_prior

DECODE_EVERY_TICKS = 10  # 10 Hz
REPLAY_MEMBERS = 16  # enough for a median, as they come in opposite pairs


@dataclass(frozen=True, eq=False)
class Actions:
    """What an inner loop was given and what it did, with a row for each scored tick."""

    time_s: FloatArray
    gyro: FloatArray
    attitude: FloatArray
    velocity: FloatArray
    thrust_command: FloatArray  # m/s², as a column
    rate_command: FloatArray
    motor_command: FloatArray
    latents: FloatArray  # each from before its tick, so it has not seen the command that it is scored on


def replay(actions: Actions, beliefs: Dynamics) -> FloatArray:
    """K_θ's four commands at each tick. `beliefs` has a row for each, or one for all."""
    # K_θ has no memory, so each tick can be a vehicle of its own. A fleet's first step moves nothing.
    ticks = len(actions.time_s)
    fleet = Fleet(Setup(beliefs), [hover(0.01)], np.ones(ticks, np.uint32))
    fleet.write("rate", actions.gyro)
    for name in ("attitude", "velocity", "thrust_command", "rate_command"):
        fleet.write(name, getattr(actions, name))
    fleet.advance(1, by_outer_loop=False)
    return fleet.read("rate_loop_command").astype(np.float64)


def agreement(replayed: FloatArray, flown: FloatArray) -> tuple[float, float]:
    """The RMSE over all ticks and motors, and Pearson's correlation over time, averaged over the motors.

    Pooling the motors would reward constant differences between them. A command that never moves scores 0.
    """
    ours, theirs = replayed - replayed.mean(axis=0), flown - flown.mean(axis=0)
    scale = np.sqrt((ours**2).sum(axis=0) * (theirs**2).sum(axis=0))
    correlation = (ours * theirs).sum(axis=0) / np.maximum(scale, 1e-12)
    return float(np.sqrt(((replayed - flown) ** 2).mean())), float(correlation.mean())


class Estimators:
    """The flow and its rivals, each of which turns a flight's latents into one belief a tick."""

    def __init__(self, decoder: Decoder, folder: Path, seed: int) -> None:
        self._decoder, self._seed = decoder, seed
        self._on_logarithms, self._on_raw_theta = (
            load_network(folder / f"regression-{kind}.json") for kind in ("identifiable", "raw")
        )
        for rival in (self._on_logarithms, self._on_raw_theta):
            check_pairing(rival, decoder.adapter, folder)
        self._population, air = draw_prior(MANY_MEMBERS, seed)
        self._prior = Coordinates.of(self._population.dynamics(), air).centre().dynamics()

    def beliefs(self, latents: FloatArray, flight: str) -> dict[str, Dynamics]:
        """Renewed at 10 Hz and held in between. Each `flight` name has its own random vehicle."""
        renewed = latents[::DECODE_EVERY_TICKS]
        held: IntArray = np.arange(len(latents)) // DECODE_EVERY_TICKS
        members = self._decoder.sample(renewed, REPLAY_MEMBERS, self._seed)[0].matrix()
        medians = np.median(members.reshape(len(renewed), REPLAY_MEMBERS, -1), axis=1)
        drawn = generator(self._seed, f"random θ of {flight}").integers(len(self._population), size=1)
        return {
            "flow": Coordinates.from_matrix(medians).dynamics()[held],
            "regression_identifiable": Coordinates.from_matrix(
                _outputs(self._on_logarithms, renewed)
            ).dynamics()[held],
            "regression_raw": self._possible(_outputs(self._on_raw_theta, renewed)).dynamics()[held],
            "random": self._population[drawn].dynamics(),
            "prior": self._prior,
        }

    def _possible(self, theta: FloatArray) -> Parameters:
        """Kept within the population's range, since a regression on raw θ can give a negative inertia."""
        known = self._population.matrix()
        within = theta.clip(known.min(axis=0)[:THETA_SIZE], known.max(axis=0)[:THETA_SIZE])
        return Parameters.from_matrix(np.pad(within, ((0, 0), (0, known.shape[1] - THETA_SIZE))))


def _outputs(network: Network, latents: FloatArray) -> FloatArray:
    return network.step(latents.astype(np.float32), network.initial_state(len(latents)))[0]
