"""Random flights to learn from: vehicles, paths, controllers, and things that go wrong on the way."""

from dataclasses import dataclass

import numpy as np

from ..core import references
from ..core.arrays import FloatArray
from ..core.lanes import LANES
from ..core.references import Reference
from ..core.seeds import log_uniform
from ..quadrotor.disturbances import Disturbances, with_battery_sag, with_payload, with_weak_rotor
from ..quadrotor.fleet import STEP_S, Setup
from ..quadrotor.parameters import Dynamics, Parameters, thrust_for_command
from ..quadrotor.population import BROAD, Population, draw_air, draw_sensors, draw_vehicles
from ..quadrotor.settings import OuterGains, RateGains, Sensors

# A little wider than what the policy is scored on, so that no scored vehicle lies at its edge.
FLOWN = Population((0.020, 2.8), (1.5, 5.6), (0.009, 0.110), 0.011, 1.0, 0.4, 0.2)

CHANGED_SHARE = 0.25
NOISELESS_SHARE = 0.05


@dataclass(frozen=True)
class Scene:
    setup: Setup
    references: list[Reference]
    vehicles: Parameters
    changed: Parameters  # the same after a change in mid-flight


def policy_scene(
    count: int, duration_s: float, rng: np.random.Generator, among: Dynamics | None = None
) -> Scene:
    """Vehicles for the policy to fly, with K_θ given the true θ as its teacher: new ones, or some `among`."""
    vehicles = draw_vehicles(FLOWN, count, rng)
    if among is not None:
        unseen = (vehicles.mass, vehicles.arm_length, vehicles.top_speed, vehicles.thrust_coefficient)
        vehicles = Parameters.from_dynamics(among[rng.integers(0, len(among), count)], *unseen)
    dynamics, usual = vehicles.dynamics(), OuterGains()
    # Any vehicle may fly softer gains than the default; one with quick motors may fly stiffer.
    stiffest = np.clip(0.125 / dynamics.motor_time_constant, 1.0, 3.2) ** 0.7
    stiffness = rng.uniform(0.7, stiffest)
    gains = usual.replace(
        lateral_frequency=usual.lateral_frequency * stiffness,
        vertical_frequency=usual.vertical_frequency * rng.uniform(0.7, stiffest),
        tilt_time_constant=usual.tilt_time_constant / stiffness,
        yaw_time_constant=usual.yaw_time_constant / rng.uniform(0.7, stiffest),
    )
    sensors, air = _surroundings(dynamics, 0.5, rng)
    setup = Setup(dynamics, gains, sensors=sensors, air=air)
    return Scene(setup, _draw_references(count, duration_s, rng), vehicles, _change_some(vehicles, 1.3, rng))


def shadow_scene(count: int, duration_s: float, rng: np.random.Generator) -> Scene:
    """Vehicles under ordinary autopilots, for the adapter to watch.

    Gains are drawn without regard to the vehicle, up to what stability allows. If they suited the vehicle,
    the adapter would learn to read the controller instead.
    """
    vehicles = draw_vehicles(BROAD, count, rng)
    dynamics = vehicles.dynamics()
    sensors, air = _surroundings(dynamics, np.where(dynamics.spin_up_yaw > 0, 0.07, 0.55), rng)
    lag_s, dead_s = dynamics.motor_time_constant, dynamics.motor_delay + sensors.gyro_filter + STEP_S

    stiffest = np.minimum(0.75 / dead_s, 200.0)
    tilt = np.exp(rng.uniform(np.log(10.0), np.log(stiffest)))
    proportional = np.column_stack(
        [tilt, tilt * log_uniform(rng, 0.8, 1.2, count), tilt * log_uniform(rng, 0.05, 0.6, count)]
    )
    lead_s = np.minimum(rng.uniform(0, 0.06, count), 0.3 * lag_s / (tilt * (dead_s + 0.006)))
    feels_lift = rng.random(count) < 0.3  # as ArduPilot does
    rate_gains = RateGains(
        proportional,
        integral=proportional
        * (
            log_uniform(rng, 0.02, 0.5, count)
            * np.minimum(tilt, 1 / lag_s)
            * (1 - tilt * dead_s)
            * (rng.random(count) < 0.7)
        )[:, None],
        derivative=proportional * (lead_s * (rng.random(count) < 0.5))[:, None] * (1, 1, 0),
        lift_proportional=rng.uniform(0, 0.5 + 25 * lag_s) * feels_lift,
        lift_integral=log_uniform(rng, 0.5, 15.0, count) * feels_lift,
    )
    attitude = np.minimum(
        log_uniform(rng, 3.0, 14.0, count),
        np.minimum(0.6 * tilt, 0.7 * (1 - tilt * dead_s) / (lag_s + dead_s) + 1),
    )
    outer_gains = OuterGains(
        lateral_frequency=attitude * rng.uniform(0.2, 0.45, count),
        lateral_damping=rng.uniform(0.5, 0.9, count),
        vertical_frequency=log_uniform(rng, 1.5, 5.0, count),
        vertical_damping=rng.uniform(0.4, 1.0, count),
        tilt_time_constant=1 / attitude,
        yaw_time_constant=np.maximum(log_uniform(rng, 0.1, 0.8, count), 1.5 / proportional[:, 2]),
        vertical_integral=rng.uniform(0, 3.0, count),
    )
    setup = Setup(dynamics, outer_gains, _autopilots_belief(dynamics, rng), rate_gains, sensors, air)
    return Scene(setup, _draw_references(count, duration_s, rng), vehicles, _change_some(vehicles, 1.12, rng))


