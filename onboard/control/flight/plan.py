"""One flight of a trial, placed in the room: its path, its controller, and the checks that it adds."""

import math
from collections.abc import Sequence

import numpy as np

from ....models.core.references import HOVER_HEIGHT_M, REFERENCE_RATE_HZ, Reference
from ....models.core.signals import GRAVITY_M_S2
from ....models.quadrotor.parameters import command_for_thrust, thrust_for_command
from ....models.quadrotor.settings import OuterGains
from ....models.quadrotor.tracker import Tracker
from ....rig.links.link import (
    LEARNED_FULL_THRUST_M_S2,
    Link,
    PositionSetpoint,
    RateSetpoint,
    Setpoint,
    Vector,
)
from ....rig.safety.checks import Check, fence_check
from ....rig.safety.fence import Fence
from ....rig.safety.view import View
from ..plan import Orders, Plan

FASTEST_RATE_COMMAND_RAD_S = 6.0
LONGEST_EXTRAPOLATION_S = 0.05
USUAL_LINEARITY = 0.3  # between a command that sets speed and one that sets thrust


class FlightPlan(Plan[View]):
    def __init__(
        self, orders: Orders, link: Link, fence: Fence | None, thrust_linearity: float | None
    ) -> None:
        super().__init__(orders, link, fence)
        self._linearity = USUAL_LINEARITY if thrust_linearity is None else thrust_linearity
        if link.abilities.thrust_is_linear:
            self._linearity = 1.0
        self._path = self.trial.reference.path()
        self._tracker = Tracker(self.trial.outer_gains(), self._path)
        self._placed = self._path

    def checks(self, view: View) -> list[Check]:
        trial, link = self.trial, self._link
        take_off = view.position if math.isfinite(sum(view.position)) else (0.0, 0.0, 0.0)
        return [
            self._trial_check(
                view,
                (
                    trial.inner_loop == "stock" or link.abilities.learned_inner_loop,
                    'this firmware has no learned inner loop. Set inner_loop = "stock".',
                ),
                (
                    trial.control == "position" or self.orders.hovered_before,
                    "this vehicle has not hovered yet, so rate control is refused. "
                    "Run `mirrorrig fly hover` first.",
                ),
            ),
            fence_check(
                self.fence(take_off), self._path.position + self._shift(take_off), self._path.velocity
            ),
        ]

    def _shift(self, take_off: Vector) -> np.ndarray:
        return np.add(take_off, (0.0, 0.0, self.trial.height_m - HOVER_HEIGHT_M))

    def place(self, take_off: Vector, heading_rad: float) -> None:
        """Centre the path above the take-off point, along the world's axes, from the vehicle's heading."""
        self._placed = self._path.moved(self._shift(take_off), heading_rad)
        self._tracker = Tracker(self.trial.outer_gains(), self._placed)

    def set_gains(self, gains: OuterGains) -> None:
        self._tracker.set_gains(gains)

    @property
    def reference(self) -> Reference:
        return self._placed

    def sample_at(self, trial_s: float) -> int:
        return min(round(trial_s * REFERENCE_RATE_HZ), len(self._placed.heading) - 1)

    def wanted(self, sample: int) -> PositionSetpoint:
        path = self._placed
        position, velocity, acceleration = (
            tuple(each[sample].tolist()) for each in (path.position, path.velocity, path.acceleration)
        )
        return PositionSetpoint(position, float(path.heading[sample]), velocity, acceleration)

    def command(self, trial_s: float, view: View, hover_thrust: float) -> Setpoint:
        """The experimental controller. The supervisor judges what it returns."""
        sample = self.sample_at(trial_s)
        if self.trial.control == "position":
            return self.wanted(sample)
        age_s = min(view.state_age_s, LONGEST_EXTRAPOLATION_S)
        position = [at + age_s * speed for at, speed in zip(view.position, view.velocity, strict=True)]
        thrust_m_s2, *rates = self._tracker.command(sample, [*position, *view.velocity, *view.attitude])
        roll, pitch, yaw = _clipped(rates, -FASTEST_RATE_COMMAND_RAD_S, FASTEST_RATE_COMMAND_RAD_S)
        learned = self.trial.inner_loop == "learned"
        thrust = (
            thrust_m_s2 / LEARNED_FULL_THRUST_M_S2 if learned else self._scaled(thrust_m_s2, hover_thrust)
        )
        return RateSetpoint(_clipped([thrust], 0.0, 1.0)[0], (roll, pitch, yaw), learned)

    def _scaled(self, thrust_m_s2: float, hover_thrust: float) -> float:
        linearity = np.array(self._linearity)
        fraction = thrust_for_command(np.array(hover_thrust), linearity) * thrust_m_s2 / GRAVITY_M_S2
        return float(command_for_thrust(fraction, linearity))


def _clipped(values: Sequence[float], low: float, high: float) -> list[float]:
    """NaN stays NaN, for the supervisor to see."""
    return [low if value < low else high if value > high else value for value in values]
