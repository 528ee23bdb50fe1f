"""Flying and failsafes against both emulated firmwares, judged at the airframe."""

import contextlib
import math
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pymavlink.generator.mavcrc import x25crc

from mavlink_bench import HOVER, Bench, both, frame
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.events import Event
from mirrorrig.models.core.frames import euler_from_attitude
from mirrorrig.rig.links.link import LevelSetpoint, PositionSetpoint, RateSetpoint, Setting
from paused import Paused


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
