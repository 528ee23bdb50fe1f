"""The gains of the two control loops, and the sensors that they read."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..core.batch import Batch, column
from .parameters import Dynamics


@dataclass(frozen=True, eq=False)
class OuterGains(Batch):
    """The defaults are soft enough for motors that lag by 100 ms."""

    lateral_frequency: FloatArray = column("rad/s", 1, 2.1)
    lateral_damping: FloatArray = column("1", 1, 0.7)
    vertical_frequency: FloatArray = column("rad/s", 1, 3.0)
    vertical_damping: FloatArray = column("1", 1, 0.9)
    tilt_time_constant: FloatArray = column("s", 1, 0.2)
    yaw_time_constant: FloatArray = column("s", 1, 0.4)
    vertical_integral: FloatArray = column("1/s^3", 1, 8.0)


@dataclass(frozen=True, eq=False)
class RateGains(Batch):
    """K_θ is the proportional term alone. The others make it an ordinary autopilot's PID."""

    proportional: FloatArray = column("1/s", 3, (20.0, 20.0, 4.0))
    integral: FloatArray = column("1/s^2", 3, 0.0)
    derivative: FloatArray = column("1", 3, 0.0)
    lift_proportional: FloatArray = column(
        "1", 1, 0.0
    )  # on thrust command less measured vertical acceleration
    lift_integral: FloatArray = column("1/s", 1, 0.0)

    @classmethod
    def for_vehicle(cls, dynamics: Dynamics) -> "RateGains":
        """K_θ's gains: lower for slow motors, which keeps the rate loop's damping ratio over 0.4."""
        return cls(np.minimum(cls().proportional, 1.4 / dynamics.motor_time_constant[:, None]))


@dataclass(frozen=True, eq=False)
class Sensors(Batch):
    """Errors of the IMU and of the state estimate. Perfect by default.

    IMU noise is the standard deviation of one 500 Hz sample before the first-order filter.
    """

    gyro_noise: FloatArray = column("rad/s", 3, 0.0)
    gyro_bias: FloatArray = column("rad/s", 3, 0.0)
    gyro_filter: FloatArray = column("s", 1, 0.0)
    accel_noise: FloatArray = column("m/s^2", 3, 0.0)
    accel_bias: FloatArray = column("m/s^2", 3, 0.0)
    accel_filter: FloatArray = column("s", 1, 0.0)
    imu_offset: FloatArray = column("m", 3, 0.0)  # from the centre of mass
    position_noise: FloatArray = column("m", 1, 0.0)
    velocity_noise: FloatArray = column("m/s", 1, 0.0)
    attitude_noise: FloatArray = column("rad", 1, 0.0)
    dead_reckoning: FloatArray = column("s", 1, 0.0)  # how long accelerometer noise stays in the velocity
