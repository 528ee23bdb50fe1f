"""Reading the link and motion capture into the supervisor's view."""

import math
from typing import Any

from ...models.core.clock import Clock
from ...rig.links.link import Link, Sample
from ...rig.links.mocap import Mocap, Pose
from ...rig.safety.view import View
from .injection import Injector

BATTERY_SMOOTHING_S = 1.0  # a burst of thrust sags the voltage
EMPTY_CELL_V, FULL_CELL_V = 3.6, 4.2  # at rest
HIGHEST_CELL_V = 4.25  # for counting cells where the autopilot does not; in doubt, a pack reads emptier
FLIGHT_SAG_V = 0.45  # so that it lands at 3.24 V under load, just before a Crazyflie calls its battery low


class Senses:
    def __init__(self, link: Link, mocap: Mocap | None, clock: Clock) -> None:
        self.view = View(link.status, lands_itself=link.abilities.lands_itself)
        self.newest: dict[str, Sample] = {}
        self.injector = Injector()
        self._link, self._mocap, self._clock = link, mocap, clock
        self._polled_s = clock.now_s()
        self._cells = link.identity.battery_cells

    def poll(self) -> list[Sample]:
        """Update the view, forward the newest pose, and return all that arrived."""
        link, view = self._link, self.view
        samples = self.injector.incoming(self._clock.now_s(), link.poll())
        poses = self._poses()
        if poses and not self.injector.freezes_mocap:
            newest = poses[-1]
            link.send_pose(
                newest.position, newest.attitude if link.abilities.external_attitude else None, newest.time_s
            )
            samples += [
                Sample("mocap", pose.time_s, pose.arrival_s, (*pose.position, *pose.attitude))
                for pose in poses
            ]
        self.newest.update((sample.stream, sample) for sample in samples)

        now_s = self._clock.now_s()
        view.status, view.link_age_s = link.status, now_s - link.status.heard_s
        view.state_age_s, view.imu_age_s = self.age_s("state", now_s), self.age_s("imu", now_s)
        state, imu, pose = self._values("state", 10), self._values("imu", 6), self._values("mocap", 7)
        view.position, view.velocity, view.attitude, view.accel = state[:3], state[3:6], state[6:], imu[3:]
        if self._mocap:
            seen = self.newest.get("mocap")
            view.mocap_age_s = now_s - seen.arrival_s if seen else math.inf
            view.mocap_position, view.mocap_attitude = pose[:3], pose[3:]
        blend = min((now_s - self._polled_s) / BATTERY_SMOOTHING_S, 1.0)
        fraction = self._battery_fraction()
        smoothed = view.battery_fraction + blend * (fraction - view.battery_fraction)
        view.battery_fraction = smoothed if math.isfinite(smoothed) else fraction
        self._polled_s = now_s
        return samples

    def _poses(self) -> list[Pose]:
        try:
            return self._mocap.poll() if self._mocap else []
        except Exception:  # no poses is a fault that the supervisor knows how to land from
            return []

    def _battery_fraction(self) -> float:
        """The lower of the autopilot's figure and a lithium cell's. Some count from full at every plug-in."""
        status, volts = self._link.status, self._values("battery", 1)[0]
        if not volts > 0:
            return status.battery_fraction if "battery" in self.newest else math.nan
        self._cells = self._cells or math.ceil(volts / HIGHEST_CELL_V)
        resting_v = volts / self._cells + (0.0 if status.motors_stopped else FLIGHT_SAG_V)
        by_voltage = min(max((resting_v - EMPTY_CELL_V) / (FULL_CELL_V - EMPTY_CELL_V), 0.0), 1.0)
        return status.battery_fraction if status.battery_fraction < by_voltage else by_voltage

    def age_s(self, stream: str, now_s: float) -> float:
        """Since it arrived or, if it was held up on the way, since it was measured."""
        sample = self.newest.get(stream)
        return now_s - min(sample.arrival_s, sample.time_s) if sample else math.inf

    def _values(self, stream: str, size: int) -> Any:
        return tuple(self.newest[stream].values) if stream in self.newest else (math.nan,) * size
