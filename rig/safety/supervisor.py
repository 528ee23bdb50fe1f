"""The state machine that every command passes through. One supervisor serves one arming, and no more."""

import math
from enum import Enum, StrEnum

from ...models.core.signals import GRAVITY_M_S2
from ..links.link import PositionSetpoint, Setpoint, Vector
from .faults import PATIENCE_S, Fault, Response, flight_faults, output_faults
from .fence import Fence
from .manoeuvres import (
    BELOW_GROUND_M,
    CLIMB_M_S,
    ON_GROUND_M,
    SINK_M_S,
    BlindDescent,
    Ramp,
    TouchdownDetector,
)
from .view import View, heading_rad

ARMING_TIMEOUT_S = 5.0
TAKE_OFF_GRACE_S = 6.0  # an autopilot spools up before it follows
ARRIVED_WITHIN_M = 0.15
HOVER_S = 1.5
HOLD_S = 1.5
HOLD_MARGIN_M = 0.2
LANDING_GRACE_S = 4.0
DISARMING_TIMEOUT_S = 1.5
SHORTEST_ENDING_S = 0.2  # so that a confirmation is newer than what it confirms
LONGEST_OVERRUN_S = 30.0  # of a landing that is still sinking
DEAF_AFTER_S = 0.5
GIVEN_UP_AFTER_S = 8.0  # of silence: by then only the vehicle's own time-outs can act
THRUST_SMOOTHING_S = 0.5


class State(StrEnum):
    IDLE = "idle"
    ARMING = "arming"
    TAKING_OFF = "taking off"
    HOVERING = "hovering"  # under the autopilot, which measures the hover thrust
    TRIAL = "trial"
    HOLDING = "holding"
    LANDING = "landing"
    DESCENDING = "descending blind"
    FAILSAFE = "autopilot landing"  # its own failsafe, or the same at our request
    PILOT = "pilot in control"
    DISARMING = "disarming"
    STOPPING = "stopping"
    DONE = "done"


class Order(Enum):
    ARM = "arm"
    LAND = "land"  # by the autopilot's own landing mode
    DISARM = "disarm"
    STOP = "stop"


Action = Setpoint | Order | None

NOMINAL = (State.TAKING_OFF, State.HOVERING, State.TRIAL)
UNDER_POSITION_CONTROL = (*NOMINAL, State.HOLDING, State.LANDING)
POWERED = (*UNDER_POSITION_CONTROL, State.DESCENDING)
# The states in which each response still changes anything.
ANSWERS_IN = {
    Response.HOLD: NOMINAL,
    Response.LAND: NOMINAL,
    Response.DESCEND: UNDER_POSITION_CONTROL,
    Response.CUT: (*POWERED, State.FAILSAFE),
}


