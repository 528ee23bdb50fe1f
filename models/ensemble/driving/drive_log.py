"""A recorded drive on the 100 Hz ticks that mirrors work on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...core.signals import Recording
from ...core.timeline import SAME_TIME_S, TICK_HZ, TICK_S, tick_times_s
from ...rover.streams import attitude_of, in_space
from .recorded import check_streams, has_truth
from .travel import LONGEST_BRIDGED_S, Track, travel_of

# Motion capture gives no velocity. Both rates are means over this many ticks just ended, real and mirrored.
RATE_TICKS = 20
STALEST_POSE_S = 0.1
# It is under way if it has moved or turned this much within the last two seconds.
STIR_TICKS, STIR_M, STIR_RAD = 200, 0.02, 0.05
TRUTH_REACH_TICKS = round(LONGEST_BRIDGED_S * TICK_HZ)  # how far ahead an interpolated pose may have read
FREE_AXES = {"position": slice(2), "velocity": slice(2), "attitude": slice(2, 3), "rate": slice(2, 3)}
INPUT_STREAMS = {"odometry-driven": "odometry", "command-driven": "drive"}


@dataclass(frozen=True, eq=False)
class DriveLog:
    """One row a tick. Only `inputs`, `poses` and `truth` depend on samples later than their tick."""

    time_s: FloatArray
    inputs: Mapping[str, FloatArray]  # by mode: speed and turn rate, as means over the coming tick
    poses: FloatArray  # true, with the heading unwrapped
    state: FloatArray
    truth: FloatArray
    under_way: BoolArray

    @property
    def free_axes(self) -> Mapping[str, slice]:
        return FREE_AXES


def drive_log(recording: Recording) -> DriveLog:
    """Without motion capture it has no state, and is never under way."""
    check_streams(recording)
    time_s = tick_times_s(recording.duration_s)
    inputs = {
        mode: travel_of(recording.streams[name], held=name == "drive").between(time_s, time_s + TICK_S)
        * TICK_HZ
        for mode, name in INPUT_STREAMS.items()
        if recording.has(name, "speed", "turn_rate") and len(recording.streams[name].time_s) > 1
    }
    track = Track.of_stream(recording.streams["mocap"]) if has_truth(recording) else Track(*[np.empty(0)] * 2)
    poses = track.at(time_s)
    newest, under_way = _from_the_past(track, time_s)
    return DriveLog(time_s, inputs, poses, _measured_state(newest), _measured_state(poses), under_way)


def states_of(poses: FloatArray, rates: FloatArray) -> FloatArray:
    """The state that all platforms share, from poses and their rates of change, each (..., 3)."""
    spin = np.concatenate([np.zeros_like(rates[..., :2]), rates[..., 2:]], axis=-1)
    parts = in_space(poses[..., :2]), in_space(rates[..., :2]), attitude_of(poses[..., 2]), spin
    return np.concatenate(parts, axis=-1)


def _measured_state(poses: FloatArray) -> FloatArray:
    rates = np.full_like(poses, np.nan)
    rates[RATE_TICKS:] = (poses[RATE_TICKS:] - poses[:-RATE_TICKS]) * TICK_HZ / RATE_TICKS
    return states_of(poses, rates)


def _from_the_past(track: Track, time_s: FloatArray) -> tuple[FloatArray, BoolArray]:
    """The newest pose, carried on to each tick at its recent rate; and whether the rover is under way."""
    if len(track.time_s) < 2:
        return np.full((len(time_s), 3), np.nan), np.zeros(len(time_s), bool)

    def newest(ticks_ago: int) -> np.ndarray:
        return (np.searchsorted(track.time_s, time_s - ticks_ago * TICK_S + SAME_TIME_S, "right") - 1).clip(0)

    now, before = newest(0), newest(RATE_TICKS)
    age_s, apart_s = time_s - track.time_s[now], track.time_s[now] - track.time_s[before]
    rates = (track.poses[now] - track.poses[before]) / np.maximum(apart_s, TICK_S)[:, None]
    is_fresh = (age_s >= -SAME_TIME_S) & (age_s <= max(STALEST_POSE_S, np.median(np.diff(track.time_s))))
    poses = np.where(is_fresh[:, None], track.poses[now] + rates * age_s[:, None], np.nan)
    stir = np.abs(track.poses[now] - track.poses[newest(STIR_TICKS)])
    return poses, (np.hypot(*stir[:, :2].T) > STIR_M) | (stir[:, 2] > STIR_RAD)
