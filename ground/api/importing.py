"""Logs into the store."""

import functools
from pathlib import Path

from ...logs.importers import ImportedLog, read_log
from ...logs.importers.formats import is_collection
from ...logs.importers.onboard import join_log
from ...logs.store import Store, run_id
from ...logs.store.archive import is_archive, take_in_archive
from ...logs.store.faster_streams import FASTER_STREAMS, STANDS_IN
from ...logs.store.nodes import plain_json
from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from ...models.core.signals import Recording
from ...models.vehicles import AnyVehicle, load_any_vehicle
from ..jobs.job import Job
from .arguments import Json, PathLike
from .common.folders import each_log_in, folder_result


def vehicle_attributes(vehicle: AnyVehicle | None, platform: str = "quadrotor") -> Json:
    """`platform` is for a run with no vehicle file."""
    return {
        "platform": vehicle.PLATFORM if vehicle else platform,
        "vehicle_id": vehicle.name if vehicle else None,
        "vehicle": vehicle.model_dump(mode="json", exclude_none=True) if vehicle else None,
    }


def import_log(
    file: PathLike,
    *,
    into: str | None = None,
    vehicle: PathLike | None = None,
    columns: PathLike | None = None,
    store: PathLike | None = None,
    progress: Progress = quietly,
) -> Json:
    """Put a log into the store. The same file with the same settings gives the same run.

    With `into`, the log joins that run of the same flight. A zip file from `export_run` gives back its runs.
    A folder gives `imported`, a result for each log in it, and `skipped`, those that could not be read.
    So does a file that several robots of a dataset share. If there is just one log, its own keys come too.
    """
    path, column_map, opened = Path(file), Path(columns) if columns else None, Store(store)
    if into is not None:
        if vehicle:
            raise InputError(
                "--into adds to a run, whose vehicle stays. Give --vehicle to `analyze` instead."
            )
        return _join(path, column_map, opened, opened.resolve(into))
    described = load_any_vehicle(vehicle) if vehicle else None
    if is_collection(path):
        return _import_folder(path, column_map, described, opened, progress)
    if is_archive(path):
        if vehicle or columns:
            raise InputError(f"{path}: an exported run is taken as it is. Leave out --vehicle and --columns.")
        run, *related = take_in_archive(path, opened)
        return _summary(run.id, "mirrorrig-zip", run.recording) | {"related": [each.id for each in related]}
    return store_log(read_log(path, column_map), described, opened)


def check_vehicle(log: ImportedLog, vehicle: AnyVehicle | None) -> None:
    if vehicle is not None and log.platform != vehicle.PLATFORM:
        raise InputError(
            f"{log.source['file']}: a {log.platform}'s log, but {vehicle.name} is a {vehicle.PLATFORM}. "
            "Give another --vehicle, or none."
        )


def store_log(log: ImportedLog, vehicle: AnyVehicle | None, opened: Store) -> Json:
    check_vehicle(log, vehicle)
    described = vehicle_attributes(vehicle, log.platform)
    contents = {key: value for key, value in log.source.items() if key != "file"}
    run = run_id(Path(log.source["file"]).stem, contents, described)
    run = opened.with_same_hash(run) or run  # a renamed file is still the same run
    opened.write(
        run,
        {"kind": "imported", "parent": None, "emulated": False, "source": log.source} | described,
        log.recording,
    )
    told = {
        key: log.source[key]
        for key in ("firmware", "airframe", "airborne_s", "sightings")
        if key in log.source
    }
    return _summary(run, log.format, log.recording) | plain_json(told)


def _summary(run: str, log_format: str, recording: Recording) -> Json:
    return {
        "run": run,
        "duration_s": recording.duration_s,
        "format": log_format,
        "streams": {name: sorted(stream.signals) for name, stream in recording.streams.items()},
        "notes": list(recording.notes),
    }


def _import_folder(
    folder: Path, column_map: Path | None, vehicle: AnyVehicle | None, opened: Store, progress: Progress
) -> Json:
    def one(path: Path, columns: Path | None) -> Json:
        return store_log(read_log(path, columns), vehicle, opened)

    def is_there(told: Json) -> bool:
        return told["run"] in opened

    with Job(["import", opened.path.absolute(), vehicle]) as job:
        mapped = functools.partial(
            job.map,
            doing="Importing",
            progress=progress,
            apart=False,
            still_holds=is_there,
        )
        imported, skipped = each_log_in(folder, column_map, one, mapped)
    return folder_result("imported", imported, skipped)


def _join(path: Path, column_map: Path | None, opened: Store, run: str) -> Json:
    log = read_log(path, column_map)
    if (log.platform, opened.attributes(run)["platform"]) != ("quadrotor",) * 2:
        raise InputError(f"{path}: --into joins two records of one flight, and no rover's. Leave it out.")
    try:
        alignment, streams, notes = join_log(opened, run, log)
    except InputError as error:
        raise InputError(f"{path}, into {run}: {error}") from None
    own_notes = [f"In the log's own time: {note}" for note in log.recording.notes]
    return _summary(run, log.format, Recording(streams, (*notes, *own_notes))) | {
        "duration_s": opened.attributes(run)["duration_s"],
        "clock": next(iter(streams.values())).attributes["clock"],
        "log_starts_at_s": -alignment.offset_s / alignment.rate,
        "likeness": alignment.likeness,
        FASTER_STREAMS: [name for name, stream in streams.items() if stream.attributes[STANDS_IN]],
    }
