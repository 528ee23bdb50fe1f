"""A rover's trial laid out in the room: the study's world, turned to the rover and scaled to the fence.

Points of the floor are complex numbers, x + iy.
"""

import cmath
import functools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...models.core.arrays import FloatArray
from ...models.rover.pursuit import figure_eight
from ...models.rover.world import HALF_WIDTH_M, START_POSE
from ..links.link import DriveSetpoint
from ..safety.checks import FENCE_MARGIN_M, Check, check
from ..safety.faults import BRAKING_S
from ..safety.fence import Fence
from ..safety.wheels import DRIFT_SHARE, Wheels
from .trial import SMALLEST_PATH_M, Trial

Points = NDArray[np.complex128]

PATH_POINTS = 1100
PACE_M_S = 1.2  # at the study's size: its fastest drives, and a lap in just over 15 s at any scale
CRUISING_SHARE = 0.6  # of the top speed, which leaves the outer wheel something for turns
HALVINGS = 10
SLACK_M = 0.01  # so that a path fitted to the fence is not refused for a rounding

# The excitation, as (seconds, share of the speed, turn rate in rad/s). Each move is undone, so it stays put.
MOVES = (
    *[(3.0, 0.0, 0.0), (2.0, 1.0, 0.0), (0.5, 0.0, 0.0), (2.0, -1.0, 0.0), (0.5, 0.0, 0.0)],
    *[(3.0, 0.0, 1.0), (0.5, 0.0, 0.0), (3.0, 0.0, -1.0), (0.5, 0.0, 0.0)],
    *[(2.0, 0.8, 0.6), (0.5, 0.0, 0.0), (2.0, -0.8, -0.6), (0.5, 0.0, 0.0)],
    *[(2.0, 0.8, -0.6), (0.5, 0.0, 0.0), (2.0, -0.8, 0.6), (0.5, 0.0, 0.0)],
)
MOVE_STEP_S = 0.02


def as_points(xy: FloatArray) -> Points:
    return xy[..., 0] + 1j * xy[..., 1]


def as_xy(points: Points) -> FloatArray:
    return np.stack([points.real, points.imag], axis=-1)


@functools.cache
def _moves() -> tuple[FloatArray, Points, FloatArray]:
    """The commands, places and headings of one round at 1 m/s, at every `MOVE_STEP_S`."""
    commands = np.repeat(
        [each[1:] for each in MOVES], [round(each[0] / MOVE_STEP_S) for each in MOVES], axis=0
    )
    turned_rad = (np.cumsum(commands[:, 1]) - commands[:, 1] / 2) * MOVE_STEP_S
    return (
        commands,
        np.cumsum(MOVE_STEP_S * commands[:, 0] * np.exp(1j * turned_rad), dtype=np.complex128),
        turned_rad,
    )


@functools.cache
def _eight() -> Points:
    """At the study's size, leaving the origin along +x."""
    return as_points(figure_eight(HALF_WIDTH_M, PATH_POINTS)) * cmath.rect(1.0, -START_POSE[2])


@dataclass(frozen=True)
class Course:
    origin: complex
    heading_rad: float
    scale: float  # 1 is the study's size
    speed_m_s: float
    scripted: bool  # it plays `MOVES`, and steers by nothing

    @functools.cached_property
    def path(self) -> Points:
        shape = self.speed_m_s * _moves()[1] if self.scripted else self.scale * _eight()
        return self.origin + cmath.rect(1.0, self.heading_rad) * shape

    def from_study(self, xy: FloatArray) -> FloatArray:
        """Where points of the study's world, such as its landmarks, lie in the room."""
        return as_xy(self.origin + cmath.rect(self.scale, self.heading_rad - START_POSE[2]) * as_points(xy))

    def move_at(self, trial_s: float) -> tuple[DriveSetpoint, complex, float]:
        """Of a scripted course: the command, and the place and heading that it should have led to."""
        commands, _, turned_rad = _moves()
        step = int(trial_s / MOVE_STEP_S) % len(commands)
        share, turn_rate_rad_s = commands[step].tolist()
        command = DriveSetpoint(share * self.speed_m_s, turn_rate_rad_s)
        return command, complex(self.path[step]), self.heading_rad + float(turned_rad[step])

    def nearest(self, place: complex) -> tuple[complex, float]:
        """The point of the path, and the path's direction there."""
        index = int(np.abs(self.path - place).argmin())
        return complex(self.path[index]), cmath.phase(self.path[index] - self.path[index - 1])


@dataclass(frozen=True)
class Layout:
    """Fits one trial, on one rover, into a fence."""

    trial: Trial
    wheels: Wheels
    fence: Fence
    seen: bool  # by motion capture

    def fitted(self, origin: complex, heading_rad: float) -> Course:
        """The largest that passes `checks`, up to the study's size; if none does, the smallest."""
        scripted = self.trial.reference.shape == "excitation"
        course, size_m = Course(origin, heading_rad, 1.0, 0.0, scripted), self.trial.driving.size_m
        if size_m is not None:
            return self._scaled(course, size_m / HALF_WIDTH_M)
        smallest = SMALLEST_PATH_M / HALF_WIDTH_M
        fits, too_large = smallest, 1.0
        for _ in range(HALVINGS):
            tried = self._scaled(course, (fits + too_large) / 2)
            if self._lacking_m(tried, self.wheels.run_on_m(tried.speed_m_s)) + SLACK_M <= 0:
                fits = tried.scale
            else:
                too_large = tried.scale
        return self._scaled(course, max(fits * self.trial.driving.room_share, smallest))

    def checks(self, course: Course) -> list[Check]:
        wheels, speed_m_s = self.wheels, course.speed_m_s
        lacking_m = self._lacking_m(course, wheels.halts_within_m(speed_m_s, BRAKING_S))
        run_on_m = wheels.run_on_m(speed_m_s)
        overrun_m = self._lacking_m(course, run_on_m)
        fix = (
            f"Lower rover.size_m or rover.speed_m_s, {'' if self.seen else 'shorten the trial, '}"
            "move the rover, or widen the fence in the lab file."
        )
        return [
            check("fence", (lacking_m <= 0, f"the path needs {lacking_m:.2f} m more room from here. {fix}")),
            check(
                "run-on",
                (
                    overrun_m <= 0,
                    f"with its cable cut it would drive on for {wheels.run_on_s:g} s, which is "
                    f"{run_on_m:.2f} m at {speed_m_s:.2f} m/s, and needs {overrun_m:.2f} m more room than "
                    f"the fence gives. {fix}",
                ),
            ),
        ]

    def _scaled(self, course: Course, scale: float) -> Course:
        usual_m_s = min(
            PACE_M_S * scale, self.trial.reference.speed_m_s, CRUISING_SHARE * self.wheels.top_speed_m_s
        )
        return replace(course, scale=scale, speed_m_s=self.trial.driving.speed_m_s or usual_m_s)

    def _lacking_m(self, course: Course, reach_m: float) -> float:
        """If it went this far in any direction from any point of the path. Negative if there is room."""
        x, y = course.path.real, course.path.imag
        corners = [(float(x.min()), float(y.min()), 0.0), (float(x.max()), float(y.max()), 0.0)]
        drift_m = 0.0 if self.seen else DRIFT_SHARE * course.speed_m_s * self.trial.reference.duration_s
        return max(map(self.fence.beside_m, corners)) + reach_m + drift_m + FENCE_MARGIN_M
