"""A recording in memory: named streams of signals, each stream on its own time base.

Everything here is SI, with world z up, the body forward-left-up and quaternions (w, x, y, z) from body to
world. Motors are ordered front right, rear right, rear left, front left.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .arrays import FloatArray

GRAVITY_M_S2 = 9.80665
MOTOR_ORDER = ("front right", "rear right", "rear left", "front left")

# A step is a gap once it is longer than both. Loggers stall for a few samples all the time.
GAP_STEPS = 2.5
GAP_MIN_S = 0.025

# Attributes that an importer may give a stream.
OTHER_AIRFRAME = "other_airframe"  # what the vehicle is, if no quad X
GROUNDED = "grounded_s"  # of the motors: the spans in which the autopilot calls itself disarmed or landed

# stream → signal → (units, the name of its second axis)
STANDARD_SIGNALS: Mapping[str, Mapping[str, tuple[str, str | None]]] = {
    "imu": {"gyro": ("rad/s", "xyz"), "accel": ("m/s^2", "xyz")},
    "state": {"position": ("m", "xyz"), "velocity": ("m/s", "xyz"), "attitude": ("1", "wxyz")},
    "motors": {"command": ("1", "motor"), "speed": ("rad/s", "motor")},
    "mocap": {"position": ("m", "xyz"), "attitude": ("1", "wxyz")},
    "reference": {
        "position": ("m", "xyz"),
        "velocity": ("m/s", "xyz"),
        "acceleration": ("m/s^2", "xyz"),
        "jerk": ("m/s^3", "xyz"),
        "heading": ("rad", None),
        "heading_rate": ("rad/s", None),
    },
    "battery": {"voltage": ("V", None)},
    "odometry": {
        "speed": ("m/s", None),
        "turn_rate": ("rad/s", None),
        "wheel_angle": ("rad", "wheel"),
        "gyro": ("rad/s", None),
    },
    "drive": {"speed": ("m/s", None), "turn_rate": ("rad/s", None)},
    "sightings": {"range": ("m", "landmark"), "bearing": ("rad", "landmark")},
}


class Span(NamedTuple):
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Signal:
    """An array, its units, and a name for each of its axes. A bad sample is NaN."""

    values: FloatArray
    units: str
    axes: tuple[str, ...]


@dataclass(frozen=True)
class Stream:
    """Signals that share strictly increasing float64 times, in seconds from the run's start.

    A signal whose first axis is not "time" is constant over the stream. `attributes` holds JSON values.
    """

    time_s: FloatArray
    signals: Mapping[str, Signal]
    attributes: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> FloatArray:
        return self.signals[name].values

    def __contains__(self, name: str) -> bool:
        return name in self.signals

    @property
    def step_s(self) -> float:
        """The usual time between samples."""
        return float(np.median(np.diff(self.time_s))) if len(self.time_s) > 1 else 0.0

    def gaps(self) -> list[Span]:
        """Stretches with no samples, each from the last sample before it to the first after."""
        before = np.flatnonzero(np.diff(self.time_s) > longest_step_s(self.step_s))
        return [Span(float(self.time_s[index]), float(self.time_s[index + 1])) for index in before]


@dataclass(frozen=True)
class Recording:
    """The streams of one run. A stream or signal that was not logged is absent, never zeros.

    `notes` tells the user, a sentence each, what was corrected or left out on the way in.
    """

    streams: Mapping[str, Stream]
    notes: tuple[str, ...] = ()

    def has(self, stream: str, *signals: str) -> bool:
        return stream in self.streams and all(name in self.streams[stream] for name in signals)

    @property
    def duration_s(self) -> float:
        return max((float(s.time_s[-1]) for s in self.streams.values() if len(s.time_s)), default=0.0)


def longest_step_s(usual_step_s: float) -> float:
    """The longest time between two samples that is not a gap."""
    return max(GAP_STEPS * usual_step_s, GAP_MIN_S)


def standard_stream(name: str, time_s: FloatArray, **arrays: FloatArray) -> Stream:
    """Build one of `STANDARD_SIGNALS`' streams from arrays that have time as their first axis."""
    signals = {}
    for signal, values in arrays.items():
        units, axis = STANDARD_SIGNALS[name][signal]
        signals[signal] = Signal(values, units, ("time", axis) if axis else ("time",))
    return Stream(time_s, signals)
