"""An ensemble: sets of 64 models, each set in force from its own moment on."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.lanes import LANES
from ..core.seeds import generator
from ..core.signals import Signal, Stream
from ..core.timeline import TICK_HZ
from ..quadrotor.allowances import Allowances, given_the_motors
from ..quadrotor.disturbances import Disturbances
from ..quadrotor.parameters import Dynamics, Parameters
from ..quadrotor.population import BROAD, draw_air, draw_vehicles
from .coordinates import Coordinates
from .rate_blend import RateBlend

MEMBERS = LANES
ENSEMBLES = ("nominal", "prior", "decoded", "refined")


@dataclass(frozen=True, eq=False)
class Ensemble:
    dynamics: Dynamics  # `MEMBERS` rows for each of `from_ticks`
    air: Disturbances  # as it acts on the vehicle
    allowances: Allowances  # for motor-driven mirrors
    remaining_air: Disturbances  # what the motors leave unexplained
    from_ticks: IntArray = field(default_factory=lambda: np.zeros(1, np.int64))
    # Noise grows with how lively a window is: see `motor_driven.liveliness`. All zeros is constant noise.
    noise_exponents: FloatArray = field(default_factory=lambda: np.zeros(4))
    rate_blend: RateBlend | None = None  # for motor-driven mirrors

    @classmethod
    def unfitted(
        cls, dynamics: Dynamics, air: Disturbances, from_ticks: IntArray | None = None
    ) -> "Ensemble":
        return cls(
            dynamics, air, *given_the_motors(air), np.zeros(1, np.int64) if from_ticks is None else from_ticks
        )

    def from_tick(self, tick: int) -> "Ensemble":
        """A single set of members, in force only from this tick on."""
        return replace(self, from_ticks=np.array([tick]))

    def set_in_force(self, ticks: IntArray) -> IntArray:
        return np.searchsorted(self.from_ticks, ticks, side="right") - 1

    @staticmethod
    def rows_of(sets: IntArray) -> IntArray:
        return (sets[:, None] * MEMBERS + np.arange(MEMBERS)).ravel()

    def stream(self) -> Stream:
        """Every member's numbers, for the store."""
        signals = {}
        parts = {
            "dynamics": self.dynamics,
            "air": self.air,
            "allowances": self.allowances,
            "remaining_air": self.remaining_air,
        }
        for name, batch in parts.items():
            values = batch.matrix().astype(np.float32)[np.arange(len(self.dynamics)) % len(batch)]
            units = ", ".join(batch.column_units())
            signals[name] = Signal(
                values.reshape(len(self.from_ticks), MEMBERS, -1), units, ("time", "member", f"{name}_column")
            )
        attributes = {f"{name}_columns": batch.labels() for name, batch in parts.items()}
        return Stream(
            self.from_ticks / TICK_HZ,
            signals,
            attributes
            | {"noise_exponents": self.noise_exponents.tolist()}
            | ({"rate_blend": self.rate_blend.as_json()} if self.rate_blend else {}),
        )


def nominal_ensemble(vehicle: Parameters, speed_scale_rad_s: float | None = None) -> Ensemble:
    """The vehicle file as it stands: one model, in calm air, so its bands have no width."""
    vehicle = vehicle.replace(top_speed=speed_scale_rad_s or vehicle.top_speed)
    return Ensemble(vehicle.dynamics().repeated(MEMBERS), Disturbances(), Allowances(), Disturbances())


def draw_prior(count: int, seed: int) -> tuple[Parameters, Disturbances]:
    rng = generator(seed, "prior")
    vehicles = draw_vehicles(BROAD, count, rng)
    return vehicles, draw_air(vehicles.dynamics(), rng)


def prior_ensemble(seed: int) -> Ensemble:
    vehicles, air = draw_prior(MEMBERS, seed)
    return Ensemble.unfitted(vehicles.dynamics(), air)


def decoded_ensemble(members: Coordinates, from_ticks: IntArray | None = None) -> Ensemble:
    return Ensemble.unfitted(members.dynamics(), members.air(), from_ticks)
