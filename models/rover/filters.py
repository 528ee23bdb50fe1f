"""Dead reckoning and the published extended Kalman filter."""

import math

import numpy as np

from ..core.arrays import FloatArray
from ..core.compiled import kernel
from .kalman import add_odometry_noise, correct, couple
from .motion import moved
from .observer import Briefing, Reading, State


class DeadReckoning:
    name = "DR"

    def start(self, briefing: Briefing) -> State:
        return {"mean": briefing.start_pose.copy()}

    def step(self, state: State, reading: Reading, briefing: Briefing) -> tuple[FloatArray, State]:
        _reckon(state["mean"], reading.odometry, reading.step_s)
        return state["mean"], state


class Ekf:
    """Knows the noise, but not slip or bias. Takes one landmark at a time, with no gating."""

    name = "EKF"

    def start(self, briefing: Briefing) -> State:
        covariance = np.tile(np.diag(np.array(briefing.start_variance, np.float64)), (len(briefing), 1, 1))
        return {"mean": briefing.start_pose.copy(), "covariance": covariance}

    def step(self, state: State, reading: Reading, briefing: Briefing) -> tuple[FloatArray, State]:
        _filter(state["mean"], state["covariance"], *reading, briefing.landmarks, briefing.noise)
        return state["mean"], state


@kernel
def _reckon(pose: FloatArray, odometry: FloatArray, step_s: float) -> None:
    for row in range(len(pose)):
        pose[row, 0], pose[row, 1], pose[row, 2] = moved(
            pose[row, 0], pose[row, 1], pose[row, 2], odometry[row, 0], odometry[row, 1], step_s
        )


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
    work = np.empty((4, 3))
    for row in range(len(means)):
        mean, covariance = means[row], covariances[row]
        x, y = mean[0], mean[1]
        mean[0], mean[1], mean[2] = moved(x, y, mean[2], odometry[row, 0], odometry[row, 1], step_s)
        couple(covariance, 0, 2, y - mean[1])
        couple(covariance, 1, 2, mean[0] - x)
        add_odometry_noise(covariance, noise[row], step_s)
        correct(mean, covariance, sightings[row], landmarks, noise[row], math.inf, work)
