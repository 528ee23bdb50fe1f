"""A stored flight with the settings that it is read under. What several steps need is worked out once."""

import contextlib
import dataclasses
from collections.abc import Iterator
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ...calibration.flight.refinement import refine_vehicle
from ...logs.store import Run, Store
from ...logs.store.faster_streams import FASTER_STREAMS, read_fastest
from ...models.core.errors import InputError
from ...models.core.signals import Signal, Stream
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.coordinates import Coordinates
from ...models.ensemble.decoding import DecodedFlight, Decoder, load_decoder
from ...models.ensemble.estimates import INTERVAL, Completion
from ...models.ensemble.members import MEMBERS
from ...models.ensemble.pairing import can_watch, check_trained_for, recorded_latents
from ...models.networks.network import SHIPPED, Policy, policy_with_hash
from ...models.quadrotor.airborne import why_grounded
from ...models.quadrotor.flight_log import FlightLog, Motors, choose_motors, flight_log
from ...models.quadrotor.parameters import THETA_SIZE, Parameters
from ...models.quadrotor.vehicle_file import Vehicle, load_vehicle
from .arguments import Json, PathLike, checked_seed, one_of
from .importing import vehicle_attributes

# Raise it when the same inputs would give another mirror, so that a stored one is not taken for it.
METHOD_REVISION = 2
READ_STREAMS = ("imu", "motors", "state", "mocap", "reference")


class CannotAnalyzeError(InputError):
    """The log is sound and stored, but does not hold what this step needs."""


class Settings:
    """The options that all steps share, checked before anything is stored."""

    def __init__(
        self,
        store: PathLike | None,
        vehicle: PathLike | None = None,
        motors: str | None = None,
        models: PathLike | None = None,
        seed: int = 0,
    ) -> None:
        self.store = Store(store)
        self.vehicle = load_vehicle(vehicle) if vehicle else None
        self.motors: Motors | None = one_of("--motors", motors, ("command", "speed")) if motors else None
        self.models = Path(models) if models else SHIPPED
        self.seed = checked_seed(seed)

    @cached_property
    def decoder(self) -> Decoder:
        return load_decoder(self.models, watching=False)

    def flight(self, run: str) -> "Flight":
        """Open a run by its id or a prefix of it. A mirror's id stands for the run that it imitates."""
        resolved = self.store.resolve(run)
        flown = self.store.attributes(resolved)["parent"] or resolved
        stored = read_fastest(self.store, flown, READ_STREAMS, self.motors)
        if stored.attributes["status"] == "recording":
            raise InputError(f"{stored.id}: still being recorded. Wait until it has landed.")
        if "rehearsal" in stored.attributes:
            raise InputError(
                f"{stored.id}: a rehearsal, and no flight. `mirrorrig score RUN` sets one against it."
            )
        described = stored.attributes.get("vehicle")
        return Flight(
            self, stored, self.vehicle or (Vehicle(**described) if described else None), self.motors
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Flight:
    settings: Settings
    run: Run
    vehicle: Vehicle | None
    wanted_motors: Motors | None
    speed_scale_rad_s: float | None = None

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        """Name this run in what the maths refuses."""
        try:
            yield
        except CannotAnalyzeError:
            raise
        except InputError as error:
            raise CannotAnalyzeError(f"{self.run.id}: {error}") from None

    @cached_property
    def motors(self) -> Motors:
        with self.explaining():
            return choose_motors(self.run.recording, self.wanted_motors)

    @cached_property
    def log(self) -> FlightLog:
        scale = self.speed_scale_rad_s or (self.vehicle.top_speed_rad_s if self.vehicle else None)
        with self.explaining():
            log = flight_log(self.run.recording, self.motors, scale)
            if not log.airborne.any():
                raise InputError(why_grounded(log.motors))
            if scale and log.measured and (fastest := np.nanmedian(log.motors[log.airborne])) > 1:
                raise InputError(
                    f"its rotors hover at {fastest * scale:.0f} rad/s, above top_speed_rad_s of {scale:.0f}. "
                    "Give the right --vehicle, or correct its file."
                )
        return log

    @cached_property
    def completion(self) -> Completion:
        return Completion(self.vehicle, self.log.top_speed_rad_s, self.settings.seed)

    @cached_property
    def decoded(self) -> DecodedFlight:
        decoder = self.settings.decoder
        with self.explaining():
            if can_watch(decoder.adapter.card) or self.policy_sha256 is None:
                return DecodedFlight(decoder, *decoder.watch(self.log), self.settings.seed)
            check_trained_for(decoder.flow, self.policy, self.settings.models)
            stream = self.settings.store.read(self.run.id, ["latent"]).recording.streams.get("latent")
            return DecodedFlight(
                decoder, *recorded_latents(decoder.adapter, stream, self.log), self.settings.seed
            )

    @property
    def policy_sha256(self) -> str | None:
        return (self.run.attributes.get("controller") or {}).get("policy_sha256")

    @cached_property
    def policy(self) -> Policy:
        """The one that flew this simulated run, though a later one may have taken its place."""
        return policy_with_hash(self.settings.models, self.policy_sha256 or "")

    @cached_property
    def refined(self) -> Coordinates:
        with self.explaining():
            return refine_vehicle(self.decoded.at_end[0], [self.log])

    @cached_property
    def decoded_stream(self) -> Stream:
        ticks, latents = self.decoded.updates
        members, outside_range = self.decoded.over_time
        theta = self.completion.theta_over_time(members.dynamics(), MEMBERS)
        signals = {
            "latent": Signal(latents, "1", ("time", "latent_index")),
            "outside_training_range": Signal(outside_range.astype(np.float32), "1", ("time",)),
            "quantile": Signal(np.array(INTERVAL), "1", ("quantile",)),
        }
        for index, (label, units) in enumerate(
            zip(Parameters.labels()[:THETA_SIZE], Parameters.column_units(), strict=False)
        ):
            signals[label] = Signal(theta[:, :, index], units, ("time", "quantile"))
        return Stream(ticks / TICK_HZ, signals, self.identity())

    @property
    def is_real(self) -> bool:
        return self.run.attributes["kind"] != "simulated" and not self.run.attributes["emulated"]

    def read_by(self, motors: Motors) -> "Flight":
        """This flight, from that motor signal."""
        stored = read_fastest(self.settings.store, self.run.id, READ_STREAMS, motors)
        return dataclasses.replace(self, run=stored, wanted_motors=motors)

    def alike(self, run: str) -> "Flight":
        """Another flight of this vehicle, read in the same units."""
        other = self.settings.flight(run)
        return dataclasses.replace(
            other, vehicle=self.vehicle, wanted_motors=self.motors, speed_scale_rad_s=self.log.top_speed_rad_s
        )

    def identity(self) -> Json:
        """All that a result depends on beside the run, to be stored with it and hashed into its name."""
        return {
            "motors": self.motors,
            "speed_scale_rad_s": self.log.top_speed_rad_s,
            "seed": self.settings.seed,
            "model_hashes": self.settings.decoder.hashes,
            "software_version": version("mirrorrig"),
            "method_revision": METHOD_REVISION,
            **{key: value for key, value in self.run.attributes.items() if key == FASTER_STREAMS},
        } | vehicle_attributes(self.vehicle)
