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
STEADY_OFFSET_M, OFFSET_DOUBT = 0.015, 0.5


@dataclass(frozen=True, eq=False)
class Tracked:
    """How vehicles followed a reference under the outer loop, as (tick, vehicle, axis). NaN is a gap."""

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

    With several vehicles, each has an equal run of the candidates, and gets that many members in turn.
    Returns the members, and their rows among the candidates.
    """
    misfits, offsets_m = _misfits(candidates, tracked)
    rng, errors = generator(seed, "survivors"), INDEPENDENT_ERRORS_PER_S * tracked.reference.duration_s
    chosen = np.array([rng.permutation(_survivors(errors / 2 * each, members)) for each in misfits])
    rows = (chosen + misfits.shape[1] * np.arange(len(chosen))[:, None]).ravel()
    drawn = candidates[rows]

    # A steady offset is a draught or a tilted estimate, which may not be quite the same again.
    offset_m = np.median(np.take_along_axis(offsets_m, chosen[None], axis=2), axis=2).T.repeat(
        members, axis=0
    )
    size_m = np.linalg.norm(offset_m, axis=1, keepdims=True)
    offset_m = (offset_m + OFFSET_DOUBT * size_m * rng.normal(size=offset_m.shape)) * (
        size_m > STEADY_OFFSET_M
    )
    push = np.pad(offset_m * tracked.gains.lateral_frequency[0] ** 2, ((0, 0), (0, 1)))
    fresh = over_a_link(drawn, seed + 1).handover  # a take-off is different every time
    handover = fresh.replace(latency=drawn.handover.latency)
    return replace(drawn, air=drawn.air.replace(push=push), handover=handover), rows


def _misfits(candidates: FlyingModels, tracked: Tracked) -> tuple[FloatArray, FloatArray]:
    """Summed log variances as (vehicle, candidate), and how far the vehicle kept beside it in x and in y.

    Candidates fly without gusts or noise, or else the calmest would win. A hover tells none from another.
    """
    calm = replace(
        candidates, air=Disturbances(), sensors=Sensors(), handover=Handover(candidates.handover.latency)
    )
    real = np.concatenate([tracked.position[..., :2], tracked.gyro], axis=2).swapaxes(1, 2)[..., None]
    known, real = np.isfinite(real), np.nan_to_num(real).astype(np.float32)
    sums = squares = 0.0
    for ticks, flown in fly_linked(calm, tracked.gains, [tracked.reference], ("position", "gyro")):
        modelled = np.hstack([flown["position"][:, :2], flown["gyro"]]).reshape(*real[ticks].shape[:3], -1)
        misses = (real[ticks] - modelled) * known[ticks]
        sums, squares = sums + misses.sum(axis=0, dtype=float), squares + (misses**2).sum(axis=0, dtype=float)
    means = sums / np.maximum(known.sum(axis=0), 1)
    return np.log(np.add.reduceat(np.abs(squares - means * sums), [0, 2, 4]) + 1e-12).sum(axis=0), means[:2]


def _survivors(surprisal: FloatArray, members: int) -> IntArray:
    """Resample by likelihood, softened until enough different candidates remain."""
    surprisal = surprisal - surprisal.min()
    while (weights := np.exp(-surprisal)).sum() ** 2 < FEWEST_SURVIVORS * (weights**2).sum():
        surprisal = 0.85 * surprisal
    return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(members) + 0.5) / members)
