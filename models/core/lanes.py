"""Arithmetic for one lane of a tile: float32 tuples that live in registers.

A tile holds 64 vehicles as rows of 64 numbers, so a loop over lanes becomes SIMD code. A Python float would
widen the arithmetic to float64 and halve its speed, hence the named constants.
"""

from typing import Any

import numpy as np

from .compiled import inlined

LANES = 64

ZERO, QUARTER, HALF, ONE, TWO = (np.float32(value) for value in (0.0, 0.25, 0.5, 1.0, 2.0))
TINY = np.float32(1e-12)

Vector = tuple[Any, Any, Any]
Quad = tuple[Any, Any, Any, Any]

_BYTE_SUM_MEAN = np.float32(510.0)
_BYTE_SUM_SCALE = np.float32(1 / np.sqrt((256**2 - 1) / 3))


@inlined
def lanes_in_use(vehicles: int, tile_index: int) -> Any:
    """Unsigned, because numba guards a signed index against being negative, and that stops vectorisation."""
    return np.uint64(min(vehicles - tile_index * LANES, LANES))


@inlined
def get3(rows: Any, lane: int) -> Vector:
    return rows[0, lane], rows[1, lane], rows[2, lane]


@inlined
def get4(rows: Any, lane: int) -> Quad:
    return rows[0, lane], rows[1, lane], rows[2, lane], rows[3, lane]


@inlined
def put3(rows: Any, lane: int, vector: Vector) -> None:
    rows[0, lane] = vector[0]
    rows[1, lane] = vector[1]
    rows[2, lane] = vector[2]


@inlined
def put4(rows: Any, lane: int, values: Quad) -> None:
    rows[0, lane] = values[0]
    rows[1, lane] = values[1]
    rows[2, lane] = values[2]
    rows[3, lane] = values[3]


@inlined
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def scale(a: Vector, factor: Any) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def towards(a: Vector, b: Vector, fraction: Any) -> Vector:
    return add(a, scale(subtract(b, a), fraction))


@inlined
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def smaller(a: Any, b: Any) -> Any:
    return b if b < a else a


@inlined
def larger(a: Any, b: Any) -> Any:
    return b if b > a else a


@inlined
def clamp(value: Any, low: Any, high: Any) -> Any:
    return smaller(larger(value, low), high)


@inlined
def world_from_body(attitude: Quad, vector: Vector) -> Vector:
    axis = (attitude[1], attitude[2], attitude[3])
    twice = scale(cross(axis, vector), TWO)
    return add(add(vector, scale(twice, attitude[0])), cross(axis, twice))


@inlined
def body_from_world(attitude: Quad, vector: Vector) -> Vector:
    return world_from_body((-attitude[0], attitude[1], attitude[2], attitude[3]), vector)


@inlined
def turned(attitude: Quad, angle_rad: Vector) -> Quad:
    """Turn by a small rotation vector in the body frame, and restore the unit norm."""
    half = scale(angle_rad, HALF)
    w, axis = attitude[0], (attitude[1], attitude[2], attitude[3])
    new_w = w - dot(axis, half)
    new_axis = add(add(axis, scale(half, w)), cross(axis, half))
    inverse_norm = ONE / np.sqrt(new_w * new_w + dot(new_axis, new_axis))
    unit_axis = scale(new_axis, inverse_norm)
    return new_w * inverse_norm, unit_axis[0], unit_axis[1], unit_axis[2]


@inlined
def _normal(state: Any) -> tuple[Any, Any]:
    """Marsaglia's xorshift32. The sum of its four bytes is close to normal, out to 3.4 sigma."""
    state = np.uint32(state ^ np.uint32(state << np.uint32(13)))
    state = np.uint32(state ^ np.uint32(state >> np.uint32(17)))
    state = np.uint32(state ^ np.uint32(state << np.uint32(5)))
    mask = np.uint32(0x00FF00FF)
    pairs = np.uint32(np.uint32(state & mask) + np.uint32(np.uint32(state >> np.uint32(8)) & mask))
    total = np.int32(np.uint32(pairs & np.uint32(0xFFFF)) + np.uint32(pairs >> np.uint32(16)))
    return state, (np.float32(total) - _BYTE_SUM_MEAN) * _BYTE_SUM_SCALE


@inlined
def normal3(states: Any, lane: int) -> Vector:
    """Three independent draws with zero mean and unit variance, from the lane's own generator."""
    state, x = _normal(states[lane])
    state, y = _normal(state)
    state, z = _normal(state)
    states[lane] = state
    return x, y, z
