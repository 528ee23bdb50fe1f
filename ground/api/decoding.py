"""What vehicle a stored flight was."""

import dataclasses

from ...logs.store import run_id
from ...models.ensemble.decoding import SLOWEST_TRAINED_HZ
from ...models.ensemble.estimates import Estimate
from .arguments import Json, PathLike
from .stored.flight import Flight, Settings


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
    `latent_from` is "vehicle" if it sent the latent of the decoder's own adapter throughout, and else "log".
    """
    return decode_flight(Settings(store, vehicle, motors, models, seed).flight(run), refine)


def decode_flight(flight: Flight, refine: bool) -> Json:
    members, outside_range = flight.decoded.at_end
    dynamics = (flight.refined if refine else members).dynamics()
    name = run_id("decoded", flight.identity())
    flight.settings.store.add_stream(flight.run.id, name, flight.decoded_stream)
    return {
        "run": flight.run.id,
        "ensemble": "refined" if refine else "decoded",
        "motors": flight.motors,
        "latent_from": "vehicle" if flight.on_board else "log",
        "stream": name,
        "outside_training_range": outside_range or flight.log.slowest_rate_hz < SLOWEST_TRAINED_HZ,
        "parameters": _as_json(flight.completion.theta(dynamics)),
        "combinations": _as_json(flight.completion.combinations(dynamics)),
    }


def _as_json(estimates: dict[str, Estimate]) -> Json:
    return {name: dataclasses.asdict(estimate) for name, estimate in estimates.items()}
