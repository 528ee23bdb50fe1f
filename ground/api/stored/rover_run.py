"""A stored rover run with the settings that it is read under. What several steps need is worked out once."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from importlib.metadata import version

import numpy as np

from ....logs.store import Run
from ....models.core.errors import InputError
from ....models.core.signals import Recording, Signal, Stream
from ....models.ensemble.driving.drive_log import DriveLog, drive_log
from ....models.ensemble.driving.observer_scores import Told, choose_noise
from ....models.ensemble.driving.odometry_fit import Evidence
from ....models.ensemble.driving.recorded import RecordedDrive, has_truth, recorded_drive
from ....models.rover.observer import Observer
from ....models.rover.vehicle_file import Rover
from ..arguments import Json
from ..importing import vehicle_attributes
from .flight import Settings
from .open_run import OpenRun, recorded_id

# Raise it when the same inputs would give another mirror, so that a stored one is not taken for it.
METHOD_REVISION = 1
READ_STREAMS = ("odometry", "drive", "sightings", "mocap", "state", "reference", "events")
NOISE_KEYS = ("speed", "turn_rate", "range", "bearing")
SAME_PLACE_DIGITS = 4
SHARED_PLACES = 0.3  # of the shorter drive's, for it to be a copy
ROVERS_ALONE = "this works on a rover's alone. `mirrorrig runs platform:rover` lists those."


@dataclasses.dataclass(frozen=True, eq=False)
class RoverRun(OpenRun):
    vehicle: Rover | None
    remembered: dict[object, object] = dataclasses.field(default_factory=dict)

    @classmethod
    def open(cls, settings: Settings, run: str) -> "RoverRun":
        name = recorded_id(settings.store, run, Rover.PLATFORM, ROVERS_ALONE)
        if settings.motors:
            raise InputError(f"{name}: a rover has no rotors to read. Leave out --motors.")
        stored, given = settings.store.read(name, READ_STREAMS), settings.vehicle_as(Rover)
        own = Rover(**table) if (table := stored.attributes.get("vehicle")) else None
        if given is not None and (own is None or given.model_dump() != own.model_dump()):
            stored = Run(name, stored.attributes, _by_another_file(stored.recording, given))
        return cls(settings, stored, given or own)

    def alike(self, run: str) -> "RoverRun":
        return self.open(self.settings, run)

    def identity(self) -> Json:
        return {
            "motors": None,
            "seed": self.settings.seed,
            "software_version": version("mirrorrig"),
            "method_revision": METHOD_REVISION,
        } | vehicle_attributes(self.vehicle, Rover.PLATFORM)

    @cached_property
    def log(self) -> DriveLog:
        with self.explaining():
            return drive_log(self.run.recording)

    @cached_property
    def evidence(self) -> Evidence:
        """Of its odometry."""
        return Evidence(self.log, "odometry-driven")

    @cached_property
    def drive(self) -> RecordedDrive:
        with self.explaining():
            variance = self.run.attributes.get("start_variance")
            return recorded_drive(self.run.recording, tuple(variance) if variance else None)

    @cached_property
    def places(self) -> np.ndarray:
        """Where motion capture saw it, as complex numbers."""
        mocap = (
            self.run.recording.streams["mocap"]["position"]
            if has_truth(self.run.recording)
            else np.empty((0, 3))
        )
        return np.unique(mocap[:, :2].round(SAME_PLACE_DIGITS) @ np.array([1, 1j]))

    def repeats(self, other: "RoverRun") -> bool:
        """Two drives of one path never pass through the very same places, to a tenth of a millimetre."""
        shared = np.intersect1d(self.places, other.places, assume_unique=True)
        return len(shared) > SHARED_PLACES * min(len(self.places), len(other.places))

    def told(self, chooser: Observer, others: Sequence["RoverRun"]) -> tuple[Told, str]:
        """The noise to tell an observer here, and in words where that is from."""
        if recorded := self.run.attributes.get("sensor_noise"):
            return Told.throughout([recorded[key] for key in NOISE_KEYS], self.drive), "as in the live run"
        if not others:
            return Told.by_the_other_half(chooser, self.drive), "each half's from the other half"
        noise = np.exp(np.mean([np.log(other.chosen_noise(chooser)) for other in others], axis=0))
        source = others[0].run.id if len(others) == 1 else f"{len(others)} other drives"
        return Told.throughout(noise, self.drive), f"chosen on {source}"

    def chosen_noise(self, chooser: Observer) -> np.ndarray:
        if chooser not in self.remembered:
            self.remembered[chooser] = choose_noise(chooser, self.drive)
        return np.asarray(self.remembered[chooser])


def _by_another_file(recording: Recording, rover: Rover) -> Recording:
    """With the odometry worked out anew from the raw wheels and gyro, where the run has those."""
    if not recording.has("odometry", "wheel_angle"):
        return recording
    odometry = recording.streams["odometry"]
    rates = (
        np.diff(odometry["wheel_angle"], axis=0, prepend=np.nan)
        / np.diff(odometry.time_s, prepend=np.nan)[:, None]
    )
    speed, turn_rate = rover.motion(rates[:, 0], rates[:, 1])
    if "gyro" in odometry:
        turn_rate = odometry["gyro"] - rover.gyro_bias_rad_s
    anew = {"speed": Signal(speed, "m/s", ("time",)), "turn_rate": Signal(turn_rate, "rad/s", ("time",))}
    note = f"Its odometry is worked out anew from the raw readings, by the vehicle file {rover.name}."
    streams = {**recording.streams, "odometry": Stream(odometry.time_s, {**odometry.signals, **anew})}
    return Recording(streams, (*recording.notes, note))
