"""Calibrating from a bench: a thrust stand, a pendulum, a scale and a ruler, or a vehicle at rest.

Each function returns the same shape, and with `vehicle` updates that file: see `finish_calibration`.
`columns` and `units` say what a file's header leaves open, as in `units={"thrust": "gf"}`. A typed
measurement is a number in SI, text such as "820+-2g", or a list of repeated readings.
"""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path

from ...calibration.bench.geometry import measure_geometry
from ...calibration.bench.inertia import AXES, AXIS_WORDS, Rig, inertia_from_file, inertia_from_periods
from ...calibration.bench.stand_files import lag_from_file, thrust_from_file
from ...calibration.bench.table import naming
from ...calibration.bench.typed import Typed
from ...models.core.errors import InputError
from ...models.core.toml_files import read_toml
from ...models.quadrotor.vehicle_file import Vehicle
from .arguments import Json, PathLike, one_of
from .common.calibrating import check_destinations, finish_calibration

ByRole = Mapping[str, str] | None


def calibrate_thrust(
    file: PathLike,
    *,
    columns: ByRole = None,
    units: ByRole = None,
    command_range: tuple[float, float] | None = None,
    rotors: int | None = None,
    pole_pairs: int | None = None,
    vehicle: PathLike | None = None,
    save_as: PathLike | None = None,
    out: PathLike | None = None,
) -> Json:
    """One rotor's thrust and torque coefficients, top speed and speed map, from a stand's CSV file."""
    _check_count("--rotors", rotors, 8)
    _check_count("--pole-pairs", pole_pairs, 50)
    if command_range and not -math.inf < command_range[0] < command_range[1] < math.inf:
        raise InputError(
            "--command-range is the command when stopped, and then the higher one at full power."
        )
    result = thrust_from_file(Path(file), columns or {}, units or {}, command_range, rotors, pole_pairs)
    return finish_calibration(result, vehicle=vehicle, save_as=save_as, out=out)


def calibrate_lag(
    file: PathLike,
    *,
    columns: ByRole = None,
    units: ByRole = None,
    vehicle: PathLike | None = None,
    save_as: PathLike | None = None,
    out: PathLike | None = None,
) -> Json:
    """Spin-up and spin-down time constants and dead times, from steps in a stand's CSV file."""
    result = lag_from_file(Path(file), columns or {}, units or {})
    return finish_calibration(result, vehicle=vehicle, save_as=save_as, out=out)


def calibrate_inertia(
    file: PathLike | None = None,
    *,
    period: Typed | None = None,
    swings: int = 1,
    axis: str | None = None,
    mass: Typed | None = None,
    length: Typed | None = None,
    spacing: Typed | None = None,
    pivot_distance: Typed | None = None,
    columns: ByRole = None,
    units: ByRole = None,
    vehicle: PathLike | None = None,
    save_as: PathLike | None = None,
    out: PathLike | None = None,
) -> Json:
    """The inertia about one axis, from a pendulum's recorded swing or from the typed time of `swings`."""
    if (file is None) == (period is None):
        raise InputError("give a file with the recorded swing, or else --period.")
    _check_count("--swings", swings, 1000)
    if axis is not None:
        axis = one_of("--axis", AXIS_WORDS.get(axis.strip().lower(), axis), AXES)
    destination = check_destinations(vehicle=vehicle, save_as=save_as, out=out)
    notes = []
    if mass is None:
        if destination is None or destination.original is None:
            raise InputError("the mass that swings is not known. Give --mass, or --vehicle.")
        described = read_toml(destination.original, Vehicle)
        weighed = described.measurement("mass_kg")
        mass = f"{weighed.value}+-{(weighed.high - weighed.low) / 2}" if weighed else described.mass_kg
        notes.append(f"The mass is the vehicle file's, {described.mass_kg:g} kg.")
    rig = Rig(mass, length, spacing, pivot_distance)
    if file is not None:
        result = inertia_from_file(rig, axis, Path(file), columns or {}, units or {})
    else:
        result = inertia_from_periods(rig, axis, period or 0, swings)
    result = dataclasses.replace(result, notes=[*notes, *result.notes])
    return finish_calibration(result, vehicle=vehicle, save_as=save_as, out=out)


def calibrate_geometry(
    *,
    mass: Typed | None = None,
    arm: Typed | None = None,
    diagonal: Typed | None = None,
    vehicle: PathLike | None = None,
    save_as: PathLike | None = None,
    out: PathLike | None = None,
) -> Json:
    """Mass and arm length. With both, `vehicle` may name a new file."""
    result = measure_geometry(mass, arm, diagonal)
    destination = check_destinations(vehicle=vehicle, save_as=save_as, out=out, may_start=True)
    if destination and destination.original is None and len(result.values) < 2:
        raise InputError(f"{vehicle}: not there yet. To start it, give --mass, and --arm or --diagonal.")
    return finish_calibration(result, vehicle=vehicle, save_as=save_as, out=out, may_start=True)


def calibrate_imu(
    source: PathLike,
    *,
    level: bool = False,
    columns: PathLike | None = None,
    store: PathLike | None = None,
    vehicle: PathLike | None = None,
    save_as: PathLike | None = None,
    out: PathLike | None = None,
) -> Json:
    """The IMU's bias and noise at rest, from a flight log or a run. Here `columns` is a column map's file."""
    from ...calibration.bench.imu import measure_imu
    from ...logs.importers.formats import read_log
    from ...logs.store import Store

    path = Path(source)
    if path.exists() or path.suffix or len(path.parts) > 1:
        recording = read_log(path, Path(columns) if columns else None).recording
        name, emulated = path.name, False
    else:
        opened = Store(store)
        run = opened.read(opened.resolve(str(source)), ["imu", "motors"])
        recording, name = run.recording, run.id
        emulated = bool(run.attributes.get("emulated")) or run.attributes["kind"] in ("simulated", "mirror")
    with naming(source):
        result = dataclasses.replace(measure_imu(recording, name, level), emulated=emulated)
    return finish_calibration(result, vehicle=vehicle, save_as=save_as, out=out)


def _check_count(option: str, count: int | None, most: int) -> None:
    if count is not None and not 1 <= count <= most:
        raise InputError(f"{option} is {count}. Give a whole number from 1 to {most}.")
