"""Vehicle files of any platform."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import RootModel

from .core.toml_files import bundled_names, plain_key, read_toml
from .core.vehicle_files import platform_named
from .quadrotor.vehicle_file import Vehicle
from .rover.vehicle_file import Rover

AnyVehicle = Vehicle | Rover
VEHICLE_FILES: dict[str, type[AnyVehicle]] = {each.PLATFORM: each for each in (Vehicle, Rover)}


def load_any_vehicle(name_or_path: str | Path) -> AnyVehicle:
    """Read a vehicle file, or a bundled vehicle by name. Its `PLATFORM` says what it is."""
    path = Path(name_or_path).expanduser()
    if path.is_file():
        return _kind(read_toml(path, RootModel[dict[str, Any]]).root).load(path)
    name = str(name_or_path).strip().lower()
    return next(
        (each for each in VEHICLE_FILES.values() if name in bundled_names(each.BUNDLED)), Vehicle
    ).load(name_or_path)


def stored_vehicle(table: Mapping[str, Any]) -> AnyVehicle:
    """The vehicle that a run's attribute `vehicle` holds."""
    return _kind(table).model_validate(dict(table))


def _kind(table: Mapping[str, Any]) -> type[AnyVehicle]:
    """The platform that the table names, or else the one that knows most of its keys."""
    keys = {plain_key(key) for key in table}
    likeliest = max(VEHICLE_FILES.values(), key=lambda each: len(keys & set(each.model_fields)))
    return VEHICLE_FILES.get(platform_named(table) or "", likeliest)
