"""The `events` stream. Its text is in an attribute, which every Zarr reader can show."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...models.core.signals import Signal, Stream

if TYPE_CHECKING:
    from .store import Run

EVENTS = "events"


def events_stream(events: Sequence[Mapping[str, Any]]) -> Stream:
    """No event is dropped: one before the run moves to 0 s, and those that share a time keep their order."""
    entries = [{**event, "time_s": max(event["time_s"] or 0.0, 0.0)} for event in events]
    entries.sort(key=lambda entry: entry["time_s"])
    time_s = [entry["time_s"] for entry in entries]
    for index in range(1, len(time_s)):
        time_s[index] = max(time_s[index], math.nextafter(time_s[index - 1], math.inf))
    numbers = Signal(np.arange(len(entries), dtype=np.float64), "1", ("time",))
    return Stream(np.array(time_s), {"entry": numbers}, {"entries": entries})


def read_events(run: "Run") -> list[dict[str, Any]]:
    """A run's events in order of time, each with `time_s`, `kind` and its details."""
    stream = run.recording.streams.get(EVENTS)
    return [dict(entry) for entry in stream.attributes.get("entries", ())] if stream else []
