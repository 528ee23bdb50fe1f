"""The supervisor in the air: taking off, holding, landing, and coming down blind."""

import math

from ...models.core.signals import GRAVITY_M_S2
from ..links.link import PositionSetpoint, Vector
from .faults import Fault, Response, flight_faults, output_faults
from .manoeuvres import (
    BELOW_GROUND_M,
    CLIMB_M_S,
    ON_GROUND_M,
    SINK_M_S,
    BlindDescent,
    Ramp,
    TouchdownDetector,
)
from .supervisor import NOMINAL, Action, Order, Proposal, State, Supervisor
from .view import View, heading_rad

TAKE_OFF_GRACE_S = 6.0  # an autopilot spools up before it follows
ARRIVED_WITHIN_M = 0.15
HOVER_S = 1.5
HOLD_S = 1.5
HOLD_MARGIN_M = 0.2
LANDING_GRACE_S = 4.0
LONGEST_OVERRUN_S = 30.0  # of a landing that is still sinking
DEAF_AFTER_S = 0.5
THRUST_SMOOTHING_S = 0.5

UNDER_POSITION_CONTROL = (*NOMINAL, State.HOLDING, State.LANDING)
POWERED = (*UNDER_POSITION_CONTROL, State.DESCENDING)
# The states in which each response still changes anything.
ANSWERS_IN = {
    Response.HOLD: NOMINAL,
    Response.LAND: NOMINAL,
    Response.DESCEND: UNDER_POSITION_CONTROL,
    Response.CUT: (*POWERED, State.FAILSAFE),
}


