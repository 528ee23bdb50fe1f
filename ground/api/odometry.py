"""Calibrating a rover's odometry."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from ...calibration.bench.findings import Findings, around
from ...calibration.bench.odometry import METHOD_WITHOUT_WHEELS, measure_file, measure_recording
from ...calibration.bench.table import naming
from ...calibration.bench.wheels import METHOD
from ...logs.importers import read_log
from ...logs.importers.formats import find_logs
from ...logs.importers.mrclam_files import is_mrclam
from ...logs.store import Store
from ...models.core.errors import InputError
from ...models.core.toml_files import read_toml
from ...models.rover.vehicle_file import Rover
from .arguments import Json, PathLike
from .common.calibrating import check_destinations, finish_calibration
from .stored.open_run import recorded_id
from .stored.rover_run import ROVERS_ALONE

MEASURED_KEYS = ("wheel_radius_m", "track_width_m", "gyro_bias_rad_s")


def calibrate_odometry(
    source: PathLike,
    *,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    ticks_per_turn: float | None = None,
    vehicle: PathLike | None = None,
    save_as: PathLike | None = None,
    out: PathLike | None = None,
    store: PathLike | None = None,
) -> Json:
    """Wheel radii, track width and gyro bias, from a run with motion capture or from a CSV file.

    `untold` lists what the drive cannot tell; its key is None, and the vehicle file keeps what it had.
    `vehicle` may name a new file.
    """
    if ticks_per_turn is not None and not 1 <= ticks_per_turn <= 1e7:
        raise InputError(f"--ticks-per-turn is {ticks_per_turn:g}. Give the count for one turn of a wheel.")
    path, found, run = Path(source).expanduser(), Findings(), None
    if not (path.exists() or path.suffix or len(path.parts) > 1):
        opened = Store(store)
        run = opened.read(
            recorded_id(opened, str(source), Rover.PLATFORM, ROVERS_ALONE), ["odometry", "mocap"]
        )
    emulated = run is not None and (bool(run.attributes["emulated"]) or run.attributes["kind"] == "simulated")
    files = {"vehicle": vehicle, "save_as": save_as, "out": out}
    destination = check_destinations(**files, emulated=emulated, may_start=True, kind=Rover)
    before = read_toml(destination.original, Rover) if destination and destination.original else None
    track_m = before.track_width_m if before else None

    if path.is_dir() and len(logs := find_logs(path)) == 1:
        path = logs[0]
    if run is None and not is_mrclam(path):
        ticks_per_turn = ticks_per_turn or (before.ticks_per_turn if before else None)
        with naming(source):
            ticks_per_turn = measure_file(found, path, columns or {}, units or {}, ticks_per_turn, track_m)
    else:
        if columns or units or ticks_per_turn:
            raise InputError(
                f"{source}: --column, --unit and --ticks-per-turn are for CSV files. Leave them out."
            )
        recording = run.recording if run else read_log(path).recording
        ticks_per_turn = (run.attributes.get("vehicle") or {}).get("ticks_per_turn") if run else None
        with naming(source):
            measure_recording(found, recording, track_m)

    told = {each.key for each in found.values}
    untold = [key for key in MEASURED_KEYS if key not in told]
    if not told:
        raise InputError(f"{source}: {' '.join(found.warnings)}")
    if destination and destination.original is None and set(untold) & set(MEASURED_KEYS[:2]):
        raise InputError(f"{source}: {vehicle} cannot be started from it. {' '.join(found.warnings)}")
    if "wheel_radius_m" in told and ticks_per_turn and ticks_per_turn != (before and before.ticks_per_turn):
        # The radii hold only with the count that they were measured by.
        found.values.append(around("ticks_per_turn", "Ticks a turn, as given", "", ticks_per_turn, 0))
    found.details |= dict.fromkeys(untold) | {"untold": untold} | ({"run": run.id} if run else {})
    result = found.calibration(
        "odometry", METHOD_WITHOUT_WHEELS if "speed_gain" in told else METHOD, run.id if run else path.name
    )
    return finish_calibration(
        dataclasses.replace(result, emulated=emulated), **files, may_start=True, kind=Rover
    )
