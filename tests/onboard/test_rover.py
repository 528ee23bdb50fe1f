"""Whole drives, judged at the emulator's wheels."""

import json
import socket
import threading

import numpy as np
import pytest

from drive_bench import DriveBench, rover_trial
from mirrorrig.ground.api.stored.tracking import tracking_error
from mirrorrig.logs.store import read_events
from mirrorrig.models.rover.streams import attitude_of, heading_of, poses_of
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.rig.links.link import DriveSetpoint

both_links = pytest.mark.parametrize("kind", ["rover", "ardurover"])
ORIGIN = {"x_m": 0, "y_m": 0, "heading_deg": 0}
SMALL_ROOM = {"x_m": [-1, 1], "y_m": [-1, 1], "ceiling_m": 2}
USERS_OBSERVER = """
import numpy as np

class Mine:
    def start(self, briefing):
        return {{"pose": briefing.start_pose.copy(), "steps": np.zeros(1)}}

    def step(self, state, reading, briefing):
        state["steps"] += 1
        if state["steps"][0] > {sound_steps}:
            {then}
        return state["pose"], state
"""


@pytest.fixture
def rover(tmp_path):
    opened = []

    def rover(kind="rover", **options):
        opened.append(DriveBench(kind, tmp_path / "runs.zarr", **options))
        return opened[-1]

    yield rover
    for each in opened:
        each.close()


def at_speed(bench, **trial):
    bench.start(rover_trial(**trial))
    assert bench.run(3.0, lambda: bench.chassis.speed_m_s > 0.2)
    assert bench.guard.watching
    return bench


def users_observer(folder, then, sound_steps=8):
    (folder / "mine.py").write_text(USERS_OBSERVER.format(then=then, sound_steps=sound_steps))
    return f"{folder / 'mine.py'}:Mine"


def test_a_lap_on_wheels_that_are_not_as_filed(rover):
    truth = load_rover("rover").model_copy(update={"wheel_radius_m": (0.0485, 0.051)})
    bench = rover(truth=truth)
    outage = {"kind": "outage", "at_s": 4, "duration_s": 1.4}
    outcome, run = bench.drive(rover_trial(events=[outage]))
    assert outcome["status"] == "complete" and bench.stands and not bench.guard.watching

    # The figure of eight, from its equation: turned by 45°, so that it leaves along the rover's heading.
    phase, scale = np.linspace(0, 2 * np.pi, 2000), run.attributes["course"]["scale"]
    eight = 3 * scale * (np.sin(phase) + 0.5j * np.sin(2 * phase)) * np.exp(-0.25j * np.pi)
    driven = np.array([x + 1j * y for _, x, y, speed in bench.trace if speed > 0.05])[::5]
    apart_m = np.abs(driven[:, None] - eight)
    assert apart_m.min(axis=0).max() < 0.1 and 3 * scale > 0.8  # all the way round
    cross_track_m = np.sqrt((apart_m.min(axis=1) ** 2).mean())
    assert tracking_error(run)["position_rmse_m"] == pytest.approx(cross_track_m, abs=0.002)
    assert cross_track_m < 0.04

    sightings, state = run.recording.streams["sightings"], run.recording.streams["state"]
    (began_s,) = [each["time_s"] for each in read_events(run) if each["kind"] == "outage"]
    dark_s = sightings.time_s[np.isnan(sightings["range"]).all(axis=1)]
    assert (dark_s.min(), dark_s.max()) == pytest.approx((began_s, began_s + 1.4), abs=0.15)
    assert poses_of(state)[-1, :2] == pytest.approx(bench.chassis.pose[:2], abs=0.05)
    told = [each.get("estimate_error_m") for each in bench.ground.heard]
    assert 0 < max(filter(None, told)) < 0.1
    assert (run.attributes["platform"], run.attributes["observer"]) == ("rover", "AEKF")


@both_links
def test_with_its_cable_cut_it_runs_on_no_further_than_was_checked(rover, kind):
    bench = at_speed(rover(kind))
    bench.run(0.5)
    promised_m, cut_at = bench.ground.last("placed")["run_on_m"], len(bench.trace)
    bench.happen("cut_link")
    assert bench.run(4.0, lambda: bench.stands)
    assert 0.8 * promised_m < sum(0.01 * each[3] for each in bench.trace[cut_at:]) <= promised_m


