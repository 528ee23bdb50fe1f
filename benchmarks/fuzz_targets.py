"""What fuzz.py feeds: each parser with the code that acts on its results, and valid inputs to start from."""

import contextlib
import itertools
import socket
import struct
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

from fuzz_inputs import (
    BETWEEN,
    ROOM_REQUESTS,
    Parser,
    bench_for,
    json_lines,
    one_of_each,
    packets,
    sealed,
    trial_for,
)
from fuzz_onboard import Sightings, ToControl, ToGround

import hil_protocols
import stand_in_autopilots
from link_bench import LinkBench
from mirrorrig.logs.importers import read_log
from mirrorrig.logs.importers.usd_variables import SOURCES
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.rig.emulators.kinds import KINDS
from mirrorrig.rig.emulators.wire import Wire, loopback_socket
from mirrorrig.rig.links.link import DriveSetpoint
from mirrorrig.rig.links.load_cell import Lines, LoadCellSettings
from mirrorrig.rig.links.mavlink_messages import codec, mavlink
from mirrorrig.rig.links.room import LOOPBACK
from mirrorrig.rig.plants.assembly import ARDUPILOT_MARKER, PX4_MARKER
from mirrorrig.rig.plants.rover import SkidRover
from paused import Paused
from plant_bench import PlantBench


class UsdLog(Parser):
    def __init__(self) -> None:
        streams = [[s.variables for sources in each.values() for s in sources] for each in SOURCES.values()]
        groups = [*itertools.chain(*streams), *(tuple(itertools.chain(*each)) for each in streams)]
        self.seeds = [self._log(names, 1 + at % 2, "fHhI"[at % 4]) for at, names in enumerate(groups)]

    @staticmethod
    def _log(names: tuple[str, ...], version: int, letter: str) -> bytes:
        log = struct.pack("<BHHH", 0xBC, version, 1, 0xFFFF) + b"fixedFrequency\0"
        log += struct.pack("<H", len(names)) + "".join(f"{name}({letter})\0" for name in names).encode()
        layout, step = f"<H{' IQ'[version]}{len(names)}{letter}", 20 * 1000 ** (version - 1)
        return log + b"".join(struct.pack(layout, 0xFFFF, step * k, *[k] * len(names)) for k in range(1, 20))

    def feed(self, data: bytes) -> None:
        """Its length decides whether it gets the right checksum, which no mutation would find."""
        Path("log00").write_bytes(data + struct.pack("<I", zlib.crc32(data)) * (len(data) % 3 > 0))
        read_log(Path("log00"))


class LoadCellLines(Parser):
    seeds = (b"1,2\r\n1020,-12.5,0.31\r\n", b"\nt:1;F:-1,5;T:2e-3;\n" + BETWEEN + b"1  2", b"\n1 2 3\n")

    def renew(self) -> None:
        table = {"port": "unopened", "columns": ["time", "thrust", "torque"]}
        units = {"thrust": "gf", "torque": "N mm"}
        self._readers = [Lines(LoadCellSettings(**table, units=units, delimiter=each)) for each in ",; "]

    def feed(self, data: bytes) -> None:
        for lines, piece in itertools.product(self._readers, packets(data)):
            assert all(abs(thrust_n) < 1e9 for thrust_n, *_ in lines.take(piece))


class RoverReplies(Parser):
    """To a link that has connected to an emulator, and drives."""

    seeds = (
        BETWEEN.join(b"OK\r\n%d %d\r\n" % (40 * k, -35 * k) for k in range(6)),
        b"2147483647 -2147483648\r\n" + BETWEEN + b"-2147483640 2147483640\r\n" + BETWEEN + b"0 0\r\n",
        b"Invalid Command\r\nEMULATED 1\r\n12 ",
    )

    def __init__(self) -> None:
        self._bench = LinkBench("rover").armed()
        link = self._bench.link
        self._paused = Paused(link, port=link._port, clock=self._bench.clock)

    def renew(self) -> None:
        self._now_s = self._bench.clock.now_s()
        self._port, clock = SimpleNamespace(write=len), SimpleNamespace(now_s=lambda: self._now_s)
        self._link = self._paused.resume(port=self._port, clock=clock)

    def feed(self, data: bytes) -> None:
        for piece in packets(data):
            self._now_s += 0.033 if piece else 0.2
            self._port.read = partial(bytes, piece)
            assert all(abs(sample.values[0]) < 1e3 for sample in self._link.poll())
            self._link.arm()
            self._link.send(DriveSetpoint(0.3, 0.1))


class Firmware(Parser):
    """On the ground and under way, by turns. The seeds are what a real link sent it on the way."""

    def __init__(self, kind: str) -> None:
        heard, firmware = [], KINDS[kind].load()
        receive = firmware.receive
        with mock.patch.object(
            firmware, "receive", lambda own, data: heard.append(data) or receive(own, data)
        ):
            self._bench = bench = bench_for(kind)
            moments = [Paused(bench.clock)]
            bench.start(trial_for(kind))
            bench.fly_to("trial")
            bench.run(0.3)
            moments.append(Paused(bench.clock))
            bench.request("land")
            bench.run(0.3)
            bench.request("stop")
            bench.finish()
        self._moments, self._clock = itertools.cycle(moments), None
        self.seeds = one_of_each(heard) + self._parameter_writes(bench.emulator.firmware)

    @staticmethod
    def _parameter_writes(firmware: Any) -> list[bytes]:
        names = getattr(firmware, "parameters", ())
        if not hasattr(firmware, "mav"):
            return [struct.pack("<BHf", 0x22, index, 1.0) for index in range(len(names))]
        mav, kinds = codec(None, 255, 1), firmware.endpoint._kinds
        return [mav.param_set_encode(1, 1, name.encode(), 0.0, kinds[name]).pack(mav) for name in names]

    def renew(self) -> None:
        if self._clock and isinstance(self._clock.emulator.wire, Wire):  # a terminal is shared by all copies
            self._clock.emulator.close()
        self._clock = next(self._moments).resume()

    def feed(self, data: bytes) -> None:
        for packet in packets(data):
            self._deliver(packet)
        self._clock.sleep(0.02)

    def _deliver(self, packet: bytes) -> None:
        self._clock.emulator.firmware.receive(sealed(packet))


