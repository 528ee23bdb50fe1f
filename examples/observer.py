"""An observer of your own: dead reckoning, nudged towards what the landmarks say.

mirrorrig study rover --observer examples/observer.py:Nudged
"""

import numpy as np

from mirrorrig.models.core.arrays import FloatArray
from mirrorrig.models.rover.motion import moved, sighted, wrap
from mirrorrig.models.rover.observer import Briefing, Reading, State

NUDGE = 0.2  # the share of a miss that one step takes out


class Nudged:
    def start(self, briefing: Briefing) -> State:
        return {"pose": briefing.start_pose}

    def step(self, state: State, reading: Reading, briefing: Briefing) -> tuple[FloatArray, State]:
        pose = np.stack(moved(*state["pose"].T, *reading.odometry.T, reading.step_s), axis=1)
        x, y, heading = pose.T[:, :, None]
        ranges, bearings = sighted(x, y, heading, *briefing.landmarks.T)  # (rover, landmark)
        too_near = reading.sightings[..., 0] - ranges
        away = heading + bearings + np.pi
        misses = [
            too_near * np.cos(away),
            too_near * np.sin(away),
            wrap(bearings - reading.sightings[..., 1]),
        ]
        seen = np.isfinite(too_near).sum(axis=1)
        pose += (NUDGE * np.nansum(misses, axis=2) / np.maximum(seen, 1)).T
        return pose, {"pose": pose}
