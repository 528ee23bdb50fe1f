"""Recording what a plant knows and its autopilot does not: the true state, and where the two lost step."""

import json
import math
from typing import TYPE_CHECKING

from ...rig.links.room import Room

if TYPE_CHECKING:
    from .logbook import Logbook

TRUTH_LAYOUT = {"truth": {"position": 3, "velocity": 3, "attitude": 4, "rate": 3, "rotor_speed": 4}}
TRUTH_UNITS = {
    "truth/position": "m",
    "truth/velocity": "m/s",
    "truth/rate": "rad/s",
    "truth/rotor_speed": "rad/s",
}
ASK_EVERY_S = 0.5


class Truth:
    """An emulator's room never answers. A plant's is on this computer, so its times are on our clock."""

    def __init__(self, emulator_port: int, logbook: "Logbook") -> None:
        self._room, self._logbook = Room(emulator_port), logbook
        self._asked_s = -math.inf
        self._plant = None

    def tick(self, now_s: float) -> None:
        if now_s - self._asked_s > ASK_EVERY_S:
            self._asked_s = now_s
            self._room.send({"truth": True})
        for told in map(json.loads, self._room.receive()):
            if "truth" in told:
                self._logbook.add("truth", told["time_s"], told["truth"])
            elif "slip" in told:
                self._logbook.event(told["time_s"], "plant", **told["slip"])
            elif told["plant"] != self._plant:
                self._plant = told["plant"]
                self._logbook.recorder.update(plant=self._plant)

    def close(self) -> None:
        self._room.close()
