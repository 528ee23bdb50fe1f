"""The gains of the two control loops, and the sensors that they read."""

from dataclasses import dataclass

import numpy as np

from ..core.batch import Batch, Column, column
from .parameters import Dynamics


@dataclass(frozen=True, eq=False)
class OuterGains(Batch):
    """The defaults are soft enough for motors that lag by 100 ms."""

    lateral_frequency: Column = column("rad/s", 1, 2.1)
    lateral_damping: Column = column("1", 1, 0.7)
    vertical_frequency: Column = column("rad/s", 1, 3.0)
    vertical_damping: Column = column("1", 1, 0.9)
    tilt_time_constant: Column = column("s", 1, 0.2)
    yaw_time_constant: Column = column("s", 1, 0.4)
    vertical_integral: Column = column("1/s^3", 1, 8.0)


@dataclass(frozen=True, eq=False)
class RateGains(Batch):
    """K_θ is the proportional term alone. The others make it an ordinary autopilot's PID."""

    proportional: Column = column("1/s", 3, (20.0, 20.0, 4.0))
    integral: Column = column("1/s^2", 3, 0.0)
    derivative: Column = column("1", 3, 0.0)
    lift_proportional: Column = column("1", 1, 0.0)  # on thrust command less measured vertical acceleration
    lift_integral: Column = column("1/s", 1, 0.0)

    @classmethod
    def for_vehicle(cls, dynamics: Dynamics) -> "RateGains":
        """K_θ's gains: lower for slow motors, which keeps the rate loop's damping ratio over 0.4."""
        return cls(np.minimum(cls().proportional, 1.4 / dynamics.motor_time_constant[:, None]))


@dataclass(frozen=True, eq=False)
class Sensors(Batch):
    """Errors of the IMU and of the state estimate. Perfect by default.

    IMU noise is the standard deviation of one 500 Hz sample before the first-order filter.
    """

    gyro_noise: Column = column("rad/s", 3, 0.0)
    gyro_bias: Column = column("rad/s", 3, 0.0)
    gyro_filter: Column = column("s", 1, 0.0)
    accel_noise: Column = column("m/s^2", 3, 0.0)
    accel_bias: Column = column("m/s^2", 3, 0.0)
    accel_filter: Column = column("s", 1, 0.0)
    imu_offset: Column = column("m", 3, 0.0)  # from the centre of mass
    position_noise: Column = column("m", 1, 0.0)
    velocity_noise: Column = column("m/s", 1, 0.0)
    attitude_noise: Column = column("rad", 1, 0.0)
    dead_reckoning: Column = column("s", 1, 0.0)  # how long accelerometer noise stays in the velocity
