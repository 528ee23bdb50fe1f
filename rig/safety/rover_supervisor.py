"""The supervisor on wheels, where the safe answer to every fault is to stand still."""

import math

from ..links.link import DriveSetpoint
from ..links.wheel_odometry import STANDSTILL
from .faults import BRAKING_S, LOW_BATTERY_FRACTION, STEEPEST_TILT_RAD, Fault, Response, common_health
from .fence import Fence
from .following import Following
from .supervisor import Action, Order, Proposal, State, Supervisor
from .view import uprightness
from .wheels import STILL_WITHIN_M_S, RoverView, Wheels, on_floor

ODOMETRY_TIMEOUT_S = 0.5  # a noisy line spoils several replies in a row
MOCAP_GAP_S = 0.3
OUTPUT_TIMEOUT_S = 0.2  # a loop that stalls for much longer is killed by the guard
LONGEST_BRAKING_S = 1.0


def rover_faults(view: RoverView, fence: Fence, wheels: Wheels, following: Following) -> set[Fault]:
    """Name what is wrong with the rover and its surroundings."""
    speed_m_s = max(view.motion.speed_m_s, (view.seen_motion or STANDSTILL).speed_m_s, key=abs)
    beyond_m = fence.beside_m(on_floor(view.place)) + view.doubt_m
    if view.mocap_age_s is None:  # then neither can be believed over the other
        beyond_m = max(beyond_m, fence.beside_m(view.position))
    healthy = common_health(view) | {
        Fault.STALE_STATE: view.state_age_s <= ODOMETRY_TIMEOUT_S,
        Fault.UNGUARDED: view.guarded,
        Fault.NEAR_FENCE: beyond_m + wheels.halts_within_m(speed_m_s, BRAKING_S) <= 0,
        Fault.LOW_BATTERY: not view.battery_fraction <= LOW_BATTERY_FRACTION,  # many report none
    }
    healthy |= following.health(view)
    if view.mocap_age_s is not None:
        healthy[Fault.MOCAP_GAP] = view.mocap_age_s <= MOCAP_GAP_S
        healthy[Fault.TUMBLED] = not uprightness(view.mocap_attitude) < math.cos(STEEPEST_TILT_RAD)
    return {fault for fault, ok in healthy.items() if not ok}


class RoverSupervisor(Supervisor[RoverView]):
    def __init__(self, wheels: Wheels) -> None:
        super().__init__()
        self._wheels, self._following = wheels, Following(wheels)

    def _faults(self, view: RoverView, step_s: float) -> set[Fault]:
        return rover_faults(view, self._fence, self._wheels, self._following)

    def _output_faults(self, view: RoverView, proposal: Proposal, age_s: float) -> set[Fault]:
        """Any command may be the last that arrives, so none goes out whose run-on would leave the fence."""
        wheels = self._wheels
        if not (isinstance(proposal, DriveSetpoint) and wheels.can_follow(proposal)):
            return {Fault.BAD_OUTPUT}
        self._following.tell(self._now_s, proposal)
        arc = wheels.run_on_arc(view.place, view.facing_rad, proposal)
        healthy = {
            Fault.LATE_OUTPUT: age_s <= OUTPUT_TIMEOUT_S,
            Fault.RUN_ON: max(self._fence.beside_m(on_floor(each)) for each in arc) + view.doubt_m <= 0,
        }
        return {fault for fault, ok in healthy.items() if not ok}

    def _answer(self, faults: set[Fault], view: RoverView) -> None:
        if faults and self.state is State.TRIAL:
            worst = max(faults, key=lambda fault: (fault.response, fault.name))
            self._enter(State.STOPPING if worst.response is Response.CUT else State.BRAKING, worst.cause)

    def _yield_to_autopilot(self, view: RoverView) -> bool:
        """Its failsafe may drive it home, across the fence, so it is stopped instead."""
        if took_over := view.status.in_control == "failsafe" and self.state in (State.TRIAL, State.BRAKING):
            self._enter(State.STOPPING, "the autopilot's failsafe took over")
        return took_over

    def _set_off(self) -> None:
        self._enter(State.TRIAL)

    def _wind_down(self) -> None:
        self._enter(State.BRAKING)

    def _progress(self, view: RoverView, stopped: bool) -> None:
        stands = self._wheels.rim_speed_m_s(view.motion) <= STILL_WITHIN_M_S
        if self.state is State.BRAKING and (stands or self.elapsed_s > LONGEST_BRAKING_S):
            self._enter(State.DISARMING)

    def _action(self, view: RoverView) -> Action:
        return {State.TRIAL: STANDSTILL, State.BRAKING: Order.LAND}.get(self.state)
