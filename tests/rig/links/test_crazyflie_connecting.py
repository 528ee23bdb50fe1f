import errno
import queue
import socket
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from cflib.crtp.radiodriver import RadioManager
from hypothesis import given
from hypothesis import strategies as st

from crazyflie_lockstep import Bench
from mirrorrig.models.core.clock import RealClock
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.events import Event
from mirrorrig.models.networks.network import load_policy
from mirrorrig.rig.links.crazyflie import CrazyflieLink
from mirrorrig.rig.links.crazyflie_transport import SETPOINT, Transport
from mirrorrig.rig.links.link import Setting

RADIO = "radio://0/80/2M/E7E7E7E7E7"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": 9}, "protocol 9, and 10 to 12 is needed"),
        ({"protocol": 13}, "protocol 13, and 10 to 12 is needed"),
        ({"without": ["stateEstimateZ.quat"]}, "lacks the log variable stateEstimateZ.quat"),
        ({"packets_per_s": 280}, "too slow for the streams"),
        ({"packets_per_s": 200}, "too slow for the streams"),
        ({"packets_per_s": 10}, "too slow or lossy to connect"),
        ({"packets_per_s": 0}, "no Crazyflie answers"),
    ],
)
def test_an_unfit_vehicle_is_refused_in_time_with_its_motors_off(options, message):
    with Bench(**options) as bench:
        started_s = bench.clock.now_s()
        with pytest.raises(InputError, match=message):
            bench.link.open(with_mocap=False)
        assert bench.clock.now_s() - started_s < 8
        bench.link.close()
        bench.run(0.3, bench.link.arm)
        assert bench.clock.highest_command == 0


@pytest.mark.parametrize(
    "uri",
    ["", "radio://0", "radio://0/126", "radio://0/80/2m", "usb://x", "udp://127.0.0.1", "tcp://127.0.0.1:1"],
)
def test_a_wrong_address_is_refused_with_a_right_one(uri):
    with pytest.raises(InputError, match=RADIO):
        CrazyflieLink(uri, RealClock()).open(with_mocap=False)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (Exception("Cannot find a Crazyradio Dongle"), "Dongle.*plugged in"),
        (OSError(errno.EBUSY, "Resource busy"), "busy.*other program"),
        (OSError(errno.EACCES, "Access denied"), "denied.*udev"),
    ],
)
def test_a_radio_that_will_not_open_is_explained(monkeypatch, failure, message):
    def refuse(_):
        raise failure

    monkeypatch.setattr(RadioManager, "open", refuse)
    with pytest.raises(InputError, match=message):
        CrazyflieLink(RADIO, RealClock()).open(with_mocap=False)


def test_a_stalled_radio_does_not_block_us_or_replay_a_backlog(monkeypatch):
    on_air, acknowledged = queue.Queue(), SimpleNamespace(ack=True, data=(), retry=0)
    gate = queue.Queue()

    def transmit(data):
        gate.put(gate.get())
        if data[0] & 0xF3 == 0x70:
            on_air.put(data[1])
        return acknowledged

    ignore = dict.fromkeys(
        ["set_channel", "set_data_rate", "set_address", "set_arc", "close"], lambda *_: None
    )
    monkeypatch.setattr(
        RadioManager, "open", lambda _: SimpleNamespace(version=1, send_packet=transmit, **ignore)
    )
    transport = Transport(RADIO, RealClock())
    for number in range(200):
        transport.send(SETPOINT, bytes([number]))
    gate.put("open")
    sent = list(iter(lambda: on_air.get(timeout=60), 199))
    transport.close()
    assert len(sent) <= 2


def test_a_failed_process_prints_nothing_writes_nothing_and_ends(tmp_path):
    script = (
        "import sys; from mirrorrig.models.core.clock import RealClock;"
        "from mirrorrig.rig.links.crazyflie import CrazyflieLink;"
        "from mirrorrig.rig.links.crazyflie_transport import Transport;"
        "left_open = Transport(sys.argv[1], RealClock());"
        "import mirrorrig.rig.links.crazyflie_setup as setup; setup.OPEN_TIMEOUT_S = 0.1;"
        "CrazyflieLink(sys.argv[1], RealClock()).open(False)"
    )
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        uri = f"udp://127.0.0.1:{silent.getsockname()[1]}"
        ended = subprocess.run(
            [sys.executable, "-c", script, uri], cwd=tmp_path, capture_output=True, timeout=300
        )
    assert b"no Crazyflie answers" in ended.stderr
    assert (ended.stdout, list(tmp_path.iterdir())) == (b"", [])


