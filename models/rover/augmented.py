"""Our observer: an extended Kalman filter that also estimates the gyro's bias and the wheels' slip."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..core.compiled import kernel
from .kalman import add_odometry_noise, correct, couple
from .motion import moved
from .observer import Briefing, Reading, State

BIAS, GAIN = 3, 4


@dataclass(frozen=True)
class AugmentedEkf:
    name: str = "AEKF"

    def start(self, briefing: Briefing) -> State:
        mean = np.hstack([briefing.start_pose, np.tile([0.0, 1.0], (len(briefing), 1))])
        covariance = np.diag([*briefing.start_variance, 0.15**2, 0.15**2])
        return {"mean": mean, "covariance": np.tile(covariance, (len(briefing), 1, 1))}

    def step(self, state: State, reading: Reading, briefing: Briefing) -> tuple[FloatArray, State]:
        _filter(state["mean"], state["covariance"], *reading, briefing.landmarks, briefing.noise)
        return state["mean"][:, :3], state


@kernel
def _filter(
    means: FloatArray,
    covariances: FloatArray,
    odometry: FloatArray,
    sightings: FloatArray,
    step_s: float,
    landmarks: FloatArray,
    noise: FloatArray,
) -> None:
    work = np.empty((4, 5))
    for row in range(len(means)):
        mean, covariance = means[row], covariances[row]
        x, y, heading, speed = mean[0], mean[1], mean[2], odometry[row, 0]
        mean[0], mean[1], mean[2] = moved(
            x, y, heading, mean[GAIN] * speed, odometry[row, 1] - mean[BIAS], step_s
        )
        couple(covariance, 0, 2, y - mean[1])
        couple(covariance, 1, 2, mean[0] - x)
        couple(covariance, 0, GAIN, speed * step_s * math.cos(heading))
        couple(covariance, 1, GAIN, speed * step_s * math.sin(heading))
        couple(covariance, 2, BIAS, -step_s)
        add_odometry_noise(covariance, noise[row], step_s)
        covariance[BIAS, BIAS] += 1e-3 * step_s
        covariance[GAIN, GAIN] += 1e-5 * step_s
        for mark in range(len(landmarks)):
            if math.isfinite(sightings[row, mark, 0] + sightings[row, mark, 1]):
                correct(mean, covariance, sightings[row, mark], landmarks[mark], noise[row], math.inf, work)
