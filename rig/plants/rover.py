"""A rover with skid steering, whose motors are wired to an autopilot's first and third outputs."""

import math
from collections.abc import Sequence

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.seeds import generator
from ...models.core.signals import GRAVITY_M_S2
from ...models.quadrotor.fleet import STEP_S
from ...models.rover.vehicle_file import Rover
from ..emulators.chassis import GYRO_NOISE_RAD_S, SPEED_RESERVE, Chassis

LEFT_PIN, RIGHT_PIN = 1, 3
TYRES_S = 0.03  # they smooth the wheels' creep before it reaches the IMU
ACCEL_NOISE_M_S2 = 0.05


class SkidRover(Chassis):
    """The emulators' chassis, with an IMU."""

    cells = 3
    velocity: FloatArray
    gyro: FloatArray
    accel: FloatArray
    rotor_speed_rad_s: FloatArray

    def __init__(self, rover: Rover, seed: int) -> None:
        super().__init__(rover, seed)
        self.rotor_speed_rad_s = np.full(4, np.nan)
        self._imu_rng = generator(seed, "plant imu")
        self.put_back()

    @property
    def rate(self) -> np.ndarray:
        return np.array([0.0, 0.0, self.turn_rate_rad_s])

    def drive(self, outputs: Sequence[float]) -> None:
        """The middle of an output's range is neutral."""
        throttles = (2 * outputs[pin - 1] - 1 for pin in (LEFT_PIN, RIGHT_PIN))
        full_rad_s = SPEED_RESERVE * self._rover.top_speed_m_s / min(self._rover.wheel_radius_m)
        self.drive_wheels(*(0.0 if math.isnan(each) else each * full_rad_s for each in throttles))

    def step(self) -> None:
        self.tick(STEP_S)
        forward_m_s2 = (self.speed_m_s - self._felt_m_s) / TYRES_S
        self._felt_m_s += forward_m_s2 * STEP_S
        speed_m_s, heading_rad = self._felt_m_s, self.pose[2]
        noise = self._imu_rng.standard_normal(5)
        self.velocity = np.array([speed_m_s * math.cos(heading_rad), speed_m_s * math.sin(heading_rad), 0.0])
        self.accel = ACCEL_NOISE_M_S2 * noise[:3] + (
            forward_m_s2,
            speed_m_s * self.turn_rate_rad_s,
            GRAVITY_M_S2,
        )
        self.gyro = np.array([GYRO_NOISE_RAD_S * noise[3], GYRO_NOISE_RAD_S * noise[4], self.gyro_rad_s])

    def put_back(self) -> None:
        self.pose, self.wheel_rates_rad_s = (0.0, 0.0, 0.0), [0.0, 0.0]
        self._felt_m_s = self.speed_m_s = self.turn_rate_rad_s = 0.0
        self.drive_wheels(0.0, 0.0)
        self.velocity, self.gyro, self.accel = np.zeros(3), np.zeros(3), np.array([0.0, 0.0, GRAVITY_M_S2])
