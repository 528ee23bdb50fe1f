"""The pieces that the filters' kernels share. A state begins with the pose, and may go on."""

import math

from ..core.arrays import FloatArray
from ..core.compiled import inlined
from .motion import sighted, wrap
from .observer import STEP_S

HEADING_VARIANCE_RAD2_S = 1e-6 / STEP_S  # added to the gyro's own noise
NEAREST_LANDMARK_M = 1e-6  # on top of a landmark, its bearing means nothing
FINEST_SIGHTING = 1e-4  # m or rad: a perfect sensor would leave nothing to divide by


@inlined
def couple(covariance: FloatArray, target: int, source: int, slope: float) -> None:
    """P ← F P Fᵀ, where F is the identity but for F[target, source] = slope."""
    for other in range(len(covariance)):
        covariance[target, other] += slope * covariance[source, other]
    for other in range(len(covariance)):
        covariance[other, target] += slope * covariance[other, source]


@inlined
def add_odometry_noise(covariance: FloatArray, noise: FloatArray, step_s: float) -> None:
    covariance[0, 0] += (noise[0] * step_s) ** 2
    covariance[1, 1] += (noise[0] * step_s) ** 2
    covariance[2, 2] += (noise[1] * step_s) ** 2 + HEADING_VARIANCE_RAD2_S * step_s


@inlined
def correct(
    mean: FloatArray,
    covariance: FloatArray,
    sightings: FloatArray,
    landmarks: FloatArray,
    noise: FloatArray,
    usual_surprise: float,
    work: FloatArray,
) -> float:
    """Update by each seen landmark in turn. Returns −2 log likelihood, less its constant.

    The surprise is an innovation's χ². Beyond `usual_surprise` a sighting counts for less, as under
    Huber's loss. It is never dropped, since a gate can lock a filter out. `work` has shape (4, states).
    """
    doubt = 0.0
    for mark in range(len(landmarks)):
        if math.isfinite(sightings[mark, 0] + sightings[mark, 1]):
            doubt += _correct_once(
                mean, covariance, sightings[mark], landmarks[mark], noise, usual_surprise, work
            )
    return doubt


@inlined
def _correct_once(
    mean: FloatArray,
    covariance: FloatArray,
    sighting: FloatArray,
    landmark: FloatArray,
    noise: FloatArray,
    usual_surprise: float,
    work: FloatArray,
) -> float:
    range_m, bearing = sighted(mean[0], mean[1], mean[2], landmark[0], landmark[1])
    if range_m < NEAREST_LANDMARK_M:
        return 0.0
    range_miss, bearing_miss = sighting[0] - range_m, wrap(sighting[1] - bearing)
    # H = [[−c, −s, 0], [s/r, −c/r, −1]]; rows 0 and 1 of `work` become H P, and rows 2 and 3 the gain.
    c, s = (landmark[0] - mean[0]) / range_m, (landmark[1] - mean[1]) / range_m
    for i in range(len(mean)):
        work[0, i] = -c * covariance[0, i] - s * covariance[1, i]
        work[1, i] = (s * covariance[0, i] - c * covariance[1, i]) / range_m - covariance[2, i]
    ranges = -c * work[0, 0] - s * work[0, 1] + max(noise[2], FINEST_SIGHTING) ** 2
    crossed = -c * work[1, 0] - s * work[1, 1]
    bearings = (s * work[1, 0] - c * work[1, 1]) / range_m - work[1, 2] + max(noise[3], FINEST_SIGHTING) ** 2
    determinant = ranges * bearings - crossed * crossed
    surprise = (
        bearings * range_miss**2 - 2 * crossed * range_miss * bearing_miss + ranges * bearing_miss**2
    ) / determinant
    weight = math.sqrt(usual_surprise / surprise) if surprise > usual_surprise else 1.0

    for i in range(len(mean)):
        work[2, i] = weight * (bearings * work[0, i] - crossed * work[1, i]) / determinant
        work[3, i] = weight * (ranges * work[1, i] - crossed * work[0, i]) / determinant
        mean[i] += work[2, i] * range_miss + work[3, i] * bearing_miss
    mean[2] = wrap(mean[2])
    for i in range(len(mean)):
        for j in range(i + 1):
            covariance[i, j] -= work[2, i] * work[0, j] + work[3, i] * work[1, j]
            covariance[j, i] = covariance[i, j]
    return surprise * weight * (2 - weight) + math.log(determinant)
