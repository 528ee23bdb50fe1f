"""Calibrating odometry from a CSV file or from a recorded run."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...models.core.errors import InputError
from ...models.core.signals import Recording
from ...models.ensemble.driving.drive_log import drive_log
from ...models.ensemble.driving.odometry_fit import BLOCK_TICKS, Evidence, fit_odometry
from ...models.ensemble.driving.recorded import NO_TRUTH, check_streams, has_truth
from ...models.ensemble.driving.travel import Tally, Track, travel_of
from ..drive_faults import FAULTS, odometry_faults
from .drive_blocks import Blocks
from .drive_gyro import measure_gyro
from .findings import Findings
from .wheel_files import DriveFile
from .wheels import measure_wheels

METHOD_WITHOUT_WHEELS = "robust least squares on 0.5 s blocks of odometry against motion capture"
NO_WHEELS = (
    "It holds speeds, and no wheel angles, so radii and track width cannot be told. These are the errors of "
    "its odometry as logged; correct them where it is worked out."
)


def measure_file(
    found: Findings,
    path: Path,
    columns: Mapping[str, str],
    units: Mapping[str, str],
    ticks_per_turn: float | None,
    track_guess_m: float | None,
) -> float | None:
    """Gives the ticks a turn, if the wheels were in ticks."""
    file = DriveFile(path, columns, units, ticks_per_turn)
    blocks = Blocks.along(file.wheels, file.track)
    gyro = file.gyro(blocks)
    found.notes += file.notes()
    measure_wheels(found, file.wheels, blocks, track_guess_m)
    if gyro is not None:
        measure_gyro(found, gyro, blocks)
    return ticks_per_turn if file.counts_ticks else None


def measure_recording(found: Findings, recording: Recording, track_guess_m: float | None) -> None:
    check_streams(recording)
    if not has_truth(recording):
        raise InputError(NO_TRUTH)
    odometry, track = recording.streams["odometry"], Track.of_stream(recording.streams["mocap"])
    if "wheel_angle" in odometry:
        wheels = Tally.of_steps(odometry.time_s, np.diff(odometry["wheel_angle"], axis=0))
        blocks = Blocks.along(wheels, track)
        measure_wheels(found, wheels, blocks, track_guess_m)
    else:
        blocks = Blocks.along(travel_of(odometry), track)
        model = fit_odometry([Evidence(drive_log(recording), "odometry-driven")], BLOCK_TICKS)
        found.values += [each for each in odometry_faults(model) if each.key in FAULTS]
        found.warnings.append(NO_WHEELS)
    if "gyro" in odometry:
        measure_gyro(found, Tally.of_rates(odometry.time_s, odometry["gyro"][:, None], held=False), blocks)
