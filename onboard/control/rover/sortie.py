"""A rover's drive: odometry and sightings into the observer, and its estimate into pure pursuit."""

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.rover import streams
from ....models.rover.observer import STEP_S, Reading
from ....rig.links.link import SAMPLE_LAYOUT, DriveSetpoint, PositionSetpoint, Sample
from ....rig.links.wheel_odometry import STANDSTILL
from ....rig.safety.rover_supervisor import RoverSupervisor
from ....rig.safety.supervisor import Action, Proposal, State
from ....rig.trials.course import as_xy
from ...channel import Message
from ..logbook import COMMON_LAYOUT, COMMON_UNITS, Logbook, Pages, Row
from ..sortie import Sortie, Surroundings
from ..telemetry import drawn
from .navigator import Navigator
from .plan import RoverPlan
from .senses import RoverSenses

LAYOUT = COMMON_LAYOUT | streams.LAYOUT | {name: SAMPLE_LAYOUT[name] for name in ("state", "battery")}
UNGUARDED = (State.IDLE, State.PILOT, State.DONE)


class RoverSortie(Sortie[RoverPlan, RoverSupervisor]):
    _senses: RoverSenses

    def __init__(self, plan: RoverPlan, surroundings: Surroundings) -> None:
        super().__init__(plan, RoverSupervisor(plan.wheels), surroundings)
        self._sent, self._seen_ids = STANDSTILL, []
        self._estimate_error_m: float | None = None  # against motion capture, at the last step

    @property
    def duration_s(self) -> float:
        return self.plan.trial.reference.duration_s

    def placement(self) -> Message:
        plan = self.plan
        return {
            "path": drawn(streams.in_space(as_xy(plan.course.path))),
            "landmarks": plan.briefing.landmarks.round(3).tolist(),
            "landmark_ids": plan.landmark_ids,
            **self._course(),
        }

    def news(self, now_s: float) -> Message:
        return dict.fromkeys(("motors", "advice", "tuning")) | {
            "observer": self.plan.navigator and self.plan.navigator.name,
            "drive": self._sent,
            "odometry": self._senses.view.motion,
            "seen": self._seen_ids,
            "estimate_error_m": self._estimate_error_m,
            "outage": self._senses.injector.lasts("outage"),
        }

    def _course(self) -> Message:
        course = self.plan.course
        return {
            "origin_m": [course.origin.real, course.origin.imag],
            "heading_rad": course.heading_rad,
            "scale": course.scale,
            "speed_m_s": course.speed_m_s,
            "run_on_m": self.plan.wheels.run_on_m(course.speed_m_s),
        }

    def _place(self) -> tuple[Message, Pages]:
        plan, rover = self.plan, self.plan.wheels.rover
        plan.place(self._senses.view)
        attributes = {
            "platform": streams.PLATFORM,
            "vehicle_id": rover.name,
            "vehicle": rover.model_dump(mode="json", exclude_none=True),
            "observer": plan.trial.driving.observer,
            "sensor_noise": dict(zip(("speed", "turn_rate", "range", "bearing"), plan.noise, strict=True)),
            "start_variance": plan.briefing.start_variance,
            "course": self._course(),
        }
        landmarks = {"sightings": streams.landmark_map(plan.briefing.landmarks, plan.landmark_ids)}
        layout = LAYOUT | streams.sightings_layout(len(plan.landmark_ids))
        return attributes, Pages(layout, COMMON_UNITS, landmarks, _command_row)

    def _begin(self, logbook: Logbook) -> None:
        plan, senses = self.plan, self._senses
        assert plan.navigator
        plan.navigator.start(plan.briefing)
        senses.under_way, self._made = True, plan.made_sightings()
        self._stepped_s, self._summed = senses.measured_s, senses.summed_at(senses.measured_s)
        self._bad_input_before = senses.bad_input
        if senses.sightings:
            senses.sightings.take()

    def _act(self, now_s: float, action: Action) -> None:
        self._senses.beat(self.supervisor.state not in UNGUARDED)  # first: nothing turns unwatched
        self._sent = action if isinstance(action, DriveSetpoint) else STANDSTILL
        super()._act(now_s, action)

    def _command(self, now_s: float, trial_s: float) -> Proposal:
        return self.plan.command(trial_s)

    def _wanted(self, trial_s: float) -> PositionSetpoint:
        return self.plan.wanted(trial_s, self._senses.view)

    def _carry_on(self, now_s: float, logbook: Logbook, samples: list[Sample], action: Action) -> None:
        navigator = self.plan.navigator
        assert navigator
        if self._senses.measured_s >= self._stepped_s + STEP_S:  # after a gap, it catches up by a step a tick
            self._observe(navigator, logbook)
        if navigator.fault and self.supervisor.state in (State.ARMING, State.TRIAL):
            self.supervisor.land(f"the observer {navigator.fault}")

    def _observe(self, navigator: Navigator, logbook: Logbook) -> None:
        """The learned observers know one length of step, so odometry is cut to that, whatever its rate."""
        senses, view, before = self._senses, self._senses.view, self._summed
        self._stepped_s = time_s = self._stepped_s + STEP_S
        self._summed, truth = senses.summed_at(time_s), senses.seen_at(time_s)
        sightings, self._estimate_error_m = self._sightings(time_s, truth), None
        self._seen_ids = np.compress(np.isfinite(sightings[:, 0]), self.plan.landmark_ids).tolist()
        logbook.add("sightings", time_s, sightings.T.ravel().tolist())
        if (estimate := navigator.step(Reading((self._summed - before) / STEP_S, sightings))) is not None:
            self.plan.steer(estimate)
            senses.estimated(complex(*estimate[:2]), float(estimate[2]))
            self._estimate_error_m = abs(complex(*estimate[:2]) - truth[0]) if truth else None
            logbook.add("state", time_s, (*view.position, *view.velocity, *view.attitude))

    def _sightings(self, time_s: float, truth: tuple[complex, float] | None) -> FloatArray:
        senses = self._senses
        seen = dark = self.plan.briefing.darkness()[0]
        if senses.sightings is None:
            seen = self._made.seen_from(*truth) if truth else dark
        elif senses.measured_s < time_s + STEP_S:  # a sensor's are of the present, and so for the last step
            seen = senses.sightings.take()
        return dark if senses.injector.lasts("outage") else seen

    def _outcome(self) -> Message:
        self._senses.under_way, counts = False, self._senses.bad_input
        before = self._bad_input_before if self.logbook else counts
        met = {kind: count - before.get(kind, 0) for kind, count in counts.items()}
        return {"hover_thrust": None, "bad_input": {kind: count for kind, count in met.items() if count}}


def _command_row(action: Action) -> Row | None:
    """Every order of the supervisor's own means to stand."""
    return None if action is None else ("drive", action if isinstance(action, DriveSetpoint) else STANDSTILL)
