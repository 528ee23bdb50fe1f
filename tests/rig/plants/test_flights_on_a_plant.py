"""Our link and control process on one side of an autopilot, and our plant on the other."""

import contextlib
import socket

import numpy as np
import pytest

import hil_protocols as protocol
from bench import Bench
from mirrorrig.logs.motor_numbers import USUAL_NUMBERS
from mirrorrig.logs.store import Store, read_events
from mirrorrig.models.core.timeline import interpolated
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.rig.emulators.emulator import Emulator
from mirrorrig.rig.emulators.px4 import Px4Firmware
from mirrorrig.rig.links.mavlink_messages import mavlink
from plant_bench import PlantBench
from stand_in_autopilots import LOOPBACK, Px4Sitl

WEAK_ROTOR = {"kind": "weak_rotor", "at_s": 0.0, "rotor": "rear left", "fraction": 0.1}
TRIAL = {
    "control": "position",
    "height_m": 0.5,
    "reference": {"shape": "hover", "duration_s": 1.5},
    "events": [WEAK_ROTOR, {"kind": "battery_sag", "at_s": 1.0, "fraction": 0.02}],
}


class EmulatedSitl:
    """The emulated PX4, with the plant's vehicle in place of its own, and no outputs' parameters."""

    def __init__(self, plant):
        self._plant, self._tcp = plant, Px4Sitl(plant.listen("px4_sitl"))
        self.emulator = Emulator(Px4Firmware, load_vehicle("quad-1kg"), plant)
        self.emulator.wire._peer = (LOOPBACK, plant.addresses["mavlink_port"])
        endpoint = self.emulator.firmware.endpoint
        endpoint.parameters["SIM_BAT_DRAIN"] = 60.0
        endpoint._kinds["SIM_BAT_DRAIN"] = mavlink.MAV_PARAM_TYPE_REAL32
        read = endpoint.handlers["PARAM_REQUEST_READ"]
        endpoint.handlers["PARAM_REQUEST_READ"] = lambda asked: "PWM" in asked.param_id or read(asked)
        plant.enter_context(self._tcp.socket)
        plant.callback(self.emulator.close)
        plant.others.append(self._run)

    def _run(self):
        airframe = self.emulator.airframe
        for name in ("position", "velocity", "attitude", "rate"):
            airframe._fleet.write(name, getattr(self._plant.body, name))
        self.emulator.catch_up()
        with contextlib.suppress(BlockingIOError):
            self._tcp.socket.recv(65535)
            self._tcp.socket.send(protocol.controls(airframe.motor_command[np.argsort(USUAL_NUMBERS)]))


class HilBench(Bench):
    def __init__(self, plant, folder):
        self.sitl, self.clock, self.airframe = EmulatedSitl(plant), plant, plant.body
        self.vehicle, self.store = load_vehicle("quad-1kg"), Store(folder)
        self.trace, self._runs, self._as_real, self._threads = [], 0, False, False
        self._connection = {"link": plant.addresses["link"], "store": str(folder), "shadow": False}
        plant.sleep(0.1)
        self.connect()
        plant.callback(self.session.close)


def test_a_trial_is_flown_and_stored_with_its_faults_its_slips_and_the_truth(tmp_path):
    with PlantBench() as plant:
        bench = HilBench(plant, tmp_path / "runs.zarr")
        bench.start(TRIAL)
        bench.fly_to("trial")
        bench.sitl._tcp.socket.send(b"noise")
        assert bench.finish()["status"] == "complete"
    run = bench.store.read(bench.run_id)
    streams, events = run.recording.streams, read_events(run)
    assert (run.attributes["emulated"], run.attributes["plant"]) == (True, {"vehicle": "of the test"})
    assert [(each["slip"], each["count"]) for each in events if each["kind"] == "plant"] == [
        ("malformed_packets", 1)
    ]
    assert (
        min(each["achieved_hz"] / each["asked_hz"] for each in run.attributes["link_report"].values()) > 0.95
    )

    sag_s = next(each["time_s"] for each in events if each["kind"] == "battery_sag")
    time_s, truth = sag_s + np.arange(-0.3, 0.3, 0.01), streams["truth"]
    estimated = interpolated(streams["state"], "position", time_s)
    assert interpolated(truth, "position", time_s) == pytest.approx(estimated, abs=0.01)
    assert estimated[:, 2] == pytest.approx(0.5, abs=0.15)
    speeds = interpolated(streams["motors"], "speed", time_s).mean(axis=0)
    assert interpolated(truth, "rotor_speed", time_s).mean(axis=0) == pytest.approx(speeds, rel=0.005)
    assert speeds[2] / speeds[0] == pytest.approx(0.9**-0.5, abs=0.02)
    before_v, after_v = np.interp(time_s[[0, -1]], streams["battery"].time_s, streams["battery"]["voltage"])
    assert after_v / before_v == pytest.approx(0.98, abs=0.005)


def test_nothing_is_relayed_to_or_from_an_autopilot_that_is_no_sitl():
    with (
        PlantBench() as plant,
        socket.socket(type=socket.SOCK_DGRAM) as vehicle,
        socket.socket(type=socket.SOCK_DGRAM) as link,
    ):
        plant.listen("px4_sitl")
        vehicle.connect((LOOPBACK, plant.addresses["mavlink_port"]))
        link.connect((LOOPBACK, int(plant.addresses["link"].rpartition(":")[2])))
        for _ in range(10):
            vehicle.send(protocol.frame("heartbeat", 0, 2, 12, 1, 3, 3))
            link.send(protocol.frame("command", 1, 0, 0, 0, 0, 0, 0, 400, 1, 1, 0, sender=(240, 190)))
            plant.sleep(1.1)
        heard = {vehicle: [], link: []}
        for end, messages in heard.items():
            with contextlib.suppress(BlockingIOError):
                while True:
                    messages += protocol.messages(end.recv(4096, socket.MSG_DONTWAIT))
    assert (heard[link], plant.slips) == ([], {"no_simulator": 1})
    assert {each["name"].rstrip(b"\0") for each in heard[vehicle]} == {b"SIM_BAT_DRAIN"}
