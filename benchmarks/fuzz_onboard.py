"""The targets of fuzz.py for the onboard protocol, both ways, and for sightings."""

import contextlib
import io
import shutil
import traceback
from types import SimpleNamespace
from unittest import mock

from fuzz_inputs import (
    EVENTS,
    MOST_PACKETS,
    Parser,
    bench_for,
    json_lines,
    trial_for,
)

from mirrorrig.ground.api.live.cockpit import Cockpit
from mirrorrig.ground.api.live.desk import Desk
from mirrorrig.ground.api.live.live_trace import LiveTrace
from mirrorrig.ground.api.live.station import Station, Target
from mirrorrig.ground.cli.terminal_operator import TerminalOperator
from mirrorrig.logs.store import Store
from mirrorrig.models.core.errors import InputError
from mirrorrig.onboard.channel import PROTOCOL_VERSION, Channel
from mirrorrig.onboard.control.platform import Connection
from mirrorrig.onboard.control.session import Session
from mirrorrig.rig.emulators.wire import loopback_socket
from mirrorrig.rig.links.room import LOOPBACK
from mirrorrig.rig.links.sightings import SightingsInput
from paused import Paused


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
