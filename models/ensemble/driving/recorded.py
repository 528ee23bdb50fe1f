"""A recorded rover run as a logged drive, for the replay and rollout protocols."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import FloatArray, intact
from ...core.errors import InputError
from ...core.signals import Recording, Stream
from ...core.timeline import SAME_TIME_S
from ...rover.drives import Drives
from ...rover.motion import wrap
from ...rover.observer import STEP_S, Briefing, Noise
from ...rover.streams import HELD
from .travel import Track, speeds_of, travel_of

KNOWN_START_VARIANCE = (1e-4, 1e-4, 1e-4)  # it starts where motion capture has it
FEWEST_STEPS = 20
NO_TRUTH = "it has no motion capture, so there is nothing to score against. Record the true pose next time."
NO_ODOMETRY = "it has no odometry, and nothing can be told without. Record speed and turn rate next time."


@dataclass(frozen=True, eq=False)
class RecordedDrive:
    """One drive. Step k ends at `time_s[k]`."""

    time_s: FloatArray
    drives: Drives
    steps_without_odometry: int  # the rover is taken to stand still in them

    def told(self, noise: ArrayLike) -> Drives:
        """The drive, once for each row of `noise`."""
        noise, drives = np.array(noise, np.float64, ndmin=2), self.drives
        briefing = replace(drives.briefing.take(np.zeros(len(noise), np.int64)), noise=noise)
        odometry, sightings, truth = (
            np.broadcast_to(each, (drives.steps, len(noise), *each.shape[2:]))
            for each in (drives.odometry, drives.sightings, drives.truth)
        )
        return Drives(briefing, odometry, sightings, truth)

    def part(self, steps: slice) -> "RecordedDrive":
        """Those steps alone, from the first true pose among them."""
        drives, chosen = self.drives, np.arange(self.drives.steps)[steps]
        first = chosen[intact(drives.truth[chosen, 0]).argmax()]
        rest, briefing = (
            slice(first + 1, chosen[-1] + 1),
            replace(drives.briefing, start_pose=drives.truth[first]),
        )
        cut = Drives(briefing, drives.odometry[rest], drives.sightings[rest], drives.truth[rest])
        return replace(self, time_s=self.time_s[rest], drives=cut)


def check_streams(recording: Recording) -> None:
    if not recording.has("odometry", "speed", "turn_rate") or len(recording.streams["odometry"].time_s) < 2:
        raise InputError(NO_ODOMETRY)


def has_truth(recording: Recording) -> bool:
    return recording.has("mocap", "position", "attitude")


def recorded_drive(
    recording: Recording, start_variance: tuple[float, float, float] | None = None
) -> RecordedDrive:
    """Over the span that odometry and motion capture share, from the true pose at its start.

    A sighting counts at the end of the step in which it was made.
    """
    check_streams(recording)
    if not has_truth(recording):
        raise InputError(NO_TRUTH)
    odometry, track = recording.streams["odometry"], Track.of_stream(recording.streams["mocap"])
    time_s = _step_times_s(recording, track)
    truth = track.at(time_s)
    known = np.flatnonzero(intact(truth))
    if len(known) <= FEWEST_STEPS:
        raise InputError(
            f"odometry and motion capture share less than {FEWEST_STEPS * STEP_S:g} s. Record a longer drive."
        )
    time_s, truth = time_s[known[0] : known[-1] + 1], truth[known[0] : known[-1] + 1]
    truth[:, 2] = wrap(truth[:, 2])
    speeds = travel_of(odometry).between(time_s[:-1], time_s[1:]) / STEP_S
    if odometry.attributes.get(HELD):  # an observer in the loop has only what was commanded by then
        newest = np.searchsorted(odometry.time_s, time_s[:-1] + SAME_TIME_S, side="right") - 1
        speeds = speeds_of(odometry)[newest] + 0 * speeds
    landmarks, sightings = _sightings(recording.streams.get("sightings"), time_s)
    briefing = Briefing(
        truth[0], landmarks, np.array(Noise()), STEP_S, start_variance or KNOWN_START_VARIANCE
    )
    drives = Drives(briefing, np.nan_to_num(speeds)[:, None], sightings[:, None], truth[1:, None])
    return RecordedDrive(time_s[1:], drives, int((~intact(speeds)).sum()))


def _step_times_s(recording: Recording, track: Track) -> FloatArray:
    """The steps that the live observer took, so that no sighting comes late; or else even ones."""
    odometry_s = recording.streams["odometry"].time_s
    if not len(track.time_s):
        return track.time_s
    start_s, end_s = max(odometry_s[0], track.time_s[0]), min(odometry_s[-1], track.time_s[-1])
    state = recording.streams.get("state")
    if state is not None and abs(state.step_s / STEP_S - 1) < 0.2:
        return state.time_s[(state.time_s >= start_s) & (state.time_s <= end_s)]
    return start_s + STEP_S * np.arange(max((end_s - start_s + SAME_TIME_S) // STEP_S + 1, 0))


def _sightings(stream: Stream | None, time_s: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The map, and (step, landmark, 2). Of two sightings of a landmark in one step, the later counts."""
    if stream is None or not all(name in stream for name in ("range", "bearing", "landmark_position")):
        return np.empty((0, 2)), np.empty((len(time_s) - 1, 0, 2))
    seen = np.stack([stream["range"], stream["bearing"]], axis=-1)
    by_step = np.full((len(time_s) - 1, *seen.shape[1:]), np.nan)
    steps = np.searchsorted(time_s, stream.time_s - SAME_TIME_S) - 1
    inside = (steps >= 0) & (steps < len(by_step))
    rows, marks = np.nonzero(np.isfinite(seen).all(axis=2) & inside[:, None])
    by_step[steps[rows], marks] = seen[rows, marks]
    return stream["landmark_position"][:, :2], by_step
