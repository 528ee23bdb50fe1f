"""Wires, refusals, settings and streams, against both emulated firmwares."""

import math
import socket
import struct

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pymavlink.generator.mavcrc import x25crc

from mavlink_bench import HOVER, both, frame
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.events import Event
from mirrorrig.rig.emulators.wire import loopback_socket, waiting_datagrams
from mirrorrig.rig.links.link import LevelSetpoint, PositionSetpoint, RateSetpoint
from mirrorrig.rig.links.mavlink import MavlinkLink


@both
def test_motion_capture_is_used_only_once_the_settings_say_so(bench, kind):
    rig = bench(kind).open(fix=False, mocap=True)
    rig.run(0.3)
    assert rig.airframe.estimator.pose_age_s is None
    rig.link.close()
    rig.open(mocap=True).mocap = False
    rig.run(0.5)
    assert not rig.run(0.5, rig.link.arm, lambda: rig.firmware.armed)
    assert not rig.status.position_valid and "no position" in rig.status.obstacles[0]
    rig.mocap = True
    heard = rig.overhear()
    rig.arm().fly(PositionSetpoint((0.3, 0.3, 0.5), 1.0), 5)
    assert rig.airframe.position == pytest.approx([0.3, 0.3, 0.5], abs=0.1)
    pose = next(each for each in reversed(heard) if each.get_type() == "VISION_POSITION_ESTIMATE")
    assert (pose.x, pose.y, pose.z, pose.yaw) == pytest.approx((0.3, -0.3, -0.5, -1.0), abs=0.1)


def test_the_autopilots_own_complaint_is_passed_on_with_its_fix(bench):
    rig = bench("ardupilot")
    rig.firmware.transmitter = False
    rig.open().run(1.5)
    assert "RC not found" in rig.status.obstacles[0] and "FS_THR_ENABLE" in rig.status.obstacles[0]


@both
def test_other_senders_set_nothing_and_keep_nothing_alive(bench, kind):
    rig = bench(kind)
    wire, beat = rig.emulator.wire, mavlink.MAVLink_heartbeat_message
    others = [frame(1, 154, beat(26, 3, 128, 9, 4, 3)), frame(255, 190, beat(6, 8, 128, 0, 4, 3))]
    others += [frame(2, 1, beat(5, 3, 128, 0, 4, 3))]
    tick = rig.firmware.tick
    rig.firmware.tick = lambda: ([wire.send(each) for each in others], tick())
    rig.open()
    others.append(frame(7, 1, beat(2, 12, 128, 0, 4, 3)))  # a second vehicle
    rig.run(0.2)
    assert rig.link.identity.kind == kind and not rig.status.armed and rig.status.motors_stopped
    rig.firmware.endpoint.write = lambda _: None
    rig.run(0.5)
    assert rig.clock.now_s() - rig.status.heard_s > 0.45 and not rig.status.armed


@pytest.mark.parametrize(
    ("kind", "uri", "rate_hz"), [("px4", "{}", 100), ("ardupilot", "serial:{}:115200", 25)]
)
def test_it_flies_over_a_serial_line_and_outlives_it(bench, capsys, kind, uri, rate_hz):
    rig = bench(kind)
    uri = uri.format(rig.serial())
    rig.open(uri).take_off()
    assert rig.link.report()["state"].achieved_hz == pytest.approx(rate_hz, rel=0.1)
    with pytest.raises(InputError, match="Close the program"):
        MavlinkLink(uri, rig.clock).open(False)
    rig.clock.settle = None  # nothing drains the line now, so it fills
    for _ in range(1500):
        rig.link.send(HOVER)
    rig.cable.close()
    rig.run(0.1, lambda: (rig.link.send(HOVER), rig.link.stop()))
    assert capsys.readouterr().out == ""


