"""An ensemble with all that closed-loop simulation needs: the vehicles, their inner loop and their link."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.batch import Batch, Column, column
from ..networks.network import Policy
from ..quadrotor.disturbances import Disturbances
from ..quadrotor.fleet import Setup
from ..quadrotor.parameters import Dynamics
from ..quadrotor.population import INDOOR_SENSORS
from ..quadrotor.settings import OuterGains, RateGains, Sensors
from .intervals import INTERVAL


@dataclass(frozen=True, eq=False)
class Handover(Batch):
    """What lies between an outer loop on the ground and the vehicle. By default, nothing."""

    latency: Column = column("s", 1, 0.0)  # from a measurement to the command that answers it
    thrust_gain: Column = column("1", 1, 1.0)  # the hover thrust that was measured, over the true one
    position_offset: Column = column("m", 3, 0.0)  # what take-off leaves, as a trial starts
    velocity_offset: Column = column("m/s", 3, 0.0)


@dataclass(frozen=True, eq=False)
class FlyingModels:
    """Each batch has a row for each member, or one for all. Without a policy, the rate loop flies."""

    dynamics: Dynamics
    air: Disturbances = field(default_factory=Disturbances)
    sensors: Sensors = INDOOR_SENSORS
    policy: Policy | None = None
    belief: Dynamics | None = None
    rate_gains: RateGains | None = None
    handover: Handover = field(default_factory=Handover)
    adapter_state: FloatArray | None = None  # what the policy's adapter has learned so far; else nothing

    def __len__(self) -> int:
        return len(self.dynamics)

    def __getitem__(self, rows: Any) -> "FlyingModels":
        batches: dict[str, Any] = {
            name: each.share(rows) for name, each in vars(self).items() if isinstance(each, Batch)
        }
        if self.adapter_state is not None and len(self.adapter_state) > 1:
            batches["adapter_state"] = self.adapter_state[rows]
        return replace(self, **batches | {"dynamics": self.dynamics[rows]})

    def repeated(self, rows: int) -> "FlyingModels":
        return self[np.arange(rows) % len(self)]

    def setup(self, gains: OuterGains) -> Setup:
        """For the simulator, which knows nothing of the `handover`. A `LinkedFleet` does."""
        return Setup(self.dynamics, gains, self.belief, self.rate_gains, self.sensors, self.air)


def band(values: FloatArray, axis: int = 0) -> FloatArray:
    """5%, median and 95% over members, along a new first axis. A new draw lies inside nine times in ten."""
    return np.quantile(values, INTERVAL, axis=axis, method="weibull")
