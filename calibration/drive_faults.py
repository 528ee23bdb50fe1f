"""What a recorded drive shows to be wrong with a rover's odometry, its sightings and its map."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..logs.store import Run
from ..models.core.signals import Recording
from ..models.core.timeline import TICK_S
from ..models.core.words import listed
from ..models.ensemble.driving.observer_scores import sighting_misses
from ..models.ensemble.driving.odometry_model import CONSTANT, FORWARD, SPEED, TURN, TURN_RATE, OdometryModel
from ..models.ensemble.driving.recorded import RecordedDrive, has_truth
from ..models.ensemble.intervals import NORMAL_90
from ..models.rover.observer import STEP_S
from .bench.findings import around
from .flight.findings import Finding, figure
from .result import Value

# key → its title, unit, place in G, sign, and the range within which it is no fault
FAULTS = {
    "speed_gain": ("True speed over logged speed", "", (FORWARD, SPEED), 1, (0.97, 1.03)),
    "turn_gain": ("True turn over logged turn", "", (TURN, TURN_RATE), 1, (0.97, 1.03)),
    "turn_bias": ("Turn rate logged at rest", "rad/s", (TURN, CONSTANT), -1, (-0.01, 0.01)),
    "veer": ("Turn to the left that is not logged", "rad/m", (TURN, SPEED), 1, (-0.03, 0.03)),
}
FEWEST_SIGHTINGS = 5
MISPLACED_M, MISPLACED_RAD = 0.75, 0.25  # a landmark's median miss
LONG_OUTAGE_S = 10.0


def steering_observer(run: Run) -> str | None:
    """None if the run was imported, or driven in open loop."""
    shape = ((run.attributes.get("trial") or {}).get("reference") or {}).get("shape")
    return None if shape == "excitation" else run.attributes.get("observer")


def odometry_faults(model: OdometryModel) -> list[Value]:
    """With 90% intervals. The delay includes the lag, and has none."""
    values = [
        around(
            key,
            title,
            unit,
            sign * model.gains[row, column],
            NORMAL_90 * model.covariances[row, column, column] ** 0.5,
        )
        for key, (title, unit, (row, column), sign, _) in FAULTS.items()
    ]
    late_s = model.delay_ticks * TICK_S + model.lag_s
    return [*values, Value("delay", "Motion follows the log after", "s", late_s, late_s, late_s)]


def drive_findings(run: Run, drive: RecordedDrive | None, faults: Sequence[Value]) -> list[Finding]:
    found = list(_odometry_findings(faults))
    if drive is not None:
        found += _sighting_findings(run.recording, drive)
        if blank_s := drive.steps_without_odometry * STEP_S:
            message = (
                f"Odometry is missing for {blank_s:.1f} s. Observers take the rover to stand still then."
            )
            found.append(Finding("odometry_gaps", message, {"duration_s": blank_s}))
    if counts := {kind: count for kind, count in (run.attributes.get("bad_input") or {}).items() if count}:
        words = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in counts.items())
        found.append(Finding("bad_input", f"Passed over on the way in: {words}.", {"counts": counts}))
    return found


def _odometry_findings(faults: Sequence[Value]) -> Iterator[Finding]:
    wrong = [
        each
        for each in faults
        if each.key in FAULTS and (each.high < FAULTS[each.key][4][0] or each.low > FAULTS[each.key][4][1])
    ]
    if wrong:
        words = "; ".join(f"{each.title.lower()} is {each.value:.3g} {each.unit}".rstrip() for each in wrong)
        yield Finding(
            "odometry",
            f"Its odometry is off: {words}. `mirrorrig calibrate odometry` measures the wheels and the gyro.",
            {"faults": {each.key: each.value for each in wrong}},
        )


def _sighting_findings(recording: Recording, drive: RecordedDrive) -> Iterator[Finding]:
    misses = sighting_misses(drive)
    if not misses.shape[1]:
        return
    seen = np.isfinite(misses[..., 0] + misses[..., 1])
    misplaced = [
        int(name)
        for index, name in enumerate(recording.streams["sightings"]["landmark_id"])
        if seen[:, index].sum() >= FEWEST_SIGHTINGS
        and (np.median(np.abs(misses[seen[:, index], index]), axis=0) > (MISPLACED_M, MISPLACED_RAD)).any()
    ]
    if misplaced:
        yield Finding(
            "misplaced_landmarks",
            f"Sightings of landmark {listed(misplaced)} do not fit the map. Check their places and ids, "
            "and that bearings turn anticlockwise, in radians.",
            {"landmarks": misplaced},
        )
    is_lit = np.isfinite(drive.drives.sightings[:, 0, :, 0]).any(axis=1)
    edges_s = np.concatenate([drive.time_s[:1], drive.time_s[is_lit], drive.time_s[-1:]])
    longest = int(np.diff(edges_s).argmax())
    if (outage_s := float(np.diff(edges_s)[longest])) > LONG_OUTAGE_S:
        yield Finding(
            "long_outage",
            f"No landmark is seen for {figure(outage_s)} s, from {edges_s[longest]:.0f} s. "
            "Observers have only odometry meanwhile.",
            {"time_s": float(edges_s[longest]), "duration_s": outage_s},
        )


def log_next_time(recording: Recording) -> list[dict[str, Any]]:
    missing = {
        "odometry": (
            not recording.has("odometry", "speed", "turn_rate"),
            "speed and turn rate, to tell anything",
        ),
        "mocap": (not has_truth(recording), "motion capture, to mirror the drive and score observers"),
        "sightings": (
            not recording.has("sightings", "range"),
            "landmark sightings, or observers can only reckon",
        ),
    }
    return [
        {"signal": signal, "rate_hz": None, "message": f"Log {words}."}
        for signal, (is_missing, words) in missing.items()
        if is_missing
    ]
