"""Fitting decoded members to what the IMU felt, keeping them physical and keeping their spread.

Each stage fits a few coordinates to the channel that shows them best. Under feedback a residual is not
independent of the motors, so thousands of samples are worth only a few: a stage's certainty then follows
how well the model explains its channel, and not the length of the log.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...models.core import rotations
from ...models.core.arrays import FloatArray, IntArray
from ...models.core.filters import band_pass
from ...models.core.seeds import generator
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.coordinates import Coordinates
from ...models.quadrotor.flight_log import ATTITUDE, VELOCITY, FlightLog
from ...models.quadrotor.replay import behind_the_rotors, respond
from .airspeed import airspeed_from_imu
from .least_squares import fit

SHORTEST_STRETCH_TICKS = 120
LONGEST_STRETCH_TICKS = 2000
MOST_STRETCHES = 16
SETTLING_TICKS = 30
# Autopilots filter the accelerometer at about 30 Hz, and the gyro at about 80 Hz. Each is uncertain by half.
ACCEL_LATENCY_S, GYRO_LATENCY_S = 0.007, 0.003

# The decoder has seen the same flight, so its spread is loosened before the flight is used again.
LOOSENING = 1.4
# It also tends to be sure of a straight thrust curve. Held to a wrong one, the fit would bend the lag.
LINEARITY_DOUBT = 0.25


@dataclass(frozen=True)
class Stage:
    coordinates: tuple[str, ...]
    channels: slice  # of (specific force, angular acceleration)
    band_hz: tuple[float, float]
    worth_samples: float
    noise_floor: float  # what no model here explains, as a share of the signal
    needs_state: bool = False
    noisy_motors: bool = False  # plain least squares would then shrink the gain; split the blame evenly

    def usable(self, stretches: Sequence["Stretch"]) -> list["Stretch"]:
        return [each for each in stretches if each.body_velocity is not None or not self.needs_state]


STAGES = (
    Stage(("forward_drag", "drag_over_forward_x"), slice(0, 2), (0.05, 1.5), 20.0, 0.1, needs_state=True),
    Stage(
        ("motor_time_constant", "plain_linearity", "plain_delay", "drag_over_forward_y", "asinh_lift"),
        slice(2, 3),
        (1.2, 4.0),
        30.0,
        0.1,
    ),
    # Slow torque mostly answers gusts, and would shrink the authority; it shows the airspeed moment instead.
    Stage(("tilt_authority", "pitch_over_roll"), slice(3, 5), (2.5, 10.0), 4.0, 0.08, noisy_motors=True),
    Stage(("asinh_airspeed_tilt", "asinh_rate_damping"), slice(3, 5), (0.1, 1.5), 6.0, 0.08),
    Stage(("yaw_over_tilt", "asinh_spin_up_yaw"), slice(5, 6), (0.3, 5.0), 6.0, 0.08, noisy_motors=True),
)


@dataclass(frozen=True, eq=False)
class Stretch:
    """Unbroken flight. `felt` is specific force and angular acceleration."""

    motors: FloatArray
    gyro: FloatArray
    felt: FloatArray
    body_velocity: FloatArray | None
    measured: bool
    ticks: IntArray


def stretches_of(logs: Sequence[FlightLog]) -> list[Stretch]:
    found = []
    for log in logs:
        for start, end in np.flatnonzero(np.diff(log.usable, prepend=False, append=False)).reshape(-1, 2):
            if end - start >= SHORTEST_STRETCH_TICKS:
                found += [
                    (log, ticks)
                    for ticks in np.array_split(
                        np.arange(start, end), -(-(end - start) // LONGEST_STRETCH_TICKS)
                    )
                ]
    stretches = []
    for index in np.linspace(0, len(found) - 1, min(len(found), MOST_STRETCHES)).round().astype(int):
        log, ticks = found[index]
        velocity = rotations.body_from_world(log.state[ticks, ATTITUDE], log.state[ticks, VELOCITY])
        felt = np.hstack([log.accel[ticks], np.gradient(log.gyro[ticks], axis=0) * TICK_HZ])
        known = log.has_state and bool(np.isfinite(velocity).all())
        stretches.append(
            Stretch(
                log.motors[ticks], log.gyro[ticks], felt, velocity if known else None, log.measured, ticks
            )
        )
    return stretches


def refine_members(members: Coordinates, stretches: Sequence[Stretch]) -> Coordinates:
    """Give several hundred members: their covariance is the prior."""
    if not stretches[0].measured:
        doubt = generator(0, "linearity").normal(0, LINEARITY_DOUBT, len(members))
        members = members.replace(plain_linearity=(members.plain_linearity + doubt - doubt.mean()).clip(0, 1))
    values, settled = members.matrix(), []
    for stage in STAGES:
        usable = stage.usable(stretches)
        behind = ("motor_time_constant", "plain_linearity", "plain_delay") if stretches[0].measured else ()
        fitted = [Coordinates.labels().index(name) for name in stage.coordinates if name not in behind]
        if usable:
            values = _refine_stage(values, settled, fitted, stage, usable)
            settled += fitted
    return Coordinates.from_matrix(values)


def felt_and_modelled(members: Coordinates, log: FlightLog) -> tuple[FloatArray, FloatArray]:
    """Each channel in the band that it is first fitted in, as (tick, 6). NaN where it was not fitted."""
    centre, stretches = members.centre(), stretches_of([log])
    felt, modelled = np.full((2, len(log.time_s), 6), np.nan)
    for stage in reversed(STAGES):
        if usable := stage.usable(stretches):
            misfit, signal = _misfit(
                replace(stage, noisy_motors=False), usable, centre.dynamics().drag_per_mass[0]
            )
            ticks = np.concatenate([each.ticks[SETTLING_TICKS:] for each in usable])
            felt[ticks, stage.channels] = signal
            modelled[ticks, stage.channels] = signal + misfit(centre.matrix(), np.ones(1))[..., 0]
    return felt, modelled


def _refine_stage(
    values: FloatArray, settled: list[int], fitted: list[int], stage: Stage, stretches: Sequence[Stretch]
) -> FloatArray:
    # In this order the Cholesky factor leaves earlier stages alone, and lets the other coordinates follow.
    order = settled + fitted + [k for k in range(values.shape[1]) if k not in settled + fitted]
    centre = values.mean(axis=0)
    factor = np.linalg.cholesky(
        np.cov(values[:, order].T) + np.diag(1e-6 * values[:, order].var(axis=0) + 1e-14)
    )
    own = slice(len(settled), len(settled) + len(fitted))
    directions = np.empty((len(order), len(fitted)))
    directions[order] = factor[:, own]
    whitened = np.linalg.solve(factor, (values - centre)[:, order].T)[own].T

    misfit, felt = _misfit(
        stage, stretches, Coordinates.from_matrix(centre[None]).dynamics().drag_per_mass[0]
    )

    felt_rms = np.sqrt((felt**2).mean(axis=0))

    def weigh(residuals: FloatArray) -> FloatArray:
        typical = np.sqrt((residuals**2).mean(axis=0) + (stage.noise_floor * felt_rms) ** 2 + 1e-8)
        outlying = np.maximum(np.abs(residuals) / (2.5 * typical), 1.0)  # Huber's weights, against knocks
        return np.sqrt(stage.worth_samples / len(residuals) / outlying) / typical

    def residuals(points: FloatArray) -> FloatArray:
        return misfit(centre + LOOSENING * points[:, :-1] @ directions.T, 1 + points[:, -1] / 2)

    best = fit(
        residuals, weigh, len(fitted) + 1, 6
    )  # the last is the IMU's latency, which is no one's parameter
    variances, axes = np.linalg.eigh(np.linalg.inv(best.precision())[:-1, :-1])
    shrink = axes * np.minimum(LOOSENING * np.sqrt(variances), 1.0) @ axes.T
    return values + (LOOSENING * best.point[:-1] + whitened @ shrink - whitened) @ directions.T


def _misfit(
    stage: Stage, stretches: Sequence[Stretch], drag_per_mass: FloatArray
) -> tuple[Callable[[FloatArray, FloatArray], FloatArray], FloatArray]:
    """The band-passed residuals as a function of coordinates and latency, and the signal in band."""
    airspeeds = [
        each.body_velocity
        if stage.needs_state and each.body_velocity is not None
        else airspeed_from_imu(each.gyro, each.felt[:, :3], drag_per_mass)
        for each in stretches
    ]

    latency_s = ACCEL_LATENCY_S if stage.channels.start < 3 else GYRO_LATENCY_S

    def in_band(values: FloatArray) -> FloatArray:
        return band_pass(values, *stage.band_hz)[SETTLING_TICKS:]

    def misfit(coordinates: FloatArray, latency_factor: FloatArray) -> FloatArray:
        dynamics = Coordinates.from_matrix(coordinates).dynamics()
        if stretches[0].measured:
            dynamics = behind_the_rotors(dynamics)
        dynamics = dynamics.replace(
            motor_delay=dynamics.motor_delay + latency_s * (latency_factor - stretches[0].measured)
        )  # speed sensors are about as late
        parts = []
        for each, airspeed in zip(stretches, airspeeds, strict=True):
            residuals = (respond(dynamics, each.motors, airspeed, each.gyro) - each.felt[:, :, None])[
                :, stage.channels
            ]
            residuals[0] = residuals[:SETTLING_TICKS].mean(
                axis=0
            )  # the filters start from this, not from one sample
            parts.append(in_band(residuals))
        residuals = np.concatenate(parts)
        if not stage.noisy_motors:
            return residuals
        modelled_power = ((residuals + felt[..., None]) ** 2).mean(axis=0)
        return residuals * np.sqrt(felt_rms[:, None] / np.sqrt(modelled_power + 1e-12))

    felt = np.concatenate([in_band(each.felt[:, stage.channels]) for each in stretches])
    felt_rms = np.sqrt((felt**2).mean(axis=0))
    return misfit, felt
