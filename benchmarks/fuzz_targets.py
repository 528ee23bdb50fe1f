"""What fuzz.py feeds: each parser with the code that acts on its results, and valid inputs to start from."""

import contextlib
import io
import itertools
import json
import shutil
import socket
import struct
import traceback
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import hil_protocols
import stand_in_autopilots
from bench import SHORT_TRIAL, Bench
from drive_bench import DriveBench, rover_trial
from link_bench import LinkBench
from mirrorrig.ground.api.cockpit import Cockpit
from mirrorrig.ground.api.desk import Desk
from mirrorrig.ground.api.live_trace import LiveTrace
from mirrorrig.ground.api.station import Station, Target
from mirrorrig.ground.cli.terminal_operator import TerminalOperator
from mirrorrig.logs.importers import read_log
from mirrorrig.logs.importers.usd_variables import SOURCES
from mirrorrig.logs.store import Store
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.onboard.channel import PROTOCOL_VERSION, Channel
from mirrorrig.onboard.control.platform import Connection
from mirrorrig.onboard.control.session import Session
from mirrorrig.rig.emulators.kinds import KINDS
from mirrorrig.rig.emulators.wire import Wire, loopback_socket
from mirrorrig.rig.links.link import DriveSetpoint
from mirrorrig.rig.links.load_cell import Lines, LoadCellSettings
from mirrorrig.rig.links.mavlink_messages import codec, mavlink
from mirrorrig.rig.links.room import LOOPBACK
from mirrorrig.rig.links.sightings import SightingsInput
from mirrorrig.rig.plants.assembly import ARDUPILOT_MARKER, PX4_MARKER
from mirrorrig.rig.plants.rover import SkidRover
from paused import Paused
from plant_bench import PlantBench

BETWEEN = b"\n~\n"  # two packets of one input
MOST_PACKETS = 8
EVENTS = [
    {"kind": "packet_loss", "fraction": 0.2, "duration_s": 0.1},
    {"kind": "delay", "delay_s": 0.02},
    {"kind": "battery_sag", "fraction": 0.2},
    {"kind": "weak_rotor", "rotor": "rear left", "fraction": 0.2},
    {"kind": "payload", "mass_kg": 0.01, "offset_m": [0.01, 0, 0]},
    {"kind": "wind", "velocity_m_s": [1, 0, 0]},
    {"kind": "push", "force_n": [0.01, 0, 0]},
    {"kind": "note", "text": "hello", "at_s": 0.1},
    *({"kind": kind, "fraction": 0.5} for kind in ("wheel_slip", "line_noise")),
    *({"kind": kind} for kind in ("cut_link", "freeze_mocap", "reset_board", "outage")),
]
ROOM_REQUESTS = [{key: True} for key in ("calm", "watch", "stand", "truth")] + [{"event": e} for e in EVENTS]


def packets(data: bytes) -> list[bytes]:
    return data.split(BETWEEN)[:MOST_PACKETS]


def json_lines(*messages: object) -> bytes:
    return b"".join(json.dumps(each, default=float).encode() + b"\n" for each in messages)


def sealed(frame: bytes) -> bytes:
    """A MAVLink 2 frame with its length and checksum put right, unless its sequence number is 255."""
    kind = mavlink.mavlink_map.get(int.from_bytes(frame[7:10], "little"))
    if frame[:1] != b"\xfd" or not 12 < len(frame) < 268 or kind is None or frame[4] == 255:
        return frame
    checked = bytes([len(frame) - 12]) + frame[2:-2]
    return b"\xfd" + checked + hil_protocols.checksum(checked + bytes([kind.crc_extra]))


def one_of_each(datagrams: list[bytes]) -> list[bytes]:
    def kind(datagram: bytes) -> bytes:
        return datagram[7:10] + datagram[38:40] * (datagram[7] == 76) if datagram[0] == 0xFD else datagram[:2]

    return list({kind(each): each for each in datagrams if each}.values())


def bench_for(kind: str) -> Bench:
    shutil.rmtree("runs.zarr", ignore_errors=True)
    return (DriveBench if "rover" in kind else Bench)(kind, Path("runs.zarr").absolute())


def trial_for(kind: str) -> dict:
    return rover_trial() if "rover" in kind else SHORT_TRIAL


class Parser:
    """`renew` is called before each `inputs_a_life` inputs, which may build on each other."""

    inputs_a_life = 20

    def renew(self) -> None:
        pass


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


