"""A batch of logged drives of one length, simulated or recorded. Arrays are (step, drive, ...)."""

from dataclasses import dataclass

from ..core.arrays import FloatArray, IntArray
from .observer import Briefing, Reading
from .pursuit import Route


@dataclass(frozen=True)
class Drives:
    """At step k an observer gets `odometry[k]` and `sightings[k]`, and is scored against `truth[k]`."""

    briefing: Briefing
    odometry: FloatArray  # (step, drive, 2): speed in m/s, turn rate in rad/s
    sightings: FloatArray  # (step, drive, landmark, 2): range in m, bearing in rad; NaN where unseen
    truth: FloatArray  # (step, drive, 3); NaN where unknown, and those steps are not scored
    route: Route | None = None  # this and `targets` are for the policy-coupled rollout alone
    targets: IntArray | None = None  # (step, drive): the point that pure pursuit aimed at

    @property
    def steps(self) -> int:
        return len(self.odometry)

    def __len__(self) -> int:
        return len(self.briefing)

    def reading(self, step: int) -> Reading:
        return Reading(self.odometry[step], self.sightings[step], self.briefing.step_s)
