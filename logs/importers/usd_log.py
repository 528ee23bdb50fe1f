"""Importing a log from the Crazyflie's micro-SD deck."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.errors import InputError
from ...models.core.words import counted, listed
from .draft import Draft, DraftStream, clock
from .usd_clock import SLOW_RATE, clock_rate
from .usd_records import MAGIC, VERSIONS, Event, UsdFile, parse_usd
from .usd_variables import SOURCES, Source
from .wording import CUT_SHORT, DAMAGED, FAILS_CRC, spans

PERIODIC_EVENT = "fixedFrequency"


def is_usd(head: bytes) -> bool:
    return head[:1] == MAGIC and head[2:3] == b"\0"  # the version's high byte


def read_usd_log(path: Path) -> Draft:
    file = parse_usd(path.read_bytes())
    events = [event for event in file.events if len(event.offsets) > 1]
    if not events:
        raise InputError("this Crazyflie uSD log has no samples. Check that usd.logging is set in flight.")
    chosen, notes = _choose_events(events)

    ticks_per_s = VERSIONS[file.version].ticks_per_s
    rate, clock_notes = _clock_rate(events, ticks_per_s)
    start_ticks = min(event["ticks"][0] for event in chosen.values())

    def run_time_s(ticks: FloatArray) -> FloatArray:
        return (ticks - start_ticks) / (ticks_per_s * rate)

    timelines = {}
    for event in dict.fromkeys(chosen.values()):
        time_s = run_time_s(event["ticks"])
        in_order = time_s > np.maximum.accumulate(np.concatenate([[-np.inf], time_s[:-1]]))
        timelines[event] = (time_s[in_order], in_order)
        if dropped := int(np.sum(~in_order)):
            notes.append(f"{event.name}: {counted(dropped, 'record')} left out, as time did not advance.")

    streams = {name: _read_stream(name, event, *timelines[event]) for name, event in chosen.items()}
    end_s = max(stream.time_s[-1] for stream in streams.values())
    return Draft(
        "crazyflie-usd",
        streams,
        {"version": file.version, "clocks": {"log": clock(start_ticks / ticks_per_s, rate)}},
        [*clock_notes, *_damage_notes(file, run_time_s(np.array(file.damaged_ticks)), end_s), *notes],
        zero_reference_is_unset=True,
    )


def _choose_events(events: Sequence[Event]) -> tuple[dict[str, Event], list[str]]:
    """A stream has one time base, so it comes from one event: the one that has most of its signals."""
    chosen, notes = {}, []
    for name, signals in SOURCES.items():
        found = {
            event: [signal for signal in signals if _sources_in(event, signals[signal])] for event in events
        }
        best = max(events, key=lambda event: (len(found[event]), len(event.offsets)))
        if found[best]:
            chosen[name] = best
        for signal, sources in signals.items():
            if signal in found[best]:
                continue
            if any(signal in found[event] for event in events):
                notes.append(f"{name}/{signal} is left out: it is not in the event {best.name}.")
            elif lacking := _lacking_variables(events, sources):
                notes.append(f"{name}/{signal} is left out: the log lacks {listed(lacking)}.")
    if not chosen:
        logged = [variable for event in events for variable in event.variables]
        raise InputError(
            f"none of its variables ({listed(logged)}) makes up a signal. In config.txt on the card, list "
            "gyro.x, gyro.y, gyro.z, acc.x, acc.y, acc.z and motor.m1 to motor.m4."
        )
    return chosen, notes


def _sources_in(event: Event, sources: Sequence[Source]) -> list[Source]:
    return [source for source in sources if set(source.variables) <= set(event.variables)]


def _lacking_variables(events: Sequence[Event], sources: Sequence[Source]) -> list[str]:
    """What is missing from a signal that was logged in part."""
    for source in sources:
        for event in events:
            lacking = [variable for variable in source.variables if variable not in event.variables]
            if len(lacking) < len(source.variables):
                return lacking
    return []


def _read_stream(name: str, event: Event, time_s: FloatArray, kept: BoolArray) -> DraftStream:
    stream = DraftStream(time_s)
    for signal, sources in SOURCES[name].items():
        for source in _sources_in(event, sources):
            table = np.empty((len(time_s), len(source.variables)))
            for column, variable in enumerate(source.variables):
                table[:, column] = event[variable][kept]
            stream.signals[signal] = values = source.convert(table)
            if np.any(np.abs(values) > 0):  # else its sensor may be absent, and the next source's fitted
                break
    return stream


def _clock_rate(events: Sequence[Event], ticks_per_s: int) -> tuple[float, list[str]]:
    periodic = [event for event in events if event.name == PERIODIC_EVENT]
    rate = clock_rate(periodic[0]["ticks"] / ticks_per_s) if periodic else None
    if rate is None:
        return 1.0, [
            "The sample period does not tell whether this firmware's clock runs 1.2% slow, as older ones "
            "do. Times are left as logged."
        ]
    if rate == SLOW_RATE:
        return rate, ["This firmware's clock runs 1.2% slow, so its times were multiplied by 85/84."]
    return rate, []


def _damage_notes(file: UsdFile, damaged_s: FloatArray, end_s: float) -> list[str]:
    notes = []
    if len(damaged_s):
        notes.append(f"{DAMAGED}, and these times are lost: {spans(damaged_s)}.")
    if file.cut_short:
        notes.append(f"{CUT_SHORT} at {end_s:.2f} s, so the flight may have gone on for longer.")
    elif not file.intact and not notes:
        notes.append(f"{FAILS_CRC}, so some values may be wrong. Copy it from the card again.")
    return notes
