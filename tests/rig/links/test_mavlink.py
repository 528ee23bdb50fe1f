"""The link against both emulated firmwares, judged at the airframe."""

import contextlib
import math
import os
import socket
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pymavlink.generator.mavcrc import x25crc

from lockstep import Lockstep
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.events import Event
from mirrorrig.models.core.frames import euler_from_attitude
from mirrorrig.rig.emulators.ardupilot import ArduCopterFirmware
from mirrorrig.rig.emulators.px4 import Px4Firmware
from mirrorrig.rig.emulators.wire import loopback_socket, waiting_datagrams
from mirrorrig.rig.links.link import LevelSetpoint, PositionSetpoint, RateSetpoint, Setting
from mirrorrig.rig.links.mavlink import MavlinkLink
from mirrorrig.rig.links.mavlink_messages import codec
from paused import Paused

HOVER = PositionSetpoint((0, 0, 0.5), 0.0)
KINDS = {"px4": Px4Firmware, "ardupilot": ArduCopterFirmware}
both = pytest.mark.parametrize("kind", KINDS)


class Bench:
    def __init__(self, kind, cleanup, **parameters):
        self.clock = Lockstep(KINDS[kind], "quad-1kg")
        self.emulator, self.airframe = self.clock.emulator, self.clock.airframe
        self.firmware = self.emulator.firmware
        self.firmware.parameters.update(parameters)
        self.cleanup, self.mocap, self.samples = cleanup, False, []
        cleanup.callback(self.emulator.close)

    def open(self, uri=None, fix=True, mocap=False):
        self.link, self.mocap = MavlinkLink(uri or self.firmware.uri, self.clock), mocap
        self.cleanup.callback(self.link.close)
        self.link.open(mocap)
        self.status = self.link.status
        for setting in self.link.wrong_settings() if fix else ():
            self.link.apply(setting)
        return self

    def run(self, seconds, act=lambda: None, until=lambda: False):
        for _ in range(round(seconds * 100)):
            if self.mocap:
                self.link.send_pose(self.airframe.position, self.airframe.attitude, self.clock.now_s())
            act()
            self.clock.sleep(0.01)
            self.samples += self.link.poll()
            if until():
                return True
        return False

    def fly(self, setpoint, seconds, **options):
        return self.run(seconds, lambda: self.link.send(setpoint), **options)

    def arm(self):
        assert self.run(8, self.link.arm, lambda: self.status.armed), self.status
        return self

    def take_off(self, seconds=2.3):
        self.arm().fly(HOVER, seconds)
        assert self.airframe.position[2] > 0.25
        return self

    def stays_armed_alone(self, seconds):
        for _ in range(round(seconds * 10)):
            if not self.firmware.armed:
                return False
            self.clock.sleep(0.1)
        return True

    def last(self, stream):
        return np.array(next(each for each in reversed(self.samples) if each.stream == stream).values)

    def overhear(self):
        """Collect what reaches the firmware."""
        heard, parser, receive = [], codec(None, 0, 0), self.firmware.receive
        self.firmware.receive = lambda data: (heard.extend(parser.parse_buffer(data) or ()), receive(data))
        return heard

    def relay(self, read, write):
        """Join another wire to the emulator's."""
        near = self.cleanup.enter_context(loopback_socket())

        def carry():
            with contextlib.suppress(OSError):
                for data, _ in waiting_datagrams(near):
                    write(data)
            with contextlib.suppress(OSError):
                while data := read():
                    near.sendto(data, ("127.0.0.1", self.emulator.wire.port))

        near.sendto(b"", ("127.0.0.1", self.emulator.wire.port))
        self.clock.settle = carry

    def serial(self):
        master, slave = os.openpty()
        os.set_blocking(master, False)
        self.cleanup.callback(os.close, slave)
        self.cable = self.cleanup.enter_context(os.fdopen(master, "r+b", buffering=0))
        self.relay(lambda: self.cable.read(4096), self.cable.write)
        return os.ttyname(slave)


@pytest.fixture
def bench():
    with contextlib.ExitStack() as cleanup:
        yield lambda kind, **parameters: Bench(kind, cleanup, **parameters)


@pytest.fixture(scope="module")
def take_offs():
    paused = {}
    yield paused
    for each in paused.values():
        each.close()


