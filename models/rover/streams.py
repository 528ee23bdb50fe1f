"""The streams of a rover run, and poses (x, y, heading) in the 3-D layout that all platforms share.

`odometry/`   `speed` and `turn_rate` as the observer got them. Where known, also `wheel_angle` (left and
              right, summed from raw ticks) and the raw `gyro` about z.
`drive/`      the commanded `speed` and `turn_rate`.
`sightings/`  `range` and `bearing` by time and landmark, NaN where unseen, and the map.
`mocap/`      the truth.
`state/`      the estimate that steered.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray
from ..core.signals import Signal, Stream, standard_stream

PLATFORM = "rover"
MOST_LANDMARKS = 64
# An attribute of `odometry/`: each sample holds until the next, as a command does. Without it, a sample is
# the mean since the one before, as encoders give it.
HELD = "held"

# For a recorder: stream → signal → width. Record NaN for what a link does not know.
LAYOUT = {
    "odometry": {"speed": 1, "turn_rate": 1, "wheel_angle": 2, "gyro": 1},
    "drive": {"speed": 1, "turn_rate": 1},
}


def sightings_layout(landmarks: int) -> dict[str, dict[str, int]]:
    """For a recorder. A sample is all ranges, then all bearings."""
    return {"sightings": {"range": landmarks, "bearing": landmarks}} if landmarks else {}


def landmark_map(positions_m: ArrayLike, ids: Sequence[int] | None = None) -> dict[str, Signal]:
    """The constants of `sightings/`, from positions of shape (landmark, 2). Ids count from 0 unless given."""
    flat = np.asarray(positions_m, np.float64).reshape(-1, 2)
    numbers = np.array(list(range(len(flat)) if ids is None else ids))
    return {
        "landmark_position": Signal(in_space(flat), "m", ("landmark", "xyz")),
        "landmark_id": Signal(numbers, "1", ("landmark",)),
    }


def sightings_stream(
    time_s: FloatArray, range_m: FloatArray, bearing_rad: FloatArray, landmarks: dict[str, Signal]
) -> Stream:
    seen = standard_stream("sightings", time_s, range=range_m, bearing=bearing_rad)
    return replace(seen, signals={**seen.signals, **landmarks})


def in_space(flat: FloatArray) -> FloatArray:
    """(..., 2) to (..., 3), with z = 0."""
    return np.concatenate([flat, np.zeros_like(flat[..., :1])], axis=-1)


def attitude_of(heading_rad: ArrayLike) -> FloatArray:
    half = np.asarray(heading_rad) / 2
    return np.stack([np.cos(half), 0 * half, 0 * half, np.sin(half)], axis=-1)


def heading_of(attitude: ArrayLike) -> FloatArray:
    """Where the body's x axis points, seen from above."""
    w, x, y, z = np.moveaxis(np.asarray(attitude, np.float64), -1, 0)
    return np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def poses_of(stream: Stream) -> FloatArray:
    return np.column_stack([stream["position"][:, :2], heading_of(stream["attitude"])])
