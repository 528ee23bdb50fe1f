"""What vehicle a stored flight was."""

import dataclasses

import numpy as np

from ...logs.store import run_id
from ...models.core.signals import Signal, Stream
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.decoding import SLOWEST_TRAINED_HZ
from ...models.ensemble.estimates import INTERVAL, Estimate
from ...models.ensemble.members import MEMBERS
from ...models.quadrotor.parameters import THETA_SIZE, Parameters
from .arguments import Json, PathLike
from .flight import Flight, Settings


def decode(
    run: str,
    *,
    motors: str | None = None,
    refine: bool = False,
    vehicle: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
) -> Json:
    """Decode a run from its motors and IMU, and store its latents and parameters over time as a stream of it.

    Returns the 19 `parameters` and the 15 identifiable `combinations` at the end of the flight or, with
    `refine`, fitted to all of it. `motors` is "command" or "speed"; by default, commands if there are any.
    """
    return decode_flight(Settings(store, vehicle, motors, models, seed).flight(run), refine)


def decode_flight(flight: Flight, refine: bool) -> Json:
    members, outside_range = flight.decoded.at_end
    dynamics = (flight.refined if refine else members).dynamics()
    name = run_id("decoded", flight.identity())
    flight.settings.store.add_stream(flight.run.id, name, decoded_stream(flight))
    return {
        "run": flight.run.id,
        "ensemble": "refined" if refine else "decoded",
        "motors": flight.motors,
        "stream": name,
        "outside_training_range": outside_range or flight.log.slowest_rate_hz < SLOWEST_TRAINED_HZ,
        "parameters": _as_json(flight.completion.theta(dynamics)),
        "combinations": _as_json(flight.completion.combinations(dynamics)),
    }


def decoded_stream(flight: Flight) -> Stream:
    ticks, latents = flight.decoded.updates
    members, outside_range = flight.decoded.over_time
    theta = flight.completion.theta_over_time(members.dynamics(), MEMBERS)
    signals = {
        "latent": Signal(latents, "1", ("time", "latent_index")),
        "outside_training_range": Signal(outside_range.astype(np.float32), "1", ("time",)),
        "quantile": Signal(np.array(INTERVAL), "1", ("quantile",)),
    }
    for index, (label, units) in enumerate(
        zip(Parameters.labels()[:THETA_SIZE], Parameters.column_units(), strict=False)
    ):
        signals[label] = Signal(theta[:, :, index], units, ("time", "quantile"))
    return Stream(ticks / TICK_HZ, signals, flight.identity())


def _as_json(estimates: dict[str, Estimate]) -> Json:
    return {name: dataclasses.asdict(estimate) for name, estimate in estimates.items()}
