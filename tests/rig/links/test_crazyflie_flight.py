"""The link flying the emulated Crazyflie, judged at the airframe."""

import math

import numpy as np
import pytest

from crazyflie_lockstep import Bench
from mirrorrig.models.core.events import Event
from mirrorrig.models.core.frames import euler_from_attitude
from mirrorrig.models.networks.network import load_policy
from mirrorrig.rig.links.link import LevelSetpoint, PositionSetpoint, RateSetpoint

BRUSHED, BRUSHLESS = VEHICLES = ("crazyflie21", "crazyflie21-brushless")
HOVER = PositionSetpoint((0, 0, 1), 0)


def flying(vehicle=BRUSHED, height_m=1.0, **options):
    bench = Bench(vehicle, **options)
    bench.link.open(with_mocap=False)
    bench.take_off(height_m)
    return bench


def lose(bench, fraction, duration_s=None):
    bench.emulator.start_event(Event(kind="packet_loss", fraction=fraction, duration_s=duration_s))


@pytest.mark.parametrize("vehicle", VEHICLES)
def test_it_flies_to_a_position_and_the_streams_tell_the_truth(vehicle):
    with flying(vehicle) as bench:
        airframe = bench.airframe
        bench.hold(PositionSetpoint((0.5, -0.3, 0.8), 2.0), 0.3)
        gyro, accel = airframe.gyro, airframe.accel
        bench.run(0.01)  # the firmware reports before the airframe moves
        state, imu = bench.values("state")[-1], bench.values("imu")[-1]
        assert np.linalg.norm(airframe.gyro) > 0.5
        assert state[:6] == pytest.approx([*airframe.position, *airframe.velocity], abs=0.05)
        assert abs(state[6:] @ airframe.attitude) > 0.999
        assert imu == pytest.approx([*gyro, *accel], abs=1e-4)

        bench.hold(PositionSetpoint((0.5, -0.3, 0.8), 2.0), 5)
        assert airframe.position == pytest.approx((0.5, -0.3, 0.8), abs=0.05)
        assert euler_from_attitude(airframe.attitude)[2] == pytest.approx(2.0, abs=0.05)
        assert bench.values("imu")[-50:, 5].mean() == pytest.approx(9.81, abs=0.2)
        motors = bench.values("motors")[-1]
        assert motors[:4] == pytest.approx(airframe.motor_command, abs=0.1)
        speeds = airframe.rotor_speed_rad_s if vehicle == BRUSHLESS else [math.nan] * 4
        assert motors[4:] == pytest.approx(speeds, rel=0.05, nan_ok=True)
        assert bench.values("battery")[-1] == pytest.approx(airframe.battery_v, abs=0.05)
        assert bench.link.identity.bundled_vehicle == vehicle
        assert bench.link.abilities.arms_itself == (vehicle == BRUSHED)


def test_a_moving_position_is_followed_though_the_firmware_ignores_feed_forward():
    with flying(threads=False) as bench:
        for tick in range(300):
            bench.hold(PositionSetpoint((0.005 * tick, 0, 1), 0, (0.5, 0, 0)), 0.01)
        assert bench.airframe.position[0] == pytest.approx(1.5, abs=0.06)  # it would lag by 0.25 m


@pytest.mark.parametrize(("vehicle", "protocol"), [(BRUSHED, 12), (BRUSHLESS, 12), (BRUSHLESS, 10)])
def test_the_reported_thrust_holds_it_up(vehicle, protocol):
    with flying(vehicle, protocol=protocol, threads=False) as bench:
        thrusts = []
        bench.run(1, lambda: (bench.link.send(HOVER), thrusts.append(bench.link.status.thrust)))
        bench.hold(LevelSetpoint(np.mean(thrusts)), 1)
        assert bench.airframe.position[2] == pytest.approx(1, abs=0.15)
        assert bench.link.abilities.thrust_is_linear == (protocol == 12)