@pytest.fixture
def aloft(take_offs):
    """Just after a take-off, which is flown once."""

    def aloft(kind, fix=True):
        if (kind, fix) not in take_offs:
            with contextlib.ExitStack() as first:
                take_offs[kind, fix] = Paused(Bench(kind, first).open(fix=fix).take_off(), cleanup=first)
        rig = take_offs[kind, fix].resume(cleanup=cleanup)
        cleanup.callback(rig.emulator.close)
        cleanup.callback(rig.link.close)
        return rig

    with contextlib.ExitStack() as cleanup:
        yield aloft


def frame(system, component, message):
    return message.pack(mavlink.MAVLink(None, system, component))


@both
def test_a_whole_flight_lands_and_can_be_flown_again(bench, kind):
    rig = bench(kind).open()
    assert rig.link.wrong_settings() == []
    assert (rig.link.identity.kind, rig.link.identity.emulated) == (kind, True)
    rig.arm()
    assert rig.clock.highest_command < 0.11 and rig.airframe.landed
    rig.fly(PositionSetpoint((0.4, -0.3, 0.6), 1.0), 6)
    assert rig.airframe.position == pytest.approx([0.4, -0.3, 0.6], abs=0.06)
    assert euler_from_attitude(rig.airframe.attitude)[2] == pytest.approx(1.0, abs=0.05)
    truth = np.hstack([rig.airframe.position, rig.airframe.velocity, rig.airframe.attitude])
    assert rig.last("state") == pytest.approx(truth, abs=0.02)
    assert rig.last("imu")[5] == pytest.approx(9.81, abs=1.0)
    assert rig.last("battery")[0] == pytest.approx(rig.airframe.battery_v, abs=0.05)

    for height_m in np.arange(0.6, -0.1, -0.003):
        rig.fly(PositionSetpoint((0.4, -0.3, height_m), 1.0, (0, 0, -0.3)), 0.01)
    assert rig.airframe.landed and not rig.firmware.landed  # its own detector has not agreed yet
    assert rig.run(0.2, rig.link.disarm, lambda: rig.status.motors_stopped)
    assert not rig.airframe.motor_command.any() and rig.status.in_control == "us"

    for stream in ("imu", "state", "motors"):
        assert rig.link.report()[stream].achieved_hz == pytest.approx(100, abs=1)
        mine = [each for each in rig.samples if each.stream == stream]
        assert np.all(np.diff([each.time_s for each in mine]) > 0)
        assert abs(mine[-1].time_s - mine[-1].arrival_s) < 0.03
    rig.take_off()


@both
def test_the_reported_thrust_hovers_and_each_rate_has_our_sign(aloft, kind):
    rig = aloft(kind)
    rig.fly(PositionSetpoint((0, 0, 1.0), 0.5), 4)
    thrust = rig.status.thrust
    rig.fly(LevelSetpoint(thrust), 0.5)
    assert euler_from_attitude(rig.airframe.attitude) == pytest.approx([0, 0, 0.5], abs=0.04)
    rig.fly(RateSetpoint(thrust, (0, 0, 0)), 0.5)
    assert abs(rig.airframe.velocity[2]) < 0.2
    for rates in (*0.5 * np.eye(3), *-0.5 * np.eye(3)):
        rig.fly(RateSetpoint(thrust + 0.05, rates), 0.4)
        assert rig.airframe.gyro == pytest.approx(rates, abs=0.15)
        assert rig.last("imu")[:3] == pytest.approx(rates, abs=0.15)
    assert rig.status.thrust == pytest.approx(thrust + 0.05, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "wiring"),
    [
        ("px4", {}),
        ("px4", {"PWM_MAIN_FUNC1": 0, "PWM_MAIN_FUNC6": 101, "PWM_MAIN_MAX6": 2000, "THR_MDL_FAC": 0.6}),
        ("px4", {"PWM_MAIN_TIM0": -3}),
        ("ardupilot", {"SERVO1_FUNCTION": 36, "SERVO4_FUNCTION": 33, "MOT_PWM_MIN": 1100}),
    ],
)
def test_motors_arrive_in_our_order_however_they_are_wired(bench, kind, wiring):
    rig = bench(kind, **wiring).open()
    rig.firmware.armed, commands = True, [0.1, 0.2, 0.3, 0.4]
    rig.firmware.fly = lambda: rig.airframe.drive_motors(commands)
    rig.run(0.4)
    assert rig.last("motors")[:4] == pytest.approx(commands, abs=0.002)
    assert rig.last("motors")[4:] == pytest.approx(rig.airframe.rotor_speed_rad_s, rel=0.02)


