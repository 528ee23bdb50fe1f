"""What a screen reads from a `Desk`: its vehicle's state, its checks and its queue."""

import time
from typing import NamedTuple

from ....logs.store import Store
from ..arguments import Json, PathLike
from .campaigns import Campaign, Upcoming, campaign_file
from .cockpit import Cockpit
from .live_trace import LiveTrace
from .platforms import PLATFORMS
from .rehearsal_check import RehearsalCheck
from .station import Target

SILENT_AFTER_S = 0.5  # five telemetry messages
STALE_STATE_S = 0.3


class Prepared(NamedTuple):
    run: str
    flight: Upcoming
    question: str


class DeskState:
    """It sends nothing and starts no thread."""

    def __init__(self, name: str, lab: PathLike | None, store: PathLike | None) -> None:
        self.name, self.target, self._store = name, Target.resolve(name, lab, None), Store(store)
        self.campaign = Campaign(campaign_file(self._store, name), PLATFORMS[self.target.platform])
        self.trace = LiveTrace()
        self.cockpit: Cockpit | None = None
        self.telemetry: Json | None = None
        self.prepared: Prepared | None = None
        self.rehearsal: RehearsalCheck | None = None  # of the prepared flight
        self.flying: Prepared | None = None
        self.outcome: Json | None = None  # of the last flight
        self.prompts: list[str] = []
        self.faults: tuple[str, ...] = ()  # confirmed by name, for this connection
        self.problem = ""  # why it is not connected, or has nothing prepared
        self.paused = False
        self.stop_unconfirmed = False  # its motors may still be turning
        self._rehearsed: Prepared | None = None
        self._heard_s = 0.0

    @property
    def state(self) -> str:
        if self.cockpit is None:
            return "paused" if self.paused else "disconnected" if self.problem else "connecting"
        state = self.telemetry["state"] if self.telemetry else "connecting"
        if state != "idle":
            return state
        return "arming" if self.flying else "ready" if self.ready else "idle"

    @property
    def stale_s(self) -> float:
        """The age of what is shown, once that is too old to act on. Otherwise 0."""
        telemetry, silent_s = self.telemetry, time.monotonic() - self._heard_s
        if telemetry is None or (silent_s < SILENT_AFTER_S and telemetry["state_age_s"] < STALE_STATE_S):
            return 0.0
        return silent_s + telemetry["state_age_s"]

    @property
    def checks(self) -> list[Json]:
        onboard, rehearsal = (self.telemetry or {}).get("checks", []), self.rehearsal
        return [*onboard, rehearsal.as_check()] if onboard and rehearsal else onboard

    @property
    def ready(self) -> bool:
        telemetry, prepared, upcoming = self.telemetry, self.prepared, self.campaign.upcoming
        if not (telemetry and prepared and upcoming) or self.flying or self.stale_s:
            return False
        current = telemetry["run"] == prepared.run and upcoming.entry is prepared.flight.entry
        passes = telemetry["state"] == "idle" and all(each["ok"] for each in self.checks)
        return current and passes and self._rehearsed is prepared

    @property
    def left_s(self) -> float:
        """Until the queue is flown, not counting time on the ground."""
        flying, duration_s = self.flying, self.campaign.platform.duration_s
        flown_s = min(self.trace.elapsed_s, duration_s(flying.flight.trial)) if flying else 0.0
        return max(self.campaign.left_s - flown_s, 0.0)
