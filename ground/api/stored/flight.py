"""A stored flight with the settings that it is read under. What several steps need is worked out once."""

import dataclasses
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import numpy as np

from ....calibration.flight.refinement import refine_vehicle
from ....logs.store import Store
from ....logs.store.faster_streams import FASTER_STREAMS, read_fastest
from ....models.core.arrays import FloatArray, IntArray
from ....models.core.errors import InputError
from ....models.core.signals import Signal, Stream
from ....models.core.timeline import TICK_HZ
from ....models.core.vehicle_files import VehicleFile
from ....models.ensemble.coordinates import Coordinates
from ....models.ensemble.decoding import DecodedFlight, Decoder, load_decoder
from ....models.ensemble.estimates import Completion
from ....models.ensemble.intervals import INTERVAL
from ....models.ensemble.members import MEMBERS
from ....models.ensemble.pairing import can_watch, check_trained_for, on_board_latents, recorded_latents
from ....models.networks.network import SHIPPED, Policy, policy_with_hash
from ....models.quadrotor.airborne import why_grounded
from ....models.quadrotor.flight_log import FlightLog, Motors, choose_motors, flight_log
from ....models.quadrotor.parameters import THETA_SIZE, Parameters
from ....models.quadrotor.vehicle_file import Vehicle
from ....models.vehicles import load_any_vehicle
from ..arguments import Json, PathLike, checked_seed, one_of
from ..importing import vehicle_attributes
from .open_run import OpenRun, recorded_id

# Raise it when the same inputs would give another mirror, so that a stored one is not taken for it.
METHOD_REVISION = 2
READ_STREAMS = ("imu", "motors", "state", "mocap", "reference")
FLIGHTS_ALONE = (
    "this works on flights alone. For a rover there are `analyze`, `mirror`, `calibrate odometry` and "
    "`study rover --runs`."
)

VehicleT = TypeVar("VehicleT", bound=VehicleFile)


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
        self.any_vehicle = load_any_vehicle(vehicle) if vehicle else None
        self.motors: Motors | None = one_of("--motors", motors, ("command", "speed")) if motors else None
        self.models = Path(models) if models else SHIPPED
        self.seed = checked_seed(seed)

    def vehicle_as(self, kind: type[VehicleT]) -> VehicleT | None:
        if self.any_vehicle is None or isinstance(self.any_vehicle, kind):
            return self.any_vehicle
        raise InputError(
            f"{self.any_vehicle.name}: describes a {self.any_vehicle.PLATFORM}, and this needs a "
            f"{kind.PLATFORM}. Give another --vehicle."
        )

    @cached_property
    def vehicle(self) -> Vehicle | None:
        return self.vehicle_as(Vehicle)

    @cached_property
    def decoder(self) -> Decoder:
        return load_decoder(self.models, watching=False)

    def flight(self, run: str) -> "Flight":
        """Open a run by its id or a prefix of it. A mirror's id stands for the run that it imitates."""
        flown = recorded_id(self.store, run, Vehicle.PLATFORM, FLIGHTS_ALONE)
        stored = read_fastest(self.store, flown, READ_STREAMS, self.motors)
        if "rehearsal" in stored.attributes:
            raise InputError(
                f"{stored.id}: a rehearsal, and no flight. `mirrorrig score RUN` sets one against it."
            )
        described = stored.attributes.get("vehicle")
        return Flight(
            self, stored, self.vehicle or (Vehicle(**described) if described else None), self.motors
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Flight(OpenRun):
    vehicle: Vehicle | None
    wanted_motors: Motors | None
    speed_scale_rad_s: float | None = None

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
    def _latent_stream(self) -> Stream | None:
        return self.settings.store.read(self.run.id, ["latent"]).recording.streams.get("latent")

    @cached_property
    def on_board(self) -> tuple[IntArray, FloatArray] | None:
        """The latents that the vehicle itself computed, if the decoder can read them."""
        return on_board_latents(
            self.settings.decoder.adapter, self.run.attributes, self._latent_stream, self.log
        )

    @cached_property
    def decoded(self) -> DecodedFlight:
        decoder = self.settings.decoder
        with self.explaining():
            if self.on_board:
                return DecodedFlight(decoder, *self.on_board, self.settings.seed)
            if can_watch(decoder.adapter.card) or self.policy_sha256 is None:
                return DecodedFlight(decoder, *decoder.watch(self.log), self.settings.seed)
            check_trained_for(decoder.flow, self.policy, self.settings.models)
            return DecodedFlight(
                decoder, *recorded_latents(decoder.adapter, self._latent_stream, self.log), self.settings.seed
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

    def read_by(self, motors: Motors) -> "Flight":
        """This flight, from that motor signal."""
        stored = read_fastest(self.settings.store, self.run.id, READ_STREAMS, motors)
        return dataclasses.replace(self, run=stored, wanted_motors=motors)

    def alike(self, run: str) -> "Flight":
        other = self.settings.flight(run)
        return dataclasses.replace(
            other, vehicle=self.vehicle, wanted_motors=self.motors, speed_scale_rad_s=self.log.top_speed_rad_s
        )

    def identity(self) -> Json:
        return {
            "motors": self.motors,
            "speed_scale_rad_s": self.log.top_speed_rad_s,
            "seed": self.settings.seed,
            "model_hashes": self.settings.decoder.hashes,
            "software_version": version("mirrorrig"),
            "method_revision": METHOD_REVISION,
            **{key: value for key, value in self.run.attributes.items() if key == FASTER_STREAMS},
        } | vehicle_attributes(self.vehicle)