@both
@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("last", ["position", "rates", "level"])
def test_a_dead_process_leaves_it_flying_until_the_settings_are_fixed(aloft, kind, fixed, last):
    rig = aloft(kind, fix=fixed)
    thrust = max(rig.status.thrust, 0.0 if fixed else 0.55)
    setpoints = {
        "position": HOVER,
        "rates": RateSetpoint(thrust, (0, 0, 0.3)),
        "level": LevelSetpoint(thrust),
    }
    rig.fly(setpoints[last], 0.1)
    rig.link.close()
    assert rig.stays_armed_alone(10 if fixed else 6) != fixed
    assert rig.airframe.landed == fixed and abs(rig.airframe.velocity[2]) < 0.2


@both
@pytest.mark.parametrize("flown_s", [0, 2.3])
def test_with_no_transmitter_a_dead_process_ends_disarmed_on_the_ground_or_aloft(bench, kind, flown_s):
    rig = bench(kind, **({"FS_THR_ENABLE": 0} if kind == "ardupilot" else {}))
    rig.firmware.transmitter = False
    rig.open().arm().fly(HOVER, flown_s)
    rig.link.close()
    assert not rig.stays_armed_alone(12) and rig.airframe.landed


def test_another_ground_station_does_not_keep_arducopter_up(aloft):
    rig = aloft("ardupilot")
    rig.link.close()
    rig.clock.settle = lambda: rig.firmware.receive(
        frame(255, 190, mavlink.MAVLink_heartbeat_message(6, 8, 0, 0, 4, 3))
    )
    assert not rig.stays_armed_alone(10)


@both
@pytest.mark.parametrize("cut", ["both ways", "downlink"])
def test_a_link_that_comes_back_does_not_break_off_the_failsafe(aloft, kind, cut):
    rig = aloft(kind)
    wire = rig.emulator.wire
    if cut == "downlink":
        wire.send = lambda _: None
    else:
        rig.emulator.start_event(Event(kind="cut_link", duration_s=2.2))
    rig.fly(HOVER, 2.2)
    vars(wire).pop("send", None)
    assert rig.fly(HOVER, 10, until=lambda: rig.status.motors_stopped)
    assert rig.status.in_control == "failsafe" and rig.airframe.landed
    rig.run(1, rig.link.arm)
    assert not rig.firmware.armed


@both
@pytest.mark.parametrize("in_failsafe", [False, True])
def test_after_a_pilot_takes_over_only_stop_is_sent(aloft, kind, in_failsafe):
    rig = aloft(kind)
    if in_failsafe:
        assert rig.run(3, until=lambda: rig.status.in_control == "failsafe")
    rig.firmware.take_over()
    assert rig.run(1.1 if in_failsafe else 0.15, until=lambda: rig.status.in_control == "pilot")
    rig.run(0.02)
    heard = rig.overhear()
    rig.run(1.5, lambda: (rig.link.arm(), rig.link.send(HOVER), rig.link.land(), rig.link.disarm()))
    assert {message.get_type() for message in heard} == {"HEARTBEAT"}
    assert rig.firmware.armed and not rig.airframe.landed
    rig.link.stop()
    rig.clock.sleep(0.01)
    assert not rig.airframe.motor_command.any()


def mode_requests(heard):
    return [each for each in heard if each.get_type() == "COMMAND_LONG" and each.command == 176]