class Supervisor:
    """Call `step` at every tick and do what it returns. States never go back, so a landing is final."""

    def __init__(self, height_m: float) -> None:
        self.state = State.IDLE
        self.reasons: list[str] = []  # why the flight did not go as planned
        self.hover_thrust: float | None = None
        self.stop_confirmed = True
        self._fence, self._height_m = Fence(), height_m
        self._since_s = self._now_s = 0.0
        self._requests: set[str] = set()
        self._stop_was_asked = False
        self._faulty_since_s: dict[Fault, float] = {}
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

    @property
    def elapsed_s(self) -> float:
        """In the present state, as of the last step."""
        return self._now_s - self._since_s

    def confirm(self, checks_pass: bool, fence: Fence) -> bool:
        """The operator's go-ahead. It counts now or not at all: it is never kept for later."""
        if accepted := self.state is State.IDLE and checks_pass and not self._requests:
            self._fence = fence
            self._requests.add("arm")
        return accepted

    def land(self, reason: str | None = None) -> None:
        """With no reason, the trial has simply ended."""
        self._requests.add("land")
        self._blame(reason)

    def stop(self, reason: str) -> None:
        self._requests.add("stop")
        self._stop_was_asked = True
        self._blame(reason)

    def step(
        self, now_s: float, view: View, proposal: Setpoint | None = None, proposal_age_s: float = 0.0
    ) -> Action:
        step_s, self._now_s = now_s - self._now_s, now_s
        faults = flight_faults(view, self._fence)
        self._trusted = not faults & {Fault.STALE_STATE, Fault.BAD_ESTIMATE, Fault.MOCAP_LOST}
        if self._trusted:
            self._remember(view, step_s)
        self._faulty_since_s = {fault: self._faulty_since_s.get(fault, now_s) for fault in faults}
        faults = {
            fault for fault in faults if now_s - self._faulty_since_s[fault] >= PATIENCE_S.get(fault, 0.0)
        }
        if self.state is State.TRIAL:
            faults |= output_faults(proposal, proposal_age_s, self._fence)
        self._obey(view)
        self._answer(faults | self._progress_faults(), view)
        self._move_on(view)
        return self._action(view, proposal)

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

    def _obey(self, view: View) -> None:
        """Requests, and a change of who is in control."""
        requests, self._requests = self._requests, set()
        if "stop" in requests:
            if self.state is not State.STOPPING:
                self._enter(State.STOPPING)
        elif self.state is State.IDLE:
            if requests:
                self._ground_m = self._position[2]
                self._enter(State.DONE if "land" in requests else State.ARMING)
        elif view.status.in_control == "pilot" and not self._stop_was_asked:
            if self.state not in (State.PILOT, State.DONE):
                self._enter(State.PILOT, "a pilot took over")
        elif view.lands_itself and view.link_age_s > DEAF_AFTER_S and self.state in POWERED:
            # A pilot may take over unheard, so no timer of ours may end in a cut.
            self._enter(State.FAILSAFE, "the link went quiet, so the autopilot's failsafe lands it")
        elif view.status.in_control == "failsafe" and self.state in UNDER_POSITION_CONTROL:
            self._enter(State.FAILSAFE, "the autopilot's failsafe took over")
        elif "land" in requests and self.state is State.ARMING:
            self._enter(State.DISARMING)
        elif "land" in requests and self.state in NOMINAL:
            self._start_landing()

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
        if self.state is State.ARMING:
            if faults := faults - {Fault.DISARMED}:
                self._enter(State.DISARMING, min(faults, key=lambda fault: fault.name).cause)
            return
        if self.state in (State.LANDING, State.DESCENDING, State.FAILSAFE) and view.status.motors_stopped:
            faults = faults - {Fault.DISARMED}  # an autopilot may end a landing by itself
        if self.state is State.FAILSAFE:
            faults = faults - {Fault.FAR_OUTSIDE}  # it is landing already, and more gently than a cut would
        pressing = [fault for fault in faults if self.state in ANSWERS_IN[fault.response]]
        if not pressing:
            return
        worst = max(pressing, key=lambda fault: (fault.response, fault.name))
        self._blame(worst.cause)
        if worst.response is Response.CUT:
            self._enter(State.STOPPING)
        elif worst.response is Response.DESCEND and view.lands_itself:
            self._enter(State.FAILSAFE)
        elif worst.response is Response.DESCEND:
            self._start_descent()
        elif worst.response is Response.LAND or self._above_ground_m < ON_GROUND_M:
            self._start_landing()
        else:
            point = self._resting_point()
            self._ramp = Ramp(point, point[2], SINK_M_S, self._heading_rad)
            self._enter(State.HOLDING)

    def _move_on(self, view: View) -> None:
        """The changes that time and progress bring."""
        state, elapsed_s, status = self.state, self.elapsed_s, view.status
        heard_lately = view.link_age_s < min(elapsed_s, GIVEN_UP_AFTER_S)
        # On a slow link, an order to arm may still be on its way.
        round_trip_s = min(4 * view.state_age_s, 1.0)
        stopped = status.motors_stopped and heard_lately and elapsed_s >= SHORTEST_ENDING_S + round_trip_s
        if state is State.ARMING and status.armed:
            self._ramp = Ramp(self._position, self._ground_m + self._height_m, CLIMB_M_S, self._heading_rad)
            self._enter(State.TAKING_OFF)
        elif state is State.ARMING and elapsed_s > ARMING_TIMEOUT_S:
            self._enter(State.DISARMING, " ".join(["it would not arm.", *status.obstacles]).rstrip("."))
        elif state is State.TAKING_OFF and elapsed_s > self._ramp.duration_s:
            if abs(self._above_ground_m - self._height_m) < ARRIVED_WITHIN_M and abs(self._velocity[2]) < 0.2:
                self._enter(State.HOVERING)
        elif state is State.HOVERING and elapsed_s >= HOVER_S:
            if 0 < self._thrust < 1:
                self.hover_thrust = self._thrust
                self._enter(State.TRIAL)
            else:
                self._blame("its hover thrust could not be measured")
                self._start_landing()
        elif state is State.HOLDING and elapsed_s >= HOLD_S:
            self._start_landing()
        elif state in (State.LANDING, State.FAILSAFE) and (
            stopped or self._touchdown.landed(self._now_s, view, self._thrust, self._aimed_at_m())
        ):
            self._enter(State.DISARMING)
        elif self._overdue(stopped):
            self._enter(State.STOPPING)
        elif state in (State.DISARMING, State.STOPPING, State.PILOT) and stopped:
            self._enter(State.DONE)
        elif (
            state in (State.STOPPING, State.PILOT, State.FAILSAFE)
            and min(view.link_age_s, elapsed_s) > GIVEN_UP_AFTER_S
        ):
            self.stop_confirmed = False
            self._enter(
                State.DONE, "the link is lost, and the vehicle has not confirmed that its motors stopped"
            )

    def _overdue(self, stopped: bool) -> bool:
        """Whether a gentler way of ending the flight has had its time."""
        limits_s = {
            State.DESCENDING: self._descent.duration_s,
            State.DISARMING: math.inf if stopped else DISARMING_TIMEOUT_S,
        }
        return self.elapsed_s > limits_s.get(self.state, math.inf)

    def _action(self, view: View, proposal: Setpoint | None) -> Action:
        match self.state:
            case State.ARMING:
                return Order.ARM
            case State.TAKING_OFF | State.HOLDING:
                return self._ramp.setpoint(self.elapsed_s)
            case State.LANDING:
                (x, y, _), heading, *_ = self._ramp.setpoint(0.0)
                return PositionSetpoint((x, y, self._aimed_at_m()), heading, (0.0, 0.0, -SINK_M_S))
            case State.FAILSAFE if view.status.in_control == "us":
                return Order.LAND
            case State.TRIAL if self.elapsed_s > 0:  # a proposal is passed on only after it was judged
                return proposal
            case State.HOVERING | State.TRIAL:
                return self._ramp.setpoint(math.inf)
            case State.DESCENDING:
                return self._descent.setpoint(self.elapsed_s, view)
            case State.DISARMING:
                return Order.DISARM
            case State.STOPPING:
                return Order.STOP
            case State.IDLE | State.FAILSAFE | State.PILOT | State.DONE:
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

    def _start_landing(self) -> None:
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
        self.state, self._since_s = state, self._now_s
        self._touchdown = TouchdownDetector(self._ground_m)
        self._blame(reason)

    def _blame(self, reason: str | None) -> None:
        if reason and reason not in self.reasons:
            self.reasons.append(reason)
