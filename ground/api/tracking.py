"""How closely a live run followed its reference."""

import numpy as np

from ...logs.store import Run, read_events
from ...models.core.arrays import intact
from ...models.core.timeline import interpolated
from .arguments import Json


def tracking_error(run: Run) -> Json:
    """Over the trial itself, without take-off and landing; against motion capture where there is any."""
    recording = run.recording
    changes = [event for event in read_events(run) if event["kind"] == "state"]
    began = next((index for index, event in enumerate(changes) if event["state"] == "trial"), None)
    against = "mocap" if recording.has("mocap", "position") else "state"
    if began is None or not recording.has("reference", "position") or not recording.has(against, "position"):
        return {"position_rmse_m": None, "scored_against": None}
    reference = recording.streams["reference"]
    end_s = changes[began + 1]["time_s"] if changes[began + 1 :] else np.inf
    during = (reference.time_s >= changes[began]["time_s"]) & (reference.time_s < end_s)
    error_m = (
        interpolated(recording.streams[against], "position", reference.time_s[during])
        - reference["position"][during]
    )
    squared = (error_m[intact(error_m)] ** 2).sum(axis=1)
    return {
        "position_rmse_m": float(np.sqrt(squared.mean())) if len(squared) else None,
        "scored_against": against,
    }