FAULTS = {
    "land": (lambda bench: bench.ground.say("land"), 0.0, "operator landed"),
    "stop": (lambda bench: bench.ground.say("stop"), 0.0, "operator stopped"),
    "hang-up": (lambda bench: setattr(bench.ground, "ended", True), 0.0, "went away"),
    "quiet ground": (lambda bench: setattr(bench.ground, "beating", False), 1.5, "went quiet"),
    "frozen cameras": (lambda bench: bench.happen("freeze_mocap"), 0.3, "motion capture"),
    "no guard": (lambda bench: setattr(bench.guard, "answers", False), 0.0, "guard"),
    "stalled loop": (lambda bench: bench.run(0.22, alive=False), 0.0, "late"),
    "too fast": (
        lambda bench: setattr(bench.session.sortie.plan, "command", lambda _: DriveSetpoint(0.1, 9.0)),
        0.0,
        "impossible",
    ),
    "NaN": (
        lambda bench: setattr(bench.session.sortie.plan, "command", lambda _: DriveSetpoint(np.nan, 0)),
        0.0,
        "impossible",
    ),
}


@pytest.mark.parametrize(("kind", "fault"), [("rover", each) for each in FAULTS] + [("ardurover", "land")])
def test_each_fault_stops_the_wheels(rover, kind, fault):
    bring_on, noticed_s, reason = FAULTS[fault]
    bench = at_speed(rover(kind))
    bring_on(bench)
    assert bench.run(noticed_s + 0.5, lambda: bench.stands)
    outcome = bench.finish()
    assert (outcome["status"], outcome["stop_confirmed"]) == ("aborted", True) and bench.stands
    assert reason in outcome["reasons"][0]


@pytest.mark.parametrize(
    ("then", "reason"),
    [
        ("state['pose'][:] = np.nan", "NaN"),
        ("return np.zeros(3), state", "shape"),
        ("raise SystemExit(3)", "SystemExit"),
        ("import threading; threading.test_over.wait()", "stalled"),
    ],
)
def test_an_observer_that_fails_stops_it(rover, tmp_path, monkeypatch, then, reason):
    monkeypatch.setattr(threading, "test_over", threading.Event(), raising=False)
    bench = at_speed(rover(), observer=users_observer(tmp_path, then))
    assert bench.run(1.2, lambda: bench.stands)
    threading.test_over.set()
    (told,) = bench.finish()["reasons"]
    assert "Mine" in told and reason in told


def test_an_observer_that_lies_cannot_take_it_within_its_run_on_of_the_fence(rover, tmp_path):
    bench = rover(fence=SMALL_ROOM)  # this one never moves from the start, so pure pursuit drives straight on
    outcome, _ = bench.drive(rover_trial(observer=users_observer(tmp_path, "pass")))
    assert "cut cable" in outcome["reasons"][0]
    assert 1 - bench.chassis.pose[0] == pytest.approx(bench.ground.last("placed")["run_on_m"], abs=0.06)


def test_wheels_that_do_not_follow_are_stopped(rover):
    bench = rover(truth=load_rover("rover").model_copy(update={"top_speed_m_s": 0.02}))
    assert "wheels were blocked" in bench.drive(rover_trial())[0]["reasons"][0]


def test_sightings_from_a_sensor_steer_a_rover_that_no_camera_sees(rover):
    landmarks = {7: (2.0, 0.5), 12: (-1.0, 1.5), 40: (0.0, -2.0)}
    wrong_mark = ORIGIN | {"y_m": 0.06}
    bench = rover(mocap=False, as_real=True, landmarks=landmarks, sightings="0", start_pose=wrong_mark)
    bench.start(rover_trial(duration_s=2))
    address = ("127.0.0.1", bench.session._connected.senses.sightings.port)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sensor:
        for bad in (b"\xff{", b'{"id": 7, "range_m": NaN, "bearing_rad": 0}', b'{"id": 7}'):
            sensor.sendto(bad, address)
        sensor.sendto(b'{"id": 8, "range_m": 0.1, "bearing_rad": 0}', address)
        while not bench.run(0.1, lambda: bench.state == "done"):
            x, y, heading = bench.chassis.pose
            seen = [
                {
                    "id": name,
                    "range_m": np.hypot(a - x, b - y),
                    "bearing_rad": np.arctan2(b - y, a - x) - heading,
                }
                for name, (a, b) in landmarks.items()
            ]
            sensor.sendto(json.dumps(seen).encode(), address)
    run = bench.store.read(bench.run_id)
    assert run.attributes["status"] == "complete" and "mocap" not in run.recording.streams
    assert run.attributes["bad_input"] == {"garbled_sightings": 3, "unknown_landmarks": 1}
    assert run.recording.streams["sightings"]["landmark_id"].tolist() == [7, 12, 40]
    assert poses_of(run.recording.streams["state"])[-1, :2] == pytest.approx(bench.chassis.pose[:2], abs=0.02)