@both
@pytest.mark.parametrize("trouble", [None, "no position", "request lost", "on the ground"])
def test_land_ends_disarmed_on_the_ground_with_no_more_setpoints(bench, kind, trouble):
    rig = bench(kind).open(mocap=True).arm()
    assert rig.link.abilities.lands_itself
    if trouble != "on the ground":
        rig.fly(HOVER, 2.5)
        assert rig.airframe.position[2] > 0.25
    if trouble == "no position":
        rig.fly(LevelSetpoint(rig.status.thrust), 0.05)  # or PX4 would leave Offboard unasked
        rig.mocap, rig.firmware.pose_s = False, -math.inf
    if trouble == "request lost":
        rig.firmware.endpoint.commands[176] = lambda _: 4
    rig.clock.sleep(0.01)
    heard = rig.overhear()
    rig.run(0.1, rig.link.land)
    refused = trouble == "request lost" or (kind, trouble) == ("px4", "no position")
    if trouble != "on the ground":
        assert rig.status.in_control == ("us" if refused else "failsafe")
    assert rig.run(12, lambda: (rig.link.land(), rig.link.send(HOVER)), lambda: rig.status.motors_stopped)
    assert rig.airframe.landed and not rig.firmware.armed and rig.status.in_control != "pilot"
    assert not [each for each in heard if each.get_type().endswith(("_TARGET", "_TARGET_LOCAL_NED"))]
    assert 1 <= len(mode_requests(heard)) <= (17 if refused else 1)


@both
@pytest.mark.parametrize("unheard", ["everything", "heartbeats"])
def test_land_does_not_overrule_a_pilot_who_took_over_unheard(aloft, kind, unheard):
    rig = aloft(kind)
    if unheard == "everything":
        rig.emulator.wire.send = lambda _: None
    else:
        rig.firmware.mav.heartbeat_send = lambda *_: None
    rig.firmware.take_over()
    rig.fly(HOVER, 0.2)
    heard = rig.overhear()
    rig.run(1, rig.link.land)
    assert not mode_requests(heard) and rig.firmware.mode == rig.firmware.pilots_mode


@both
def test_it_opens_flies_and_stops_while_two_packets_in_five_are_lost(bench, kind):
    rig = bench(kind)
    rig.emulator.start_event(Event(kind="packet_loss", fraction=0.4))
    rig.open().take_off(3)
    assert rig.link.identity.emulated and rig.status.in_control == "us"
    assert rig.status.quality == pytest.approx(0.6, abs=0.1)
    assert rig.run(1, rig.link.stop, lambda: rig.status.motors_stopped)
    assert not rig.firmware.armed


@both
def test_an_arming_that_was_on_its_way_is_undone(bench, kind):
    rig = bench(kind).open()
    assert rig.run(2, rig.link.arm, lambda: rig.firmware.armed)
    rig.emulator.wire.loss = 1.0
    rig.run(0.01, rig.link.stop)
    rig.emulator.wire.loss = 0.0
    assert rig.run(0.5, until=lambda: not rig.firmware.armed)


@both
def test_a_vehicle_that_is_flying_already_is_not_taken(aloft, kind):
    rig = aloft(kind)
    rig.link.close()
    rig.open(fix=False).run(0.2)
    assert "armed already" in rig.status.obstacles[0]
    with pytest.raises(InputError, match="Disarm it"):
        rig.link.apply(Setting("ANY", 0, 1, ""))
    assert rig.run(10, lambda: rig.link.send(HOVER), lambda: not rig.firmware.armed)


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


@both
def test_no_packet_makes_either_end_raise(aloft, kind):
    rig = aloft(kind)
    keys = [
        0,
        1,
        11,
        20,
        22,
        23,
        27,
        31,
        32,
        36,
        48,
        76,
        77,
        82,
        83,
        84,
        102,
        105,
        193,
        230,
        245,
        253,
        291,
        11030,
    ]

    def checked(key, payload):
        payload = payload[: mavlink.mavlink_map[key].unpacker.size]
        body = bytes([len(payload), 0, 0, 0, 1, 1]) + key.to_bytes(3, "little") + payload
        return (
            b"\xfd" + body + struct.pack("<H", x25crc(body + bytes([mavlink.mavlink_map[key].crc_extra])).crc)
        )

    floats = st.lists(st.floats(width=32), min_size=1, max_size=12).map(
        lambda v: struct.pack(f"<{len(v)}f", *v)
    )

    @given(st.binary(min_size=1, max_size=60) | floats, st.binary(max_size=300))
    def survives(payload, noise):
        for data in (*(checked(key, payload) for key in keys), noise, bytes(280)):
            rig.firmware.receive(data)
            rig.emulator.wire.send(data)
        rig.fly(LevelSetpoint(0.3), 0.02)
        assert np.isfinite(rig.airframe.position).all()

    survives()
