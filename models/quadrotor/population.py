"""The vehicles that are thought possible before any flight is seen."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..core.seeds import log_uniform
from ..core.signals import GRAVITY_M_S2
from .disturbances import Disturbances
from .parameters import Dynamics, Parameters
from .settings import Sensors


@dataclass(frozen=True)
class Population:
    """Log-uniform ranges, and the shares of vehicles that depart from the plain 19 parameters."""

    mass_kg: tuple[float, float]
    thrust_to_weight: tuple[float, float]
    motor_time_constant_s: tuple[float, float]
    longest_delay_s: float
    delay_skew: float  # 1 is uniform; higher favours the short delays of brushed motors and digital ESCs
    aerodynamic_share: float
    curved_command_share: float


# What the policy is scored on.
STANDARD = Population((0.027, 2.5), (1.6, 5.0), (0.010, 0.100), 0.010, 1.0, 0.0, 0.0)
# The prior. A loaded brushed Crazyflie lifts 1.3 times its weight and lags by 85 ms; it must be well inside.
BROAD = Population((0.018, 3.0), (1.2, 7.0), (0.008, 0.160), 0.012, 2.0, 0.72, 0.64)

# A small quadrotor indoors, under motion capture.
INDOOR_SENSORS = Sensors(
    gyro_noise=0.01,
    gyro_filter=0.002,
    accel_noise=0.2,
    accel_filter=0.003,
    position_noise=5e-4,
    velocity_noise=0.005,
    attitude_noise=1e-3,
)
INDOOR_ROUGHNESS_M_S2 = 0.03


def indoor_air(dynamics: Dynamics) -> Disturbances:
    return Disturbances(
        force_gust=INDOOR_ROUGHNESS_M_S2, torque_gust=INDOOR_ROUGHNESS_M_S2 * dynamics.authority
    )


def typical_arm_m(mass_kg: FloatArray) -> FloatArray:
    """46 mm at 30 g, as on a Crazyflie, and 0.2 m at 1 kg."""
    return 0.046 * (mass_kg / 0.030) ** 0.42


def draw_vehicles(population: Population, count: int, rng: np.random.Generator) -> Parameters:
    mass = log_uniform(rng, *population.mass_kg, count)
    return draw_airframes(population, mass, typical_arm_m(mass) * log_uniform(rng, 0.62, 1.4, count), rng)


def draw_airframes(
    population: Population, mass: FloatArray, arm: FloatArray, rng: np.random.Generator
) -> Parameters:
    """Vehicles of the given masses, in kg, and arm lengths, in m, with the rest drawn to suit."""
    count = len(mass)

    def between(low: float, high: float) -> FloatArray:
        return log_uniform(rng, low, high, count)

    weight_n = mass * GRAVITY_M_S2
    tilt_inertia, elongation = mass * arm**2 * between(0.12, 0.42), between(0.87, 1.15)
    inertia = tilt_inertia[:, None] * np.column_stack([elongation, 1 / elongation, between(1.3, 1.95)])
    torque_per_thrust = arm * between(0.05, 0.17)
    top_speed = 2600 * (arm / 0.046) ** -0.55 * between(0.6, 1.9)
    thrust_to_weight = between(*population.thrust_to_weight)
    lateral_drag = between(0.05, 0.9)
    drag = np.column_stack(
        [lateral_drag, lateral_drag * between(0.8, 1.25), lateral_drag * between(0.6, 2.6)]
    )
    levers = np.column_stack([arm / np.sqrt(2), arm / np.sqrt(2), torque_per_thrust])
    plainness = rng.random(count)  # one draw, since a simulator that lacks one term tends to lack them all
    plain = Parameters(
        mass=mass,
        arm_length=arm,
        inertia=inertia,
        thrust_coefficient=thrust_to_weight * weight_n / (4 * top_speed**2),
        torque_per_thrust=torque_per_thrust,
        drag=drag * mass[:, None],
        top_speed=top_speed,
        motor_time_constant=between(*population.motor_time_constant_s),
        effectiveness=rng.uniform(0.85, 1.15, (count, 4)),
        external_torque=weight_n[:, None] * levers * rng.uniform(-0.05, 0.05, (count, 3)),
        motor_delay=population.longest_delay_s * rng.random(count) ** population.delay_skew,
        thrust_linearity=rng.uniform(0, 1.05, count) * (plainness < population.curved_command_share),
    )
    # A rotor's drag acts above the centre of mass, and its inflow damps rotation, so both scale with drag.
    moment_arm = arm * rng.uniform(-0.1, 1.0, count) * np.minimum(0.7 / lateral_drag, 1.8)
    damping = (plain.drag[:, 2] * arm**2 / 2 * rng.uniform(0, 2, count))[:, None] * (1.0, 1.0, 0.5)
    # Spinning a rotor up takes as much torque as its drag does over this long.
    spin_up_s = plain.motor_time_constant * rng.uniform(0, 2.5, count)
    hover_speed = top_speed / np.sqrt(thrust_to_weight)
    aerodynamic = plain.replace(
        airspeed_moment=plain.drag[:, 1::-1] * moment_arm[:, None],
        damping_moment=damping,
        rotor_inertia=2 * torque_per_thrust * plain.thrust_coefficient * hover_speed * spin_up_s,
        lift_coefficient=mass * lateral_drag * rng.uniform(-0.05, 0.3, count),
    )
    return aerodynamic.where(plainness < population.aerodynamic_share, plain)


def draw_sensors(count: int, rng: np.random.Generator) -> Sensors:
    """From a soft-mounted IMU to one that shakes as a brushed Crazyflie's does."""

    def uneven(low: float, high: float) -> FloatArray:
        return log_uniform(rng, low, high, (count, 1)) * log_uniform(rng, 0.6, 1.6, (count, 3))

    return Sensors(
        gyro_noise=uneven(0.002, 0.08),
        gyro_bias=rng.normal(0, 0.005, (count, 3)),
        gyro_filter=rng.uniform(0, 0.004, count),
        accel_noise=uneven(0.03, 1.0),
        accel_bias=rng.normal(0, 0.1, (count, 3)),
        accel_filter=0.008 * rng.random(count) ** 2,
        imu_offset=rng.normal(0, 0.004, (count, 3)),
        position_noise=log_uniform(rng, 2e-4, 3e-3, count),
        velocity_noise=log_uniform(rng, 5e-4, 2e-2, count),
        attitude_noise=log_uniform(rng, 2e-4, 4e-3, count),
        dead_reckoning=log_uniform(rng, 0.02, 0.5, count),
    )


def draw_air(dynamics: Dynamics, rng: np.random.Generator) -> Disturbances:
    """From a still room to one's own wake. Torque gusts are uneven thrust, so they scale with authority."""
    count = len(dynamics)
    roughness_m_s2 = log_uniform(rng, 0.006, 0.25, (count, 1))
    return Disturbances(
        force_gust=roughness_m_s2 * log_uniform(rng, 0.5, 2.0, (count, 1)) * (0.5, 0.5, 1.0),
        force_gust_time=log_uniform(rng, 0.05, 2.0, count),
        torque_gust=roughness_m_s2 * dynamics.authority * log_uniform(rng, 0.6, 1.6, (count, 3)),
        torque_gust_time=log_uniform(rng, 0.02, 0.6, count),
    )
