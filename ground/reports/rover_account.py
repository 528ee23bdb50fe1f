"""A drive's own part of its report: its odometry in words, its path, and the observers replayed on it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...calibration.drive_faults import steering_observer
from ...calibration.flight.findings import Finding, figure
from ...calibration.result import Value
from ...logs.store import Run
from ...models.ensemble.driving.drive_log import DriveLog
from ...models.ensemble.driving.observer_scores import DriveScores
from ...models.ensemble.driving.recorded import RecordedDrive
from ...models.rover.vehicle_file import Rover
from .contents import Account, Comparison
from .exhibits import Cell, Estimate, Figure, Panel, Series, Table
from .figures import TIME, path_lines
from .names import run_in_words

MOST_POINTS = 2000
LEAST_DRAWN_ERROR_M = 0.001


class Replays(NamedTuple):
    drive: RecordedDrive
    scores: Mapping[str, DriveScores]  # best first
    table: Table
    left_out: Sequence[str]


def rover_account(
    run: Run,
    vehicle: Rover | None,
    log: DriveLog,
    comparisons: Sequence[Comparison],
    faults: Sequence[Value],
    replays: Replays | None,
    tracked: Mapping[str, Any],
    findings: Sequence[Finding],
    skipped: Sequence[str],
) -> Account:
    tables = {"odometry": _faults_table(run, faults)} if faults else {}
    figures = [_path_figure(run, log, comparisons, replays)]
    if replays:
        tables["observers"] = replays.table
        figures.append(Figure("observers", "Position error in replay.", [error_panel("Replay", replays)], 1))
        diverged = {name: each.fault for name, each in replays.scores.items() if each.fault}
        findings = [
            *findings,
            *(Finding("observer_diverged", f"{why}.", {"observer": name}) for name, why in diverged.items()),
        ]
    return Account(
        "rover_report.html",
        {"vehicle": vehicle, "tables": tables, "unsuited": replays.left_out if replays else ()},
        " ".join(_in_words(run, vehicle, faults, replays, tracked)),
        findings,
        figures,
        list(tables.values()),
        skipped,
    )


def _in_words(
    run: Run,
    vehicle: Rover | None,
    faults: Sequence[Value],
    replays: Replays | None,
    tracked: Mapping[str, Any],
) -> list[str]:
    said = [f"Read as {vehicle.name}." if vehicle else "A rover with no vehicle file."]
    if (error_m := tracked["position_rmse_m"]) is not None and (observer := steering_observer(run)):
        against = "" if tracked["scored_against"] == "mocap" else ", by its own estimate"
        said.append(f"Steered by {observer}, it kept {figure(100 * error_m)} cm RMS from the path{against}.")
    if by_key := {each.key: each.value for each in faults}:
        said.append(
            f"It covers {by_key['speed_gain']:.0%} of the distance that its odometry gives, and turns "
            f"{by_key['turn_gain']:.0%} as far."
        )
    if replays:
        best = next(iter(replays.scores))
        rivals = ", ".join(
            f"{name} {each.position_rmse_m:.3g} m"
            for name, each in replays.scores.items()
            if name in {"EKF", "DR"} - {best}
        )
        said.append(
            f"In replay {best} locates it best, to {replays.scores[best].position_rmse_m:.3g} m RMS "
            f"({rivals})."
        )
    return said


def _faults_table(run: Run, faults: Sequence[Value]) -> Table:
    rows: list[list[Cell]] = [
        [
            each.title,
            each.unit,
            Estimate(each.value, each.low, each.high) if each.high > each.low else each.value,
        ]
        for each in faults
    ]
    caption = f"The odometry of {run_in_words(run)} against motion capture, with 90% intervals."
    return Table("odometry", caption, ["", "Units", "Fitted to all of it"], rows)


def _path_figure(
    run: Run, log: DriveLog, comparisons: Sequence[Comparison], replays: Replays | None
) -> Figure:
    recording = run.recording
    lines = [(name, places, look) for name, _, places, look in path_lines(run, log, "driven", comparisons)]
    if recording.has("state", "position"):
        places = recording.streams["state"]["position"]
        lines.append(
            ("the estimate that steered", places[:: len(places) // MOST_POINTS + 1], {"colour": "hold"})
        )
    elif replays:
        name, scores = next(iter(replays.scores.items()))
        places = scores.estimates[:: len(scores.estimates) // MOST_POINTS + 1]
        lines.append((f"{name}, replayed", places, {"colour": "hold"}))
    if recording.has("sightings", "landmark_position"):
        places = recording.streams["sightings"]["landmark_position"]
        lines.append(("landmarks", places, {"style": "points", "colour": "nominal"}))
    series = [
        Series(name, *places.T[:2], **look) for name, places, look in lines if np.isfinite(places).any()
    ]
    panel = Panel("From above", "x, m", "y, m", series, equal_scales=True)
    return Figure("path", "The path.", [panel], columns=1, row_height_px=520)


def error_panel(title: str, replays: Replays) -> Panel:
    drive = replays.drive
    shown = slice(None, None, len(drive.time_s) // MOST_POINTS + 1)
    truth = drive.drives.truth[shown, 0, :2]
    series = [
        Series(
            name,
            drive.time_s[shown],
            np.hypot(*(each.estimates[shown, :2] - truth).T).clip(LEAST_DRAWN_ERROR_M),
        )
        for name, each in replays.scores.items()
    ]
    return Panel(title, TIME, "position error, m", series, log_y=True)
