"""Paths for a vehicle to follow, with the derivatives that feed-forward needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .arrays import FloatArray
from .signals import STANDARD_SIGNALS, Stream, standard_stream

REFERENCE_RATE_HZ = 100
HOVER_HEIGHT_M = 1.0
SETTLE_S = 1.0  # hover before anything moves
RAMP_S = 2.0


@dataclass(frozen=True, eq=False)
class Reference:
    """Samples at `REFERENCE_RATE_HZ` from time zero, in the world frame. The last one is held."""

    position: FloatArray
    velocity: FloatArray
    acceleration: FloatArray
    jerk: FloatArray
    heading: FloatArray
    heading_rate: FloatArray

    @property
    def duration_s(self) -> float:
        return (len(self.heading) - 1) / REFERENCE_RATE_HZ

    def _signals(self) -> dict[str, FloatArray]:
        return {name: getattr(self, name) for name in STANDARD_SIGNALS["reference"]}

    def __getitem__(self, samples: np.ndarray) -> "Reference":
        return Reference(**{name: values[samples] for name, values in self._signals().items()})

    def moved(self, shift_m: FloatArray, turn_rad: float) -> "Reference":
        """Shifted, and with the heading turned; the path keeps its direction."""
        return replace(self, position=self.position + shift_m, heading=self.heading + turn_rad)

    def stream(self) -> Stream:
        return standard_stream("reference", _times_s(self.duration_s), **self._signals())

    @classmethod
    def from_stream(cls, stream: Stream) -> "Reference":
        return cls(**{name: stream[name] for name in STANDARD_SIGNALS["reference"]})


def _times_s(duration_s: float) -> FloatArray:
    return np.arange(round(duration_s * REFERENCE_RATE_HZ) + 1) / REFERENCE_RATE_HZ


def _smooth_step(fraction: FloatArray) -> FloatArray:
    """From 0 to 1, with three derivatives zero at both ends."""
    x = np.clip(fraction, 0.0, 1.0)
    return x**4 * (35 - 84 * x + 70 * x**2 - 20 * x**3)


def smooth_path(offsets: Callable[[FloatArray], FloatArray], duration_s: float) -> Reference:
    """Follow `offsets(time) → (x, y, z, heading)` about the hover point, differentiating it numerically."""
    time_s, step_s = _times_s(duration_s), 2e-3
    far_back, back, here, ahead, far_ahead = (offsets(time_s + k * step_s) for k in range(-2, 3))
    rate = (ahead - back) / (2 * step_s)
    return Reference(
        position=here[:, :3] + (0.0, 0.0, HOVER_HEIGHT_M),
        velocity=rate[:, :3],
        acceleration=(ahead - 2 * here + back)[:, :3] / step_s**2,
        jerk=(far_ahead - 2 * ahead + 2 * back - far_back)[:, :3] / (2 * step_s**3),
        heading=here[:, 3],
        heading_rate=rate[:, 3],
    )


def waypoints(offsets: FloatArray, hold_s: float) -> Reference:
    """Jump to each (x, y, z, heading) about the hover point in turn, with no feed-forward."""
    index = np.minimum(_times_s(len(offsets) * hold_s) / hold_s + 1e-9, len(offsets) - 1).astype(int)
    still = np.zeros((len(index), 3))
    position = offsets[index, :3] + (0.0, 0.0, HOVER_HEIGHT_M)
    return Reference(position, still, still, still, offsets[index, 3], still[:, 0])


def hover(duration_s: float) -> Reference:
    return waypoints(np.zeros((1, 4)), duration_s)


def steps(size_m: float = 0.5, hold_s: float = 3.0) -> Reference:
    """Out and back along x, y and z in turn."""
    offsets = np.zeros((7, 4))
    offsets[[1, 3, 5], [0, 1, 2]] = size_m
    return waypoints(offsets, hold_s)


def lemniscate(peak_speed_m_s: float = 2.0, duration_s: float = 12.0) -> Reference:
    """A figure of eight, 2 m wide, 1 m deep and 0.5 m high, with the heading swinging by ±60°."""
    amplitudes = np.array([1.0, 0.5, 0.25, np.pi / 3])
    harmonics = np.array([1, 2, 1, 1])
    phase_rate_rad_s = peak_speed_m_s / np.linalg.norm((amplitudes * harmonics)[:3])

    def offsets(time_s: FloatArray) -> FloatArray:
        # The phase rate follows `_smooth_step`; this is its integral.
        moving_s = time_s - SETTLE_S
        x = np.clip(moving_s / RAMP_S, 0.0, 1.0)
        ramp_s = RAMP_S * x**5 * (7 - 14 * x + 10 * x**2 - 2.5 * x**3)
        phase = phase_rate_rad_s * (ramp_s + np.maximum(moving_s - RAMP_S, 0.0))
        return amplitudes * np.sin(harmonics * phase[:, None])

    return smooth_path(offsets, duration_s)


def multisine(
    frequencies_hz: FloatArray, accelerations: FloatArray, phases_rad: FloatArray, duration_s: float
) -> Reference:
    """A sum of sines on (x, y, z, heading), faded in. Arrays are (tones, 4); m/s², or rad/s² for heading."""
    angular_rad_s = 2 * np.pi * frequencies_hz

    def offsets(time_s: FloatArray) -> FloatArray:
        tones = accelerations / angular_rad_s**2 * np.sin(angular_rad_s * time_s[:, None, None] + phases_rad)
        return _smooth_step((time_s - SETTLE_S) / RAMP_S)[:, None] * tones.sum(axis=1)

    return smooth_path(offsets, duration_s)


def excitation(duration_s: float = 12.0) -> Reference:
    """Shake every axis at its own tones, up to 5 Hz, within 0.3 m of the hover point."""
    frequencies_hz = np.array([[0.4, 0.5, 0.6, 0.3], [1.3, 1.1, 1.7, 0.9], [2.9, 3.3, 4.7, 2.1]])
    accelerations = np.array([[1.4, 1.6, 1.2, 1.2], [0.6, 0.6, 1.2, 1.2], [0.15, 0.15, 1.0, 1.2]])
    return multisine(frequencies_hz, accelerations, np.arange(12.0).reshape(3, 4) ** 2, duration_s)


SHAPES = ("hover", "steps", "lemniscate", "excitation")


def by_name(shape: str, duration_s: float, peak_speed_m_s: float = 2.0, step_m: float = 0.5) -> Reference:
    builders = {
        "hover": lambda: hover(duration_s),
        "steps": lambda: steps(step_m, duration_s / 7),
        "lemniscate": lambda: lemniscate(peak_speed_m_s, duration_s),
        "excitation": lambda: excitation(duration_s),
    }
    return builders[shape]()