def test_it_flies_over_tcp_and_outlives_it(bench, capsys):
    rig = bench("px4")
    server, accepted = rig.cleanup.enter_context(socket.create_server(("127.0.0.1", 0))), []
    server.setblocking(False)

    def stream():
        if not accepted:
            accepted.append(rig.cleanup.enter_context(server.accept()[0]))
            accepted[0].setblocking(False)
            accepted[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return accepted[0]

    rig.relay(lambda: stream().recv(4096), lambda data: stream().send(data))
    rig.open(f"tcp:127.0.0.1:{server.getsockname()[1]}").take_off()
    accepted[0].close()
    assert rig.fly(HOVER, 6, until=lambda: not rig.firmware.armed)
    assert capsys.readouterr().out == ""


def test_it_listens_on_udp_and_answers_only_the_autopilot(bench):
    rig = bench("ardupilot")
    far, stranger = (rig.cleanup.enter_context(loopback_socket()) for _ in range(2))
    with loopback_socket() as free:
        address = free.getsockname()

    def write(data):
        far.sendto(data, address)
        stranger.sendto(frame(255, 190, mavlink.MAVLink_heartbeat_message(6, 8, 0, 0, 4, 3)), address)

    rig.relay(lambda: far.recv(4096), write)
    rig.open(f"udpin:127.0.0.1:{address[1]}").arm()
    assert waiting_datagrams(stranger) == []
    with pytest.raises(InputError, match="Close the program"):
        MavlinkLink(f"udpin:127.0.0.1:{address[1]}", rig.clock).open(False)


def refusal(rig, uri=None):
    started_s = rig.clock.now_s()
    with pytest.raises(InputError) as raised:
        rig.open(uri)
    assert rig.clock.now_s() - started_s < 8 and rig.clock.highest_command == 0
    return str(raised.value)


def test_what_is_no_link_is_refused(bench, tmp_path):
    rig, log = bench("px4"), tmp_path / "flight.tlog"
    log.write_bytes(b"\0" * 100)
    for uri in (
        str(log),
        "udp:127.0.0.1:1",
        "udpout:127.0.0.1",
        "tcp:127.0.0.1:70000",
        "serial:",
        "serial:a\0",
    ):
        assert "not a MAVLink link" in refusal(rig, uri)
    for uri in (f"serial:{log}", f"serial:{tmp_path}/none:115200"):
        assert "Check the cable" in refusal(rig, uri)
    with socket.socket() as closed, loopback_socket() as silent:
        closed.bind(("127.0.0.1", 0))
        assert "refused" in refusal(rig, f"tcp:127.0.0.1:{closed.getsockname()[1]}")
        assert "no heartbeat" in refusal(rig, f"udpout:127.0.0.1:{silent.getsockname()[1]}")
    assert "baud rate cannot carry" in refusal(rig, f"serial:{rig.serial()}:57600")


@pytest.mark.parametrize(
    ("kind", "parameters", "words"),
    [
        ("px4", {"CA_ROTOR_COUNT": 6}, "not a quad X"),
        ("px4", {"CA_ROTOR0_PY": 0.0}, "not a quad X"),
        ("px4", {"CA_ROTOR0_KM": -0.05}, "not a quad X"),
        ("px4", {"PWM_MAIN_MAX2": 1100}, "range is empty"),
        ("ardupilot", {"FRAME_CLASS": 2}, "not a quad X"),
        ("ardupilot", {"FRAME_TYPE": 0}, "not a quad X"),
        ("ardupilot", {"SERVO3_FUNCTION": 0}, "each of the four motors"),
    ],
)
def test_the_wrong_frame_is_refused(bench, kind, parameters, words):
    assert words in refusal(bench(kind, **parameters))


@pytest.mark.parametrize(("vehicle", "words"), [(1, "FIXED_WING"), (11, "SURFACE_BOAT"), (13, "HEXAROTOR")])
def test_the_wrong_vehicle_is_refused(bench, vehicle, words):
    rig = bench("ardupilot")
    rig.firmware.endpoint.senders[0] = lambda: rig.firmware.mav.heartbeat_send(vehicle, 3, 0, 0, 3)
    assert words in refusal(rig)


def test_a_board_in_hil_mode_is_refused_unless_a_plant_answers_for_it(bench):
    rig, in_hil = bench("px4"), mavlink.MAV_MODE_FLAG_HIL_ENABLED
    rig.firmware.endpoint.senders[0] = lambda: rig.firmware.mav.heartbeat_send(2, 12, in_hil, 0, 3)
    del rig.firmware.parameters["MRIG_EMULATOR"]
    assert "would pass for real" in refusal(rig)


def test_an_old_firmware_a_missing_stream_and_a_slow_link_are_refused(bench):
    old, mute, slow = bench("px4"), bench("px4"), bench("ardupilot")
    old.firmware.version = (1, 13, 3)
    assert "too old" in refusal(old)
    del mute.firmware.endpoint.senders[mavlink.MAVLINK_MSG_ID_HIGHRES_IMU]
    assert "does not send HIGHRES_IMU" in refusal(mute)
    slow.firmware.endpoint.fixed_rate.add(mavlink.MAVLINK_MSG_ID_RAW_IMU)
    slow.firmware.endpoint.factory_hz[mavlink.MAVLINK_MSG_ID_RAW_IMU] = 10
    assert "too slow" in refusal(slow)


@both
def test_only_apply_changes_a_parameter_and_it_checks_the_result(bench, kind):
    rig = bench(kind)
    factory = dict(rig.firmware.parameters)
    rig.open(fix=False, mocap=True).run(0.2)
    assert rig.firmware.parameters == factory
    del rig.firmware.endpoint.handlers["PARAM_SET"]
    with pytest.raises(InputError, match="still reads"):
        rig.link.apply(rig.link.wrong_settings()[0])


@pytest.mark.parametrize(
    ("kind", "returning", "needed"),
    [
        ("px4", {}, {"NAV_RCL_ACT": 3, "GF_ACTION": 5, "COM_FLTT_LOW_ACT": 1}),
        (
            "px4",
            {
                "NAV_RCL_ACT": 3,
                "GF_ACTION": 0,
                "COM_FLTT_LOW_ACT": 0,
                "NAV_DLL_ACT": 2,
                "COM_LOW_BAT_ACT": 3,
                "COM_FLT_TIME_MAX": 60,
            },
            {"NAV_DLL_ACT": 3, "COM_LOW_BAT_ACT": 2, "COM_FLT_TIME_MAX": -1},
        ),
        ("ardupilot", {}, {"FS_THR_ENABLE": 3, "FS_DR_ENABLE": 1}),
        (
            "ardupilot",
            {
                "FS_THR_ENABLE": 0,
                "FS_DR_ENABLE": 0,
                "BATT_FS_LOW_ACT": 2,
                "BATT_FS_CRT_ACT": 4,
                "FENCE_ENABLE": 1,
            },
            {"BATT_FS_LOW_ACT": 1, "BATT_FS_CRT_ACT": 1, "FENCE_ACTION": 2},
        ),
    ],
)
def test_a_failsafe_that_would_fly_home_is_a_wrong_setting(bench, kind, returning, needed):
    rig = bench(kind, **returning).open(fix=False)
    assert {
        each.name: each.needed
        for each in rig.link.wrong_settings()
        if "home" in each.why or "return" in each.why
    } == needed
    for setting in rig.link.wrong_settings():
        rig.link.apply(setting)
    assert rig.firmware.parameters.items() >= needed.items()


def test_a_release_that_lacks_a_failsafes_parameter_still_opens(bench):
    rig = bench("px4")
    del rig.firmware.parameters["COM_FLTT_LOW_ACT"]
    assert rig.open().link.wrong_settings() == []


@pytest.mark.parametrize(
    ("flags", "variance", "who"), [(63, 0.1, "pilot"), (39, 0.1, "failsafe"), (63, 2.0, "failsafe")]
)
def test_alt_hold_on_a_critical_arducopter_is_the_pilots_unless_the_estimator_failed(
    bench, flags, variance, who
):
    rig = bench("ardupilot").open().arm()
    rig.firmware.system_status = lambda: 5
    rig.firmware.endpoint.senders[193] = lambda: rig.firmware.mav.ekf_status_report_send(
        flags, variance, 0, 0, 0, 0
    )
    rig.fly(HOVER, 0.6)
    rig.firmware.mode = 2
    rig.run(0.2)
    assert rig.status.in_control == who


def test_the_cells_come_from_the_firmware_if_it_knows_them(bench):
    rigs = [
        *(bench("px4", BAT1_N_CELLS=cells) for cells in (6, 0)),
        *(bench("ardupilot", MOT_BAT_VOLT_MAX=volts) for volts in (12.6, 26.1, 0.0)),
    ]
    assert [rig.open(fix=False).link.identity.battery_cells for rig in rigs] == [6, None, 3, 6, None]


def test_arducopter_reports_a_drained_pack_as_full(bench):
    rig = bench("ardupilot").open(fix=False)
    rig.emulator.start_event(Event(kind="battery_sag", fraction=0.2))
    rig.run(0.5)
    assert rig.last("battery")[0] < 4 * 3.5 and rig.status.battery_fraction == 1


def test_a_nan_is_never_sent(bench):
    rig = bench("px4").open().arm()
    rig.fly(HOVER, 0.1)
    rig.run(0.02)
    heard = rig.overhear()
    for bad in (
        LevelSetpoint(math.nan),
        RateSetpoint(0.5, (0, 1e300, 0)),
        HOVER._replace(heading_rad=math.inf),
    ):
        rig.fly(bad, 0.05)
    assert not [message for message in heard if message.get_type().startswith("SET_")]


def test_rotor_speeds_are_read_from_px4s_own_bytes(bench):
    rig = bench("px4")
    body = bytes([57, 0, 0, 0, 1, 1, 0x23, 1, 0]) + struct.pack(
        "<Q4i4f4fB", 1, 600, 1200, 1800, 2400, *[0] * 9
    )
    packet = b"\xfd" + body + struct.pack("<H", x25crc(body + bytes([10])).crc)
    rig.firmware.endpoint.senders[291] = lambda: rig.emulator.wire.send(packet)
    rig.open().run(0.1)
    assert rig.last("motors")[4:] == pytest.approx(2 * np.pi * np.array([10, 40, 20, 30]))


@both
def test_the_motors_clock_may_wrap(bench, kind, monkeypatch):
    monkeypatch.setattr("mirrorrig.rig.emulators.mavlink_base.BOOTED_FOR_S", 2**32 / 1e6 - 1.5)
    rig = bench(kind).open(fix=False)
    rig.run(2)
    motors = [each for each in rig.samples if each.stream == "motors"]
    assert len(motors) > 195 and max(abs(each.time_s - each.arrival_s) for each in motors) < 0.03