def _autopilots_belief(dynamics: Dynamics, rng: np.random.Generator) -> Dynamics:
    """Equal rotors, any thrust curve and no aerodynamics, with integrators that have found the hover."""
    hover = dynamics.hover_commands()
    believed_linearity = rng.choice([0.0, 0.5, 1.0], len(dynamics))

    def elasticity(linearity: FloatArray) -> FloatArray:
        command = hover.mean(axis=1)
        return np.log(thrust_for_command(command * 1.01, linearity) / thrust_for_command(command, linearity))

    belief = dynamics.replace(
        thrust_per_mass=1.0,
        authority=dynamics.authority
        * (elasticity(dynamics.thrust_linearity) / elasticity(believed_linearity))[:, None],
        thrust_linearity=believed_linearity,
        airspeed_tilt=0.0,
    )
    return belief.trimmed(hover * log_uniform(rng, 0.99, 1.01, (len(hover), 1)))


def _surroundings(
    dynamics: Dynamics, calm_share: float | FloatArray, rng: np.random.Generator
) -> tuple[Sensors, Disturbances]:
    luck = rng.random(len(dynamics))
    sensors = draw_sensors(len(dynamics), rng).where(luck > NOISELESS_SHARE, Sensors())
    air = draw_air(dynamics, rng)
    gusty = (luck > calm_share)[:, None]
    wind = rng.normal(0, 0.7, (len(luck), 3)) * (1, 1, 0.2) * (rng.random((len(luck), 1)) < 0.15)
    return sensors, air.replace(
        force_gust=air.force_gust * gusty, torque_gust=air.torque_gust * gusty, wind=wind * gusty
    )


def _change_some(vehicles: Parameters, least_margin: float, rng: np.random.Generator) -> Parameters:
    """Give some vehicles a payload, a weak rotor or a sagging battery, if they can still hover with it."""
    count = len(vehicles)
    kind = np.where(rng.random(count) < CHANGED_SHARE, rng.choice([1, 1, 2, 3], count), 0)
    offset_m = rng.uniform(-0.6, 0.6, (count, 3)) * (1, 1, 0.3) * vehicles.arm_length[:, None]
    changed = with_payload(vehicles, vehicles.mass * rng.uniform(0.02, 0.22, count) * (kind == 1), offset_m)
    changed = with_weak_rotor(changed, rng.integers(0, 4, count), rng.uniform(0.03, 0.3, count) * (kind == 2))
    changed = with_battery_sag(changed, rng.uniform(0.01, 0.1, count) * (kind == 3))
    return changed.where(changed.dynamics().hover_speeds().max(axis=1) ** 2 * least_margin < 1, vehicles)


def _draw_references(count: int, duration_s: float, rng: np.random.Generator) -> list[Reference]:
    return [_draw_reference(duration_s, rng) for _ in range(-(-count // LANES))]


def _draw_reference(duration_s: float, rng: np.random.Generator) -> Reference:
    kind = rng.random()
    if kind < 0.07:
        return references.hover(duration_s)
    if kind < 0.2:
        return references.lemniscate(rng.uniform(0.7, 3.0), duration_s)
    if kind < 0.3:
        jumps = max(round(duration_s / rng.uniform(1.5, 4.0)), 2)
        offsets = rng.uniform(-1, 1, (jumps, 4)) * log_uniform(rng, 0.05, 0.7, 4)
        return references.waypoints(offsets, duration_s / jumps)

    tones = int(rng.integers(1, 5))
    fastest_hz = log_uniform(rng, 0.4, 5.0, 1) * (0.6, 0.6, 1.0, 0.5)
    frequencies_hz = np.exp(rng.uniform(np.log(0.1), np.log(fastest_hz), (tones, 4)))
    lateral, vertical, heading = (
        log_uniform(rng, 0.4, 6.0, 1)[0],
        log_uniform(rng, 0.03, 5.0, 1)[0],
        log_uniform(rng, 0.02, 3.0, 1)[0],
    )
    sizes = (
        np.array([lateral, lateral, vertical, heading]) * rng.uniform(0.3, 1.2, (tones, 4)) / np.sqrt(tones)
    )
    sizes[:, :2] /= np.maximum(frequencies_hz[:, :2] / 0.8, 1.0) ** 2  # tilting quickly takes all the torque
    sizes = np.minimum(sizes, 2.2 * 2 * np.pi * frequencies_hz / np.sqrt(tones))  # and speed stays moderate
    return references.multisine(frequencies_hz, sizes, rng.uniform(0, 2 * np.pi, (tones, 4)), duration_s)