@pytest.mark.parametrize("seed", range(4))
def test_it_connects_through_loss_and_delay_and_counts_the_losses(seed):
    with Bench("crazyflie21-brushless", seed=seed) as bench:
        bench.emulator.start_event(Event(kind="packet_loss", fraction=0.3))
        bench.emulator.start_event(Event(kind="delay", delay_s=0.02))
        bench.link.open(with_mocap=False)
        assert bench.link.identity.parameters == pytest.approx(bench.firmware.parameters)
        assert bench.link.identity.emulated
        bench.run(3)
        assert bench.link.status.quality == pytest.approx(0.7, abs=0.1)
        motors = bench.link.report()["motors"]
        assert motors.achieved_hz == pytest.approx(70, abs=8)
        assert motors.lost == pytest.approx(105, abs=30)


def test_a_radio_that_is_just_fast_enough_is_accepted():
    with Bench(packets_per_s=360) as bench:
        bench.link.open(with_mocap=False)
        bench.run(1)
        assert bench.link.status.quality > 0.98


def test_times_run_on_evenly_where_the_timestamp_wraps():
    with Bench(uptime_s=2**24 / 1000 - 1) as bench:
        bench.link.open(with_mocap=False)
        bench.run(1)
        times_s = [sample.time_s for sample in bench.samples if sample.stream == "imu"]
        assert np.diff(times_s) == pytest.approx([0.01] * 99, abs=1e-3)
        assert times_s[-1] == pytest.approx(bench.clock.now_s(), abs=0.02)


def test_connecting_clears_an_override_left_by_a_killed_process():
    with Bench() as bench:
        bench.firmware.parameters.update({"motorPowerSet.enable": 1, "motorPowerSet.m2": 20000})
        bench.firmware.receive(b"\x91\x03")
        bench.clock.sleep(0.2)
        assert bench.airframe.motor_command[1] > 0.3  # in spite of that emergency stop
        bench.emulator.start_event(Event(kind="packet_loss", fraction=0.3))
        bench.link.open(with_mocap=False)
        assert not bench.airframe.motor_command.any()


def test_wrong_settings_are_named_and_change_only_when_applied():
    with Bench(policy=load_policy(), positioning_deck=False) as bench:
        link, parameters = bench.link, bench.firmware.parameters
        parameters.update({"stabilizer.controller": 2, "supervisor.tmblChckEn": 0})
        before = dict(parameters)
        link.open(with_mocap=True)
        assert parameters == before
        assert {each[:3] for each in link.wrong_settings()} == {
            ("stabilizer.controller", 2, 1),
            ("supervisor.tmblChckEn", 0, 1),
            ("stabilizer.estimator", 1, 2),
        }
        bench.emulator.start_event(Event(kind="packet_loss", fraction=0.4))
        for setting in link.wrong_settings():
            link.apply(setting)
            assert parameters[setting.name] == setting.needed
        assert link.wrong_settings() == []
        for name, value in [("cpu.id0", 1), ("no.such", 1), ("stabilizer.estimator", 300)]:
            with pytest.raises(InputError, match=name):
                link.apply(Setting(name, 0, value, ""))


def test_the_position_is_valid_only_after_poses_a_reset_and_settling():
    with Bench() as bench:
        link, resets, tick = bench.link, [], bench.firmware.tick
        bench.firmware.tick = lambda: (
            resets.append(bench.firmware.parameters["kalman.resetEstimation"]),
            tick(),
        )
        link.open(with_mocap=True)
        assert not bench.run(1, until=lambda: link.status.position_valid or any(resets))
        assert bench.run(2, lambda: link.send_pose((0, 0, 0), None, 0.0), lambda: link.status.position_valid)
        assert len(resets) - resets.index(1) > 30
        assert bench.run(3, until=lambda: not link.status.position_valid)


def test_without_a_source_of_position_it_is_never_valid():
    with Bench(positioning_deck=False) as bench:
        bench.link.open(with_mocap=False)
        assert not bench.run(1, until=lambda: bench.link.status.position_valid)


def test_no_bytes_from_the_vehicle_make_the_link_raise_or_arm():
    with Bench() as bench:
        bench.link.open(with_mocap=False)
        headers = st.sampled_from(
            [b"\x52", b"\x52\0", b"\x52\1", b"\x52\3", b"\x21", b"\x22", b"\x91\x81", b"\xd0\1"]
        )

        @given(st.lists(st.tuples(headers, st.binary(max_size=30)), max_size=20))
        def check(packets):
            bench.firmware.tick = lambda: [bench.emulator.wire.send(b"".join(each)) for each in packets]
            bench.run(0.01)
            assert not bench.link.status.armed

        check()
