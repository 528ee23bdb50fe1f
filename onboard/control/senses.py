"""Reading the link and motion capture into the supervisor's view."""

import math
from abc import ABC, abstractmethod
from typing import Any, Generic

from ...models.core.clock import Clock
from ...rig.links.link import Link, Sample
from ...rig.links.mocap import Mocap, Pose
from ...rig.safety.view import ViewT
from .injection import Injector


class Senses(ABC, Generic[ViewT]):
    def __init__(self, view: ViewT, link: Link, mocap: Mocap | None, clock: Clock) -> None:
        self.view = view
        self.newest: dict[str, Sample] = {}
        self.injector = Injector()
        self._link, self._mocap, self._clock = link, mocap, clock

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
        if self._mocap:
            seen, pose = self.newest.get("mocap"), self._values("mocap", 7)
            view.mocap_age_s = now_s - seen.arrival_s if seen else math.inf
            view.mocap_position, view.mocap_attitude = pose[:3], pose[3:]
        self._take_in(now_s, samples)
        return samples

    @abstractmethod
    def _take_in(self, now_s: float, samples: list[Sample]) -> None:
        """Fill in the platform's own part of the view."""

    def _poses(self) -> list[Pose]:
        try:
            return self._mocap.poll() if self._mocap else []
        except Exception:  # no poses is a fault that the supervisor knows how to land from
            return []

    def age_s(self, stream: str, now_s: float) -> float:
        """Since it arrived or, if it was held up on the way, since it was measured."""
        sample = self.newest.get(stream)
        return now_s - min(sample.arrival_s, sample.time_s) if sample else math.inf

    def _values(self, stream: str, size: int) -> Any:
        return tuple(self.newest[stream].values) if stream in self.newest else (math.nan,) * size
