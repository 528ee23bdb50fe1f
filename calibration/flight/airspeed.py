"""A vehicle's airspeed from its IMU alone."""

from typing import Any

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.compiled import kernel
from ...models.core.lanes import add, cross, dot, scale, subtract, towards
from ...models.core.signals import GRAVITY_M_S2
from ...models.core.timeline import TICK_S

LEVELLING_S = 4.0  # on average a vehicle is level, and neither climbs nor sinks
SETTLING_S = 3.0
DRAG_TRUSTED_AFTER_S = 0.4


@kernel
def _dead_reckon(gyro: Any, accel: Any, drag_airspeed: Any) -> Any:
    airspeeds = np.empty_like(gyro)
    up, airspeed = (0.0, 0.0, 1.0), (drag_airspeed[0, 0], drag_airspeed[0, 1], 0.0)
    for tick in range(len(gyro)):
        turn = (gyro[tick, 0] * TICK_S, gyro[tick, 1] * TICK_S, gyro[tick, 2] * TICK_S)
        up = towards(subtract(up, cross(turn, up)), (0.0, 0.0, 1.0), TICK_S / LEVELLING_S)
        up = scale(up, 1 / np.sqrt(dot(up, up)))
        acceleration = subtract((accel[tick, 0], accel[tick, 1], accel[tick, 2]), scale(up, GRAVITY_M_S2))
        airspeed = add(subtract(airspeed, cross(turn, airspeed)), scale(acceleration, TICK_S))
        lateral = (drag_airspeed[tick, 0], drag_airspeed[tick, 1], airspeed[2])
        airspeed = towards(airspeed, lateral, TICK_S / DRAG_TRUSTED_AFTER_S)
        airspeed = subtract(airspeed, scale(up, dot(airspeed, up) * TICK_S / SETTLING_S))
        airspeeds[tick, 0], airspeeds[tick, 1], airspeeds[tick, 2] = airspeed
    return airspeeds


def airspeed_from_imu(gyro: FloatArray, accel: FloatArray, drag_per_mass: FloatArray) -> FloatArray:
    """In the body frame, for one unbroken stretch. Sideways, an accelerometer feels nothing but drag."""
    unbiased = accel - (*accel[:, :2].mean(axis=0), 0.0)
    return _dead_reckon(np.ascontiguousarray(gyro), unbiased, -unbiased[:, :2] / drag_per_mass[:2])
