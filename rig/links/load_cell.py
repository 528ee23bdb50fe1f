"""A thrust stand's load cell, which sends one line of delimited numbers for each reading."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from ...logs.units import FORCE, RATE, TORQUE, VOLTAGE, listed_units
from ...models.core.clock import Clock
from ...models.core.toml_files import AnyCase, Table
from .link import Sample
from .mavlink_ports import open_port

STREAM = "load_cell"
LONGEST_LINE_BYTES = 500
NO_LOAD_CELL = "no load cell is named. Describe it under [stand] in the lab file, as in docs/stand.md."
SI_UNITS = {"thrust": "N", "torque": "N m", "speed": "rad/s", "voltage": "V"}  # in the order of a sample


def _spelling(unit: str) -> str:
    return re.sub(r"[\s·⋅*.-]", "", unit.lower())


_SIZES = {"thrust": FORCE, "torque": TORQUE, "speed": RATE, "voltage": VOLTAGE}


class LoadCellSettings(Table):
    """The lab file's `[stand]`. A column with any other name than those of `SI_UNITS` is passed over."""

    port: str = Field(min_length=1)
    baud: int = Field(default=115200, gt=0, le=10_000_000)
    delimiter: str = Field(default=",", min_length=1, max_length=3)
    columns: tuple[Annotated[str, AnyCase], ...] = Field(max_length=40)
    units: dict[Annotated[str, AnyCase], str]
    capacity_n: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _says_what_each_number_is(self) -> Self:
        if "thrust" not in self.columns:
            raise ValueError("columns has no 'thrust'; name each number of a line, in order")
        if re.search(r"[\d.\r\n+-]", self.delimiter):
            raise ValueError("the delimiter could be part of a number, or end a line; give one such as ','")
        for name, sizes in _SIZES.items():
            if self.columns.count(name) > 1:
                raise ValueError(f"columns has '{name}' twice; keep one")
            if name in self.units and name not in self.columns:
                raise ValueError(f"units has '{name}' and columns does not; check its spelling there")
            if name in self.columns and math.isnan(self.size(name)):
                raise ValueError(f"units needs '{name}', as {listed_units(sizes)}")
        return self

    def size(self, name: str) -> float:
        """Of a column's unit, in SI."""
        sizes = {_spelling(unit): size for unit, size in _SIZES[name].items()}
        return sizes.get(_spelling(self.units.get(name, "")), math.nan)


class Lines:
    """Turns bytes into readings. `counts` has the `good` lines, the `half` ones and the `garbled` ones."""

    def __init__(self, settings: LoadCellSettings) -> None:
        self.counts = {"good": 0, "half": 0, "garbled": 0}
        self.last_bad = ""
        self._delimiter, self._width = settings.delimiter, len(settings.columns)
        self._wanted: Mapping[str, tuple[int, float]] = {
            name: (settings.columns.index(name), settings.size(name))
            for name in SI_UNITS
            if name in settings.columns
        }
        self._unfinished = b""
        self._joined = False

    def take(self, data: bytes) -> list[list[float]]:
        *lines, self._unfinished = re.split(rb"[\r\n]", self._unfinished + data)
        if lines and not self._joined:  # we came in somewhere: "23.4" may have been "123.4"
            self._joined = True
            self.counts["half"] += bool(lines.pop(0))
        if len(self._unfinished) > LONGEST_LINE_BYTES:  # as at a wrong baud rate
            self._reject("garbled", self._unfinished.decode("ascii", "replace"))
            self._unfinished = b"?"
        readings = (self._read(line.decode("ascii", "replace").strip()) for line in lines if line.strip())
        return [reading for reading in readings if reading]

    def _read(self, line: str) -> list[float] | None:
        delimiter = self._delimiter.strip() or None  # blanks may be many
        fields = line.removesuffix(self._delimiter).split(delimiter)
        if len(fields) != self._width:
            return self._reject("half" if len(fields) < self._width else "garbled", line)
        try:
            # Arduino's plotter takes "label:value", so sketches often send that.
            values = {
                name: size * float(fields[at].rpartition(":")[2].replace(",", "."))
                for name, (at, size) in self._wanted.items()
            }
        except ValueError:
            return self._reject("garbled", line)
        if not all(abs(value) < 1e9 for value in values.values()):
            return self._reject("garbled", line)
        self.counts["good"] += 1
        return [values.get(name, math.nan) for name in SI_UNITS]

    def _reject(self, fault: str, line: str) -> None:
        self.counts[fault] += 1
        self.last_bad = line[:60]


class LoadCell:
    """Once it is open, it never blocks or raises. An unplugged one falls silent."""

    def __init__(self, settings: LoadCellSettings, clock: Clock) -> None:
        self.settings, self.lines = settings, Lines(settings)
        self.heard_s = -math.inf  # its newest good line
        self._port = open_port(f"serial:{settings.port}:{settings.baud}", clock)
        self._clock, self._polled_s = clock, clock.now_s()

    def poll(self) -> list[Sample]:
        """Lines that come together are spread over the time since the last call."""
        readings, now_s = self.lines.take(self._port.read()), self._clock.now_s()
        since_s, self._polled_s = self._polled_s, now_s
        if readings:
            self.heard_s = now_s
        return [
            Sample(STREAM, since_s + (now_s - since_s) * place / len(readings), now_s, values)
            for place, values in enumerate(readings, 1)
        ]

    def close(self) -> None:
        self._port.close()