class FlightSupervisor(Supervisor[View]):
    def __init__(self, height_m: float) -> None:
        super().__init__()
        self.hover_thrust: float | None = None
        self._height_m = height_m
        self._trusted = False  # whether the position below is the present one
        self._thrust = math.nan  # smoothed
        self._resting_accel_m_s2 = GRAVITY_M_S2
        self._position: Vector = (0.0, 0.0, 0.0)  # these three are the last that could be trusted
        self._velocity: Vector = (0.0, 0.0, 0.0)
        self._heading_rad = 0.0
        self._ground_m = 0.0
        self._ramp = Ramp(self._position, 0.0, SINK_M_S, 0.0)
        self._touchdown = TouchdownDetector(0.0)
        self._descent = BlindDescent(0.0, 0.0, 0.0, GRAVITY_M_S2)

    def _faults(self, view: View, step_s: float) -> set[Fault]:
        faults = flight_faults(view, self._fence)
        self._trusted = not faults & {Fault.STALE_STATE, Fault.BAD_ESTIMATE, Fault.MOCAP_LOST}
        if self._trusted:
            self._remember(view, step_s)
        return faults

    def _output_faults(self, view: View, proposal: Proposal, age_s: float) -> set[Fault]:
        return output_faults(proposal, age_s, self._fence)

    def _remember(self, view: View, step_s: float) -> None:
        self._position, self._velocity, self._heading_rad = (
            view.position,
            view.velocity,
            heading_rad(view.attitude),
        )
        blend = min(step_s / THRUST_SMOOTHING_S, 1.0)
        if self.state is State.IDLE and math.isfinite(view.upward_accel_m_s2):
            self._resting_accel_m_s2 += blend * (view.upward_accel_m_s2 - self._resting_accel_m_s2)
        flying = self.state in UNDER_POSITION_CONTROL and self._above_ground_m > ON_GROUND_M
        if flying and view.status.thrust > 0:
            self._thrust += blend * (view.status.thrust - self._thrust)
            self._thrust = self._thrust if math.isfinite(self._thrust) else view.status.thrust

    @property
    def _above_ground_m(self) -> float:
        return self._position[2] - self._ground_m

    def _yield_to_autopilot(self, view: View) -> bool:
        if view.lands_itself and view.link_age_s > DEAF_AFTER_S and self.state in POWERED:
            # A pilot may take over unheard, so no timer of ours may end in a cut.
            self._enter(State.FAILSAFE, "the link went quiet, so the autopilot's failsafe lands it")
        elif view.status.in_control == "failsafe" and self.state in UNDER_POSITION_CONTROL:
            self._enter(State.FAILSAFE, "the autopilot's failsafe took over")
        else:
            return False
        return True

    def _progress_faults(self) -> set[Fault]:
        overdue_s = self.elapsed_s - self._ramp.duration_s
        if self.state is State.TAKING_OFF and overdue_s > TAKE_OFF_GRACE_S:
            return {Fault.NO_LIFT}
        if self.state in (State.HOVERING, State.TRIAL) and self._above_ground_m < ON_GROUND_M:
            return {Fault.NO_LIFT}
        if self.state is State.LANDING and overdue_s > LANDING_GRACE_S:
            sinking = self._trusted and self._velocity[2] < -SINK_M_S / 3 and overdue_s < LONGEST_OVERRUN_S
            return set() if sinking else {Fault.STUCK_ALOFT}
        return set()

    def _answer(self, faults: set[Fault], view: View) -> None:
        faults = faults | self._progress_faults()
        if self.state in (State.LANDING, State.DESCENDING, State.FAILSAFE) and view.status.motors_stopped:
            faults = faults - {Fault.DISARMED}  # an autopilot may end a landing by itself
        if self.state is State.FAILSAFE:
            faults = faults - {Fault.FAR_OUTSIDE}  # it is landing already, and more gently than a cut would
        pressing = [fault for fault in faults if self.state in ANSWERS_IN[fault.response]]
        if not pressing:
            return
        worst = max(pressing, key=lambda fault: (fault.response, fault.name))
        self._blame(worst.cause)
        if worst is Fault.FELL_BACK:
            self._blame(view.status.policy_fault)
        if worst.response is Response.CUT:
            self._enter(State.STOPPING)
        elif worst.response is Response.DESCEND and view.lands_itself:
            self._enter(State.FAILSAFE)
        elif worst.response is Response.DESCEND:
            self._start_descent()
        elif worst.response is Response.LAND or self._above_ground_m < ON_GROUND_M:
            self._wind_down()
        else:
            point = self._resting_point()
            self._ramp = Ramp(point, point[2], SINK_M_S, self._heading_rad)
            self._enter(State.HOLDING)

    def _set_off(self) -> None:
        self._ramp = Ramp(self._position, self._ground_m + self._height_m, CLIMB_M_S, self._heading_rad)
        self._enter(State.TAKING_OFF)

    def _progress(self, view: View, stopped: bool) -> None:
        state, elapsed_s = self.state, self.elapsed_s
        if state is State.TAKING_OFF and elapsed_s > self._ramp.duration_s:
            if abs(self._above_ground_m - self._height_m) < ARRIVED_WITHIN_M and abs(self._velocity[2]) < 0.2:
                self._enter(State.HOVERING)
        elif state is State.HOVERING and elapsed_s >= HOVER_S:
            if 0 < self._thrust < 1:
                self.hover_thrust = self._thrust
                self._enter(State.TRIAL)
            else:
                self._blame("its hover thrust could not be measured")
                self._wind_down()
        elif state is State.HOLDING and elapsed_s >= HOLD_S:
            self._wind_down()
        elif state in (State.LANDING, State.FAILSAFE) and (
            stopped or self._touchdown.landed(self._now_s, view, self._thrust, self._aimed_at_m())
        ):
            self._enter(State.DISARMING)
        elif state is State.DESCENDING and elapsed_s > self._descent.duration_s:
            self._enter(State.STOPPING)

    def _action(self, view: View) -> Action:
        match self.state:
            case State.TAKING_OFF | State.HOLDING:
                return self._ramp.setpoint(self.elapsed_s)
            case State.LANDING:
                (x, y, _), heading, *_ = self._ramp.setpoint(0.0)
                return PositionSetpoint((x, y, self._aimed_at_m()), heading, (0.0, 0.0, -SINK_M_S))
            case State.FAILSAFE if view.status.in_control == "us":
                return Order.LAND
            case State.HOVERING | State.TRIAL:
                return self._ramp.setpoint(math.inf)
            case State.DESCENDING:
                return self._descent.setpoint(self.elapsed_s, view)
            case _:
                return None

    def _aimed_at_m(self) -> float:
        """A landing sinks for as long as the vehicle follows, past its take-off height if need be."""
        if self.state is not State.LANDING:
            return math.inf
        sunk_m = self._ramp.setpoint(0.0).position[2] - SINK_M_S * self.elapsed_s
        return max(sunk_m, min(self._position[2], self._ground_m) - BELOW_GROUND_M)

    def _resting_point(self) -> Vector:
        """Where it can stop without turning back, at its present height and inside the fence."""
        (x, y, z), (forward, left, _) = self._position, self._velocity
        return self._fence.nearest_inside((x + 0.3 * forward, y + 0.3 * left, z), HOLD_MARGIN_M)

    def _wind_down(self) -> None:
        self._ramp = Ramp(self._resting_point(), self._ground_m - BELOW_GROUND_M, SINK_M_S, self._heading_rad)
        self._enter(State.LANDING)

    def _start_descent(self) -> None:
        if math.isfinite(self._thrust):
            self._descent = BlindDescent(
                self._above_ground_m, self._velocity[2], self._thrust, self._resting_accel_m_s2
            )
            self._enter(State.DESCENDING)
        else:  # it never left the ground
            self._enter(State.STOPPING)

    def _enter(self, state: State, reason: str | None = None) -> None:
        super()._enter(state, reason)
        if state is State.ARMING:
            self._ground_m = self._position[2]
        self._touchdown = TouchdownDetector(self._ground_m)
