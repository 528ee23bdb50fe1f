"""How closely a run followed its reference."""

import numpy as np

from ...logs.store import Run, read_events
from ...models.core.arrays import BoolArray, FloatArray, intact
from ...models.core.signals import Recording, Span
from ...models.core.timeline import interpolated
from .arguments import Json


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