@pytest.mark.parametrize("protocol", [10, 11, 12])
@pytest.mark.parametrize(("axis", "sideways", "sign"), [(0, 1, -1), (1, 0, 1), (2, None, 0)])
def test_positive_rates_go_right_go_forward_and_turn_left(protocol, axis, sideways, sign):
    with flying(protocol=protocol, threads=False) as bench:
        bench.hold(RateSetpoint(bench.link.status.thrust, tuple(np.eye(3)[axis])), 0.5)
        assert euler_from_attitude(bench.airframe.attitude)[axis] > 0.2
        assert sideways is None or sign * bench.airframe.velocity[sideways] > 0.3


@pytest.mark.parametrize("protocol", [10, 12])
@pytest.mark.parametrize("vehicle", VEHICLES)
def test_after_a_disarm_and_a_prompt_close_it_flies_again(vehicle, protocol):
    with flying(vehicle, 0.3, protocol=protocol) as bench:
        link = bench.link
        bench.hold(PositionSetpoint((0, 0, -0.05), 0), 1.2)
        assert bench.run(1, link.disarm, until=lambda: link.status.motors_stopped)
        assert not link.status.armed
        bench.clock.highest_command = 0
        link.send(HOVER)
        link.close()
        bench.clock.sleep(3)  # had setpoints simply ended, it would have locked by now
        link.open(with_mocap=False)
        bench.hold(HOVER, 0.3)
        assert bench.clock.highest_command == 0
        assert (link.status.armed, link.status.obstacles) == (False, [])
        bench.take_off(0.5)
        assert bench.airframe.position[2] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("vehicle", VEHICLES)
@pytest.mark.parametrize("setpoint", [HOVER, RateSetpoint(0.75, (0, 0, 0))])
def test_when_our_process_dies_it_keeps_thrust_for_two_seconds_and_then_locks(vehicle, setpoint):
    with flying(vehicle) as bench:
        bench.hold(setpoint, 0.05)
        bench.clock.sleep(1.9)
        assert bench.airframe.motor_command.mean() > 0.2
        bench.clock.sleep(0.2)
        bench.clock.highest_command = 0
        link = bench.new_link()
        link.open(with_mocap=False)
        bench.run(0.5, lambda: (link.arm(), link.send(HOVER)))
        assert bench.clock.highest_command == 0
        assert not link.status.armed
        assert any("locked" in why for why in link.status.obstacles)


@pytest.mark.parametrize(("vehicle", "protocol"), [(BRUSHED, 12), (BRUSHLESS, 12), (BRUSHED, 10)])
def test_one_stop_gets_through_heavy_loss_and_an_override(vehicle, protocol):
    with flying(vehicle, protocol=protocol) as bench:
        bench.firmware.parameters.update({"motorPowerSet.enable": 2, "motorPowerSet.m1": 40000})
        lose(bench, 0.7)
        bench.link.stop()
        assert bench.run(1.5, until=lambda: bench.link.status.motors_stopped)
        assert not bench.airframe.motor_command.any()
        bench.hold(HOVER, 1)
        assert not bench.airframe.motor_command.any()
        assert bench.firmware.supervisor.state.name == "LOCKED"
        assert bench.link.status.in_control == "us"


def test_stop_ends_the_idle_after_a_landing_when_the_firmware_ignores_emergency_stops():
    with flying(BRUSHLESS, 0.2) as bench:
        bench.hold(LevelSetpoint(0.0), 2.5)
        assert bench.firmware.supervisor.state.name == "LANDED"
        assert not bench.link.status.motors_stopped
        assert bench.run(0.2, bench.link.stop, until=lambda: bench.link.status.motors_stopped)
        assert not bench.airframe.motor_command.any()


@pytest.mark.parametrize(("cut_s", "in_control"), [(1.4, "us"), (2.5, "failsafe")])
def test_the_streams_come_back_after_a_cut_and_say_what_happened(cut_s, in_control):
    with flying() as bench:
        status = bench.link.status
        lose(bench, 1.0, cut_s)
        bench.hold(HOVER, cut_s - 0.1)
        assert status.quality == 0
        assert bench.clock.now_s() - status.heard_s > 1
        bench.hold(HOVER, 1)
        assert bench.samples[-1].arrival_s == pytest.approx(bench.clock.now_s(), abs=0.02)
        assert bench.link.report()["imu"].lost == pytest.approx(100 * cut_s + 15, abs=20)
        assert (status.in_control, status.armed) == (in_control, in_control == "us")
        assert bench.airframe.motor_command.any() == (in_control == "us")


