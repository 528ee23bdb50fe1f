"""A barometer, a magnetometer, GPS and cameras, from the true state. The IMU is the physics' own."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...models.core import rotations
from ...models.core.arrays import FloatArray
from ...models.core.events import Event
from ...models.core.frames import euler_from_attitude
from ...models.core.seeds import generator
from ..links.mavlink_messages import Codec, flipped, flipped_attitude
from .body import Body

# PX4 checks the field against its own table, so this is a point of that table's grid.
LATITUDE_DEG, LONGITUDE_DEG, ALTITUDE_M = 50.0, 10.0, 300.0
DECLINATION_RAD, INCLINATION_RAD, FIELD_GAUSS = math.radians(3.9), math.radians(65.9), 0.491
EARTH_RADIUS_M = 6_371_000.0  # the sphere on which PX4 maps degrees back to metres

# The standard atmosphere.
SEA_LEVEL_PA, SEA_LEVEL_K, LAPSE_K_M, PRESSURE_EXPONENT = 101_325.0, 288.15, 0.0065, 5.25588

# Without noise, PX4 takes a sensor to be stuck.
PRESSURE_NOISE_PA, FIELD_NOISE_GAUSS = 1.0, 0.002
GPS_NOISE_M, GPS_NOISE_M_S = 0.02, 0.01  # as with RTK
POSE_NOISE_M, POSE_NOISE_RAD = 5e-4, 1e-3
POSE_EVERY_S = 0.024  # ArduPilot drops poses that are under 20 ms apart

_FIELD_NWU = FIELD_GAUSS * np.array(
    [
        math.cos(INCLINATION_RAD) * math.cos(DECLINATION_RAD),
        -math.cos(INCLINATION_RAD) * math.sin(DECLINATION_RAD),
        -math.sin(INCLINATION_RAD),
    ]
)


class Air(NamedTuple):
    pressure_pa: float
    altitude_m: float
    temperature_k: float


class Fix(NamedTuple):
    latitude_deg: float
    longitude_deg: float
    altitude_m: float
    velocity: FloatArray


class Sensors:
    def __init__(self, body: Body, seed: int) -> None:
        self._body, self._rng = body, generator(seed, "plant sensors")

    def air(self) -> Air:
        altitude_m = ALTITUDE_M + self._body.position.item(2)
        kelvin = SEA_LEVEL_K - LAPSE_K_M * min(altitude_m, 11_000.0)
        pressure_pa = SEA_LEVEL_PA * (kelvin / SEA_LEVEL_K) ** PRESSURE_EXPONENT
        return Air(self._rng.normal(pressure_pa, PRESSURE_NOISE_PA), altitude_m, kelvin)

    def field_gauss(self) -> FloatArray:
        return self._rng.normal(rotations.body_from_world(self._body.attitude, _FIELD_NWU), FIELD_NOISE_GAUSS)

    def fix(self) -> Fix:
        north_m, west_m, up_m = self._rng.normal(self._body.position, GPS_NOISE_M).tolist()
        return Fix(
            LATITUDE_DEG + math.degrees(north_m / EARTH_RADIUS_M),
            LONGITUDE_DEG - math.degrees(west_m / EARTH_RADIUS_M) / math.cos(math.radians(LATITUDE_DEG)),
            ALTITUDE_M + up_m,
            self._rng.normal(self._body.velocity, GPS_NOISE_M_S),
        )


class Cameras:
    """Motion capture that speaks straight to the autopilot."""

    def __init__(self, body: Body, seed: int) -> None:
        self._frozen = False
        self._body, self._rng = body, generator(seed, "plant cameras")
        self._sent_s = -math.inf

    def mind(self, events: Sequence[Event]) -> None:
        self._frozen = any(event.kind == "freeze_mocap" for event in events)

    def send_if_due(self, mav: Codec, time_s: float) -> None:
        body = self._body
        if self._frozen or body.time_s - self._sent_s < POSE_EVERY_S - 1e-6:
            return
        self._sent_s = body.time_s
        angles_rad = euler_from_attitude(np.array(flipped_attitude(body.attitude)))
        mav.vision_position_estimate_send(
            round(time_s * 1e6),
            *flipped(self._rng.normal(body.position, POSE_NOISE_M)),
            *self._rng.normal(angles_rad, POSE_NOISE_RAD).tolist(),
            covariance=[math.nan] * 21,  # unknown
        )
