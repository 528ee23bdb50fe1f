"""One flight, a tick at a time: from waiting for the go-ahead to motors off."""

import math
import traceback
from collections import deque
from collections.abc import Callable
from typing import Any

from ...logs.store import Store
from ...models.core.clock import Clock
from ...models.core.errors import InputError
from ...rig.links.link import Link, PositionSetpoint, RateSetpoint, Sample, Setpoint
from ...rig.links.room import Room
from ...rig.safety.checks import Check, vehicle_checks
from ...rig.safety.supervisor import POWERED, Action, Order, State, Supervisor
from ...rig.safety.view import heading_rad
from ..advisor.client import ADVICE_UNITS
from ..channel import Message
from .happenings import Happenings
from .logbook import Logbook
from .plan import Plan
from .senses import Senses
from .shadow import Shadow
from .tuning import Tuning

LEAD_IN_S = 0.5  # of rest, kept from before the go-ahead
FRESH_S = 0.05
LINK_NOTED_EVERY_TICKS = 200
SHADOW_ABOVE_M = 0.05
WATCHED = (State.HOVERING, State.TRIAL, State.HOLDING)  # near the ground no model holds


class Sortie:
    def __init__(
        self,
        plan: Plan,
        link: Link,
        senses: Senses,
        clock: Clock,
        store: Store,
        shadow: Shadow | None,
        tell: Callable[..., None],
    ) -> None:
        self.plan = plan
        self.supervisor = Supervisor(plan.trial.height_m)
        self.logbook: Logbook | None = None
        self.happenings: Happenings | None = None
        self.wanted: PositionSetpoint | None = None
        self.advice: Message | None = None
        self.tuning: Tuning | None = None
        self._link, self._senses, self._clock, self._store, self._shadow, self._tell = (
            link,
            senses,
            clock,
            store,
            shadow,
            tell,
        )
        self._lead_in: deque[Sample] = deque(maxlen=1000)
        self._ticked_s = self._trial_from_s = clock.now_s()
        self._state, self._ticks, self._ground_m = State.IDLE, 0, 0.0
        self._trial_ran_through, self._watched = False, True
        if shadow:
            shadow.advisor.expect(plan.orders.run, plan.trial)

    def trial_s(self, now_s: float) -> float | None:
        return now_s - self._trial_from_s if self.supervisor.state is State.TRIAL else None

    def checks(self) -> list[Check]:
        view = self._senses.view
        return vehicle_checks(view, self._link.wrong_settings()) + self.plan.checks(view)

    def confirm(self) -> bool:
        """Start recording and arm, if every check passes at this moment."""
        if (
            self.supervisor.state is not State.IDLE
            or self.logbook
            or not all(each.ok for each in self.checks())
        ):
            return False
        view, link, orders = self._senses.view, self._link, self.plan.orders
        self._ground_m = view.position[2]
        self.plan.place(view.position, heading_rad(view.attitude))
        fence = self.plan.fence(view.position)
        attributes = orders.attributes | {
            "trial": orders.trial.model_dump(mode="json", exclude_none=True),
            "fence": fence.model_dump(mode="json"),
        }
        if self._shadow:
            self._shadow.reset()
            attributes["model_hashes"] = self._shadow.hashes
        latent_size = self._shadow.latent_size if self._shadow else 0
        self.logbook = Logbook(
            self._store,
            orders.run,
            attributes,
            link,
            self._clock.now_s() - LEAD_IN_S,
            latent_size,
            orders.trial.tunes_online,
        )
        if orders.trial.tunes_online:
            advisor = self._shadow and self._shadow.advisor
            self.tuning = Tuning(orders.run, orders.trial.outer_gains(), self.logbook, advisor)
        self.logbook.add_samples(self._lead_in)
        room = None if link.identity.emulator_port is None else Room(link.identity.emulator_port)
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

    def _propose(self, now_s: float) -> Setpoint | None:
        trial_s = now_s - self._trial_from_s
        if trial_s >= self.plan.reference.duration_s:
            self._trial_ran_through = True
            self.supervisor.land()
        try:
            return self.plan.command(trial_s, self._senses.view, self.supervisor.hover_thrust or math.nan)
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
        logbook.add("health", now_s, (lateness_s, view.status.quality, view.battery_fraction))
        if state is not self._state:
            self._state = state
            logbook.event(now_s, "state", state=str(state), reasons=list(self.supervisor.reasons))
        self.wanted = action if isinstance(action, PositionSetpoint) else None
        if state is State.TRIAL:
            self.wanted = self.plan.wanted(self.plan.sample_at(now_s - self._trial_from_s))
            self.happenings.tick(now_s, now_s - self._trial_from_s)
        logbook.add_command(now_s, self.wanted, action)
        if self._ticks % LINK_NOTED_EVERY_TICKS == 0:
            logbook.note_link()
        self._ticks += 1
        if self._shadow:
            self._watch(
                now_s,
                self._shadow,
                logbook,
                state in POWERED and view.position[2] - self._ground_m > SHADOW_ABOVE_M,
            )
        if self.tuning and self.wanted and state is State.TRIAL and isinstance(action, RateSetpoint):
            gains = self.tuning.tick(now_s, self._senses, samples, self.wanted, action)
            if gains is not None:
                self.plan.set_gains(gains)

    def _watch(self, now_s: float, shadow: Shadow, logbook: Logbook, airborne: bool) -> None:
        senses = self._senses
        imu, motors = (
            senses.newest[name].values if airborne and senses.age_s(name, now_s) <= FRESH_S else None
            for name in ("imu", "motors")
        )
        if (latent := shadow.step(now_s, imu, motors and motors[:4], self.trial_s(now_s))) is not None:
            logbook.add("shadow", now_s, latent)
        if shadow.advisor.ended and self._watched and self.supervisor.state in WATCHED:
            self._watched = False
            self._alarm(
                logbook, now_s, "the advisor process has ended, so nothing is decoded, tuned or watched"
            )
        for message in shadow.advisor.advice(now_s):
            if message["type"] == "advice":
                self.advice = message
                intervals = [value for name in ADVICE_UNITS for value in message["intervals"][name]]
                logbook.add("advice", message["time_s"], intervals)
            elif message["type"] == "gains" and self.tuning:
                self.tuning.hear(message)
            elif message["type"] == "alarm" and self.supervisor.state in WATCHED:
                self._alarm(logbook, message["time_s"], message["cause"])

    def _alarm(self, logbook: Logbook, time_s: float, cause: str) -> None:
        logbook.event(time_s, "alarm", text=cause)
        self._tell("alarm", cause=cause)

    def finish(self) -> dict[str, Any]:
        """Close the run, once the supervisor is done. Returns how it went."""
        supervisor = self.supervisor
        if self.happenings is not None:
            self.happenings.end()
            supervisor.reasons += [
                f"nobody confirmed the {event.kind}" for event in self.happenings.unanswered
            ]
        outcome = {
            "reasons": supervisor.reasons,
            "hover_thrust": supervisor.hover_thrust,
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
