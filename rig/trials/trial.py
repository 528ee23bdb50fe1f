"""Trial files: what to fly, how, and what to do to the vehicle on the way."""

import contextlib
import itertools
import math
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from ...models.core import references
from ...models.core.errors import InputError
from ...models.core.events import QUADROTOR_KINDS, ROVER_KINDS, Event
from ...models.core.references import Reference
from ...models.core.toml_files import AnyCase, Table, describe_invalid, find_file, read_toml
from ...models.ensemble.tuning.gains import GAIN_SETS
from ...models.quadrotor.settings import OuterGains
from . import bundled

BUNDLED = Path(bundled.__file__).parent
MOST_FLIGHTS = 1000
LOWEST_PATH_M = 0.25
SMALLEST_PATH_M = 0.2
HARMLESS_EVENTS = ("payload", "note", "wind", "push", "outage")
ROVER_SHAPES = ("lemniscate", "excitation")
EMULATED_EVENTS = {"line_noise", "reset_board"}
OBSERVER_KEY = "rover.observer"
FLIGHT_KEYS = {"control", "inner_loop", "gain_set", "gains", "tuning"}


class Shape(Table):
    shape: Annotated[Literal["hover", "steps", "lemniscate", "excitation"], AnyCase] = "hover"
    duration_s: float = Field(default=10.0, ge=0.5, le=1800)
    speed_m_s: float = Field(default=1.0, gt=0, le=3.0)  # the lemniscate's peak
    size_m: float = Field(default=0.4, gt=0, le=2)  # of each step

    def path(self) -> Reference:
        return references.by_name(self.shape, self.duration_s, self.speed_m_s, self.size_m)


class Gains(Table):
    """Of the outer loop. What is left out comes from the trial's `gain_set`."""

    lateral_frequency_rad_s: float | None = Field(default=None, ge=0.3, le=10)
    lateral_damping: float | None = Field(default=None, ge=0.2, le=2)
    vertical_frequency_rad_s: float | None = Field(default=None, ge=0.3, le=12)
    vertical_damping: float | None = Field(default=None, ge=0.2, le=2)
    tilt_time_constant_s: float | None = Field(default=None, ge=0.04, le=1)
    yaw_time_constant_s: float | None = Field(default=None, ge=0.05, le=3)
    vertical_integral: float | None = Field(default=None, ge=0, le=50)

    @classmethod
    def of(cls, gains: OuterGains) -> "Gains":
        """To three figures."""
        values = [float(f"{value:.3g}") for value in gains.matrix()[0]]
        return cls(**dict(zip(cls.model_fields, values, strict=True)))

    def outer_gains(self, others: OuterGains = GAIN_SETS["default"]) -> OuterGains:
        given = self.model_dump(exclude_none=True)
        return others.replace(
            **{key.removesuffix("_rad_s").removesuffix("_s"): value for key, value in given.items()}
        )


class Driving(Table):
    """What only a rover reads. Lengths and the speed that are left out scale with the path."""

    observer: str = Field(default="AEKF", min_length=1, max_length=1000)  # a name, or a user's own file
    size_m: float | None = Field(default=None, ge=SMALLEST_PATH_M, le=100)  # half the lemniscate's length
    room_share: float = Field(default=1.0, ge=0.1, le=1)  # of the largest size that fits
    speed_m_s: float | None = Field(default=None, ge=0.02, le=3)
    landmarks: int = Field(default=6, ge=0, le=8)  # of the study's eight, where the lab has no map
    sensor_range_m: float | None = Field(default=None, gt=0, le=1000)  # of sightings made from motion capture
    range_noise_m: float | None = Field(default=None, gt=0, le=10)
    bearing_noise_rad: float = Field(default=0.06, gt=0, le=1)


