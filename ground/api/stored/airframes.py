"""Which stored flights one machine flew."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ....logs.store import Store
from ....logs.store.store import oldest_first

SAME_MASS_FRACTION = 0.01


@dataclass(frozen=True)
class Airframe:
    """Which machine. An autopilot's kind or serial that is not known matches any."""

    vehicle: str | None
    emulated: bool = False
    kind: str | None = None
    serial: str | None = None

    def flew(self, run: Mapping[str, Any]) -> bool:
        if run["kind"] not in ("live", "imported") or bool(run["emulated"]) != self.emulated:
            return False
        autopilot = run.get("autopilot") or {}
        pairs = [(self.kind, autopilot.get("kind")), (self.serial, autopilot.get("serial"))]
        if any(ours and theirs and ours != theirs for ours, theirs in pairs):
            return False
        named = self.vehicle is not None or all(pairs[1])
        return named and run["vehicle_id"] == self.vehicle


def flights_of(store: Store, airframe: Airframe, mass_kg: float | None = None) -> list[str]:
    """The airframe's finished runs, newest first. With a mass, those whose vehicle file gave the same."""

    def in_this_load(run: Mapping[str, Any]) -> bool:
        weighed_kg = (run.get("vehicle") or {}).get("mass_kg")
        return not (mass_kg and weighed_kg) or abs(weighed_kg / mass_kg - 1) <= SAME_MASS_FRACTION

    found = (
        run
        for run in store.each_run()
        if run["status"] not in ("recording", "damaged") and airframe.flew(run) and in_this_load(run)
    )
    return [run["id"] for run in reversed(oldest_first(found))]
