import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hil_protocols as protocol
from mirrorrig.models.core.events import Event
from mirrorrig.models.core.frames import euler_from_attitude
from plant_bench import PlantBench
from stand_in_autopilots import GOAL_NED, GOAL_YAW_RAD, Px4Sitl

IDLE = protocol.controls([0] * 4, armed=False)


def connect(bench):
    if bench.plant is None:
        bench.listen("px4_sitl", math.inf)
    autopilot = Px4Sitl(bench.addresses["port"])
    bench.enter_context(autopilot.socket)
    return autopilot


def of_kind(kind, heard):
    return [each for each in heard if each["kind"] == kind]


def answer(bench, autopilot, controls, frames):
    heard = []
    for _ in range(frames):
        autopilot.socket.send(controls)
        bench.plant.poll()
        heard += autopilot.receive()
    return heard


@pytest.fixture
def bench():
    with PlantBench() as bench:
        yield bench


def test_the_fixtures_checksum_is_the_catalogued_one():
    assert protocol.checksum(b"123456789") == bytes.fromhex("916f")


def test_it_runs_in_real_time_until_the_first_answer_and_reads_as_at_rest(bench):
    autopilot = connect(bench)
    heard = []
    bench.others.append(lambda: heard.extend(autopilot.receive()))
    bench.sleep(1.006)
    frames, fixes = of_kind("sensor", heard), of_kind("gps", heard)
    assert [each["time_us"] for each in frames] == list(range(4000, 1_000_001, 4000))
    assert [each["fields"] for each in frames[:6]] == [0x1BFF, 0x3F, 0x3F, 0x3F, 0x3F, 0x1BFF]
    mean = {key: np.mean([each[key] for each in frames]) for key in frames[0] if key != "kind"}
    assert [mean[key] for key in ("ax", "ay", "az", "gx", "id")] == pytest.approx(
        [0, 0, -9.81, 0, 0], abs=0.05
    )
    assert (mean["hpa"], mean["celsius"]) == pytest.approx((977.73, 13.05), abs=0.01)  # the tables, at 300 m
    assert [mean[key] for key in ("mx", "my", "mz")] == pytest.approx([0.200, 0.0136, 0.448], abs=0.002)
    assert len(fixes) == 10
    assert [fixes[0][key] for key in ("lat", "lon", "alt")] == pytest.approx([50e7, 10e7, 300e3], abs=80)
    assert fixes[0]["fix"] == 3


def test_in_lockstep_each_answer_brings_one_frame(bench):
    autopilot = connect(bench)
    bench.sleep(0.001)
    assert len(of_kind("sensor", answer(bench, autopilot, IDLE, 30))) == 30
    bench.sleep(0.2)
    assert autopilot.receive() == []


@pytest.mark.parametrize("vision", [False, True])
def test_a_stand_in_hovers_on_the_sensors_alone(vision):
    with PlantBench(vision=vision) as bench:
        autopilot = connect(bench)
        bench.sleep(0.008)
        while bench.body.time_s < 3.5:
            autopilot.hover()
            bench.plant.poll()
    assert math.dist(bench.body.position * (1, -1, -1), GOAL_NED) < 0.15
    assert euler_from_attitude(bench.body.attitude) == pytest.approx([0, 0, -GOAL_YAW_RAD], abs=0.06)
    assert bench.slips == {}


def test_frozen_cameras_send_nothing_and_there_is_no_gps():
    with PlantBench(vision=True) as bench:
        autopilot = connect(bench)
        bench.sleep(0.2)
        assert {each["kind"] for each in autopilot.receive()} == {"sensor", "vision"}
        bench.plant.surroundings.start_event(Event(kind="freeze_mocap"))
        bench.sleep(0.01)
        autopilot.receive()
        bench.sleep(0.2)
        assert {each["kind"] for each in autopilot.receive()} == {"sensor"}


@pytest.mark.parametrize(
    "controls", [protocol.controls([1] * 4, armed=False), protocol.controls([math.nan] * 4)]
)
def test_disarmed_or_nan_controls_turn_no_motor(bench, controls):
    answer(bench, connect(bench), controls, 20)
    assert not bench.body.rotor_speed_rad_s.any()


def test_missing_answers_are_counted_and_lockstep_resumes(bench):
    autopilot = connect(bench)
    answer(bench, autopilot, IDLE, 5)
    bench.sleep(0.25 + 10 * 0.004 + 0.003)
    assert (
        bench.slips
        == {"skipped_frames": len(of_kind("sensor", autopilot.receive()))}
        == {"skipped_frames": 10}
    )
    assert len(of_kind("sensor", answer(bench, autopilot, IDLE, 5))) == 5
    bench.sleep(0.1)
    assert bench.slips == {"skipped_frames": 10}


def test_a_restart_begins_again_on_the_ground(bench):
    autopilot = connect(bench)
    answer(bench, autopilot, protocol.controls([0.8] * 4), 150)
    assert bench.body.position[2] > 0.5
    autopilot.socket.close()
    bench.sleep(0.1)
    autopilot = connect(bench)
    bench.sleep(0.01)
    assert of_kind("sensor", autopilot.receive())[0]["time_us"] == 4000
    assert bench.body.landed
    assert bench.slips == {"lost_contact": 1, "restart": 1}


def test_it_finds_its_way_back_after_any_bytes(bench):
    autopilot = connect(bench)
    answer(bench, autopilot, IDLE, 2)

    @given(st.binary(), st.lists(st.floats(width=32), min_size=4, max_size=4), st.integers(0, 92))
    def check(noise, motors, cut):
        controls = protocol.controls(motors)
        heard = answer(bench, autopilot, noise + controls[:cut] + bytes(280) + controls, 1)
        assert len(of_kind("sensor", heard)) == 1
        assert np.isfinite(bench.body.position).all()

    check()
