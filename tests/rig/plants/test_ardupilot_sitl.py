import json
import math
import select

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hil_protocols as protocol
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.rig.plants.ardupilot_packets import parse_servos
from mirrorrig.rig.plants.rover import SkidRover
from plant_bench import PlantBench
from stand_in_autopilots import GOAL_NED, GOAL_YAW_RAD, ArduPilot, turn_of

# Magic 18458, 1200 Hz, frame 258, and pulses of 1100, 1200, 1300 and 1400 µs.
SERVO_PACKET = bytes.fromhex("1a48 b004 02010000 4c04 b004 1405 7805") + bytes(24)


class Pair:
    def __init__(self, bench, speed=math.inf, rate_hz=400):
        self.bench, self.port = bench, bench.listen("ardupilot_sitl", speed)
        self.autopilot = self.another(rate_hz)

    def another(self, rate_hz=400):
        autopilot = ArduPilot(self.port, rate_hz)
        self.bench.enter_context(autopilot.socket)
        return autopilot

    def frames(self, count=1, pulses_us=None):
        self.autopilot.pulses_us = pulses_us or self.autopilot.pulses_us
        for _ in range(count):
            self.autopilot.send()
            self.bench.plant.poll()
            reply = self.autopilot.receive_bytes()
        return protocol.as_ardupilot_reads(reply)


def is_answered(autopilot):
    return bool(select.select([autopilot.socket], [], [], 0)[0])


@pytest.fixture
def pair():
    with PlantBench() as bench:
        yield Pair(bench)


def test_servo_packets_of_both_sizes_are_read():
    assert parse_servos(SERVO_PACKET) == (1200, 258, (1100, 1200, 1300, 1400) + (0,) * 12)
    assert parse_servos(bytes.fromhex("8173") + SERVO_PACKET[2:] + bytes(32)).pulses_us[:2] == (1100, 1200)
    assert protocol.servos(258, (1100, 1200, 1300, 1400), 1200) == SERVO_PACKET


@pytest.mark.parametrize(
    "packet",
    [b"", SERVO_PACKET[:-1], SERVO_PACKET + b"\0", b"\x1b" + SERVO_PACKET[1:], protocol.servos(0, rate_hz=0)],
)
def test_anything_else_is_counted_and_not_answered(pair, packet):
    pair.autopilot.socket.send(packet)
    pair.bench.plant.poll()
    assert not is_answered(pair.autopilot)
    assert pair.bench.slips == {"malformed_packets": 1}


def test_any_frames_get_finite_replies(pair):
    @given(st.binary(min_size=38, max_size=38))
    def check(rest):
        pair.autopilot.socket.send(SERVO_PACKET[:2] + rest)
        pair.bench.plant.poll()
        assert is_answered(pair.autopilot) == any(rest[:2])
        if any(rest[:2]):
            assert np.isfinite(np.hstack(list(pair.autopilot.receive().values()))).all()

    check()


def test_at_rest_it_feels_the_ground_push_up(pair):
    pair.autopilot.socket.send(SERVO_PACKET)
    pair.bench.plant.poll()
    reply = pair.autopilot.socket.recv(4096)
    assert b" " not in reply
    assert json.loads(reply)["imu"].keys() == {"gyro", "accel_body"}
    state = protocol.as_ardupilot_reads(reply)
    assert state["timestamp"] == pytest.approx(1 / 1200, abs=1e-6)
    assert state["accel_body"] == pytest.approx([0, 0, -9.81], abs=0.5)
    assert np.abs(state["quaternion"]).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("rate_hz", [400, 1200])
