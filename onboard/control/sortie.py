"""One flight, a tick at a time: from waiting for the go-ahead to motors off."""

import traceback
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from ...logs.store import Store
from ...models.core.clock import Clock
from ...models.core.errors import InputError
from ...rig.links.link import Link, PositionSetpoint, Sample
from ...rig.links.room import Room
from ...rig.safety.checks import Check
from ...rig.safety.supervisor import Action, Order, Proposal, State, Supervisor
from ..channel import Message
from .happenings import Happenings
from .logbook import Logbook, Pages
from .plan import Plan
from .senses import Senses
from .truth import Truth

LEAD_IN_S = 0.5  # of rest, kept from before the go-ahead
LINK_NOTED_EVERY_TICKS = 200

PlanT = TypeVar("PlanT", bound=Plan)
SupervisorT = TypeVar("SupervisorT", bound=Supervisor)


class Surroundings(NamedTuple):
    """What all the flights of one connection share."""

    link: Link
    senses: Senses
    clock: Clock
    store: Store
    tell: Callable[..., None]
    vehicle_checks: Callable[[], list[Check]]


class Sortie(ABC, Generic[PlanT, SupervisorT]):
    def __init__(self, plan: PlanT, supervisor: SupervisorT, surroundings: Surroundings) -> None:
        self.plan, self.supervisor = plan, supervisor
        self.logbook: Logbook | None = None
        self.happenings: Happenings | None = None
        self.wanted: PositionSetpoint | None = None
        self._link, self._senses, self._clock, self._store, self._tell, self._vehicle_checks = surroundings
        self._truth: Truth | None = None
        self._lead_in: deque[Sample] = deque(maxlen=1000)
        self._ticked_s = self._trial_from_s = self._clock.now_s()
        self._state, self._ticks, self._trial_ran_through = State.IDLE, 0, False

    @property
    @abstractmethod
    def duration_s(self) -> float:
        """Of the trial itself."""

    @abstractmethod
    def placement(self) -> Message:
        """Where the `path`, and whatever else is to be drawn, lies in the room."""

    @abstractmethod
    def news(self, now_s: float) -> Message:
        """The platform's own telemetry, once armed."""

    @abstractmethod
    def _place(self) -> tuple[Message, Pages]:
        """Lay the path from where the vehicle stands. Returns the run's own attributes and streams."""

    @abstractmethod
    def _begin(self, logbook: Logbook) -> None:
        """Recording has begun, and arming comes next."""

    @abstractmethod
    def _command(self, now_s: float, trial_s: float) -> Proposal:
        """The experimental controller."""

    @abstractmethod
    def _wanted(self, trial_s: float) -> PositionSetpoint:
        """Where it should be."""

    @abstractmethod
    def _carry_on(self, now_s: float, logbook: Logbook, samples: list[Sample], action: Action) -> None:
        """The platform's own work, after the tick's command has gone out."""

    @abstractmethod
    def _outcome(self) -> Message:
        """What was measured on the way."""

    def trial_s(self, now_s: float) -> float | None:
        return now_s - self._trial_from_s if self.supervisor.state is State.TRIAL else None

    def checks(self) -> list[Check]:
        return self._vehicle_checks() + self.plan.checks(self._senses.view)

    def confirm(self) -> bool:
        """Start recording and arm, if every check passes at this moment."""
        if (
            self.supervisor.state is not State.IDLE
            or self.logbook
            or not all(each.ok for each in self.checks())
        ):
            return False
        view, link, orders = self._senses.view, self._link, self.plan.orders
        own, pages = self._place()
        fence = self.plan.fence(view.position)
        attributes = (
            orders.attributes
            | own
            | {
                "trial": orders.trial.model_dump(mode="json", exclude_none=True),
                "fence": fence.model_dump(mode="json"),
            }
        )
        try:
            self.logbook = Logbook(
                self._store, orders.run, attributes, link, self._clock.now_s() - LEAD_IN_S, pages
            )
        except ValueError as error:  # the store's word on the run's id or its attributes
            raise InputError(f"not armed: {error}. Correct the orders.") from None
        self._begin(self.logbook)
        self.logbook.add_samples(self._lead_in)
        room = None
        if (port := link.identity.emulator_port) is not None:
            room, self._truth = Room(port), Truth(port, self.logbook)
        self.happenings = Happenings(
            orders.trial.events,
            room,
            self._senses.injector,
            self.logbook,
            lambda text: self._tell("prompt", text=text),
        )
        return self.supervisor.confirm(True, fence)

    def tick(self, lateness_s: float = 0.0) -> None:
        samples = self._senses.poll()
        now_s, view, supervisor = self._clock.now_s(), self._senses.view, self.supervisor
        view.recorder_failed = bool(self.logbook and self.logbook.recorder.failure)
        proposal = self._propose(now_s) if supervisor.state is State.TRIAL else None
        # A command's age runs from the last one sent, so a stalled loop counts as a late controller.
        decided_s = self._clock.now_s()
        action = supervisor.step(decided_s, view, proposal, decided_s - self._ticked_s)
        self._ticked_s = decided_s
        self._act(decided_s, action)
        try:
            self._follow_up(now_s, samples, action, lateness_s)
        except Exception as error:
            self.survive(error)

    def _propose(self, now_s: float) -> Proposal:
        trial_s = now_s - self._trial_from_s
        if trial_s >= self.duration_s:
            self._trial_ran_through = True
            self.supervisor.land()
        try:
            return self._command(now_s, trial_s)
        except Exception:  # no proposal is a bad output, and the supervisor holds
            traceback.print_exc()
            return None

    def survive(self, error: Exception) -> None:
        reason = f"a fault in this program ({type(error).__name__}: {error})"
        if reason not in self.supervisor.reasons:
            traceback.print_exc()
        self.supervisor.land(reason)

    def _act(self, now_s: float, action: Action) -> None:
        link, injector = self._link, self._senses.injector
        if self.supervisor.state is not State.TRIAL and not injector.freezes_mocap:
            injector.calm()  # our own landing is never sabotaged
        if isinstance(action, Order):
            {Order.ARM: link.arm, Order.LAND: link.land, Order.DISARM: link.disarm, Order.STOP: link.stop}[
                action
            ]()
        elif action is not None:
            for setpoint in (
                injector.outgoing(now_s, [action]) if self.supervisor.state is State.TRIAL else [action]
            ):
                link.send(setpoint)

    def _follow_up(self, now_s: float, samples: list[Sample], action: Action, lateness_s: float) -> None:
        """All that the motors do not wait for."""
        logbook, view, state = self.logbook, self._senses.view, self.supervisor.state
        if state is not self._state and state is State.TRIAL:
            self._trial_from_s = now_s
        if logbook is None or self.happenings is None:
            self._lead_in.extend(samples)
            return
        logbook.add_samples(samples)
        if self._truth:
            self._truth.tick(now_s)
        logbook.add("health", now_s, (lateness_s, view.status.quality, view.battery_fraction))
        if state is not self._state:
            self._state = state
            logbook.event(now_s, "state", state=str(state), reasons=list(self.supervisor.reasons))
        self.wanted = action if isinstance(action, PositionSetpoint) else None
        if state is State.TRIAL:
            self.wanted = self._wanted(now_s - self._trial_from_s)
            self.happenings.tick(now_s, now_s - self._trial_from_s)
        logbook.add_command(now_s, self.wanted, action)
        if self._ticks % LINK_NOTED_EVERY_TICKS == 0:
            logbook.note_link()
        self._ticks += 1
        self._carry_on(now_s, logbook, samples, action)

    def finish(self) -> dict[str, Any]:
        """Close the run, once the supervisor is done. Returns how it went."""
        supervisor = self.supervisor
        if self._truth:
            self._truth.close()
        if self.happenings is not None:
            self.happenings.end()
            supervisor.reasons += [
                f"nobody confirmed the {event.kind}" for event in self.happenings.unanswered
            ]
        outcome = {
            "reasons": supervisor.reasons,
            **self._outcome(),
            "stop_confirmed": supervisor.stop_confirmed,
        }
        status = "complete" if self._trial_ran_through and not supervisor.reasons else "aborted"
        if self.logbook is None:
            return outcome | {"run": None, "status": status}
        self.logbook.note_link()
        self.logbook.recorder.update(**outcome)
        try:
            self.logbook.recorder.finish(status)
        except InputError as error:
            status, outcome["reasons"] = "interrupted", [*supervisor.reasons, str(error)]
        return outcome | {"run": self.plan.orders.run, "status": status}
