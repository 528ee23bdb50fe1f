"""Unit quaternions (w, x, y, z), on arrays whose last axis holds them."""

import numpy as np

from .arrays import FloatArray


def compose(first: FloatArray, second: FloatArray) -> FloatArray:
    """The Hamilton product: `second` turns about the axes that `first` has already turned."""
    (w1, x1, y1, z1), (w2, x2, y2, z2) = np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0)
    return np.stack(
        [
            w1 * w2 - x1 * x2 - y1 * y2 - z1 * z2,
            w1 * x2 + x1 * w2 + y1 * z2 - z1 * y2,
            w1 * y2 - x1 * z2 + y1 * w2 + z1 * x2,
            w1 * z2 + x1 * y2 - y1 * x2 + z1 * w2,
        ],
        axis=-1,
    )


def inverse(attitude: FloatArray) -> FloatArray:
    return attitude * np.array([1, -1, -1, -1], attitude.dtype)


def from_rotation_vector(vector_rad: FloatArray) -> FloatArray:
    angle = np.linalg.norm(vector_rad, axis=-1, keepdims=True)
    return np.concatenate([np.cos(angle / 2), vector_rad * np.sinc(angle / (2 * np.pi)) / 2], axis=-1)


def rotation_vector(attitude: FloatArray) -> FloatArray:
    """The axis times the angle of the shorter way round. NaN stays NaN."""
    w, axis = attitude[..., :1], attitude[..., 1:]
    sine = np.sqrt(np.einsum("...i,...i->...", axis, axis))[..., None]
    return axis * np.copysign(2 * np.arctan2(sine, np.abs(w)) / np.maximum(sine, 1e-12), w)


def turn_between(start: FloatArray, end: FloatArray) -> FloatArray:
    """The rotation vector, about `start`'s body axes, that leads to `end`."""
    return rotation_vector(compose(inverse(start), end))


def world_from_body(attitude: FloatArray, vector: FloatArray) -> FloatArray:
    twice = 2 * np.cross(attitude[..., 1:], vector)
    return vector + attitude[..., :1] * twice + np.cross(attitude[..., 1:], twice)


def body_from_world(attitude: FloatArray, vector: FloatArray) -> FloatArray:
    return world_from_body(inverse(attitude), vector)


def rotation_matrix(attitude: FloatArray) -> FloatArray:
    """Body to world, shape (..., 3, 3)."""
    return world_from_body(attitude[..., None, :], np.eye(3, dtype=attitude.dtype)).swapaxes(-1, -2)
