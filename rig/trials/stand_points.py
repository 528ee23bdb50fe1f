"""A stored sweep as one point for each step that it held to the end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...logs.store import Run, read_events
from ...models.core.arrays import FloatArray
from ...models.core.signals import Stream
from ..links.load_cell import STREAM
from .stand_trial import net_spin

OUTLIER_SPREADS = 4.0


class Point(NamedTuple):
    """For one rotor, with the cell's zero taken away. What was not measured is NaN."""

    time_s: float
    rotors: int  # how many turned
    command: float  # as the vehicle reported it
    speed_rad_s: float
    thrust_n: float
    torque_n_m: float
    voltage_v: float


def stand_points(run: Run) -> list[Point]:
    streams = run.recording.streams
    steps = [event for event in read_events(run) if event["kind"] == "point"]

    def read(stream: str, signal: str, step: dict, rotors: Sequence[int] = ()) -> float:
        return _level(streams.get(stream), signal, step["from_s"], step["time_s"], rotors)

    def load(signal: str, step: dict) -> float:
        """The zero drifts in a line between the readings at rest. A sweep cut short has only the first."""
        zeros = [read(STREAM, signal, rest) for rest in rests]
        return read(STREAM, signal, step) - np.interp(_middle_s(step), [*map(_middle_s, rests)], zeros)

    rests = [step for step in steps if not any(step["commands"])]
    points = []
    for step in (step for step in steps if any(step["commands"])):
        turning, spin = np.flatnonzero(step["commands"]).tolist(), net_spin(step["commands"])
        speeds = np.array([read("motors", "speed", step, [rotor]) for rotor in turning])
        speeds = np.where(speeds > 0, speeds, np.nan)  # an ESC that does not report may say 0
        points.append(
            Point(
                _middle_s(step),
                len(turning),
                read("motors", "command", step, turning),
                _either(read(STREAM, "speed", step), float(np.sqrt(np.mean(speeds**2)))),
                float(load("thrust", step)) / len(turning),
                float(load("torque", step)) / spin if spin else np.nan,
                _either(read(STREAM, "voltage", step), read("battery", "voltage", step)),
            )
        )
    # A cell may be mounted either way round.
    thrust_sign, torque_sign = (
        -1.0 if np.nansum([getattr(point, name) for point in points]) < 0 else 1.0
        for name in ("thrust_n", "torque_n_m")
    )
    return [
        point._replace(thrust_n=thrust_sign * point.thrust_n, torque_n_m=torque_sign * point.torque_n_m)
        for point in points
    ]


def _middle_s(step: dict) -> float:
    return (step["from_s"] + step["time_s"]) / 2


def _either(stands: float, vehicles: float) -> float:
    return stands if stands > 0 else vehicles


def _level(stream: Stream | None, signal: str, from_s: float, to_s: float, rotors: Sequence[int]) -> float:
    if stream is None or signal not in stream:
        return np.nan
    values = stream[signal][(stream.time_s >= from_s) & (stream.time_s <= to_s)]
    return _steady_mean((values[:, rotors] if rotors else values).ravel())


def _steady_mean(values: FloatArray) -> float:
    """A line that lost some digits still reads as a number, so those far from the rest are left out."""
    values = values[np.isfinite(values)].astype(float)
    if not len(values):
        return np.nan
    apart = np.abs(values - np.median(values))
    return float(values[apart <= OUTLIER_SPREADS * 1.4826 * np.median(apart)].mean())
