"""The exported controller on a Crazyflie: switching it, and hearing what it computes.

It wraps the stock controller, and both read a setpoint's thrust on the stock scale. So the switch needs no
timing, and whichever of them has the motors reads the same setpoint correctly.
"""

import math
from collections.abc import Sequence

from ...models.core.signals import GRAVITY_M_S2
from .crazyflie_setup import Parameters
from .link import LEARNED_FULL_THRUST_M_S2, RateSetpoint, Setpoint, Status

MODE, HOVER_THRUST = "mirrorrig.mode", "mirrorrig.hoverThrust"
OFF, SHADOW, POLICY = range(3)
POLICY_HASH, LATENT_HASH = "mirrorrig.policyHash", "mirrorrig.latentHash"

LATENT, STAMP = [f"mirrorrig.z{index}" for index in range(32)], "mirrorrig.stamp"
LATENT_PARTS = 4  # a log block each, with the stamp of the latent that it is a part of
REPORT = [f"mirrorrig.{name}" for name in ("u1", "u2", "u3", "u4", "flying", "fault", "longestUs")]
FAULTS = {
    1: "the networks on board met a number that is not finite, and stopped",
    2: "the networks on board overran their time in a tick, and stopped",
}
TAKE_OVER_S = 1.0
HOVER_BLEND = 0.02  # of each sample at 100 Hz
USUAL_HOVER_THRUST, HOVER_THRUST_RANGE = 0.5, (0.2, 0.95)


class LatentParts:
    """Joins the parts of one latent, once."""

    def __init__(self) -> None:
        self._parts: dict[int, Sequence[float]] = {}
        self._stamp = 0

    def take(self, part: int, raw: Sequence) -> list[float] | None:
        *values, stamp = raw
        if stamp != self._stamp:
            self._stamp, self._parts = stamp, {}
        if not stamp or part in self._parts:
            return None
        self._parts[part] = values
        if len(self._parts) < LATENT_PARTS:
            return None
        return [value for part in range(LATENT_PARTS) for value in self._parts[part]]


class PolicySwitch:
    def __init__(self, parameters: Parameters, status: Status) -> None:
        self._parameters, self._status = parameters, status
        self._mode: int | None = None  # that we last asked for
        self._has_rates = False
        self._mean_thrust = self._mean_lift_g = 0.0
        self._lift_g, self._hover_thrust = 1.0, USUAL_HOVER_THRUST
        self._flown_s = -math.inf  # when the policy was last seen to fly, or first asked to

    def short_hash(self, name: str) -> str | None:
        return f"{int(value):08x}" if (value := self._parameters.values.get(name)) else None

    def choose(self, mode: int) -> None:
        parameters = self._parameters
        waits = mode == POLICY and HOVER_THRUST in parameters.unconfirmed
        if not waits and (parameters.values[MODE] != mode or MODE in parameters.unconfirmed):
            parameters.write(MODE, mode)
        self._mode = mode
        if mode == OFF:
            self._status.fell_back = self._has_rates = False

    def prepare(self, setpoint: Setpoint, now_s: float) -> Setpoint:
        """Give the motors to the controller that it is meant for. Returns it on the stock scale."""
        had_rates, self._has_rates = self._has_rates, isinstance(setpoint, RateSetpoint)
        if self._has_rates and not had_rates:  # in shadow too, the policy reads thrust by this
            self._tell_hover_thrust()
        if not (isinstance(setpoint, RateSetpoint) and setpoint.learned):
            self.choose(SHADOW)
            return setpoint
        if self._mode != POLICY:
            self._flown_s = now_s
        self.choose(POLICY)
        self._status.fell_back |= bool(self._status.policy_fault) or now_s - self._flown_s > TAKE_OVER_S
        weights = setpoint.thrust * LEARNED_FULL_THRUST_M_S2 / GRAVITY_M_S2
        return setpoint._replace(thrust=weights * self._hover_thrust)

    def _tell_hover_thrust(self) -> None:
        if self._mean_lift_g > 0.5:
            least, most = HOVER_THRUST_RANGE
            self._hover_thrust = min(max(self._mean_thrust / self._mean_lift_g, least), most)
        self._parameters.write(HOVER_THRUST, self._hover_thrust)

    def take_imu(self, values: Sequence[float]) -> None:
        self._lift_g = values[5] / GRAVITY_M_S2

    def take_stock_thrust(self, thrust: float) -> None:
        """Thrust over the lift that it gives is the thrust of a hover, whatever the manoeuvre."""
        if thrust > 0 and math.isfinite(self._lift_g):
            self._mean_thrust += HOVER_BLEND * (thrust - self._mean_thrust)
            self._mean_lift_g += HOVER_BLEND * (self._lift_g - self._mean_lift_g)

    def take_report(self, raw: Sequence, arrival_s: float) -> None:
        *_, policy_flies, fault, _ = raw
        if policy_flies:
            self._flown_s = arrival_s
        self._status.policy_fault = FAULTS.get(fault, f"the networks on board report fault {fault}") * bool(
            fault
        )
