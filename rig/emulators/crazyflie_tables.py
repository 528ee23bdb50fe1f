"""The Crazyflie's parameter and log services. A short request raises `struct.error` or `IndexError`."""

import errno
import math
import struct
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

PARAMETER_TYPES = {"b": 0, "B": 8, "H": 9, "I": 10, "f": 6}
READ_ONLY = 0x40
LOG_LETTERS = dict(enumerate("BHIbhife", start=1))
BLOCK_BYTES, MOST_BLOCKS, MOST_VARIABLES = 26, 16, 128
LARGEST_FLOAT = {"e": 65504.0, "f": 3.4e38}


class Table:
    def __init__(self, types: Mapping[str, int]) -> None:
        self._items = [
            bytes([code]) + name.replace(".", "\0").encode() + b"\0" for name, code in types.items()
        ]

    def answer(self, request: bytes) -> bytes | None:
        if request[0] == 3:
            return struct.pack("<BHI", 3, len(self._items), zlib.crc32(b"".join(self._items)))
        if request[0] == 2:
            (index,) = struct.unpack_from("<H", request, 1)
            return request[:3] + self._items[index] if index < len(self._items) else request[:1]
        return None


class Parameter(NamedTuple):
    letter: str  # as in `struct`
    factory: float
    read_only: bool = False


class ParameterService:
    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self.values = {name: each.factory for name, each in parameters.items()}
        self.table = Table(
            {
                name: PARAMETER_TYPES[each.letter] | READ_ONLY * each.read_only
                for name, each in parameters.items()
            }
        )
        self._listed = dict(enumerate(parameters.items()))

    def read(self, request: bytes) -> bytes:
        if not (found := self._listed.get(*struct.unpack_from("<H", request))):
            return request[:2] + bytes([errno.ENOENT])
        name, parameter = found
        return request[:2] + struct.pack("<x" + parameter.letter, self.values[name])

    def write(self, request: bytes) -> bytes | None:
        if not (found := self._listed.get(*struct.unpack_from("<H", request))):
            return request[:2] + bytes([errno.ENOENT])
        name, parameter = found
        if parameter.read_only:
            return None
        (self.values[name],) = struct.unpack_from("<" + parameter.letter, request, 2)
        return request


class Source(NamedTuple):
    """Log variables that are worked out together."""

    names: Sequence[str]
    letters: str
    read: Callable[[], Sequence[float]]


@dataclass
class Block:
    variables: list[tuple[int, int, str]] = field(default_factory=list)  # source, place in it, letter to send
    layout: struct.Struct = field(default_factory=lambda: struct.Struct("<"))
    period_ms: int = 0
    due_ms: float = math.inf


class LogService:
    def __init__(self, sources: Sequence[Source], without: Collection[str]) -> None:
        self.blocks: dict[int, Block] = {}
        self._sources, self._now_ms = sources, 0
        codes = {letter: code for code, letter in LOG_LETTERS.items()}
        listed = {
            name: (index, place, codes[letter])
            for index, source in enumerate(sources)
            for place, (name, letter) in enumerate(zip(source.names, source.letters, strict=True))
            if name not in without
        }
        self.table = Table({name: code for name, (_, _, code) in listed.items()})
        self._places = [(index, place) for index, place, _ in listed.values()]

    def control(self, request: bytes) -> bytes:
        request = request.ljust(2, b"\0")
        return request[:2] + bytes([self._obey(request[0], request[1], request[2:])])

    def packets_due(self, now_ms: int) -> list[bytes]:
        self._now_ms, packets = now_ms, []
        read: dict[int, Sequence[float]] = {}
        for ident, block in self.blocks.items():
            if now_ms < block.due_ms:
                continue
            block.due_ms = now_ms + block.period_ms if block.period_ms else math.inf
            for source, _, _ in block.variables:
                if source not in read:
                    read[source] = self._sources[source].read()
            values = [(read[source][place], letter) for source, place, letter in block.variables]
            try:
                body = block.layout.pack(*[value for value, _ in values])
            except (struct.error, OverflowError):
                body = b"".join(_cast(*each) for each in values)
            packets.append(struct.pack("<I", ident | now_ms % (1 << 24) << 8) + body)
        return packets

    def _obey(self, command: int, ident: int, rest: bytes) -> int:
        """Return an errno."""
        if command == 5:
            self.blocks.clear()
            return 0
        if command == 6:
            if ident in self.blocks:
                return errno.EEXIST
            if len(self.blocks) == MOST_BLOCKS:
                return errno.ENOMEM
            self.blocks[ident] = Block()
        elif command not in (2, 3, 4, 7, 8):
            return errno.ENOEXEC
        if (block := self.blocks.get(ident)) is None:
            return errno.ENOENT
        if command in (6, 7):
            return self._append(block, rest)
        if command == 2:
            del self.blocks[ident]
        elif command == 4:
            block.due_ms = math.inf
        else:
            block.period_ms = 10 * rest[0] if command == 3 else struct.unpack_from("<H", rest)[0]
            block.due_ms = self._now_ms + block.period_ms
        return 0

    def _append(self, block: Block, entries: bytes) -> int:
        whole = entries[: len(entries) // 3 * 3]  # cflib ends a long request in the middle of an entry
        for code, index in struct.iter_unpack("<BH", whole):
            letter = LOG_LETTERS.get(code & 0x0F)
            if letter is None or index >= len(self._places):
                return errno.ENOENT
            if block.layout.size + struct.calcsize(letter) > BLOCK_BYTES:
                return errno.E2BIG
            if sum(len(each.variables) for each in self.blocks.values()) == MOST_VARIABLES:
                return errno.ENOMEM
            block.variables.append((*self._places[index], letter))
            block.layout = struct.Struct(block.layout.format + letter)
        return 0


def _cast(value: float, letter: str) -> bytes:
    """As C does: floats overflow to infinity, and integers wrap."""
    if letter in LARGEST_FLOAT:
        return struct.pack("<" + letter, value * math.inf if abs(value) > LARGEST_FLOAT[letter] else value)
    size = struct.calcsize(letter)
    return ((int(value) if math.isfinite(value) else 0) % 256**size).to_bytes(size, "little")
