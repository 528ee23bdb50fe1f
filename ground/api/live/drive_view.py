"""What a screen shows of a rover beside its path, live or replayed."""

from dataclasses import dataclass

import numpy as np

from ....logs.store import Run
from ....models.core.arrays import BoolArray, FloatArray
from ....models.core.signals import Signal, Stream
from ....models.core.timeline import interpolated, latest

DRIVE_STREAMS = ("odometry", "drive", "sightings")


@dataclass(frozen=True, eq=False)
class DriveView:
    """A row a moment, with NaN for what is not known."""

    observer: str | None
    estimate: FloatArray  # x and y
    estimate_error_m: FloatArray  # against motion capture
    commanded: FloatArray  # speed and turn rate
    odometry: FloatArray
    seen: BoolArray  # a column a landmark
    landmarks: FloatArray


def replayed_drive(run: Run, time_s: FloatArray) -> DriveView:
    recording = run.recording

    def resampled(stream: str, *signals: str) -> FloatArray:
        if not recording.has(stream, signals[0]):
            return np.full((len(time_s), 2), np.nan)
        source = recording.streams[stream]
        pair = Signal(np.column_stack([source[each] for each in signals])[:, :2], "", ())
        return interpolated(Stream(source.time_s, {"pair": pair}), "pair", time_s)

    landmarks, seen = np.empty((0, 2)), np.empty((len(time_s), 0), bool)
    if recording.has("sightings", "range"):
        sightings = recording.streams["sightings"]
        landmarks = sightings["landmark_position"][:, :2]
        seen = np.isfinite(latest(sightings, "range", time_s)[0])
    estimate = resampled("state", "position")
    return DriveView(
        run.attributes.get("observer"),
        estimate,
        np.linalg.norm(estimate - resampled("mocap", "position"), axis=1),
        resampled("drive", "speed", "turn_rate"),
        resampled("odometry", "speed", "turn_rate"),
        seen,
        landmarks,
    )
