"""Marking samples that cannot be true as NaN, and listing them. Nothing is filled in or smoothed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.errors import InputError
from ...models.core.rotations import turn_between
from ...models.core.signals import GRAVITY_M_S2, Recording, Stream, standard_stream
from ..store.faster_streams import ESC
from .draft import Draft, DraftStream
from .setpoints import mark_unset_reference
from .speed_sensors import mark_faulty_speed_sensors
from .wording import samples_at, spans

LARGEST_RATE_RAD_S = 70.0  # 4000 deg/s, the widest range of a flight controller's gyro
LARGEST_ROTOR_SPEED_RAD_S = 15_000.0
QUATERNION_NORM_TOLERANCE = 0.02  # passes one that was rounded to two decimals
POSSIBLE_RANGES = {
    "gyro": (-LARGEST_RATE_RAD_S, LARGEST_RATE_RAD_S),
    "accel": (-33 * GRAVITY_M_S2, 33 * GRAVITY_M_S2),  # the widest accelerometers stop at 32 g
    "position": (-1e7, 1e7),  # leaves room for map coordinates
    "velocity": (-200.0, 200.0),
    "command": (0.0, 1.0),
    "speed": (-LARGEST_ROTOR_SPEED_RAD_S, LARGEST_ROTOR_SPEED_RAD_S),
    "voltage": (0.0, 100.0),
}


class Jump(NamedTuple):
    """A change between samples is a jump if it is over `size + per_s × their distance in time`."""

    size: float
    per_s: float


# A touchdown jolts the IMU for a single sample, so its bounds are wide.
JUMPS = {
    "gyro": Jump(25.0, 0.0),
    "accel": Jump(16 * GRAVITY_M_S2, 0.0),
    "position": Jump(0.05, 20.0),
    "velocity": Jump(1.0, 200.0),
    "attitude": Jump(0.2, 35.0),
    "speed": Jump(300.0, 1e5),
}
USUAL_CHANGES_IN_A_JUMP = 10.0  # so that a fast or noisy signal is not taken for spikes
LONGEST_SPIKE_SAMPLES = 5
BLOCK_SAMPLES = 100_000  # bounds the memory for temporary arrays


def mark_bad_samples(draft: Draft) -> Recording:
    notes = list(draft.notes)
    streams = {}
    for name, stream in draft.streams.items():
        for signal, values in stream.signals.items():
            label, table = f"{name}/{signal}", values.reshape(len(values), -1)
            notes += _mark_impossible(label, signal, stream.time_s, table)
            if signal == "speed":
                notes += mark_faulty_speed_sensors(stream)
            if signal in JUMPS and name != "reference":  # which is free to jump
                notes += _mark_spikes(label, signal, stream.time_s, table)
        if name == "reference" and draft.zero_reference_is_unset:
            notes += mark_unset_reference(stream)
        notes += _drop_empty_signals(name, stream)
        if stream.signals:
            standard = standard_stream("motors" if name == ESC else name, stream.time_s, **stream.signals)
            streams[name] = Stream(standard.time_s, standard.signals, stream.attributes)
    if not streams.keys() - {"battery", "reference"} and "odometry" not in draft.further_streams:
        raise InputError(
            " ".join(["no usable IMU, state or motor samples.", *notes, "Check what the vehicle logs."])
        )
    return Recording(streams | draft.further_streams, (*notes, *_gap_notes(streams)))


def is_unit_quaternion(quaternions: FloatArray) -> BoolArray:
    return np.abs(_norms(quaternions) - 1) <= QUATERNION_NORM_TOLERANCE


def _mark_impossible(label: str, signal: str, time_s: FloatArray, table: FloatArray) -> Iterator[str]:
    missing = ~np.isfinite(table)
    is_unfitted = signal == "accel" and not table.any()
    if missing.all() or is_unfitted:  # it will be dropped as a whole
        table[:] = np.nan
        return
    yield from _mark(label, time_s, table, missing, "empty, invalid or not a number")
    if signal == "attitude":
        not_unit = ~missing.any(axis=1) & ~is_unit_quaternion(table)
        yield from _mark(label, time_s, table, not_unit[:, None], "not a unit quaternion")
        table /= _norms(table)[:, None]
    if signal in POSSIBLE_RANGES:
        low, high = POSSIBLE_RANGES[signal]
        yield from _mark(label, time_s, table, (table < low) | (table > high), "outside the possible range")


def _mark_spikes(label: str, signal: str, time_s: FloatArray, table: FloatArray) -> Iterator[str]:
    # A vector is one measurement, but each rotor has a sensor of its own.
    parts = np.split(table, table.shape[1], axis=1) if signal == "speed" else [table]
    spikes = np.stack([_spikes(signal, time_s, part) for part in parts], axis=1)
    yield from _mark(label, time_s, table, spikes, "impossible spikes")


def _mark(label: str, time_s: FloatArray, table: FloatArray, bad: BoolArray, cause: str) -> Iterator[str]:
    if bad.any():
        np.copyto(table, np.nan, where=bad)
        yield f"{label}: {samples_at(time_s, np.logical_or.reduce(bad, axis=1))} left out as {cause}."


def _spikes(signal: str, time_s: FloatArray, table: FloatArray) -> BoolArray:
    """Find the samples that jump away and come back within a few samples. A lasting step is kept."""
    spikes = np.zeros(len(table), bool)
    rows = np.flatnonzero(np.isfinite(table).all(axis=1))
    if len(rows) <= LONGEST_SPIKE_SAMPLES:
        return spikes

    def distances(start: FloatArray, end: FloatArray) -> FloatArray:
        return _norms(turn_between(start, end) if signal == "attitude" else end - start)

    blocks = (table[rows[start : start + BLOCK_SAMPLES + 1]] for start in range(0, len(rows), BLOCK_SAMPLES))
    changes = np.concatenate([distances(block[:-1], block[1:]) for block in blocks])
    jump = JUMPS[signal]
    least = np.maximum(
        jump.size + jump.per_s * np.diff(time_s[rows]), USUAL_CHANGES_IN_A_JUMP * np.median(changes)
    )
    is_jump = changes > least

    settled = 0  # the sample at which the last spike ended
    for before in np.flatnonzero(is_jump):
        if before < settled:
            continue
        ahead = table[rows[before + 1 : before + LONGEST_SPIKE_SAMPLES + 2]]
        is_back = distances(table[rows[before : before + 1]], ahead) < changes[before] / 2
        # The way back must be as sudden as the way out: a real jolt dies away.
        returns = np.flatnonzero(is_back & is_jump[before : before + len(ahead)])
        if len(returns):
            settled = before + 1 + returns[0]
            spikes[rows[before + 1 : settled]] = True
        elif before in (0, len(changes) - 1):  # a first or last sample has only one side to be judged by
            spikes[rows[0 if before == 0 else -1]] = True
    return spikes


def _drop_empty_signals(name: str, stream: DraftStream) -> list[str]:
    empty = [signal for signal, values in stream.signals.items() if np.isnan(values).all()]
    for signal in empty:
        del stream.signals[signal]
    return [f"{name}/{signal} is left out: it has no valid sample." for signal in empty]


def _gap_notes(streams: dict[str, Stream]) -> list[str]:
    names_by_gaps: dict[tuple, list[str]] = {}
    for name, stream in streams.items():
        if gaps := stream.gaps():
            names_by_gaps.setdefault(tuple(gaps), []).append(name)
    return [f"{', '.join(names)}: no samples from {spans(gaps)}." for gaps, names in names_by_gaps.items()]


def _norms(vectors: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))
