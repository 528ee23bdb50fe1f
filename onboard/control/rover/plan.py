"""One drive of a trial, placed in the room: its course, its landmarks, and pure pursuit."""

import cmath
import math
from pathlib import Path

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.seeds import generator
from ....models.rover.observer import START_VARIANCE, Briefing, Noise
from ....models.rover.pursuit import LOOKAHEAD_M, Route
from ....models.rover.world import LANDMARKS, SENSOR_RANGE_M
from ....rig.links.link import DriveSetpoint, Link, PositionSetpoint
from ....rig.links.sightings import MadeSightings
from ....rig.links.wheel_odometry import within_limits
from ....rig.safety.checks import Check, check
from ....rig.safety.wheels import RoverView, Wheels, on_floor
from ....rig.trials.course import Layout, as_xy
from ..plan import Orders, Plan
from ..platform import Connection
from .navigator import Navigator


class RoverPlan(Plan[RoverView]):
    def __init__(
        self, orders: Orders, link: Link, settings: Connection, wheels: Wheels, view: RoverView
    ) -> None:
        super().__init__(orders, link, settings.fence)
        self.wheels, self._settings = wheels, settings
        self.place(view)
        self.navigator: Navigator | None = None
        if not self.trial.refusal("rover"):
            models = Path(settings.models) if settings.models else None
            self.navigator = Navigator(self.trial.driving.observer, models, self.briefing)

    def checks(self, view: RoverView) -> list[Check]:
        settings, (layout, place, facing_rad) = self._settings, self._start(view)
        fault, top_m_s = self.navigator and self.navigator.fault, self.wheels.top_speed_m_s
        in_the_room = settings.fence or settings.landmarks
        return [
            self._trial_check(
                view,
                (
                    settings.rover is not None or self._link.identity.emulated,
                    "its wheels are not known. Give --vehicle, or start a file with `mirrorrig init`.",
                ),
                (
                    bool(layout.seen or settings.start_pose or not in_the_room),
                    "nothing tells where the rover stands in the lab. In the lab file, give it a "
                    "motion-capture body, or a start_pose that you put it on before each drive.",
                ),
                (
                    (self.trial.driving.speed_m_s or 0.0) <= top_m_s,
                    f"rover.speed_m_s is over this rover's top speed, {top_m_s:g} m/s. Lower it.",
                ),
            ),
            check("observer", (not fault, f"{fault}. Mend it, or choose another.")),
            *layout.checks(layout.fitted(place, facing_rad)),
        ]

    def place(self, view: RoverView) -> None:
        """The path leaves from where the rover stands, in the direction that it faces."""
        layout, place, facing_rad = self._start(view)
        self.course = course = layout.fitted(place, facing_rad)
        driving, usual, lab = self.trial.driving, Noise(), self._settings.landmarks
        self.landmark_ids = sorted(lab) or list(range(len(LANDMARKS)))
        landmarks = (
            np.array([lab[each] for each in self.landmark_ids]) if lab else course.from_study(LANDMARKS)
        )
        self.noise = Noise(
            usual.speed_m_s * course.scale,
            usual.turn_rate_rad_s,
            driving.range_noise_m or usual.range_m * course.scale,
            driving.bearing_noise_rad,
        )
        x_m2, y_m2, heading_rad2 = START_VARIANCE
        variance = (x_m2 * course.scale**2, y_m2 * course.scale**2, heading_rad2)
        start = np.array([place.real, place.imag, facing_rad])
        self.briefing = Briefing(start, landmarks, np.array(self.noise), start_variance=variance)
        lookahead_m = LOOKAHEAD_M * course.scale
        self._route = Route(as_xy(course.path)[None], np.array([course.speed_m_s]), lookahead_m=lookahead_m)
        self._targets = self._route.first_targets()
        self.steer(start)

    def made_sightings(self) -> MadeSightings:
        """All of a lab's map is in use, at any range; of the study's, some, and only nearby."""
        driving, landmarks, lab = self.trial.driving, self.briefing.landmarks, self._settings.landmarks
        rng = generator(self._settings.seed, "sightings")
        active = rng.permutation(len(landmarks)) < (len(lab) or driving.landmarks)
        reach_m = driving.sensor_range_m or (math.inf if lab else SENSOR_RANGE_M * self.course.scale)
        return MadeSightings(landmarks, active, reach_m, (self.noise.range_m, self.noise.bearing_rad), rng)

    def steer(self, estimate: FloatArray) -> None:
        self._steering = DriveSetpoint(*self._route.steer(estimate[None], self._targets)[0].tolist())

    def command(self, trial_s: float) -> DriveSetpoint:
        """The experimental controller. The supervisor judges what it returns."""
        wanted = self.course.move_at(trial_s)[0] if self.course.scripted else self._steering
        return within_limits(wanted, self.wheels.rover, self.wheels.top_speed_m_s)

    def wanted(self, trial_s: float, view: RoverView) -> PositionSetpoint:
        """Pure pursuit keeps no timetable, so its error is counted to the nearest point of the path."""
        course = self.course
        if course.scripted:
            (speed_m_s, _), place, heading_rad = course.move_at(trial_s)
        else:
            known = view.place if view.mocap_age_s is not None else complex(*view.position[:2])
            speed_m_s, (place, heading_rad) = course.speed_m_s, course.nearest(known)
        return PositionSetpoint(on_floor(place), heading_rad, on_floor(cmath.rect(speed_m_s, heading_rad)))

    def _start(self, view: RoverView) -> tuple[Layout, complex, float]:
        found = cmath.isfinite(view.place + view.facing_rad)  # if not, another check says why
        place, facing_rad = (view.place, view.facing_rad) if found else (0j, 0.0)
        layout = Layout(self.trial, self.wheels, self.fence(on_floor(place)), view.mocap_age_s is not None)
        return layout, place, facing_rad
