"""Motor-driven mirrors: the logged motors drive the models, from the measured state."""

import numpy as np

from ..core.arrays import FloatArray, IntArray, intact
from ..core.seeds import window_seeds
from ..core.timeline import all_within
from ..quadrotor.flight_log import RATE, VELOCITY, FlightLog
from ..quadrotor.replay import Replay, motor_history_ticks
from .members import MEMBERS, Ensemble
from .prediction import Prediction, Schedule, predict

WINDOWS_AT_ONCE = 128
NOISE_FACTOR_LIMITS = (0.2, 5.0)


def drivable_starts(log: FlightLog, schedule: Schedule, from_tick: int = 0) -> IntArray:
    starts = schedule.starts(log, from_tick)
    unbroken = all_within(intact(log.coming_motors), starts, starts + schedule.leads[-1] - 1)
    return starts[unbroken & (motor_history_ticks(log)[starts] >= 0)]


def liveliness(log: FlightLog, starts: IntArray, horizon_ticks: int) -> FloatArray:
    """Per window: 1, and the logarithms of the motors' unrest, the starting speed and the starting rate."""
    motors = log.coming_motors[starts[:, None] + np.arange(horizon_ticks)]
    unrest = motors.std(axis=1).mean(axis=1) / np.maximum(motors.mean(axis=(1, 2)), 0.05)
    speed, rate = (np.linalg.norm(log.state[starts, columns], axis=1) for columns in (VELOCITY, RATE))
    return np.column_stack(
        [np.ones(len(starts)), np.log(unrest + 0.003), np.log(speed + 0.3), np.log(rate + 0.2)]
    )


def noise_factors(lively: FloatArray, exponents: FloatArray) -> FloatArray:
    return np.exp((lively * exponents).sum(axis=1)).clip(*NOISE_FACTOR_LIMITS)


def mirror_motor_driven(log: FlightLog, ensemble: Ensemble, schedule: Schedule, seed: int) -> Prediction:
    """A window reads the log up to its start, and only the motors after it."""
    leads, histories = schedule.leads, motor_history_ticks(log)

    def fly(starts: IntArray) -> FloatArray:
        sets, set_of_window = np.unique(ensemble.set_in_force(starts), return_inverse=True)
        rows = ensemble.rows_of(sets)
        replay = Replay(
            log, ensemble.dynamics[rows], ensemble.allowances.share(rows), ensemble.remaining_air.share(rows)
        )
        factors = noise_factors(liveliness(log, starts, leads[-1]), ensemble.noise_exponents)
        return replay.run(
            starts, histories[starts], leads, window_seeds(seed, starts, MEMBERS), factors, set_of_window
        )

    starts = drivable_starts(log, schedule, ensemble.from_ticks[0])
    prediction = predict(log, starts, leads, fly, WINDOWS_AT_ONCE)
    return ensemble.rate_blend.applied_to(prediction, log) if ensemble.rate_blend else prediction