def test_setpoints_that_are_not_numbers_never_reach_the_wire():
    with flying() as bench:
        bench.clock.sleep(0.01)
        received = bench.emulator.wire.received
        bench.link.send(RateSetpoint(math.nan, (0, 0, 0)))
        bench.link.send(RateSetpoint(0.5, (1e300, 0, 0)))
        bench.link.send(PositionSetpoint((0, 0, 1), math.inf))
        bench.link.send(RateSetpoint(0.5, (0, 0, 0), learned=True))  # it has no policy
        bench.link.send_pose((0, math.nan, 0), None, 0.0)
        bench.clock.sleep(0.01)
        assert bench.emulator.wire.received == received


def test_the_policy_takes_over_and_hands_back_under_loss():
    with flying(BRUSHLESS, 2.0, policy=load_policy()) as bench:
        assert bench.link.abilities.learned_inner_loop
        lose(bench, 0.4)
        bench.hold(RateSetpoint(9.81 / 20, (0, 0, 1.0), learned=True), 1)
        assert bench.firmware.parameters["mirrorrig.mode"] == 2
        assert bench.link.wrong_settings() == []
        assert euler_from_attitude(bench.airframe.attitude)[2] > 0.3
        assert bench.airframe.position[2] == pytest.approx(2, abs=0.7)
        latents = bench.values("latent")
        assert np.ptp(latents, axis=0).min() > 0
        assert latents[-1] == pytest.approx(bench.airframe.latent, abs=0.3)
        bench.hold(PositionSetpoint((0, 0, 2), 0), 0.2)
        assert bench.firmware.parameters["mirrorrig.mode"] == 1


def test_a_policy_that_does_not_take_over_leaves_the_stock_controller_the_right_thrust_and_is_noticed():
    with flying(BRUSHLESS, 2.0, policy=load_policy(), threads=False) as bench:
        bench.firmware.on_board.tick = lambda *_: None
        bench.hold(RateSetpoint(9.81 / 20, (0, 0, 0), learned=True), 0.9)
        assert bench.airframe.position[2] == pytest.approx(2, abs=0.1)
        assert not bench.link.status.fell_back
        bench.hold(RateSetpoint(9.81 / 20, (0, 0, 0), learned=True), 0.2)
        assert bench.link.status.fell_back


@pytest.mark.parametrize(
    ("protocol", "release", "trusted"),
    [(10, "2025.09", False), (10, "2025.09.1", True), (12, "2026.08", True)],
)
def test_it_turns_past_a_right_angle_on_motion_capture(protocol, release, trusted):
    with Bench(protocol=protocol, release=release) as bench:
        link, airframe = bench.link, bench.airframe
        link.open(with_mocap=True)
        kinds, receive = set(), bench.firmware.receive
        bench.firmware.receive = lambda datagram: (kinds.add(datagram[0] & 0xF3), receive(datagram))

        def track():
            link.send_pose(tuple(airframe.position), tuple(airframe.attitude), bench.clock.now_s())

        assert bench.run(2, track, until=lambda: link.status.position_valid)
        bench.arm()
        bench.run(5, lambda: (track(), link.send(PositionSetpoint((0, 0, 1), 2.8))))
        assert airframe.position == pytest.approx((0, 0, 1), abs=0.1)
        assert link.abilities.external_attitude == trusted
        assert kinds & {0x60, 0x61} == {0x61 if trusted else 0x60}


def test_a_lossy_flight_repeats_exactly():
    def fly():
        with flying() as bench:
            lose(bench, 0.3)
            bench.hold(RateSetpoint(0.7, (0.1, 0, 0.5)), 1)
            return bench.values("state")

    assert np.array_equal(fly(), fly())
