"""From an ensemble's identifiable combinations to the 19 parameters, each with an interval and a source."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from ..core.arrays import FloatArray
from ..core.seeds import generator
from ..quadrotor.parameters import IDENTIFIABLE_SIZE, THETA_SIZE, Dynamics, Parameters
from ..quadrotor.vehicle_file import Vehicle
from .intervals import INTERVAL
from .members import draw_prior

Source = Literal["measured", "decoded", "prior"]

NARROWED = 0.7  # a flight has told something once an interval is this much of the prior's
PRIOR_DRAWS = 4000


@dataclass(frozen=True)
class Estimate:
    median: float
    low: float
    high: float
    source: Source
    units: str
    nominal: float | None = None


@dataclass(frozen=True)
class Completion:
    """Supplies what no flight reveals: from the vehicle file where it has it, and else from the prior.

    `speed_scale_rad_s` is set where the motors were measured speeds, given as fractions of it.
    """

    vehicle: Vehicle | None
    speed_scale_rad_s: float | None
    seed: int

    @property
    def _given(self) -> dict:
        return self.vehicle.given() if self.vehicle else {}

    def parameters(self, dynamics: Dynamics) -> Parameters:
        given, (prior, authority, _) = self._given, _prior_by_authority(self.seed)
        # Small vehicles have more authority, so a member borrows its size from a draw with about as much.
        nearby = np.searchsorted(authority, dynamics.authority[:, 0]).clip(20, PRIOR_DRAWS - 20)
        like = prior[nearby + generator(self.seed, "completion").integers(-20, 20, len(dynamics))]
        mass, arm = (
            np.broadcast_to(given.get(name, getattr(like, name)), len(like))
            for name in ("mass", "arm_length")
        )

        top_speed = given.get("top_speed", like.top_speed * (arm / like.arm_length) ** -0.55)
        if self.speed_scale_rad_s is not None:
            # Measured speeds tell nothing of how fast, or how far, the motors could have gone.
            dynamics = dynamics.replace(
                motor_time_constant=given.get("motor_time_constant", like.motor_time_constant)
            )
            if "top_speed" not in given:
                headroom = like.dynamics().thrust_to_weight / dynamics.thrust_to_weight
                dynamics = dynamics.replace(thrust_per_mass=dynamics.thrust_per_mass * headroom[:, None])
                top_speed = self.speed_scale_rad_s * np.sqrt(headroom)
        elif "thrust_linearity" in given:
            # A flight sees the thrust curve only near hover. The file's leads on to full thrust.
            dynamics = dynamics.replace(thrust_linearity=given["thrust_linearity"]).trimmed(
                dynamics.hover_commands()
            )
        mean_thrust_n = mass * dynamics.thrust_per_mass.mean(axis=1)
        if "thrust_coefficient" in given and "top_speed" not in given and self.speed_scale_rad_s is None:
            top_speed = np.sqrt(mean_thrust_n / given["thrust_coefficient"])
        coefficient = given.get("thrust_coefficient", mean_thrust_n / top_speed**2)
        return Parameters.from_dynamics(dynamics, mass, arm, np.asarray(top_speed), np.asarray(coefficient))

    def combinations(self, members: Dynamics) -> dict[str, Estimate]:
        """The 15 that a flight can reveal."""
        completed = self.parameters(members).dynamics()
        narrowed = _spreads(completed) < NARROWED * _prior_by_authority(self.seed)[2]
        sources: dict[str, Source] = {
            label: "decoded" if told else "prior"
            for label, told in zip(Dynamics.labels(), narrowed, strict=False)
        }
        if self.speed_scale_rad_s is not None:
            sources["motor_time_constant"] = "measured" if "motor_time_constant" in self._given else "prior"
        return _estimates(completed, self.vehicle.parameters().dynamics() if self.vehicle else None, sources)

    def theta(self, members: Dynamics) -> dict[str, Estimate]:
        """The 19. One that rests on a combination or a scale from the prior is marked as the prior's."""
        given = self._given
        told: dict[str, Source] = {name: each.source for name, each in self.combinations(members).items()}

        def scaled(combination: str) -> Source:
            return told[combination] if given else "prior"

        speed_known = self.speed_scale_rad_s is not None or "top_speed" in given
        sources: dict[str, Source] = {
            "mass": "prior",
            "arm_length": "prior",
            "inertia_x": scaled("authority_x"),
            "inertia_y": scaled("authority_y"),
            "inertia_z": scaled("inertia_ratio"),
            "thrust_coefficient": "decoded" if given and speed_known else "prior",
            "torque_per_thrust": scaled("authority_z"),
            **{f"drag_{axis}": scaled(f"drag_per_mass_{axis}") for axis in "xyz"},
            "top_speed": "decoded" if "thrust_coefficient" in given and not speed_known else "prior",
            "motor_time_constant": told["motor_time_constant"],
            **{f"effectiveness_{rotor}": told[f"thrust_per_mass_{rotor}"] for rotor in range(1, 5)},
            **{f"external_torque_{axis}": scaled(f"torque_per_inertia_{axis}") for axis in "xyz"},
        }
        for name in ("mass", "arm_length", "thrust_coefficient", "top_speed"):
            if name in given:
                sources[name] = "measured"
        return _estimates(
            self.parameters(members), self.vehicle.parameters() if self.vehicle else None, sources
        )

    def theta_over_time(self, members: Dynamics, per_moment: int) -> FloatArray:
        """(moment, `INTERVAL`, parameter), from `per_moment` members for each moment in turn."""
        theta = self.parameters(members).matrix()[:, :THETA_SIZE].reshape(-1, per_moment, THETA_SIZE)
        return np.quantile(theta, INTERVAL, axis=1).swapaxes(0, 1)


@lru_cache(maxsize=4)
def _prior_by_authority(seed: int) -> tuple[Parameters, FloatArray, FloatArray]:
    """Draws in order of roll authority, that authority, and the prior's `_spreads`."""
    vehicles = draw_prior(PRIOR_DRAWS, seed)[0]
    dynamics = vehicles.dynamics()
    order = np.argsort(dynamics.authority[:, 0])
    return vehicles[order], dynamics.authority[order, 0], _spreads(dynamics)


def _spreads(dynamics: Dynamics) -> FloatArray:
    """Widths of the 90% intervals, on scales that do not depend on the vehicle's size."""
    positive = np.log(dynamics.matrix()[:, : IDENTIFIABLE_SIZE - 3])
    values = np.hstack([positive, dynamics.torque_per_inertia / dynamics.authority])
    return np.ptp(np.quantile(values, INTERVAL, axis=0), axis=0)


def _estimates(
    members: Parameters | Dynamics, nominal: Parameters | Dynamics | None, sources: dict[str, Source]
) -> dict[str, Estimate]:
    low, median, high = np.quantile(members.matrix(), INTERVAL, axis=0).tolist()
    nominals = nominal.matrix()[0].tolist() if nominal is not None else [None] * len(low)
    return {
        label: Estimate(median[k], low[k], high[k], sources[label], units, nominals[k])
        for k, (label, units) in enumerate(zip(members.labels(), members.column_units(), strict=True))
        if label in sources
    }
