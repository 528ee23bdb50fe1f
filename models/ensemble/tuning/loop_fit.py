"""Measuring an autopilot's rate loop and the link's latency, from what went into the loop and what came out.

The motors answer the rate error whatever caused it, so gusts help this fit and do not blur it.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import FloatArray, intact
from ...core.filters import low_pass
from ...quadrotor.parameters import MIXER, thrust_for_command
from ...quadrotor.settings import RateGains
from ..flying_models import FlyingModels, Handover

SHORTEST_S, LONGEST_S = 1.0, 10.0
FEWEST_SAMPLES = 30
LAGS_S = np.arange(-0.01, 0.0801, 0.005)  # from below zero, since two clocks are compared
UNSATURATED = (0.12, 0.98)
DRIFT_S, NOISE_S = 0.4, 0.02
LEAST_EXPLAINED = 0.7  # of the variance of the roll and pitch that the motors ask for


@dataclass(frozen=True)
class LoopLog:
    """Each is rows of a time, in seconds on one clock, and then the values."""

    setpoints: FloatArray  # body rates, when they were sent
    gyro: FloatArray
    motors: FloatArray
    state_age_s: float  # of what the outer loop worked from


def with_measured_loop(models: FlyingModels, log: LoopLog) -> FlyingModels | None:
    """Each model under the PID loop and latency that explain the motors. None if nothing explains them.

    α = P e + I ∫e − D dω/dt, where e = ω_sent(t − lag) − ω, and α is what the commands do to that model.
    """
    setpoints, gyro, motors = (rows[intact(rows)] for rows in (log.setpoints, log.gyro, log.motors))
    if min(len(setpoints), len(gyro)) < FEWEST_SAMPLES:
        return None
    end_s = min(setpoints[-1, 0], gyro[-1, 0])
    start_s = max(setpoints[0, 0] + LAGS_S[-1], gyro[0, 0], end_s - LONGEST_S)
    motors = motors[(start_s <= motors[:, 0]) & (motors[:, 0] <= end_s)]
    time_s, commands = motors[:, 0], motors[:, 1:]
    free = (commands.min(axis=1) > UNSATURATED[0]) & (commands.max(axis=1) < UNSATURATED[1])
    if free.sum() < FEWEST_SAMPLES or np.ptp(time_s) < SHORTEST_S:
        return None

    def changes(values: FloatArray) -> FloatArray:
        """Without the drift of an integral, or noise. A saturated sample adds nothing."""
        steps = np.diff(values, axis=0).reshape(len(values) - 1, -1) * (free[1:] & free[:-1])[:, None]
        smoothed = low_pass(low_pass(np.vstack([0 * steps[:1], steps]), DRIFT_S), NOISE_S)
        return smoothed.reshape(values.shape)

    dynamics = models.dynamics
    fractions = thrust_for_command(commands[:, None], dynamics.thrust_linearity[:, None])
    asked = changes(dynamics.authority * (dynamics.thrust_per_mass * fractions @ MIXER[1:].T))
    rates = _at(time_s, gyro)
    spin = (rates - _at(time_s - 0.01, gyro)) / 0.01
    standing = np.searchsorted(setpoints[:, 0], time_s[:, None] - LAGS_S, side="right") - 1
    errors = setpoints[standing, 1:] - rates[:, None]
    sums = np.cumsum(errors * np.diff(time_s, prepend=time_s[0])[:, None, None], axis=0)
    gyroscopic = np.roll(rates, 1, axis=1) * np.roll(rates, 2, axis=1)  # which some loops cancel
    terms = changes(np.stack(np.broadcast_arrays(errors, sums, -spin[:, None], gyroscopic[:, None]), axis=-1))

    # Axes: t is time, l the lag, a the body axis, m the member, and i and j the four terms.
    products = np.einsum("tlai,tlaj->laij", terms, terms, optimize=True) + 1e-12 * np.eye(4)
    matches = np.einsum("tlai,tma->laim", terms, asked, optimize=True)
    gains = np.linalg.solve(products, matches)
    explained = (gains * matches).sum(axis=2) / ((asked**2).sum(axis=0).T + 1e-12)
    lag = explained[:, :2].mean(axis=(1, 2)).argmax()
    proportional, integral, derivative, _ = gains[lag].transpose(1, 2, 0)
    if not (explained[lag, :2].mean() >= LEAST_EXPLAINED and (proportional > 0).all()):
        return None
    return replace(
        models,
        belief=dynamics.replace(airspeed_tilt=0.0),
        rate_gains=RateGains(proportional, np.maximum(integral, 0.0), np.maximum(derivative, 0.0)),
        handover=Handover(latency=max(LAGS_S[lag] + log.state_age_s, 0.0)),
    )


def _at(time_s: FloatArray, rows: FloatArray) -> FloatArray:
    return np.column_stack([np.interp(time_s, rows[:, 0], column) for column in rows[:, 1:].T])