def test_a_stand_in_hovers(rate_hz):
    with PlantBench() as bench:
        pair = Pair(bench, rate_hz=rate_hz)
        state = pair.frames()
        for _ in range(400 * 3):
            pair.autopilot.hover(state)
            state = pair.frames(rate_hz // 400)
    turn = turn_of(*state["quaternion"])
    assert state["timestamp"] == pytest.approx(bench.body.time_s, abs=0.002)
    assert math.dist(bench.body.position * (1, -1, -1), GOAL_NED) < 0.1
    assert math.atan2(turn[1, 0], turn[0, 0]) == pytest.approx(GOAL_YAW_RAD, abs=0.03)
    assert bench.slips == {}


def test_its_accelerometer_feels_the_landing(pair):
    pair.frames(120, (1700,) * 4)
    speed_m_s, fastest_m_s = pair.frames(1, (1000,) * 4)["velocity"][2], 0.0
    pair.autopilot.rate_hz = 500
    for _ in range(500):
        speed_m_s += (pair.frames()["accel_body"][2] + 9.80665) / 500
        fastest_m_s = max(fastest_m_s, speed_m_s)
    assert pair.bench.body.landed
    assert fastest_m_s > 1.5
    assert abs(speed_m_s) < 0.1


def test_a_repeated_frame_is_answered_again_without_a_step(pair):
    first = pair.frames(50, (1800,) * 4)
    pair.autopilot.count -= 1
    assert pair.frames() == first
    assert pair.bench.slips == {"repeated_frames": 1}


def test_time_runs_through_skipped_frames(pair):
    pair.frames(4)
    pair.autopilot.count += 7
    assert pair.frames()["timestamp"] == pytest.approx(12 / 400)
    assert pair.bench.slips == {"skipped_frames": 7}


def test_a_restart_begins_again_on_the_ground_and_the_old_process_is_ignored(pair):
    assert pair.frames(200, (1800, 1790, 1800, 1800))["position"][2] < -0.3
    old, pair.autopilot = pair.autopilot, pair.another()
    state = pair.frames()
    assert (state["timestamp"], state["position"], state["velocity"]) == (1 / 400, [0] * 3, [0] * 3)
    assert state["accel_body"] == pytest.approx([0, 0, -9.81], abs=0.5)
    old.send()
    pair.bench.plant.poll()
    assert not is_answered(old)
    assert pair.bench.slips == {"restart": 1, "packets_from_another_autopilot": 1}


def test_replies_keep_to_the_clock_and_a_long_stall_is_noted():
    with PlantBench() as bench:
        autopilot = Pair(bench, speed=0.5, rate_hz=100).autopilot
        autopilot.send()
        bench.others.append(lambda: is_answered(autopilot) and (autopilot.receive(), autopilot.send()))
        bench.sleep(1.0)
        assert autopilot.count == pytest.approx(50, abs=1)
        flying, bench.others = bench.others, []
        bench.sleep(2.0)
        bench.others = flying
        bench.sleep(1.0)
        assert autopilot.count == pytest.approx(100, abs=3)
        assert bench.slips == {"fell_behind": 1}


def test_a_rover_with_its_left_wheel_faster_turns_right():
    rover = load_rover("rover")
    with PlantBench(SkidRover(rover, 0)) as bench:
        pair = Pair(bench, rate_hz=500)
        pair.frames(250, (1800, 0, 1700, 0))
        states = [pair.frames() for _ in range(300)]
        stopped = pair.frames(400, (0,) * 4)
    left_m_s, right_m_s = (throttle * 1.2 * rover.top_speed_m_s for throttle in (0.6, 0.4))
    speed_m_s, turn_rad_s = (left_m_s + right_m_s) / 2, (left_m_s - right_m_s) / rover.track_width_m
    gyro, accel = (np.mean([each[key] for each in states], axis=0) for key in ("gyro", "accel_body"))
    assert gyro == pytest.approx([0, 0, turn_rad_s], abs=0.04)
    assert accel == pytest.approx([0, speed_m_s * turn_rad_s, -9.81], abs=0.06)
    assert math.hypot(*states[-1]["velocity"]) == pytest.approx(speed_m_s, rel=0.03)
    assert min(states[-1]["position"][:2]) > 0.2
    assert math.hypot(*stopped["velocity"]) < 1e-3