class ToControl(Parser):
    """A connected control process. No message may name what it opens, so `connect` is only validated."""

    inputs_a_life = 4  # once it is armed, it takes no more orders

    def __init__(self, kind: str) -> None:
        self._first = bench = bench_for(kind)
        bench.run(2.0)
        self._paused, self._bench = Paused(bench), None
        trial = trial_for(kind)
        trials = [trial, *(trial | {"events": [each]} for each in EVENTS)]
        if "rover" in kind:
            trials.append(trial | {"rover": {"size_m": 0.5, "speed_m_s": 0.2, "landmarks": 3}})
        else:
            shape = {"shape": "lemniscate", "duration_s": 2, "speed_m_s": 0.5, "size_m": 0.3}
            trials.append({"reference": shape, "gains": {"lateral_damping": 1}, "tuning": "online"})
        attributes = {"platform": "any", "vehicle_id": "any"}
        orders = {"run": "run", "hovered_before": True, "confirmed_faults": [], "attributes": attributes}
        confirm = {"type": "confirm", "run": "run", "attributes": {"rehearsed": None}}
        talks = [[{"type": "prepare", "orders": orders | {"trial": each}}, confirm] for each in trials]
        talks += [[{"type": each, "text": "a", "reason": "b"}] for each in ("land", "stop", "note", "mark")]
        talks += [[{"type": "acknowledge"}, {"type": "set_parameters", "names": ["a"]}, {"type": "beat"}]]
        talks += [[{"type": "connect", "connection": bench._connection}]]
        self.seeds = [json_lines(*({"version": PROTOCOL_VERSION} | m for m in talk)) for talk in talks]
        for patch in (
            mock.patch.object(
                Session, "_connect", lambda _, m: Connection.model_validate(m.get("connection"))
            ),
            mock.patch("importlib.util.spec_from_file_location", side_effect=InputError("no files here")),
            mock.patch.object(traceback, "print_exc", self._survived),
        ):
            patch.start()

    @staticmethod
    def _survived() -> None:
        """It would land and carry on, but here that counts as a fault."""
        raise

    def renew(self) -> None:
        if self._bench:
            with contextlib.suppress(Exception):  # after a fault, which has been noted
                self._bench.close()
        shutil.rmtree("runs.zarr", ignore_errors=True)
        self._bench = self._paused.resume()

    def feed(self, data: bytes) -> None:
        channel = Channel(io.BytesIO(data), io.BytesIO())
        while not channel.ended:
            channel.arrived.wait(0.001)
        channel.close()
        for message in channel.receive()[:MOST_PACKETS]:
            self._bench.ground.outbox.append(message)
            self._bench.tick()
        self._bench.run(0.02 if len(data) % 100 else 4.0)  # now and then, on into the trial


class ToGround(Parser):
    """What `fly` and the ground station's desk make of a control process's output."""

    def __init__(self) -> None:
        self.seeds = []
        for kind in ("px4", "ardurover"):
            bench = bench_for(kind)
            bench.start(trial_for(kind))
            bench.fly_to("trial")
            bench.run(0.3)
            bench.request("stop")
            bench.finish()
            told = {(each["type"], each.get("state") == "trial"): each for each in bench.ground.heard}
            for each in told.values():
                each |= {"version": PROTOCOL_VERSION} | ({"path": each["path"][:3]} if "path" in each else {})
            told["connected", False]["identity"]["parameters"] = {}
            advice = {"intervals": {"motor_time_constant": [1, 2, 3]}, "outside_training_range": False}
            told["telemetry", True]["advice"] = advice | {"time_s": 1}
            order = [("connected", False), ("placed", False), ("telemetry", True), ("finished", False)]
            self.seeds.append(json_lines(*map(told.get, order)))
        others = {"text": "a", "cause": "b", "message": "c", "stop_confirmed": True}
        for kind in ("alarm", "prompt", "stopped", "error"):
            self.seeds.append(
                json_lines(told[order[0]], {"version": PROTOCOL_VERSION, "type": kind} | others)
            )
        self._target, self._operator = Target.resolve("emulated:px4", None, None), TerminalOperator()
        self._target = SimpleNamespace(**vars(self._target), vehicle=None, platform="quadrotor")

    def feed(self, data: bytes) -> None:
        process = SimpleNamespace(stdout=io.BytesIO(data), stdin=io.BytesIO(), wait=int)
        desk = SimpleNamespace(trace=LiveTrace(), flying=True, rehearsal=None, prompts=[], checks=[])
        desk._tell = desk._notice = lambda *_: None
        terminal = io.StringIO()
        terminal.isatty = lambda: True

        def hear(message: dict) -> None:
            self._operator.tell(message)
            Desk._hear(desk, message)
            if moments := len(desk.trace.rows()):
                desk.trace.drive(moments)

        with mock.patch("subprocess.Popen", lambda *_, **__: process):
            station = Station(None, "onboard", None)
        with contextlib.closing(station), contextlib.redirect_stderr(terminal):
            cockpit = Cockpit(station, station.wait_for("connected"), self._target, Store("none"), None)
            cockpit.introduce(hear)
            hear(cockpit.fly("run", None, hear) | {"type": "finished"})


class Sightings(Parser):
    def __init__(self) -> None:
        seen = {"id": 3, "range_m": 1.5, "bearing_rad": -0.2}
        self.seeds = [json_lines(seen), json_lines([seen, seen | {"id": 9}])]
        self._input, self._socket = SightingsInput("0", [1, 3]), loopback_socket()

    def feed(self, data: bytes) -> None:
        self._socket.sendto(data, (LOOPBACK, self._input.port))
        self._input.poll()
        assert not (abs(self._input.take()) > 1000).any()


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
