"""Our observer: extended Kalman filters that also estimate the gyro's bias and the wheels' slip.

One such filter has to be told how fast the bias wanders. Too slow, and it loses a drifting gyro; too fast,
and it forgets a steady one in every long outage. So four run side by side, for a steady or a wandering bias
and for firm or loose ground, and each counts by how well it has predicted the sightings.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..core.compiled import inlined, kernel
from .kalman import add_odometry_noise, correct, couple
from .motion import moved, wrap
from .observer import Briefing, Reading, State

BIAS, GAIN = 3, 4  # after the pose. The rover moves at gain × speed, and turns at turn rate − bias.


@dataclass(frozen=True)
class AugmentedEkf:
    """Walks are standard deviations after one second. Doubt is −2 log of the odds against a filter."""

    name: str = "AEKF"
    bias_prior_rad_s: float = 0.15
    gain_prior: float = 0.15
    bias_walks_rad_s: tuple[float, ...] = (1e-4, 0.03)  # steady, wandering
    distance_walks: tuple[float, ...] = (0.0, 0.25)  # firm, loose: along the track, as a share of the speed
    gain_walk: float = 5e-4
    first_doubt: float = 3.0  # for each step away from a steady bias and firm ground
    most_doubt: float = 40.0  # so that a filter soon takes over when the world changes
    usual_surprise: float = 9.2  # the χ² that one honest sighting in a hundred exceeds

    @functools.cached_property
    def _filters(self) -> FloatArray:
        """A row for each: the walks of its bias, its gain and its distance, and its first doubt."""
        return np.array(
            [
                (bias_walk, self.gain_walk, distance_walk, self.first_doubt * (i + j))
                for i, bias_walk in enumerate(self.bias_walks_rad_s)
                for j, distance_walk in enumerate(self.distance_walks)
            ],
            np.float64,
        )

    def start(self, briefing: Briefing) -> State:
        """`mean` and `covariance` are the verdict: pose, bias and gain. The plurals are the filters' own."""
        rovers, filters = len(briefing), len(self._filters)
        mean = np.hstack([briefing.start_pose, np.tile([0.0, 1.0], (rovers, 1))])
        covariance = np.diag([*briefing.start_variance, self.bias_prior_rad_s**2, self.gain_prior**2])
        return {
            "mean": mean,
            "covariance": np.tile(covariance, (rovers, 1, 1)),
            "means": np.repeat(mean[:, None], filters, axis=1),
            "covariances": np.tile(covariance, (rovers, filters, 1, 1)),
            "doubts": np.tile(self._filters[:, 3], (rovers, 1)),
        }

    def step(self, state: State, reading: Reading, briefing: Briefing) -> tuple[FloatArray, State]:
        bank = state["means"], state["covariances"], state["doubts"]
        _filter(
            *bank, *reading, briefing.landmarks, briefing.noise, self._filters, float(self.usual_surprise)
        )
        _weigh(*bank, float(self.most_doubt), state["mean"], state["covariance"])
        return state["mean"][:, :3], state


@inlined
def _predict(
    mean: FloatArray, covariance: FloatArray, odometry: FloatArray, step_s: float, walks: FloatArray
) -> None:
    x, y, heading, speed = mean[0], mean[1], mean[2], odometry[0]
    mean[0], mean[1], mean[2] = moved(x, y, heading, mean[GAIN] * speed, odometry[1] - mean[BIAS], step_s)
    east, north = speed * math.cos(heading), speed * math.sin(heading)
    couple(covariance, 0, 2, y - mean[1])
    couple(covariance, 1, 2, mean[0] - x)
    couple(covariance, 0, GAIN, east * step_s)
    couple(covariance, 1, GAIN, north * step_s)
    couple(covariance, 2, BIAS, -step_s)
    covariance[BIAS, BIAS] += walks[0] ** 2 * step_s
    covariance[GAIN, GAIN] += walks[1] ** 2 * step_s
    loose = walks[2] ** 2 * step_s
    covariance[0, 0] += loose * east * east
    covariance[1, 1] += loose * north * north
    covariance[0, 1] += loose * east * north
    covariance[1, 0] += loose * east * north


@kernel
def _filter(
    means: FloatArray,
    covariances: FloatArray,
    doubts: FloatArray,
    odometry: FloatArray,
    sightings: FloatArray,
    step_s: float,
    landmarks: FloatArray,
    noise: FloatArray,
    filters: FloatArray,
    usual_surprise: float,
) -> None:
    work = np.empty((4, means.shape[2]))
    for row in range(len(means)):
        for member in range(len(filters)):
            mean, covariance = means[row, member], covariances[row, member]
            _predict(mean, covariance, odometry[row], step_s, filters[member])
            add_odometry_noise(covariance, noise[row], step_s)
            doubts[row, member] += correct(
                mean, covariance, sightings[row], landmarks, noise[row], usual_surprise, work
            )


@kernel
def _weigh(
    means: FloatArray,
    covariances: FloatArray,
    doubts: FloatArray,
    most_doubt: float,
    mean: FloatArray,
    covariance: FloatArray,
) -> None:
    """The filters' weighted mean, and the leader's covariance."""
    members, size = means.shape[1], means.shape[2]
    for row in range(len(means)):
        leader = 0
        for member in range(members):
            leader = member if doubts[row, member] < doubts[row, leader] else leader
        least, total = doubts[row, leader], 0.0
        for i in range(size):
            mean[row, i] = 0.0
            for j in range(size):
                covariance[row, i, j] = covariances[row, leader, i, j]
        for member in range(members):
            doubt = doubts[row, member] - least
            doubts[row, member] = most_doubt if doubt > most_doubt else doubt
            weight = math.exp(-doubt / 2)
            total += weight
            for i in range(size):
                apart = means[row, member, i] - means[row, leader, i]
                mean[row, i] += weight * (wrap(apart) if i == 2 else apart)
        for i in range(size):
            mean[row, i] = means[row, leader, i] + mean[row, i] / total
        mean[row, 2] = wrap(mean[row, 2])