class Room(Firmware):
    def __init__(self, kind: str) -> None:
        super().__init__(kind)
        self.seeds, self._socket = list(map(json_lines, ROOM_REQUESTS)), loopback_socket()

    def _deliver(self, packet: bytes) -> None:
        self._socket.sendto(packet, (LOOPBACK, self._clock.emulator.room.port))


class Plant(Parser):
    """A packet's first line says who sent it: the simulator's protocol, MAVLink, a link, or the room."""

    inputs_a_life = 100

    def __init__(self, method: str, rover: bool = False) -> None:
        self._method, self._rover, self._opened = method, rover, contextlib.ExitStack()
        frame, mav, is_px4 = hil_protocols.frame, codec(None, 1, 1), method != "ardupilot_sitl"
        marker = (PX4_MARKER if is_px4 else ARDUPILOT_MARKER).encode()
        self._greeting = frame("heartbeat", 0, 2, 12 if is_px4 else 3, 33, 3, 3)
        self._greeting += frame("param_value", 1, 1, 0, marker, 6)
        telemetry = [
            mav.sys_status_encode(0, 0, 0, 0, 16000, -1, 90, *[0] * 6).pack(mav),
            mav.servo_output_raw_encode(0, 0, *[1500] * 8).pack(mav),
            mavlink.mavlink_map[291](0, [1] * 4, [1] * 4, [1] * 4, 0).pack(mav),
            frame("heartbeat", 0, 2, 12, 33, 3, 3),
            frame("system_time", 0, 5000),
            frame("param_value", 1, 1, 0, b"SYS_HITL", 6),
        ]
        steps = [hil_protocols.controls([0.7] * 4, 4000 * k) for k in range(3)]
        servos = [hil_protocols.servos(k, (1700,) * 4, channels=16 + 16 * (k % 2)) for k in range(3)]
        asks = [frame("param_read", -1, 1, 1, b"PWM_MAIN_MIN1"), frame("command", *[1] * 7, 400, 1, 1, 0)]
        self.seeds = [BETWEEN.join(b"s\n" + each for each in (steps if is_px4 else servos))]
        self.seeds += [b"m\n" + each for each in telemetry] + [b"l\n" + each for each in asks]
        self.seeds += [b"r\n" + json_lines(each) + BETWEEN + self.seeds[0] for each in ROOM_REQUESTS]

    def renew(self) -> None:
        self._opened.close()
        body = SkidRover(load_rover("rover"), 0) if self._rover else None
        self._bench = bench = self._opened.enter_context(PlantBench(body))
        if self._method == "px4_board":
            board = stand_in_autopilots.Px4Board(bench)
            bench.plant = bench.px4_board(lambda: board, "stand-in", lambda _: True)
            write = board.write  # the stand-in reads only whole, right frames
            board.write = lambda data: data[7:8] in (b"\x14", b"\x4c") and self._quietly(write, data)
            self._senders = dict.fromkeys(b"sm", lambda data: setattr(board, "_out", board._out + data))
        else:
            stream = socket.SOCK_STREAM if self._method == "px4_sitl" else socket.SOCK_DGRAM
            self._senders = {ord("s"): self._sender(bench.listen(self._method), stream)}
            self._senders[ord("m")] = self._sender(bench.addresses["mavlink_port"])
            self._senders[ord("m")](self._greeting)
        self._senders |= {ord("l"): self._sender(bench._wire.port), ord("r"): self._sender(bench._room.port)}
        bench.sleep(0.01)

    @staticmethod
    def _quietly(write: Callable, data: bytes) -> None:
        with contextlib.suppress(AssertionError):
            write(data)

    def _sender(self, port: int, kind: socket.SocketKind = socket.SOCK_DGRAM) -> Callable:
        opened = self._opened.enter_context(socket.socket(type=kind))
        opened.connect((LOOPBACK, port))
        return opened.send

    def feed(self, data: bytes) -> None:
        try:
            for packet in packets(data):
                if packet and packet[0] in self._senders:
                    self._senders[packet[0]](sealed(packet[2:]))
                    self._bench.sleep(0.004)
        except InputError:  # the plant has refused its board, and ended
            self.renew()


TARGETS = {
    "usd": {"log": UsdLog},
    "serial": {"rover": RoverReplies, "load-cell": LoadCellLines},
    "emulators": {
        **{kind: partial(Firmware, kind) for kind in ("crazyflie", "px4", "ardupilot", "ardurover", "rover")},
        "room": partial(Room, "px4"),
        "rover-room": partial(Room, "ardurover"),
        **{method: partial(Plant, method) for method in ("px4_sitl", "px4_board", "ardupilot_sitl")},
        "ardurover_sitl": partial(Plant, "ardupilot_sitl", rover=True),
    },
    "onboard": {
        "to-flight": partial(ToControl, "px4"),
        "to-rover": partial(ToControl, "ardurover"),
        "to-ground": ToGround,
        "sightings": Sightings,
    },
}
