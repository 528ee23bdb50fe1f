"""Adding the vehicle's own log to the run that was recorded of the same flight."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...models.core.errors import InputError
from ...models.core.signals import GROUNDED, OTHER_AIRFRAME, Recording, Stream
from ...models.core.timeline import interpolated
from ..store import Store
from ..store.faster_streams import ESC, ONBOARD, STAND_INS, STANDS_IN
from .alignment import Alignment, align
from .draft import clock
from .formats import ImportedLog

FASTER = 1.1
# The usual difference within which two records show the same thing, and not another frame or scale.
AGREEMENT = {"position": 0.1, "velocity": 0.3, "command": 0.03, "speed": 100.0, "accel": 5.0}


class Joined(NamedTuple):
    alignment: Alignment
    streams: dict[str, Stream]
    notes: list[str]


def join_log(store: Store, run_id: str, log: ImportedLog) -> Joined:
    """Store the log's streams in the run, on its clock. Nothing is stored if the log is refused."""
    run = store.read(run_id)
    if run.attributes["kind"] == "mirror" or run.attributes["status"] == "recording":
        raise InputError(
            "that run is a mirror, or is still being recorded. Give --into a flight that has ended."
        )
    for name, stream in run.recording.streams.items():
        source = stream.attributes.get("source", {}) if name.startswith(ONBOARD) else log.source
        if source.get("sha256") != log.source["sha256"]:
            raise InputError(f"the run already has the onboard log {source.get('file')}, and takes only one.")
    if any(OTHER_AIRFRAME in stream.attributes for stream in log.recording.streams.values()):
        raise InputError(f"it is of {log.source['airframe']}. Import it on its own.")

    alignment = align(run.recording, log.recording)
    own_clock = log.source["clocks"]["log"]
    described = {
        "source": log.source,
        "notes": log.recording.notes,  # whose times are the log's own
        "clock": clock(
            own_clock["offset_s"] + own_clock["rate"] * alignment.offset_s, own_clock["rate"] * alignment.rate
        ),
    }
    streams, notes = {}, []
    for name, stream in log.recording.streams.items():
        if moved := _on_run_clock(stream, alignment, run.recording.duration_s, described):
            stood_for = "motors" if name == ESC else name
            why_not = _why_not_read(stood_for, moved, run.recording) if stood_for in STAND_INS else None
            notes += [f"{ONBOARD}{name} is stored but not decoded from, as {why_not}."] * bool(why_not)
            attributes = {**moved.attributes, STANDS_IN: stood_for in STAND_INS and not why_not}
            streams[ONBOARD + name] = Stream(moved.time_s, moved.signals, attributes)
    for name, stream in streams.items():
        store.add_stream(run_id, name, stream)
    return Joined(alignment, streams, notes)


def _on_run_clock(
    stream: Stream, alignment: Alignment, end_s: float, described: dict[str, Any]
) -> Stream | None:
    time_s = alignment.run_time_s(stream.time_s)
    within = (time_s >= 0) & (time_s <= end_s)
    signals = {name: replace(signal, values=signal.values[within]) for name, signal in stream.signals.items()}
    attributes = {**stream.attributes, **described}
    if GROUNDED in attributes:
        attributes[GROUNDED] = alignment.run_time_s(np.array(attributes[GROUNDED])).tolist()
    return Stream(time_s[within], signals, attributes) if within.sum() > 1 else None


def _why_not_read(name: str, onboard: Stream, run: Recording) -> str | None:
    if (ours := run.streams.get(name)) is None:
        return None
    if FASTER * onboard.step_s > ours.step_s and onboard.signals.keys() <= ours.signals.keys():
        return "it is no faster than the run's"
    if onboard.step_s > FASTER * ours.step_s:
        return "it is slower than the run's"
    if name == "state" and not ours.signals.keys() <= onboard.signals.keys():
        return "it holds only part of the state"
    for signal in AGREEMENT.keys() & onboard.signals.keys() & ours.signals.keys():
        apart = np.abs(interpolated(onboard, signal, ours.time_s) - ours[signal]).max(axis=1)
        if np.isfinite(apart).any() and np.nanmedian(apart) > AGREEMENT[signal]:
            return f"its {signal} is usually {np.nanmedian(apart):.2g} from the run's"
    return None