class Trial(Table):
    """Events count their time from the start of the reference."""

    format_version: int = Field(default=1, le=1)
    name: str = Field(default="", max_length=200)
    notes: str = Field(default="", max_length=10_000)
    control: Annotated[Literal["rates", "position"], AnyCase] = "rates"
    inner_loop: Annotated[Literal["stock", "learned"], AnyCase] = "stock"
    height_m: float = Field(default=1.0, ge=0.3, le=30)
    reference: Shape = Shape()
    gain_set: Annotated[Literal["default", "naive", "baseline", "tuned"], AnyCase] = "default"
    gains: Gains = Gains()
    tuning: Annotated[Literal["off", "online"], AnyCase] = "off"
    rover: Driving | None = None
    events: tuple[Event, ...] = Field(default=(), max_length=1000)
    repeats: int = Field(default=1, ge=1)
    sweep: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.inner_loop == "learned" and self.control == "position":
            raise ValueError('the learned inner loop takes thrust and rates; set control = "rates"')
        if self.tunes_online and self.control == "position":
            raise ValueError('only our own outer loop can be tuned; set control = "rates"')
        if late := [event for event in self.events if event.at_s >= self.reference.duration_s]:
            raise ValueError(
                f"a {late[0].kind} event at {late[0].at_s:g} s comes after the reference ends; move it"
            )
        if self.reference.shape in ("lemniscate", "excitation") and self.height_m < LOWEST_PATH_M + 0.25:
            raise ValueError(
                f"the {self.reference.shape} dips by up to 0.25 m; raise height_m to 0.5 or more"
            )
        return self

    def refusal(self, platform: str) -> str:
        """Why a vehicle of this platform cannot do it, with the fix; else empty."""
        others = QUADROTOR_KINDS if platform == "rover" else ROVER_KINDS
        if foreign := [event.kind for event in self.events if event.kind in others]:
            return (
                f"its {foreign[0]} event means nothing to a {platform}. Remove it, or choose another trial."
            )
        if platform != "rover":
            drives = self.rover or any(key.lower().startswith("rover") for key in self.swept)
            fix = "Leave that out, or choose another trial."
            return f"a {platform} takes no observer, nor any other [rover] setting. {fix}" if drives else ""
        if self.reference.shape not in ROVER_SHAPES:
            return f"a rover cannot do the shape {self.reference.shape}. Drive lemniscate or odometry."
        if foreign := sorted(self.model_dump(include=FLIGHT_KEYS, exclude_defaults=True)):
            return f"{foreign[0]} is for flight, and a rover steers by pure pursuit. Remove it."
        return ""

    def check_suits(self, platform: str) -> None:
        if refusal := self.refusal(platform):
            raise InputError(f"trial {self.name}: {refusal}")

    @property
    def driving(self) -> Driving:
        return self.rover or Driving()

    def outer_gains(self) -> OuterGains:
        """Those that the flight starts with."""
        return self.gains.outer_gains(GAIN_SETS[self.gain_set])

    @property
    def tunes_online(self) -> bool:
        return self.tuning == "online" or self.gain_set == "tuned"

    @property
    def faults(self) -> set[str]:
        """The kinds of event that a real vehicle gets only if each is confirmed by name."""
        return {event.kind for event in self.events} - set(HARMLESS_EVENTS)

    @property
    def swept(self) -> dict[str, Any]:
        return _dotted(self.sweep)

    def with_values(self, values: Mapping[str, Any]) -> "Trial":
        """Change values by their dotted keys, such as `reference.speed_m_s` or `events.0.fraction`."""
        changed = self.model_dump(mode="json", exclude_none=True)
        for key, value in values.items():
            *parents, last = key.strip().lower().split(".")
            if parents == ["rover"]:  # absent unless it is set, so that a flight's record does not hold it
                changed.setdefault("rover", {})
            try:
                table: Any = changed
                for parent in parents:
                    step: Any = int(parent) if parent.isdigit() else parent
                    table = table[step]
                table[last] = value
            except (KeyError, IndexError, ValueError, TypeError):
                raise InputError(
                    f"trial {self.name}: it has no '{key}'. Write a key such as reference.speed_m_s."
                ) from None
        try:
            return Trial.model_validate(changed)
        except ValidationError as error:
            given = "; ".join(f"{key}={value}" for key, value in values.items() if value != {})
            raise InputError(f"trial {self.name}, with {given}: {describe_invalid(error)}") from None

    def flights(self) -> list[tuple["Trial", dict[str, Any]]]:
        """Each flight with its swept values. Repeats go round the sweep, so that drift spreads evenly."""
        swept = self.swept
        for key, values in swept.items():
            if (
                not isinstance(values, list)
                or not values
                or key.split(".")[0].lower() in ("repeats", "sweep")
            ):
                raise InputError(
                    f"trial {self.name}: sweep.{key} must be a setting with a list of values, such as [1, 2]."
                )
        if (count := self.repeats * math.prod(map(len, swept.values()))) > MOST_FLIGHTS:
            raise InputError(
                f"trial {self.name}: {count} flights, and the limit is {MOST_FLIGHTS}. Split it."
            )
        single = self.model_copy(update={"sweep": {}, "repeats": 1})
        points = [dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values())]
        return [(single.with_values(point), point) for point in points] * self.repeats


def _dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads an unquoted dotted key as nested tables."""
    flat = {}
    for key, value in table.items():
        flat |= _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def parse_values(typed: Sequence[str]) -> dict[str, Any]:
    """From `KEY=VALUE` options. A value that is not TOML is a word."""
    values = {}
    for each in typed:
        key, equals, value = each.partition("=")
        if not equals:
            raise InputError(f"'{each}' sets nothing. Write KEY=VALUE, such as reference.speed_m_s=1.5.")
        try:
            values[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            values[key] = value.strip()
    return values


def load_trial(name_or_path: str | Path) -> Trial:
    path = find_file(name_or_path, BUNDLED, "trial")
    trial = read_toml(path, Trial)
    trial = trial if trial.name else trial.model_copy(update={"name": path.stem})
    return _with_observers_beside(trial, path.parent)


def _with_observers_beside(trial: Trial, folder: Path) -> Trial:
    """An observer's file is sought beside the trial first, and then in the working folder."""

    def found(named: Any) -> Any:
        with contextlib.suppress(OSError):  # such as a name that is too long
            if isinstance(named, str) and "." in named and (folder / named.partition(":")[0]).is_file():
                return str((folder / named).absolute())
        return named

    if trial.rover:
        trial = trial.with_values({OBSERVER_KEY: found(trial.rover.observer)})
    if isinstance(observers := trial.swept.get(OBSERVER_KEY), list):
        trial = trial.model_copy(update={"sweep": trial.swept | {OBSERVER_KEY: list(map(found, observers))}})
    return trial
