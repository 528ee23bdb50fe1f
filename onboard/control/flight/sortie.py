"""A quadrotor's flight: the outer loop, the adapter in its shadow, and the tuner."""

import math

from ....rig.links.link import PositionSetpoint, RateSetpoint, Sample
from ....rig.safety.faults import STATE_TIMEOUT_S
from ....rig.safety.flight_supervisor import POWERED, FlightSupervisor
from ....rig.safety.supervisor import Action, Proposal, State
from ....rig.safety.view import heading_rad
from ...advisor.client import ADVICE_EXPIRES_S, ADVICE_UNITS
from ...channel import Message
from ..logbook import Logbook, Pages
from ..sortie import Sortie, Surroundings
from ..telemetry import drawn
from .pages import flight_pages
from .plan import FlightPlan
from .shadow import Shadow
from .tuning import Tuning

FRESH_S = 0.05
FRESH_LATENT_S = 0.5
SHADOW_ABOVE_M = 0.05
WATCHED = (State.HOVERING, State.TRIAL, State.HOLDING)  # near the ground no model holds


class FlightSortie(Sortie[FlightPlan, FlightSupervisor]):
    def __init__(self, plan: FlightPlan, surroundings: Surroundings, shadow: Shadow | None) -> None:
        super().__init__(plan, FlightSupervisor(plan.trial.height_m), surroundings)
        self.advice: Message | None = None
        self.tuning: Tuning | None = None
        self._shadow, self._ground_m, self._watched = shadow, 0.0, True
        self._policy_fault = ""
        self._reads_on_board = shadow is not None and shadow.reads(self._link.identity.adapter_hash)
        if shadow:
            shadow.advisor.expect(plan.orders.run, plan.trial)

    @property
    def duration_s(self) -> float:
        return self.plan.reference.duration_s

    def placement(self) -> Message:
        return {"path": drawn(self.plan.reference.position)}

    def news(self, now_s: float) -> Message:
        senses, advice = self._senses, self.advice
        motors_fresh = senses.age_s("motors", now_s) <= STATE_TIMEOUT_S
        return {
            "motors": senses.newest["motors"].values[:4] if motors_fresh else None,
            "advice": advice if advice and now_s - advice["time_s"] <= ADVICE_EXPIRES_S else None,
            "tuning": self.tuning and self.tuning.as_json(),
        }

    def _place(self) -> tuple[Message, Pages]:
        view, shadow = self._senses.view, self._shadow
        self._ground_m = view.position[2]
        self.plan.place(view.position, heading_rad(view.attitude))
        if shadow:
            shadow.reset()
        pages = flight_pages(shadow.latent_size if shadow else 0, self.plan.trial.tunes_online)
        return {"model_hashes": shadow.hashes} if shadow else {}, pages

    def _begin(self, logbook: Logbook) -> None:
        orders = self.plan.orders
        if orders.trial.tunes_online:
            advisor = self._shadow and self._shadow.advisor
            self.tuning = Tuning(orders.run, orders.trial.outer_gains(), logbook, advisor)

    def _command(self, now_s: float, trial_s: float) -> Proposal:
        return self.plan.command(trial_s, self._senses.view, self.supervisor.hover_thrust or math.nan)

    def _wanted(self, trial_s: float) -> PositionSetpoint:
        return self.plan.wanted(self.plan.sample_at(trial_s))

    def _outcome(self) -> Message:
        return {"hover_thrust": self.supervisor.hover_thrust}

    def _carry_on(self, now_s: float, logbook: Logbook, samples: list[Sample], action: Action) -> None:
        view, state = self._senses.view, self.supervisor.state
        if view.status.policy_fault != self._policy_fault:
            self._policy_fault = view.status.policy_fault
            if self._policy_fault:
                self._alarm(logbook, now_s, self._policy_fault)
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
        sent_lately = self._reads_on_board and senses.age_s("latent", now_s) <= FRESH_LATENT_S
        on_board = senses.newest["latent"].values if sent_lately else None
        latent = shadow.step(now_s, imu, motors and motors[:4], self.trial_s(now_s), on_board)
        if latent is not None:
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
