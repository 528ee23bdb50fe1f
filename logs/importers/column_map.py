"""The column map: a TOML file that says what a CSV log's columns hold."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from ...models.core.signals import MOTOR_ORDER
from ...models.core.toml_files import Table, read_toml
from .. import units
from ..motor_numbers import USUAL_NUMBERS

DATE_TIME = "datetime"
_X_FRAME = tuple(place for _, place in sorted(zip(USUAL_NUMBERS, MOTOR_ORDER, strict=True)))
MOTOR_ORDERS = {"crazyflie": MOTOR_ORDER, "px4": _X_FRAME, "ardupilot": _X_FRAME}
UNIT_SPELLINGS = {"μs": "us", "°": "deg", "°/s": "deg/s", "dps": "deg/s", "hz": "rev/s"}


def column_key(name: str) -> str:
    """What is left of a column's name without its case, padding, quotes and kind of word separator."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().strip("\"'#% ").casefold())


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _known_unit(unit: str, known: Collection[str]) -> str:
    spelling = re.sub(r"/s\^?2$|/s/s$", "/s^2", unicodedata.normalize("NFKC", unit).replace(" ", "").lower())
    for name in known:
        if name.lower() == UNIT_SPELLINGS.get(spelling, spelling):
            return name
    raise ValueError(f"'{unit}' is not one of {', '.join(known)}")


AnyCase = BeforeValidator(_lower)
Frame = Annotated[Literal["body", "world"], AnyCase]
Three = Annotated[tuple[str, ...], Field(min_length=3, max_length=3)]
Four = Annotated[tuple[str, ...], Field(min_length=4, max_length=4)]


class MapTable(Table):
    model_config = ConfigDict(defer_build=True)  # a uSD log needs none of these, and they take 15 ms


class Time(MapTable):
    column: str
    unit: str
    format: str | None = None  # strptime's, for date-times that are not ISO 8601

    @field_validator("unit")
    @classmethod
    def _check_unit(cls, unit: str) -> str:
        return _known_unit(unit, [*units.TIME, DATE_TIME])

    @model_validator(mode="after")
    def _check_format(self) -> Self:
        if self.format is not None and self.unit != DATE_TIME:
            raise ValueError(f'a format needs unit = "{DATE_TIME}"')
        return self


class Measured(MapTable):
    SIZES: ClassVar[Mapping[str, float]]
    unit: str

    @field_validator("unit")
    @classmethod
    def _check_unit(cls, unit: str) -> str:
        return _known_unit(unit, cls.SIZES)

    @property
    def scale(self) -> float:
        return self.SIZES[self.unit]


class Scalar(Measured):
    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)


class Vector(Measured):
    columns: Three
    frame: Frame = "world"


class Gyro(Vector):
    SIZES = units.RATE
    frame: Frame = "body"


class Accel(Vector):
    SIZES = units.ACCELERATION
    frame: Frame = "body"


class Velocity(Vector):
    SIZES = units.VELOCITY


class Position(Measured):
    SIZES = units.LENGTH
    columns: Three


class Euler(Measured):
    SIZES = units.ANGLE
    columns: Three  # roll, pitch, yaw
    pitch_negated: bool = False


class Quaternion(MapTable):
    columns: Four
    order: Annotated[Literal["wxyz", "xyzw"], AnyCase]


class Command(MapTable):
    columns: Four
    range: tuple[float, float]  # the values for stopped and for full

    @field_validator("range")
    @classmethod
    def _check_range(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if not 0 < ends[1] - ends[0] < math.inf:
            raise ValueError("give the value for a stopped motor first, then the larger one for full power")
        return ends


class Speed(Measured):
    SIZES = units.RATE
    columns: Four


class Voltage(Scalar):
    SIZES = units.VOLTAGE


class Heading(Scalar):
    SIZES = units.ANGLE


class HeadingRate(Scalar):
    SIZES = units.RATE


Group = Scalar | Vector | Position | Euler | Quaternion | Command | Speed

# table → the stream and signal that it fills
TARGETS = {
    "quaternion": ("state", "attitude"),
    "euler": ("state", "attitude"),
    "position": ("state", "position"),
    "velocity": ("state", "velocity"),
    "gyro": ("imu", "gyro"),
    "accel": ("imu", "accel"),
    "command": ("motors", "command"),
    "speed": ("motors", "speed"),
    "voltage": ("battery", "voltage"),
    "mocap_position": ("mocap", "position"),
    "mocap_quaternion": ("mocap", "attitude"),
    "reference_position": ("reference", "position"),
    "reference_velocity": ("reference", "velocity"),
    "reference_heading": ("reference", "heading"),
    "reference_heading_rate": ("reference", "heading_rate"),
}


class ColumnMap(MapTable):
    world: Annotated[Literal["z-up", "ned"], AnyCase] = "z-up"
    body: Annotated[Literal["flu", "frd"], AnyCase] = "flu"
    motor_order: tuple[str, ...] | None = None
    zero_reference_is_unset: bool = False

    time: Time
    quaternion: Quaternion | None = None
    euler: Euler | None = None
    position: Position | None = None
    velocity: Velocity | None = None
    gyro: Gyro | None = None
    accel: Accel | None = None
    command: Command | None = None
    speed: Speed | None = None
    voltage: Voltage | None = None
    mocap_position: Position | None = None
    mocap_quaternion: Quaternion | None = None
    reference_position: Position | None = None
    reference_velocity: Velocity | None = None
    reference_heading: Heading | None = None
    reference_heading_rate: HeadingRate | None = None

    def groups(self) -> Iterator[tuple[str, Group]]:
        """The tables that are given, attitude first, since others may be turned by it."""
        return ((name, group) for name in TARGETS if (group := getattr(self, name)) is not None)

    @property
    def columns(self) -> list[str]:
        return [self.time.column, *(column for _, group in self.groups() for column in group.columns)]

    @field_validator("motor_order", mode="before")
    @classmethod
    def _check_motor_order(cls, order: Any) -> tuple[str, ...]:
        if isinstance(order, str) and _lower(order) in MOTOR_ORDERS:
            return MOTOR_ORDERS[_lower(order)]
        if isinstance(order, list):
            places = tuple(column_key(str(place)).replace("_", " ") for place in order)
            if sorted(places) == sorted(MOTOR_ORDER):
                return places
        raise ValueError(f"give one of {list(MOTOR_ORDERS)}, or {list(MOTOR_ORDER)} in the columns' order")

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        groups = dict(self.groups())
        if not groups:
            raise ValueError("no signal is mapped; add a table such as [gyro]")
        if self.quaternion and self.euler:
            raise ValueError("[quaternion] and [euler] both give the attitude; keep one")
        if (self.command or self.speed) and self.motor_order is None:
            raise ValueError('motor_order: missing; add it above the first table, as in motor_order = "px4"')
        for name, group in groups.items():
            if needs_turning(group) and not (self.quaternion or self.euler):
                raise ValueError(
                    f"[{name}] cannot change frame without an attitude; add [quaternion] or [euler]"
                )
        # Motion capture may serve as the state too.
        own = [column for name, group in groups.items() if "mocap" not in name for column in group.columns]
        column, uses = Counter([self.time.column, *own]).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"the column '{column}' is used {uses} times; give each value its own")
        return self


def needs_turning(group: Group) -> bool:
    """Whether a vector is logged in the body and kept in the world, or the other way round."""
    return isinstance(group, Vector) and group.frame != type(group).model_fields["frame"].default


def read_column_map(path: Path) -> ColumnMap:
    return read_toml(path, ColumnMap)
