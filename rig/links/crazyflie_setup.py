"""Asking a Crazyflie what it is and what it holds, over a link that loses packets."""

import re
import struct
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from cflib.crazyflie.param import ParamTocElement

from ...models.core.clock import POLL_S
from ...models.core.errors import InputError
from .crazyflie_transport import PARAM_READ, PARAM_TABLE, PARAM_WRITE, VERSION, Packet, Route, Transport
from .link import OPEN_TIMEOUT_S

PROTOCOLS = range(10, 13)  # older firmware reads the rate packet as a stop, and newer has not been checked
SETUP_TIMEOUT_S = 6.2  # leaves time to measure the streams
RETRY_S = 0.06
REQUESTS_AT_ONCE = 8  # the firmware queues 16 for each port
REWRITE_S = 0.005  # once a tick
TABLE_ITEM, TABLE_SIZE = b"\x02", b"\x03"
SLOW_RADIO_FIX = "Use 2M in the address, a quieter channel and one vehicle on this radio, or move closer."


class Entry(NamedTuple):
    ident: bytes  # as it goes on the wire
    type_code: int


class Questions:
    """Requests that are safe to repeat, each repeated until it is answered."""

    def __init__(self, transport: Transport, started_s: float) -> None:
        self.transport, self._started_s = transport, started_s
        self._answered = False

    def ask(self, route: Route, requests: Iterable[bytes], echoed: int) -> list[bytes]:
        """A reply starts with its request's first `echoed` bytes. Return what follows them."""
        transport, clock = self.transport, self.transport.clock
        asked = {request[:echoed]: request for request in requests}
        waiting, replies = deque(asked), {}
        sent_s: dict[bytes, float] = {}
        while True:
            for packet in transport.take():
                subject = packet.data[:echoed]
                if packet.route == route and sent_s.pop(subject, None) is not None:
                    replies[subject], self._answered = packet.data[echoed:], True
            if len(replies) == len(asked):
                return [replies[subject] for subject in asked]
            self._check_patience()
            while waiting and len(sent_s) < REQUESTS_AT_ONCE:
                sent_s[waiting.popleft()] = float("-inf")
            for subject, at_s in sent_s.items():
                if clock.now_s() - at_s >= RETRY_S:
                    sent_s[subject] = clock.now_s()
                    transport.send(route, asked[subject])
            clock.sleep(POLL_S)

    def table(self, route: Route) -> dict[str, Entry]:
        """The log variables or the parameters, by name."""
        (count,) = struct.unpack_from("<H", self.ask(route, [TABLE_SIZE], 1)[0])
        idents = [struct.pack("<H", index) for index in range(count)]
        items = self.ask(route, [TABLE_ITEM + ident for ident in idents], 3)
        return {
            _text(item[1:].rstrip(b"\0").replace(b"\0", b".")): Entry(ident, item[0] & 0x0F)
            for ident, item in zip(idents, items, strict=True)
        }

    def _check_patience(self) -> None:
        uri, complaint = self.transport.uri, self.transport.complaint
        waited_s = self.transport.clock.now_s() - self._started_s
        if not self._answered and (complaint or waited_s > OPEN_TIMEOUT_S):
            raise InputError(
                f"{uri}: no Crazyflie answers{f' ({complaint})' if complaint else ''}. Switch it on, check "
                "the address, and close any other program that is connected to it."
            )
        if waited_s > SETUP_TIMEOUT_S:
            raise InputError(f"{uri}: the link is too slow or lossy to connect. {SLOW_RADIO_FIX}")


class Build(NamedTuple):
    protocol: int
    release: str
    board: str

    @property
    def fuses_attitude_correctly(self) -> bool:
        """Older Kalman filters diverge when they are given an attitude far from zero yaw."""
        return self._is_at_least(2025, 9, 1)

    @property
    def thrust_is_linear(self) -> bool:
        """Battery compensation makes it so. The brushless model got it later, and the Bolt has none."""
        return self._is_at_least(2025, 12, 0) if "Brushless" in self.board else "Bolt" not in self.board

    def _is_at_least(self, *release: int) -> bool:
        """Protocol 10 spans several releases."""
        numbered = re.match(r"(\d{4})\.(\d+)(?:\.(\d+))?", self.release)
        return self.protocol > 10 or (
            numbered is not None and tuple(map(int, numbered.groups("0"))) >= release
        )


def read_build(questions: Questions) -> Build:
    uri, protocol = questions.transport.uri, questions.ask(VERSION, [b"\0"], 1)[0][0]
    if protocol not in PROTOCOLS:
        raise InputError(
            f"{uri}: the firmware speaks protocol {protocol}, and {PROTOCOLS[0]} to {PROTOCOLS[-1]} "
            "is needed. Flash a release from 2025.09 to 2026.08 with cfclient."
        )
    build = Build(protocol, *map(_text, questions.ask(VERSION, [b"\x01", b"\x02"], 1)))
    if not build.board.startswith("Crazyflie"):
        raise InputError(f"{uri}: this is a {build.board!r}, not a Crazyflie quadrotor. Check the address.")
    return build


def _text(raw: bytes) -> str:
    return re.sub(r"[^ -~]", "?", raw.split(b"\0")[0].decode("latin-1"))


class Parameters:
    """`values` are as the vehicle last reported them. A write is repeated until it is echoed."""

    def __init__(self, questions: Questions) -> None:
        self._transport = questions.transport
        self._table = questions.table(PARAM_TABLE)
        self._names = {entry.ident: name for name, entry in self._table.items()}
        self._layouts = {
            name: struct.Struct(ParamTocElement.types[entry.type_code][1])
            for name, entry in self._table.items()
        }
        replies = questions.ask(PARAM_READ, self._names, 2)
        self.values: dict[str, float] = {
            name: self._layouts[name].unpack(reply[1:])[0]
            for name, reply in zip(self._table, replies, strict=True)
        }
        self.unconfirmed: dict[str, bytes] = {}
        self._written_s: dict[str, float] = {}

    def write(self, name: str, value: float) -> None:
        self.unconfirmed[name] = self._pack(name, value)
        self.repeat_writes()

    def request(self, name: str, value: float) -> bytes:
        """The packet that writes it."""
        return self._table[name].ident + self._pack(name, value)

    def write_now(self, questions: Questions, name: str, value: float) -> None:
        """While connecting: wait for the echo."""
        (echo,) = questions.ask(PARAM_WRITE, [self.request(name, value)], 2)
        (self.values[name],) = self._layouts[name].unpack(echo)

    def repeat_writes(self) -> None:
        now_s = self._transport.clock.now_s()
        for name, raw in self.unconfirmed.items():
            if now_s - self._written_s.get(name, float("-inf")) >= REWRITE_S:
                self._written_s[name] = now_s
                self._transport.send(PARAM_WRITE, self._table[name].ident + raw)

    def refresh(self, name: str) -> None:
        self._transport.send(PARAM_READ, self._table[name].ident)

    def take(self, packet: Packet) -> None:
        """A write's echo, or the reply to `refresh`."""
        name, raw = self._names.get(packet.data[:2]), packet.data[2 + (packet.route == PARAM_READ) :]
        if name is None or len(raw) != self._layouts[name].size:
            return
        (self.values[name],) = self._layouts[name].unpack(raw)
        if packet.route == PARAM_WRITE and self.unconfirmed.get(name) == raw:
            del self.unconfirmed[name]

    def _pack(self, name: str, value: float) -> bytes:
        layout = self._layouts[name]
        return layout.pack(value if layout.format[-1] in "efd" else int(value))
