"""How closely a run followed its reference."""

import numpy as np

from ....logs.store import Run, Store, read_events
from ....models.core.arrays import BoolArray, FloatArray, intact
from ....models.core.references import Reference
from ....models.core.signals import Recording, Span
from ....models.core.timeline import TICK_HZ, interpolated
from ....rig.trials.trial import Trial
from ..arguments import Json


def position_stream(recording: Recording) -> str:
    return "mocap" if recording.has("mocap", "position") else "state"


def trial_span(run: Run) -> Span | None:
    """Of a live run, without take-off and landing; of any other, all. None if it never got that far."""
    if run.attributes["kind"] != "live":
        return Span(0.0, np.inf)
    changes = [event for event in read_events(run) if event["kind"] == "state"]
    began = next((index for index, event in enumerate(changes) if event["state"] == "trial"), None)
    if began is None:
        return None
    return Span(changes[began]["time_s"], changes[began + 1]["time_s"] if changes[began + 1 :] else np.inf)


def position_errors(run: Run) -> tuple[BoolArray, FloatArray] | None:
    """Which of the reference's samples lie in the trial, and the position less the reference at each."""
    recording, span, against = run.recording, trial_span(run), position_stream(run.recording)
    if span is None or not recording.has("reference", "position") or not recording.has(against, "position"):
        return None
    reference = recording.streams["reference"]
    during = (reference.time_s >= span.start_s) & (reference.time_s < span.end_s)
    flown = interpolated(recording.streams[against], "position", reference.time_s[during])
    return during, flown - reference["position"][during]


def tracking_error(run: Run) -> Json:
    """Over the trial itself; against motion capture where there is any."""
    if (found := position_errors(run)) is None:
        return {"position_rmse_m": None, "peak_error_m": None, "scored_against": None}
    squared = (found[1][intact(found[1])] ** 2).sum(axis=1)
    return {
        "position_rmse_m": float(np.sqrt(squared.mean())) if len(squared) else None,
        "peak_error_m": float(np.sqrt(squared.max())) if len(squared) else None,
        "scored_against": position_stream(run.recording),
    }


def tracking_of(store: Store, run_id: str) -> tuple[Reference, Json] | None:
    """A live trial's path as it was placed in the room, and its `time_s`, `position` and `gyro` on each tick.

    It ends where the trial did. None if the trial never began.
    """
    run = store.read(run_id, ["events", "reference", "state", "mocap", "imu"])
    span, streams = trial_span(run), run.recording.streams
    if span is None or not {"reference", "imu", position_stream(run.recording)} <= streams.keys():
        return None
    path, logged = Trial.model_validate(run.attributes["trial"]).reference.path(), streams["reference"]
    first = np.searchsorted(logged.time_s, span.start_s - 1e-6)
    if first == len(logged.time_s):
        return None
    time_s = span.start_s + np.arange(len(path.heading)) / TICK_HZ
    time_s = time_s[time_s <= min(span.end_s, logged.time_s[-1])]
    turn_rad = float(np.ravel(logged["heading"][first])[0] - path.heading[0])
    placed = path.moved(logged["position"][first] - path.position[0], turn_rad)[np.arange(len(time_s))]
    return placed, {
        "time_s": time_s,
        "position": interpolated(streams[position_stream(run.recording)], "position", time_s),
        "gyro": interpolated(streams["imu"], "gyro", time_s),
    }
