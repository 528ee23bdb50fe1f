"""The state machine that every command passes through. One supervisor serves one arming, and no more."""

from abc import ABC, abstractmethod
from enum import Enum, StrEnum
from typing import Generic

from ..links.link import DriveSetpoint, Setpoint
from .faults import PATIENCE_S, Fault
from .fence import Fence
from .view import ViewT

ARMING_TIMEOUT_S = 5.0
DISARMING_TIMEOUT_S = 1.5
SHORTEST_ENDING_S = 0.2  # so that a confirmation is newer than what it confirms
GIVEN_UP_AFTER_S = 8.0  # of silence: by then only the vehicle's own time-outs can act


class State(StrEnum):
    IDLE = "idle"
    ARMING = "arming"
    TAKING_OFF = "taking off"
    HOVERING = "hovering"  # under the autopilot, which measures the hover thrust
    TRIAL = "trial"
    HOLDING = "holding"
    LANDING = "landing"
    BRAKING = "braking"  # a rover's landing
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


Proposal = Setpoint | DriveSetpoint | None
Action = Proposal | Order

NOMINAL = (State.TAKING_OFF, State.HOVERING, State.TRIAL)


class Supervisor(ABC, Generic[ViewT]):
    """Call `step` at every tick and do what it returns. States never go back, so a landing is final.

    Arming, stopping and a pilot's taking over are alike on every platform. A subclass adds its faults, and
    its safe ways into and out of the trial.
    """

    def __init__(self) -> None:
        self.state = State.IDLE
        self.reasons: list[str] = []  # why the flight did not go as planned
        self.stop_confirmed = True
        self._fence = Fence()
        self._since_s = self._now_s = 0.0
        self._requests: set[str] = set()
        self._stop_was_asked = False
        self._faulty_since_s: dict[Fault, float] = {}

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
        self, now_s: float, view: ViewT, proposal: Proposal = None, proposal_age_s: float = 0.0
    ) -> Action:
        step_s, self._now_s = now_s - self._now_s, now_s
        faults = self._faults(view, step_s)
        self._faulty_since_s = {fault: self._faulty_since_s.get(fault, now_s) for fault in faults}
        faults = {
            fault for fault in faults if now_s - self._faulty_since_s[fault] >= PATIENCE_S.get(fault, 0.0)
        }
        if self.state is State.TRIAL:
            faults |= self._output_faults(view, proposal, proposal_age_s)
        self._obey(view)
        if self.state is not State.ARMING:
            self._answer(faults, view)
        elif faults := faults - {Fault.DISARMED}:
            self._enter(State.DISARMING, min(faults, key=lambda fault: fault.name).cause)
        self._move_on(view)
        orders = {State.ARMING: Order.ARM, State.DISARMING: Order.DISARM, State.STOPPING: Order.STOP}
        if (
            self.state is State.TRIAL and self.elapsed_s > 0
        ):  # a proposal is passed on only after it was judged
            return proposal
        return orders.get(self.state) or self._action(view)

    @abstractmethod
    def _faults(self, view: ViewT, step_s: float) -> set[Fault]:
        """What is wrong with the vehicle and its surroundings. Called first, at every step."""

    @abstractmethod
    def _output_faults(self, view: ViewT, proposal: Proposal, age_s: float) -> set[Fault]: ...

    @abstractmethod
    def _answer(self, faults: set[Fault], view: ViewT) -> None: ...

    @abstractmethod
    def _yield_to_autopilot(self, view: ViewT) -> bool:
        """Whether its failsafe has just taken over."""

    @abstractmethod
    def _set_off(self) -> None:
        """It has armed."""

    @abstractmethod
    def _wind_down(self) -> None:
        """Begin the gentle way to an end."""

    @abstractmethod
    def _progress(self, view: ViewT, stopped: bool) -> None:
        """Move on from the platform's own states."""

    @abstractmethod
    def _action(self, view: ViewT) -> Action:
        """In the platform's own states, and at the trial's first step."""

    def _obey(self, view: ViewT) -> None:
        """Requests, and a change of who is in control."""
        requests, self._requests = self._requests, set()
        if "stop" in requests:
            if self.state is not State.STOPPING:
                self._enter(State.STOPPING)
        elif self.state is State.IDLE:
            if requests:
                self._enter(State.DONE if "land" in requests else State.ARMING)
        elif view.status.in_control == "pilot" and not self._stop_was_asked:
            if self.state not in (State.PILOT, State.DONE):
                self._enter(State.PILOT, "a pilot took over")
        elif not self._yield_to_autopilot(view) and "land" in requests:
            if self.state is State.ARMING:
                self._enter(State.DISARMING)
            elif self.state in NOMINAL:
                self._wind_down()

    def _move_on(self, view: ViewT) -> None:
        """The changes that time and progress bring."""
        state, elapsed_s, status = self.state, self.elapsed_s, view.status
        heard_lately = view.link_age_s < min(elapsed_s, GIVEN_UP_AFTER_S)
        # On a slow link, an order to arm may still be on its way.
        round_trip_s = min(4 * view.state_age_s, 1.0)
        stopped = status.motors_stopped and heard_lately and elapsed_s >= SHORTEST_ENDING_S + round_trip_s
        if state is State.ARMING and status.armed:
            self._set_off()
        elif state is State.ARMING and elapsed_s > ARMING_TIMEOUT_S:
            self._enter(State.DISARMING, " ".join(["it would not arm.", *status.obstacles]).rstrip("."))
        elif state in (State.DISARMING, State.STOPPING, State.PILOT) and stopped:
            self._enter(State.DONE)
        elif state is State.DISARMING and elapsed_s > DISARMING_TIMEOUT_S:
            self._enter(State.STOPPING)
        else:
            self._progress(view, stopped)
        if (
            self.state in (State.STOPPING, State.PILOT, State.FAILSAFE)
            and min(view.link_age_s, self.elapsed_s) > GIVEN_UP_AFTER_S
        ):
            self.stop_confirmed = False
            self._enter(
                State.DONE, "the link is lost, and the vehicle has not confirmed that its motors stopped"
            )

    def _enter(self, state: State, reason: str | None = None) -> None:
        self.state, self._since_s = state, self._now_s
        self._blame(reason)

    def _blame(self, reason: str | None) -> None:
        if reason and reason not in self.reasons:
            self.reasons.append(reason)
