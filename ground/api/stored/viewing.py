"""Stored runs, made ready to look at: on one clock, and no longer than a screen needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....logs.store import Run, Store, read_events
from ....models.core.arrays import FloatArray
from ....models.core.signals import Span
from ....models.core.timeline import interpolated
from ....models.quadrotor.vehicle_file import Vehicle
from ....models.vehicles import stored_vehicle
from ..arguments import Json, PathLike
from ..live.drive_view import DRIVE_STREAMS, DriveView, replayed_drive
from ..live.live_trace import nominal_readings
from .tracking import position_stream, tracking_error, trial_span

REPLAY_HZ = 20
MOST_MOMENTS = 72_000  # an hour
REPLAYED_STREAMS = ("state", "mocap", "reference", "motors", "imu", "advice", "events", *DRIVE_STREAMS)


@dataclass(frozen=True, eq=False)
class Replay:
    """One row a moment. What the run lacks is NaN, and so is the reference outside the trial."""

    run: Run
    time_s: FloatArray
    position: FloatArray
    reference: FloatArray
    error_m: FloatArray
    motors: FloatArray
    motors_are: str  # "command" or "speed"
    events: list[Json]
    trial_from_s: float
    nominal: dict[str, float]  # for `advice_at`
    drive: DriveView | None  # a rover's

    def state_at(self, time_s: float) -> str | None:
        past = [each for each in self.events if each["kind"] == "state" and each["time_s"] <= time_s]
        return past[-1]["state"] if past else None

    def advice_at(self, time_s: float) -> dict[str, list[float]]:
        """The intervals that the advisor gave in the second before."""
        stream = self.run.recording.streams.get("advice")
        index = -1 if stream is None else np.searchsorted(stream.time_s, time_s, side="right") - 1
        if stream is None or index < 0 or time_s - stream.time_s[index] > 1:
            return {}
        return {name: stream[name][index].tolist() for name in stream.signals}


def replay(run: str, *, store: PathLike | None = None) -> Replay:
    opened = Store(store)
    stored = opened.read(opened.resolve(run), REPLAYED_STREAMS)
    recording = stored.recording
    moments = min(int(recording.duration_s * REPLAY_HZ) + 2, MOST_MOMENTS)
    time_s = np.linspace(0, recording.duration_s, moments)

    def resampled(stream: str, signal: str, width: int) -> FloatArray:
        if not recording.has(stream, signal):
            return np.full((moments, width), np.nan)
        return interpolated(recording.streams[stream], signal, time_s)

    position = resampled(position_stream(recording), "position", 3)
    reference = resampled("reference", "position", 3)
    motors_are = "command" if recording.has("motors", "command") else "speed"
    span = trial_span(stored) or Span(0.0, 0.0)
    reference[(time_s < span.start_s) | (time_s >= span.end_s)] = np.nan
    vehicle = stored_vehicle(table) if (table := stored.attributes.get("vehicle")) else None
    return Replay(
        stored,
        time_s,
        position,
        reference,
        np.linalg.norm(position - reference, axis=1),
        resampled("motors", motors_are, 4),
        motors_are,
        read_events(stored),
        span.start_s,
        nominal_readings(vehicle if isinstance(vehicle, Vehicle) else None),
        replayed_drive(stored, time_s) if recording.has("odometry", "speed") else None,
    )


def contrast(first: Replay, second: Replay) -> list[tuple[str, Any, Any]]:
    """Each one's main figures, and then every setting in which they differ."""
    figures, settings = (
        [describe(each) for each in (first, second)]
        for describe in (_figures, lambda one: _settings(one.run))
    )
    differing = [key for key in settings[0] | settings[1] if settings[0].get(key) != settings[1].get(key)]
    return [(key, figures[0][key], figures[1][key]) for key in figures[0]] + [
        (key, settings[0].get(key), settings[1].get(key)) for key in differing
    ]


def _figures(one: Replay) -> Json:
    tracked = tracking_error(one.run)
    return {
        "status": one.run.attributes["status"],
        "duration, s": one.run.recording.duration_s,
        "position RMSE, m": tracked["position_rmse_m"],
        "peak error, m": tracked["peak_error_m"],
    }


def _settings(run: Run) -> Json:
    def flattened(table: Any, prefix: str) -> Json:
        if isinstance(table, list) and table and isinstance(table[0], dict):
            table = dict(enumerate(table))
        if not isinstance(table, dict):
            return {prefix[:-1]: table}
        return {
            key: value for name in table for key, value in flattened(table[name], f"{prefix}{name}.").items()
        }

    attributes = run.attributes
    named = {"vehicle": attributes["vehicle_id"], "kind": attributes["kind"], "link": attributes.get("link")}
    return named | flattened(attributes.get("trial") or {}, "")
