"""How wrong an emulated autopilot's position estimate is."""

import numpy as np
from numpy.typing import ArrayLike

from ...models.core.arrays import FloatArray
from ...models.core.seeds import generator

FOLLOWS_POSES_S = 0.1
COASTS_FOR_S = 0.15
DRIFT_M_S2 = 0.25  # a tilt error of 1.5°, integrated with nothing to correct it


class Estimator:
    """Right by itself, as with GPS or a positioning deck, until it is first given a pose.

    From then on it believes the poses, whatever they say, and drifts when they stop.
    """

    def __init__(self, seed: int) -> None:
        self.position_error, self.velocity_error = np.zeros(3), np.zeros(3)
        self.pose_age_s: float | None = None  # None until the first
        direction = generator(seed, "drift").normal(size=3) * (1, 1, 0.3)
        self._drift_m_s2 = DRIFT_M_S2 * direction / np.linalg.norm(direction)
        self._pose = np.zeros(3)

    def give_pose(self, position: ArrayLike) -> None:
        self._pose, self.pose_age_s = np.asarray(position, float), 0.0

    def tick(self, step_s: float, true_position: FloatArray) -> None:
        if self.pose_age_s is None:
            return
        if self.pose_age_s == 0.0:
            self.position_error += (
                step_s / FOLLOWS_POSES_S * (self._pose - true_position - self.position_error)
            )
            self.velocity_error *= 1 - step_s / FOLLOWS_POSES_S
        elif self.pose_age_s > COASTS_FOR_S:
            self.velocity_error += step_s * self._drift_m_s2
        self.position_error += step_s * self.velocity_error
        self.pose_age_s += step_s
