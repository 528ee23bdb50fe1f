"""What a rover's wheels say, and where it is as far as safety is concerned."""

import cmath
import math
from collections import deque

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.clock import Clock
from ....models.rover.streams import attitude_of
from ....rig.links.link import DriveSetpoint, Link, Sample
from ....rig.links.mocap import Mocap
from ....rig.links.sightings import SightingsInput
from ....rig.safety.view import heading_rad
from ....rig.safety.wheels import DRIFT_SHARE, RoverView, on_floor
from ....rig.trials.lab import StartPose
from ...guard import Guarding
from ..senses import Senses

MOTION_SMOOTHING_S = 0.1  # one tick more or less is a large share of a slow wheel's sample
KEPT_SAMPLES, KEPT_POSES = 50, 100  # over a step of the observer, at any rate that they come in
SAME_MOMENT_S = 0.03
SEEN_OVER_S = 0.2  # less than a fault's patience, so that one leap of the pose cannot bring it on


def _facing_rad(pose: Sample) -> float:
    _, _, _, w, x, y, z = pose.values
    return heading_rad((w, x, y, z))


class RoverSenses(Senses[RoverView]):
    """Until it is `under_way`, a rover that no camera sees stands on its mark, or else at the origin."""

    def __init__(
        self,
        link: Link,
        mocap: Mocap | None,
        clock: Clock,
        guard: Guarding | None,
        sightings: SightingsInput | None,
        mark: StartPose | None,
    ) -> None:
        super().__init__(RoverView(link.status), link, mocap, clock)
        self.sightings, self._guard = sightings, guard
        self.under_way = self.wheels_may_turn = False
        self.measured_s = math.nan  # the newest odometry's time
        self._sums: deque[tuple[float, float, float]] = deque(maxlen=KEPT_SAMPLES)  # time, distance, turn
        self._poses_seen: deque[Sample] = deque(maxlen=KEPT_POSES)
        self._mark = (complex(mark.x_m, mark.y_m), math.radians(mark.heading_deg)) if mark else (0j, 0.0)

    @property
    def bad_input(self) -> dict[str, int]:
        return {**self._link.status.bad_input, **(self.sightings.bad_input if self.sightings else {})}

    def beat(self, wheels_may_turn: bool) -> None:
        """To the guard, at every tick."""
        self.wheels_may_turn = wheels_may_turn
        self.view.guarded = self._guard is not None and self._guard.beat(wheels_may_turn)

    def estimated(self, place: complex, facing_rad: float) -> None:
        view = self.view
        view.position, view.attitude = on_floor(place), tuple(attitude_of(facing_rad).tolist())
        view.velocity = on_floor(cmath.rect(view.motion.speed_m_s, facing_rad))

    def summed_at(self, time_s: float) -> FloatArray:
        """The distance and the turn of all odometry up to a recent moment."""
        times_s, *sums = np.array(self._sums).T
        return np.array([np.interp(time_s, times_s, each) for each in sums])

    def seen_at(self, time_s: float) -> tuple[complex, float] | None:
        """Its place and heading at a recent moment, if motion capture saw it then."""
        nearest = min(self._poses_seen, key=lambda pose: abs(pose.time_s - time_s), default=None)
        if nearest is None or abs(nearest.time_s - time_s) > SAME_MOMENT_S:
            return None
        return complex(*nearest.values[:2]), _facing_rad(nearest)

    def _take_in(self, now_s: float, samples: list[Sample]) -> None:
        view = self.view
        for sample in samples:
            if sample.stream == "odometry":
                self._reckon(sample)
            elif sample.stream == "mocap":
                self._poses_seen.append(sample)
        view.state_age_s, view.battery_fraction = self.age_s("odometry", now_s), view.status.battery_fraction
        if self.sightings:
            self.sightings.poll()
        if self._mocap:
            view.place, view.facing_rad = complex(*view.mocap_position[:2]), heading_rad(view.mocap_attitude)
            view.doubt_m = 0.0
            self._see_motion()
        elif not self.under_way:
            (view.place, view.facing_rad), view.doubt_m = self._mark, 0.0
        if not self.under_way:
            self.estimated(view.place, view.facing_rad)

    def _see_motion(self) -> None:
        poses, view = self._poses_seen, self.view
        if not poses or poses[-1].time_s - poses[0].time_s < SEEN_OVER_S / 2:
            return
        from_s = poses[-1].time_s - SEEN_OVER_S
        earlier = next((pose for pose in reversed(poses) if pose.time_s <= from_s), poses[0])
        span_s, faced_rad = poses[-1].time_s - earlier.time_s, _facing_rad(earlier)
        turn_rad = math.remainder(view.facing_rad - faced_rad, math.tau)
        ahead_m_s = (view.place - complex(*earlier.values[:2])) / cmath.rect(span_s, faced_rad + turn_rad / 2)
        view.seen_motion = DriveSetpoint(ahead_m_s.real, turn_rad / span_s)
        view.seen_sideways_m_s = ahead_m_s.imag

    def _reckon(self, sample: Sample) -> None:
        view, (speed_m_s, turn_rate_rad_s, *_) = self.view, sample.values
        step_s = sample.time_s - self.measured_s if self._sums else 0.0
        if not (step_s >= 0 and math.isfinite(speed_m_s + turn_rate_rad_s)):
            return
        distance_m, turn_rad, self.measured_s = speed_m_s * step_s, turn_rate_rad_s * step_s, sample.time_s
        _, driven_m, turned_rad = self._sums[-1] if self._sums else (0.0, 0.0, 0.0)
        self._sums.append((sample.time_s, driven_m + distance_m, turned_rad + turn_rad))
        view.place += cmath.rect(distance_m, view.facing_rad + turn_rad / 2)
        view.facing_rad += turn_rad
        view.doubt_m += DRIFT_SHARE * abs(distance_m)
        blend = min(step_s / MOTION_SMOOTHING_S, 1.0)
        view.motion = DriveSetpoint(
            *(old + blend * (new - old) for old, new in zip(view.motion, sample.values, strict=False))
        )
