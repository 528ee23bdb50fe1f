"""Both rover links against their emulators, judged at the wheels."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest

from link_bench import LinkBench
from mirrorrig.ground.api.emulating import emulate, emulator_process
from mirrorrig.models.core.clock import RealClock, wait_for
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.rig.links.ardurover import GUIDED, HOLD, MANUAL
from mirrorrig.rig.links.link import DriveSetpoint
from mirrorrig.rig.links.room import Room
from mirrorrig.rig.links.schemes import link_for
from mirrorrig.rig.safety.wheels import Wheels

both = pytest.mark.parametrize("kind", ["rover", "ardurover"])
GUARD = """import sys
from mirrorrig.rig.links.stop_order import StopOrder
print(StopOrder.from_word(sys.argv[1]).carry_out(5))"""


@both
def test_it_drives_an_arc_to_the_left_and_its_odometry_follows(kind):
    with LinkBench(kind) as rig:
        rig.armed().drive(3, 0.4, 0.5)
        assert rig.link.identity.emulated and rig.link.identity.platform == "rover"
        assert (rig.chassis.speed_m_s, rig.chassis.turn_rate_rad_s) == pytest.approx((0.4, 0.5), abs=0.15)
        assert rig.odometry[-20:, 1:3].mean(axis=0) == pytest.approx((0.4, 0.5), abs=0.02)
        assert rig.stop() < 0.5 and rig.chassis.landed and not rig.status.armed
        x_m, y_m, heading_rad = rig.chassis.pose
        assert math.hypot(x_m, y_m - 0.8) == pytest.approx(0.8, abs=0.06)
        time_s, _, turn_rate_rad_s = rig.odometry.T[:3]
        assert np.diff(time_s) @ turn_rate_rad_s[1:] == pytest.approx(heading_rad, abs=0.03)
        assert rig.wheel_error_m < 0.001 and not rig.status.bad_input
        report = rig.link.report()["odometry"]
        assert report.achieved_hz == pytest.approx(report.asked_hz, rel=0.05)


@both
def test_no_wheel_turns_outside_an_arming_or_for_a_nan(kind):
    with LinkBench(kind) as rig:
        rig.link.open(with_mocap=False)
        rig.drive(0.3)
        rig.run(1, rig.link.arm, lambda: rig.status.armed)
        rig.drive(0.3, math.nan, 1.0)
        rig.link.land()
        rig.drive(0.3)
        rig.stop()
        rig.drive(0.3)
        assert rig.clock.highest_command == 0


@pytest.mark.parametrize(("kind", "run_on_s"), [("rover", 2), ("ardurover", 3)])
def test_with_the_cable_cut_it_runs_on_for_the_time_that_it_declares(kind, run_on_s):
    with LinkBench(kind) as rig:
        rig.armed().drive(1)
        rig.befall("cut_link")
        from_m = rig.chassis.pose[0]
        slowed_s = rig.run(4, rig.link.stop, lambda: rig.chassis.commands_rad_s[0] < 9)
        rig.run(1)
        abilities = rig.link.abilities
        assert slowed_s == pytest.approx(run_on_s, abs=0.1) and abilities.run_on_s == run_on_s
        assert rig.chassis.landed and not rig.status.motors_stopped  # nothing confirmed it
        braking_m = 0.5**2 / 2 / min(abilities.braking_m_s2, 2.0)
        assert rig.chassis.pose[0] - from_m == pytest.approx(0.5 * run_on_s + braking_m, abs=0.05)


@both
@pytest.mark.parametrize("ending", ["order", "close"])
def test_a_stop_order_or_closing_stops_the_wheels(kind, ending):
    with LinkBench(kind) as rig:
        rig.armed().drive(1)
        order = rig.link.stop_order
        os.write(order.descriptor, b"m 9")  # what a killed process left unfinished
        order.send() if ending == "order" else rig.link.close()
        rig.clock.sleep(0.25)
        assert rig.chassis.landed


@both
def test_a_noisy_line_is_counted_and_costs_no_distance(kind):
    with LinkBench(kind) as rig:
        rig.armed().befall("line_noise: fraction=0.1, duration_s=5")
        rig.drive(5, 0.3, 0.5)
        rig.stop()
        assert rig.status.bad_input["garbled"] > 10 and rig.status.quality < 0.95
        assert (
            rig.wheel_error_m < 0.001 and rig.odometry[:, 1].min() > -0.01 and rig.odometry[:, 1].max() < 0.6
        )


@both
def test_a_board_that_resets_on_the_move_leaves_no_jump(kind):
    with LinkBench(kind) as rig:
        rig.armed().drive(1.5)  # near enough for zero to pass for a drive backwards
        rig.befall("reset_board")
        rig.drive(4)
        rig.stop()
        assert rig.status.bad_input["resets"] == 1
        assert rig.wheel_error_m < 0.03 and rig.odometry[:, 1].min() >= 0


@both
def test_angles_are_raw_and_speeds_follow_the_vehicle_file(kind):
    believed = load_rover("rover")
    truth = believed.model_copy(update={"wheel_radius_m": (0.055, 0.055), "gyro_bias_rad_s": 0.05})
    with LinkBench(kind, truth, believed) as rig:
        rig.armed().befall("wheel_slip: fraction=0.2")
        rig.drive(2)
        rig.stop()
        time_s, speed_m_s = rig.odometry.T[:2]
        assert rig.chassis.pose[0] / (np.diff(time_s) @ speed_m_s[1:]) == pytest.approx(1.1 * 0.8, abs=0.01)
        assert rig.wheel_error_m < 0.001
        assert rig.odometry[:, 5].mean() == pytest.approx(
            0.05 if kind == "ardurover" else math.nan, abs=0.02, nan_ok=True
        )


def test_the_run_on_that_is_checked_covers_what_ardurovers_own_simulator_drove():
    with LinkBench("ardurover") as rig:
        rig.link.open(with_mocap=False)
        wheels = Wheels.of(load_rover("rover"), rig.link.abilities)
    for speed_m_s, driven_m in {0.3: 1.08, 0.5: 1.81, 1.0: 3.80}.items():
        assert driven_m < wheels.run_on_m(speed_m_s) < 1.1 * driven_m


def test_serial_counters_wrap_and_half_a_line_is_dropped():
    with LinkBench("rover") as rig:
        rig.armed().firmware.offsets = [2**31 - 4000, -(2**31) + 4000]
        rig.run(0.3)
        rig.status.bad_input.clear()
        rig.drive(3, 0.0, -3.0)
        rig.emulator.wire.send(b"1234 5")
        rig.befall("cut_link: duration_s=0.2")
        rig.run(0.4)
        rig.stop()
        assert rig.wheel_error_m < 0.001
        assert {**rig.status.bad_input, "unanswered": 0} == {"wraps": 2, "half_lines": 1, "unanswered": 0}


def test_a_serial_board_that_cannot_be_heard_is_stopped_not_driven():
    with LinkBench("rover") as rig:
        rig.armed().drive(1)
        rig.emulator.wire.send = lambda reply: None
        rig.drive(0.8)
        assert rig.chassis.landed


def test_what_keeps_a_serial_link_from_opening_is_named():
    with LinkBench("rover") as rig:
        uri = rig.firmware.uri
        for wrong, words in [
            (":115200", "at 115200 baud"),
            (":300", "9600 baud or more"),
            ("x", "Check the cable"),
        ]:
            with pytest.raises(InputError, match=words):
                link_for(uri + wrong, rig.clock).open(with_mocap=False)
        with pytest.raises(InputError, match="lacks ticks_per_turn"):
            link_for(uri, rig.clock, load_rover("rover").model_copy(update={"ticks_per_turn": None}))
        rig.link.open(with_mocap=False)
        with pytest.raises(InputError, match="holds the port"):
            link_for(uri, rig.clock).open(with_mocap=False)


def test_a_pilot_who_takes_ardurover_over_keeps_it_until_an_explicit_stop():
    with LinkBench("ardurover") as rig:
        rig.armed().drive(0.5)
        rig.firmware.take_over()
        rig.drive(0.3)
        for ending in (rig.link.land, rig.link.disarm, rig.link.arm):
            rig.run(0.3, ending)
        assert rig.status.in_control == "pilot" and rig.firmware.armed and rig.firmware.mode == MANUAL
        rig.stop()
        assert not rig.firmware.armed


def test_ardurover_ends_in_hold_and_can_drive_again_backwards_within_its_own_limit():
    with LinkBench("ardurover") as rig:
        rig.firmware.parameters["WP_SPEED"] = 0.25
        rig.armed().drive(0.5)
        rig.run(1, rig.link.disarm, lambda: rig.status.motors_stopped)
        assert (rig.firmware.mode, rig.status.in_control) == (HOLD, "us")
        rig.run(1, rig.link.arm, lambda: rig.status.armed)
        rig.drive(1.5, -0.5, 1.0)
        assert rig.firmware.mode == GUIDED and rig.link.abilities.top_speed_m_s == 0.25
        assert rig.odometry[-10:, 1:3].mean(axis=0) == pytest.approx((-0.25, 0.5), abs=0.04)


def test_indoors_ardurover_arms_on_poses_and_holds_without_them():
    with LinkBench("ardurover") as rig:
        rig.firmware.parameters["FS_ACTION"] = 1
        rig.link.open(with_mocap=True)
        assert {"FS_ACTION", "VISO_TYPE", "EK3_SRC1_YAW"} <= {each.name for each in rig.link.wrong_settings()}
        for setting in rig.link.wrong_settings():
            rig.link.apply(setting)
        rig.run(1.5)
        rig.run(0.6, rig.link.arm)
        assert not rig.status.armed and "no position" in rig.status.obstacles[0]
        rig.run(1, lambda: (rig.link.send_pose((0, 0, 0), (1, 0, 0, 0), 0.0), rig.link.arm()))
        assert rig.status.armed
        rig.firmware.pose_s -= 7.5
        rig.drive(1.2)
        assert rig.status.in_control == "failsafe" and rig.chassis.landed


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("WENC2_TYPE", 0, "an encoder on each wheel"),
        ("SERVO1_FUNCTION", 26, "steers by its two wheels"),
        ("FRAME_CLASS", 3, "FRAME_CLASS to 1"),
        ("ARMING_REQUIRE", 0, "would not stop it"),
    ],
)
def test_an_ardurover_that_we_cannot_drive_is_refused(name, value, words):
    with LinkBench("ardurover") as rig, pytest.raises(InputError, match=words):
        rig.firmware.parameters[name] = value
        rig.link.open(with_mocap=False)


def test_ardurovers_encoders_take_their_sides_from_their_positions():
    with LinkBench("ardurover") as rig:
        rig.firmware.parameters |= {"WENC_POS_Y": 0.1, "WENC2_POS_Y": -0.1, "WENC2_RADIUS": 0.2}
        rig.armed().drive(1, 0.3, 1.0)
        rig.stop()
        assert rig.odometry[-1, 3:5] == pytest.approx(rig.chassis.wheel_angles_rad[::-1], abs=0.01)


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("rover", {"faults": ["wind: velocity_m_s=[1, 0, 0]"]}, "means nothing"),
        ("px4", {"faults": ["reset_board"]}, "means nothing"),
        ("ardurover", {"vehicle": "quad-1kg"}, "quad-1kg"),
    ],
)
def test_an_emulator_refuses_what_is_another_platforms(kind, options, words):
    with pytest.raises(InputError, match=words):
        emulate(kind, ready=print, stopped=lambda: True, **options)


@pytest.mark.realtime
@both
def test_another_process_stops_it_through_the_open_descriptor(kind):
    clock = RealClock()
    with emulator_process(kind, "rover", None, 0) as uri:
        link = link_for(uri(), clock)
        link.open(with_mocap=False)
        room, places_m = Room(link.identity.emulator_port), [0.0]

        def watch():
            room.send({"watch": True})
            places_m.extend(json.loads(pose)[0] for pose in room.receive())
            return places_m[-1]

        assert wait_for(
            clock, lambda: (link.poll(), link.arm(), link.send(DriveSetpoint(0.3, 0)), watch())[3] > 0.1, 5
        )
        order = link.stop_order
        told = subprocess.check_output(
            [sys.executable, "-P", "-c", GUARD, order.as_word()], pass_fds=[order.descriptor]
        )
        assert told == b"True\n"
        wait_for(clock, lambda: (link.poll(), watch(), False)[2], 0.4)
        assert np.ptp(places_m[-10:]) < 0.002 and not link.status.bad_input["resets"]
        room.close()
        link.close()
