"""What the vehicle files of every platform share: a name, and a history of measurements."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from .toml_files import Table, find_file, plain_key, read_toml

FORMAT_VERSION = 1

# A number may stand in quotation marks, but `true` is not 1.
Number = Annotated[float, BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)]
Positive = Annotated[Number, Field(gt=0)]
NotNegative = Annotated[Number, Field(ge=0)]


class Measurement(Table):
    """One entry of a vehicle's history: a measured number, with its 90% interval."""

    key: str
    index: int | None = Field(None, ge=0, le=3)  # the axis or rotor, from 0, where the key holds several
    value: Number
    low: Number
    high: Number
    earlier: Number | None = None  # what the file held before
    waiting: bool = False  # for the key's other components, without which it could not be set
    part: str = ""  # which `calibrate` command
    method: str = ""
    source: str = ""
    date: datetime.date | None = None

    @model_validator(mode="after")
    def _interval_holds_value(self) -> Self:
        if not self.low <= self.value <= self.high:
            raise ValueError(f"the value of {self.key} is not between its low and high; correct them")
        return self


class VehicleFile(Table):
    PLATFORM: ClassVar[str]
    BUNDLED: ClassVar[Path]  # the folder of the platform's bundled files
    MODEL_KEYS: ClassVar[
        Mapping[str, int]
    ]  # the keys that a calibration may set, and how many numbers each holds

    format_version: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    name: str = Field("", max_length=200)
    emulated: bool | None = None  # only such a file takes results from an emulator
    calibrations: tuple[Measurement, ...] = ()  # oldest first

    @model_validator(mode="before")
    @classmethod
    def _check_platform(cls, table: Any) -> Any:
        """This runs before the keys are checked, so another platform's file is named for what it is."""
        if not isinstance(table, dict):
            return table
        if (platform := platform_named(table) or cls.PLATFORM) != cls.PLATFORM:
            raise ValueError(f"its platform is '{platform}'; give the file of a {cls.PLATFORM}")
        return {key: value for key, value in table.items() if plain_key(key) != "platform"}

    @model_serializer(mode="wrap")
    def _without_history(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return self._stored(dump(self))

    def _stored(self, dumped: dict[str, Any]) -> dict[str, Any]:
        """Runs store and hash this. Of the history, only the intervals in force can change a result."""
        dumped.pop("calibrations", None)
        in_force = [
            each.model_dump(include={"key", "index", "value", "low", "high", "part"}, exclude_none=True)
            for key in self.MODEL_KEYS
            for index in (None, 0, 1, 2, 3)
            if (each := self.measurement(key, index))
        ]
        return dumped | ({"calibrations": in_force} if in_force else {})

    @classmethod
    def load(cls, name_or_path: str | Path) -> Self:
        """Read a vehicle file, or a bundled vehicle by name. A file without a name takes its own."""
        path = find_file(name_or_path, cls.BUNDLED, "vehicle")
        vehicle = read_toml(path, cls)
        return vehicle if vehicle.name else vehicle.model_copy(update={"name": path.stem})

    def value(self, key: str, index: int | None = None) -> float | None:
        """The number under one of the model's keys, or one component of it."""
        held = getattr(self, key)
        if isinstance(held, tuple):
            return held[index] if index is not None and index < len(held) else None
        return held if index is None else None

    def measurement(self, key: str, index: int | None = None) -> Measurement | None:
        """The newest measurement of a key, with its 90% interval. None if it was since changed by hand."""
        return next(
            (
                each
                for each in reversed(self.calibrations)
                if (each.key, each.index) == (key, index)
                and (key not in self.MODEL_KEYS or each.value == self.value(key, index))
            ),
            None,
        )


def platform_named(table: Mapping[str, Any]) -> str | None:
    return next(
        (str(value).strip().lower() for key, value in table.items() if plain_key(key) == "platform"), None
    )
