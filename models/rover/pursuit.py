"""Pure pursuit along a list of points, for a batch of rovers."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.compiled import kernel

LOOKAHEAD_M = 0.8
MAX_TURN_RATE_RAD_S = 3.0


def figure_eight(half_width_m: FloatArray | float, points: int) -> FloatArray:
    """The study's path, (A sin φ, (A/2) sin 2φ), shape (..., points, 2). It leaves the origin at 45°."""
    phase = 2 * np.pi * np.arange(points) / points
    return np.multiply.outer(half_width_m, np.stack([np.sin(phase), np.sin(2 * phase) / 2], axis=-1))


@dataclass(frozen=True)
class Route:
    """What each rover of a batch is to drive."""

    path: FloatArray  # (rover, point, 2), m
    speed_m_s: FloatArray  # (rover,)
    cyclic: bool = True  # or else the rover circles the last point
    lookahead_m: float = LOOKAHEAD_M
    max_turn_rate_rad_s: float = MAX_TURN_RATE_RAD_S

    def take(self, rovers: IntArray) -> "Route":
        return dataclasses.replace(self, path=self.path[rovers], speed_m_s=self.speed_m_s[rovers])

    def first_targets(self) -> IntArray:
        return np.zeros(len(self.path), np.int64)

    def steer(self, pose: FloatArray, targets: IntArray) -> FloatArray:
        """Speed and turn rate, (rover, 2). `targets` index the points aimed at, and move on in place."""
        limits = float(self.lookahead_m), float(self.max_turn_rate_rad_s)
        command = np.empty((len(pose), 2))
        _steer(self.path, self.speed_m_s, self.cyclic, *limits, pose, targets, command)
        return command

    def distances_m(self, positions: FloatArray) -> FloatArray:
        """To the nearest point of the path, from positions or poses of shape (step, rover, 2 or 3)."""
        distances = np.empty(positions.shape[:2])
        _nearest(self.path, np.ascontiguousarray(positions), distances)
        return distances


@kernel
def _steer(
    path: FloatArray,
    speed_m_s: FloatArray,
    cyclic: bool,
    lookahead_m: float,
    max_turn_rate_rad_s: float,
    pose: FloatArray,
    targets: IntArray,
    command: FloatArray,
) -> None:
    points = path.shape[1]
    for rover in range(len(pose)):
        target, east, north = targets[rover], 0.0, 0.0
        for passed in range(points + 1):
            east, north = path[rover, target, 0] - pose[rover, 0], path[rover, target, 1] - pose[rover, 1]
            at_end = passed == points if cyclic else target == points - 1
            if at_end or not math.sqrt(east * east + north * north) < lookahead_m:
                break
            target = (target + 1) % points
        targets[rover] = target
        turn_rate = 2 * speed_m_s[rover] * math.sin(math.atan2(north, east) - pose[rover, 2]) / lookahead_m
        if abs(turn_rate) > max_turn_rate_rad_s:
            turn_rate = math.copysign(max_turn_rate_rad_s, turn_rate)
        command[rover, 0], command[rover, 1] = speed_m_s[rover], turn_rate


@kernel
def _nearest(path: FloatArray, positions: FloatArray, distances: FloatArray) -> None:
    for rover in range(positions.shape[1]):
        for step in range(len(positions)):
            x, y, least = positions[step, rover, 0], positions[step, rover, 1], math.inf
            for point in range(path.shape[1]):
                square = (path[rover, point, 0] - x) ** 2 + (path[rover, point, 1] - y) ** 2
                least = square if square < least else least  # so NaN is infinitely far
            distances[step, rover] = math.sqrt(least)