def test_what_is_refused_before_arming(rover, tmp_path):
    bench = rover(mocap=False, as_real=True, start_pose=ORIGIN)
    bench.run(0.5)
    for trial, check, words in [
        (rover_trial("hover"), "trial", "cannot do the shape hover"),
        (rover_trial(events=[{"kind": "cut_link"}]), "trial", "--inject cut_link"),
        (rover_trial(speed_m_s=2), "trial", "top speed"),
        (rover_trial(size_m=0.5, speed_m_s=0.6, duration_s=2), "run-on", "2 s, which is 1.38 m"),
        (rover_trial(size_m=2.5), "fence", "more room"),
        (rover_trial(duration_s=600), "run-on", "shorten the trial"),
        (rover_trial(observer=users_observer(tmp_path, "1 / 0", 0)), "observer", "ZeroDivisionError"),
    ]:
        bench.prepare(trial)
        assert words in bench.problems()[check]
        bench.request("confirm", run=bench.run_id)
        assert (
            "not armed"
            in bench.ground.heard.pop(bench.ground.heard.index(bench.ground.last("error")))["message"]
        )
    assert bench.clock.highest_command == 0


@pytest.mark.parametrize(
    ("lab", "words"), [({"fence": SMALL_ROOM}, "where the rover stands"), ({"rover": None}, "--vehicle")]
)
def test_a_real_rover_needs_its_place_and_its_wheels_known(rover, lab, words):
    bench = rover(mocap=False, as_real=True, **lab)
    bench.prepare(rover_trial())
    assert words in bench.problems()["trial"]


def rewire(bench, motors, encoders=lambda left, right: (left, right)):
    """`motors` takes the board's commands to the wheels, and `encoders` the wheels' counts to the board."""
    drive, count = bench.chassis.drive_wheels, bench.emulator.firmware._counters
    bench.chassis.drive_wheels = lambda *rates: drive(*motors(*rates))
    bench.emulator.firmware._counters = lambda: encoders(*count())


def reversed_left_encoder(bench):
    """Its speed loop then pushes ever harder, so the wheel runs flat out."""
    rewire(bench, lambda left, right: (left and 99, right), lambda left, right: (-left, right))


def both_reversed(bench):
    rewire(bench, *[lambda left, right: (-left, -right)] * 2)


def sides_swapped(bench):
    rewire(bench, *[lambda left, right: (right, left)] * 2)


def body_defined_sideways(bench):
    as_defined = bench.session._connected.mocap._in_our_frames

    def turned(values):
        position, attitude = as_defined(values)
        return position, tuple(attitude_of(heading_of(attitude) + np.pi / 2).tolist())

    bench.session._connected.mocap._in_our_frames = turned


def another_body_is_tracked(bench):
    bench.session._connected.mocap._in_our_frames = lambda _: ((0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0))


@pytest.mark.parametrize(
    ("mistake", "options", "words", "within_m"),
    [
        (reversed_left_encoder, {"mocap": False, "start_pose": ORIGIN}, "odometry ran", 0.6),
        (both_reversed, {}, "wrong way", 0.25),
        (sides_swapped, {}, "wrong way", 1.2),
        (body_defined_sideways, {}, "+x points forward", 0.25),
        (another_body_is_tracked, {}, "body's name", 0.35),
        (None, {"truth": load_rover("rover").model_copy(update={"ticks_per_turn": 480})}, "too fast", 0.9),
    ],
)
def test_a_mistake_in_wiring_or_in_a_file_stops_it_early(rover, mistake, options, words, within_m):
    bench = rover(**options)
    if mistake:
        mistake(bench)
    outcome, _ = bench.drive(rover_trial(duration_s=5))
    driven_m = sum(0.01 * abs(each[3]) for each in bench.trace)
    assert driven_m < within_m and bench.stands
    assert words in outcome["reasons"][0]


def test_a_file_that_is_only_rough_can_be_calibrated(rover):
    rough = {"wheel_radius_m": (0.058, 0.064), "track_width_m": 0.22}
    bench = rover(truth=load_rover("rover").model_copy(update=rough), marker_offset_m=(0.1, 0.1, 0))
    assert bench.drive(rover_trial("odometry", duration_s=10))[0]["reasons"] == []
