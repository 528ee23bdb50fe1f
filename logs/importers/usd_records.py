"""The Crazyflie's uSD file format, versions 1 and 2: events, each with times and named variables."""

import re
import struct
import zlib
from array import array
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...models.core.arrays import FloatArray, IntArray
from ...models.core.errors import InputError

MAGIC = b"\xbc"
CRC_BYTES = 4
VARIABLE = re.compile(r"(?P<name>.+)\((?P<letter>[bBhHiIlLqQefd?])\)")
# struct's letters are numpy's too, except that a long is 4 bytes here.
NUMPY_LETTERS = {"l": "i", "L": "I"}

# In a file that fails its checksum, a record is believed if it follows closely on the one before it, or
# else starts a chain of records whose times fit each other.
JITTER_S = 0.02
CLOSE_STEP_S = 0.1
LONGEST_CHAIN_STEP_S = 5.0
CHAIN_RECORDS = 4


@dataclass(frozen=True)
class Version:
    time_letter: str
    ticks_per_s: int
    possible_time: bytes  # a pattern that passes over zeroed and erased stretches quickly


VERSIONS = {
    1: Version("I", 1_000, rb"(?!\0{4}|\xff{4})"),
    2: Version("Q", 1_000_000, rb"(?!\0{6}).{6}\0\0"),
}


@dataclass(frozen=True, eq=False)
class Event:
    """The records of one event type. A variable, or the time as "ticks", is decoded when it is asked for."""

    name: str
    layout: np.dtype
    content: bytes
    offsets: IntArray

    @property
    def variables(self) -> tuple[str, ...]:
        return (self.layout.names or ())[2:]  # after the event's id and "ticks"

    def __getitem__(self, variable: str) -> FloatArray:
        # A view in which a record starts at every byte, so that the offsets can index it.
        count = max(len(self.content) - self.layout.itemsize + 1, 0)
        records = np.ndarray(count, self.layout, self.content, strides=1)
        with np.errstate(invalid="ignore"):  # damaged bytes can spell a signalling NaN
            return records[variable][self.offsets].astype(np.float64)


@dataclass(frozen=True)
class UsdFile:
    version: int
    events: list[Event]
    intact: bool  # its checksum matches
    cut_short: bool
    damaged_ticks: list[tuple[int, int]]  # the last time before, and the first after, each unreadable stretch


def parse_usd(content: bytes) -> UsdFile:
    version, types, start = _parse_header(content)
    intact = zlib.crc32(memoryview(content)[:-CRC_BYTES]) == int.from_bytes(content[-CRC_BYTES:], "little")
    walk = _Walk(content, VERSIONS[version], {key: layout.itemsize for key, (_, layout) in types.items()})
    end = walk.run(start, intact)
    events = [
        Event(name, layout, content, np.frombuffer(walk.offsets[key], np.int64))
        for key, (name, layout) in types.items()
        if walk.offsets[key]
    ]
    return UsdFile(version, events, intact, len(content) - end != CRC_BYTES, walk.damaged_ticks)


def _parse_header(content: bytes) -> tuple[int, dict[int, tuple[str, np.dtype]], int]:
    """The version, each event type's name and record layout by its id, and where the records start."""
    position = len(MAGIC)

    def number() -> int:
        nonlocal position
        position += 2
        return struct.unpack_from("<H", content, position - 2)[0]

    def text() -> str:
        nonlocal position
        start, position = position, content.index(b"\0", position) + 1
        return content[start : position - 1].decode("ascii")

    try:
        version = number()
        if version not in VERSIONS:
            raise InputError(
                f"a Crazyflie uSD log of version {version}, and only 1 and 2 are known. Convert it to CSV."
            )
        types = {}
        for _ in range(number()):
            key, name = number(), text()
            fields = [("event", "<H"), ("ticks", "<" + VERSIONS[version].time_letter)]
            for _ in range(number()):
                variable = VARIABLE.fullmatch(text())
                if variable is None:
                    raise ValueError
                # The deck lets a variable be listed twice.
                repeat = f"#{len(fields)}" if variable["name"] in dict(fields) else ""
                letter = NUMPY_LETTERS.get(variable["letter"], variable["letter"])
                fields.append((variable["name"] + repeat, "<" + letter))
            types[key] = (name, np.dtype(fields))
    except (struct.error, ValueError):
        raise InputError(
            "a Crazyflie uSD log whose header is damaged or cut short. Copy it from the card again."
        ) from None
    return version, types, position


class _Walk:
    """Finds where each record starts. Records differ in size, so each leads to the next."""

    def __init__(self, content: bytes, version: Version, sizes: Mapping[int, int]) -> None:
        self.content, self.version, self.sizes = content, version, sizes
        self.prefix = struct.Struct("<H" + version.time_letter)
        keys = b"|".join(re.escape(struct.pack("<H", key)) for key in sizes)
        self.possible_start = re.compile(b"(?=(?:%s)%s)" % (keys, version.possible_time), re.DOTALL)
        self.offsets = {key: array("q") for key in sizes}
        self.damaged_ticks: list[tuple[int, int]] = []

    def run(self, position: int, intact: bool) -> int:
        """Collect the offsets, and return where the last record ends."""
        content, sizes, offsets, unpack = self.content, self.sizes, self.offsets, self.prefix.unpack_from
        end = len(content) - CRC_BYTES * intact
        last_start = end - self.prefix.size
        jitter, close = (seconds * self.version.ticks_per_s for seconds in (JITTER_S, CLOSE_STEP_S))
        last_key, last_ticks = None, 0
        while position <= last_start:
            key, ticks = unpack(content, position)
            if key not in sizes or not (intact or -jitter <= ticks - last_ticks <= close):
                found = self._next_chain(position, last_ticks, end)
                if found != position and last_key is not None:
                    offsets[last_key].pop()  # the damage may have begun inside it
                if found is None:
                    break
                key, ticks = unpack(content, found)
                if found != position:
                    self.damaged_ticks.append((last_ticks or ticks, ticks))
                position = found
            if position + sizes[key] > end:
                break
            offsets[key].append(position)
            position += sizes[key]
            last_key, last_ticks = key, ticks
        return position

    def _next_chain(self, position: int, last_ticks: int, end: int) -> int | None:
        starts = (match.start() for match in self.possible_start.finditer(self.content, position))
        return next((start for start in starts if self._starts_chain(start, last_ticks, end)), None)

    def _starts_chain(self, position: int, last_ticks: int, end: int) -> bool:
        steps_s = []
        while len(steps_s) < CHAIN_RECORDS and position + self.prefix.size <= end:
            key, ticks = self.prefix.unpack_from(self.content, position)
            if key not in self.sizes:
                return False
            steps_s.append((ticks - last_ticks) / self.version.ticks_per_s)
            position, last_ticks = position + self.sizes[key], ticks
        # Any length of time may have passed before a chain, but not before a lone last record.
        longest_s = max(steps_s[1:] or steps_s, default=np.inf)
        return longest_s <= LONGEST_CHAIN_STEP_S and min(steps_s) >= -JITTER_S
