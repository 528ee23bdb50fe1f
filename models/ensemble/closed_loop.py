"""Closed-loop mirrors: the models fly the run's reference under the run's controller."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.references import Reference
from ..core.seeds import window_seeds
from ..networks.network import Policy
from ..quadrotor.disturbances import Disturbances
from ..quadrotor.fleet import OUTER_STEPS, Fleet, Setup
from ..quadrotor.flight_log import ATTITUDE, POSITION, RATE, VELOCITY, FlightLog
from ..quadrotor.parameters import Dynamics
from ..quadrotor.pilot import Pilot
from ..quadrotor.settings import OuterGains, Sensors
from ..quadrotor.simulator import fly
from .members import MEMBERS, Ensemble
from .prediction import Prediction, Schedule, predict

# A window's models first fly this much of the reference, for integrators and the adapter to settle.
RUN_UP_TICKS = 200
WINDOWS_AT_ONCE = 8


@dataclass(frozen=True)
class Controller:
    """What flew a run: the outer loop, around the policy or else around K_θ with its belief."""

    outer_gains: OuterGains
    sensors: Sensors
    belief: Dynamics
    policy: Policy | None

    def setup(self, dynamics: Dynamics, air: Disturbances) -> Setup:
        return Setup(dynamics, self.outer_gains, self.belief, sensors=self.sensors, air=air)

    def as_json(self) -> dict[str, Any]:
        batches = {name: getattr(self, name).first_as_json() for name in ("outer_gains", "sensors", "belief")}
        return batches | {"policy_sha256": self.policy.network.card.sha256 if self.policy else None}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], policy: Policy | None) -> "Controller":
        return cls(
            OuterGains(**stored["outer_gains"]),
            Sensors(**stored["sensors"]),
            Dynamics(**stored["belief"]),
            policy,
        )


def mirror_closed_loop(
    log: FlightLog,
    reference: Reference,
    controller: Controller,
    ensemble: Ensemble,
    schedule: Schedule,
    seed: int,
) -> Prediction:
    """A window reads the log up to its start, and only the reference after it."""
    leads = schedule.leads

    def fly_windows(starts: IntArray) -> FloatArray:
        rows = ensemble.rows_of(ensemble.set_in_force(starts))
        ticks = (starts[:, None] + np.arange(-RUN_UP_TICKS, leads[-1] + 1)).clip(
            0, len(reference.heading) - 1
        )
        fleet = Fleet(
            controller.setup(ensemble.dynamics[rows], ensemble.air.share(rows)),
            [reference[window] for window in ticks],
            window_seeds(seed, starts, MEMBERS).ravel(),
        )
        pilot = Pilot(controller.policy, fleet) if controller.policy else None
        fly(fleet, pilot, RUN_UP_TICKS * OUTER_STEPS + 1, [], 1)

        measured = np.repeat(log.state[starts], MEMBERS, axis=0)
        for name, columns in {
            "position": POSITION,
            "velocity": VELOCITY,
            "attitude": ATTITUDE,
            "rate": RATE,
        }.items():
            fleet.write(name, measured[:, columns])
        records = []
        for ticks_on in np.diff(leads, prepend=0):
            fly(fleet, pilot, ticks_on * OUTER_STEPS, [], 1)
            moved = fleet.read("position") - measured[:, POSITION].astype(np.float32)
            records.append(
                np.hstack([moved, *(fleet.read(name) for name in ("velocity", "attitude", "gyro"))])
            )
        return np.array(records).reshape(len(leads), len(starts), MEMBERS, -1).transpose(1, 0, 3, 2)

    return predict(log, schedule.starts(log, ensemble.from_ticks[0]), leads, fly_windows, WINDOWS_AT_ONCE)
