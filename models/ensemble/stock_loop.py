"""An autopilot's own control loops, whose gains are unknown: those possible, and those that fit a flight."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.references import Reference
from ..core.seeds import generator, log_uniform
from ..quadrotor.disturbances import Disturbances
from ..quadrotor.parameters import Dynamics
from ..quadrotor.settings import OuterGains, RateGains, Sensors
from .flying_models import FlyingModels, Handover
from .linked_flight import fly_linked

CANDIDATES = 1024
LATENCY_S = (0.002, 0.04)
SENSING_DELAY_S = 0.01  # filters and sampling, beside the motors' own delay
HOVER_THRUST_DOUBT = 0.01
START_SPREAD_M, START_SPREAD_M_S = (0.003, 0.003, 0.015), (0.005, 0.005, 0.02)
# Gusts stay in a vehicle's path for a second or so, so a flight holds few independent errors.
INDEPENDENT_ERRORS_PER_S = 0.7
FEWEST_SURVIVORS = 24


@dataclass(frozen=True, eq=False)
class Tracked:
    """How a vehicle followed a reference under the outer loop, a row a tick. NaN where it is not known."""

    reference: Reference
    gains: OuterGains
    position: FloatArray
    gyro: FloatArray


def over_a_link(models: FlyingModels, seed: int) -> FlyingModels:
    """Commanded from the ground, as in a live trial, after the autopilot's take-off."""
    rng, count = generator(seed, "link"), len(models)
    handover = Handover(
        latency=rng.uniform(*LATENCY_S, count),
        thrust_gain=rng.normal(1, HOVER_THRUST_DOUBT, count) if models.policy is None else 1.0,
        position_offset=rng.normal(0, START_SPREAD_M, (count, 3)),
        velocity_offset=rng.normal(0, START_SPREAD_M_S, (count, 3)),
    )
    return replace(models, handover=handover)


def with_stock_loops(dynamics: Dynamics, air: Disturbances, seed: int) -> FlyingModels:
    """Give each vehicle a PID rate loop that its owner might have tuned, with its integrators trimmed.

    With lag T, proportional gain P and derivative gain D, the loop's damping ratio is (1 + D) / 2√(PT).
    """
    rng, count, lag_s = generator(seed, "stock loops"), len(dynamics), dynamics.motor_time_constant
    most_derivative = 0.4 * lag_s / (dynamics.motor_delay + SENSING_DELAY_S)
    damping = log_uniform(rng, 0.35, 0.8, count)
    stiffest = np.minimum(((1 + most_derivative) / (2 * damping)) ** 2 / lag_s, 60.0)
    tilt = np.minimum(log_uniform(rng, 10.0, 60.0, count), stiffest)
    derivative = np.maximum(2 * damping * np.sqrt(tilt * lag_s) - 1, 0.0)
    proportional = np.column_stack([tilt, tilt, log_uniform(rng, 3.0, 12.0, count)])
    gains = RateGains(
        proportional,
        integral=proportional * log_uniform(rng, 0.7, 3.0, (count, 1)),
        derivative=derivative[:, None] * (1.0, 1.0, 0.0),
    )
    belief = dynamics.replace(airspeed_tilt=0.0)  # no autopilot knows its airspeed moment
    return over_a_link(FlyingModels(dynamics, air, belief=belief, rate_gains=gains), seed)


def autopilot_position_gains(dynamics: Dynamics, seed: int) -> OuterGains:
    """An autopilot's position control, as our outer loop: from our default gains to what the motors allow."""
    rng, usual = generator(seed, "position loops"), OuterGains()
    stiffest = np.clip(0.14 / dynamics.motor_time_constant, 1.1, 2.6) ** 0.7
    stiffness = (stiffest / 0.9) ** rng.random(len(dynamics)) * 0.9
    return usual.replace(
        lateral_frequency=usual.lateral_frequency * stiffness,
        tilt_time_constant=usual.tilt_time_constant / stiffness,
        vertical_frequency=usual.vertical_frequency * log_uniform(rng, 0.75, 1.3, len(dynamics)),
    )


def fitted_to(
    candidates: FlyingModels, tracked: Tracked, members: int, seed: int
) -> tuple[FlyingModels, IntArray]:
    """Draw members from the candidates, each as often as it reproduces the flight's sideways path and rates.

    Candidates fly without gusts or noise, or else the calmest would win. A hover tells none from another.
    Returns the members, and their rows among the candidates.
    """
    calm = replace(
        candidates, air=Disturbances(), sensors=Sensors(), handover=Handover(candidates.handover.latency)
    )
    real = np.hstack([tracked.position[:, :2], tracked.gyro]).astype(np.float32)[..., None]
    squares = np.zeros((5, len(calm)))
    for ticks, flown in fly_linked(calm, tracked.gains, [tracked.reference], ("position", "gyro")):
        misses = np.hstack([flown["position"][:, :2], flown["gyro"]]) - real[ticks]
        squares += np.nansum(misses**2, axis=0)
    misfit = np.log(np.add.reduceat(squares, [0, 2, 4]) + 1e-12).sum(axis=0)
    weights = np.exp(-INDEPENDENT_ERRORS_PER_S * tracked.reference.duration_s / 2 * (misfit - misfit.min()))
    while weights.sum() ** 2 < FEWEST_SURVIVORS * (weights**2).sum():
        weights = np.maximum(weights, 1e-300) ** 0.85
    chosen = np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(members) + 0.5) / members)
    chosen = generator(seed, "survivors").permutation(chosen)
    drawn = candidates[chosen]
    fresh = over_a_link(drawn, seed + 1).handover  # a take-off is different every time
    return replace(drawn, handover=fresh.replace(latency=drawn.handover.latency)), chosen
