"""Windows of recorded flights, for fitting what only prediction needs."""

from collections.abc import Sequence

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.seeds import window_seeds
from ...models.core.timeline import TICK_HZ, TICK_S
from ...models.ensemble.motor_driven import drivable_starts, liveliness
from ...models.ensemble.prediction import QUANTITIES, Schedule, quantities_of
from ...models.ensemble.rate_blend import blend_terms
from ...models.ensemble.scoring import difference, scorable
from ...models.quadrotor.allowances import Allowances
from ...models.quadrotor.disturbances import Disturbances
from ...models.quadrotor.flight_log import POSITION, RATE, FlightLog
from ...models.quadrotor.parameters import Dynamics
from ...models.quadrotor.replay import Replay, motor_history_ticks

FITTED_LEADS = (0.2, 0.6, 1.0)  # as fractions of the horizon
WINDOWS_PER_HORIZON = 8


class Windows:
    """At most `most` windows, evenly spread over the logs, in order of time."""

    def __init__(self, logs: Sequence[FlightLog], horizon_s: float, most: int) -> None:
        horizon_ticks = round(horizon_s * TICK_HZ)
        self.leads = np.unique(np.round(np.array(FITTED_LEADS) * horizon_ticks).astype(np.int64).clip(1))
        self.quantities = min((quantities_of(log) for log in logs), key=len)
        possible = []
        for log in logs:
            starts = drivable_starts(
                log, Schedule(horizon_s, TICK_S * max(horizon_ticks // WINDOWS_PER_HORIZON, 2))
            )
            possible.append(starts[scorable(log, starts, horizon_ticks)])
        stride = max(-(-sum(map(len, possible)) // most), 1)
        self._parts = [
            (log, starts[::stride], motor_history_ticks(log))
            for log, starts in zip(logs, possible, strict=True)
            if len(starts)
        ]
        self.count = sum(len(starts) for _, starts, _ in self._parts)
        # Overlapping windows share their errors.
        self.independent = min(self.count, sum(map(len, possible)) / WINDOWS_PER_HORIZON)

    def liveliness(self) -> FloatArray:
        return np.concatenate([liveliness(log, starts, self.leads[-1]) for log, starts, _ in self._parts])

    def rate_terms(self, errors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The blend's terms and the actual rates, given a mirror's rate errors as (window, lead, axis)."""
        actual = [log.truth[starts[:, None] + self.leads, RATE] for log, starts, _ in self._parts]
        misses = np.split(errors, np.cumsum([len(each) for each in actual])[:-1])
        terms = [
            blend_terms(log, starts, self.leads, rates - miss)
            for (log, starts, _), rates, miss in zip(self._parts, actual, misses, strict=True)
        ]
        return np.concatenate(terms), np.concatenate(actual)

    def errors(
        self, dynamics: Dynamics, allowances: Allowances, air: Disturbances, every: int = 1
    ) -> FloatArray:
        """Actual less predicted, as (window, lead, quantity, axis, member)."""
        parts = []
        for log, all_starts, histories in self._parts:
            starts, replay = all_starts[::every], Replay(log, dynamics, allowances, air)
            states = replay.run(
                starts,
                histories[starts],
                self.leads,
                window_seeds(0, starts, replay.members),
                np.ones(len(starts)),
            )
            actual = log.truth[starts[:, None] + self.leads]
            actual[:, :, POSITION] -= log.state[starts, None, POSITION]
            predicted, actual = states.swapaxes(2, 3), actual[:, :, None].astype(np.float32)
            misses = [
                difference(name, predicted[..., QUANTITIES[name]], actual[..., QUANTITIES[name]])
                for name in self.quantities
            ]
            parts.append(np.stack(misses, axis=2).swapaxes(3, 4))
        return np.concatenate(parts)
