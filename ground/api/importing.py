"""Logs into the store."""

from pathlib import Path

from ...logs.importers import ImportedLog, read_log
from ...logs.store import Store, run_id
from ...models.quadrotor.vehicle_file import Vehicle, load_vehicle
from .arguments import Json, PathLike


def vehicle_attributes(vehicle: Vehicle | None) -> Json:
    return {
        "platform": "quadrotor",
        "vehicle_id": vehicle.name if vehicle else None,
        "vehicle": vehicle.model_dump(mode="json", exclude_none=True) if vehicle else None,
    }


def import_log(
    file: PathLike,
    *,
    vehicle: PathLike | None = None,
    columns: PathLike | None = None,
    store: PathLike | None = None,
) -> Json:
    """Put a flight log into the store. The same file with the same settings gives the same run."""
    described = load_vehicle(vehicle) if vehicle else None
    return store_log(read_log(Path(file), Path(columns) if columns else None), described, Store(store))


def store_log(log: ImportedLog, vehicle: Vehicle | None, opened: Store) -> Json:
    described, contents = (
        vehicle_attributes(vehicle),
        {key: value for key, value in log.source.items() if key != "file"},
    )
    run = run_id(Path(log.source["file"]).stem, contents, described)
    run = opened.with_same_hash(run) or run  # a renamed file is still the same flight
    opened.write(
        run,
        {"kind": "imported", "parent": None, "emulated": False, "source": log.source} | described,
        log.recording,
    )
    streams = {name: sorted(stream.signals) for name, stream in log.recording.streams.items()}
    return {
        "run": run,
        "duration_s": log.recording.duration_s,
        "format": log.format,
        "streams": streams,
        "notes": list(log.recording.notes),
    }
