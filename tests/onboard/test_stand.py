"""Sweeps on a stand, with every way out judged at the emulator's motors."""

import os
import tty

import numpy as np
import pytest

from mirrorrig.logs.store import read_events
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.events import Event
from mirrorrig.rig.trials.stand_points import stand_points
from stand_bench import StandBench

KINDS = ("crazyflie", "px4", "ardupilot")
BRIEF = {"steps": 4, "hold_s": 0.4}


@pytest.fixture
def stand(tmp_path):
    opened = []

    def stand(kind, **options):
        opened.append(StandBench(kind, tmp_path / "runs.zarr", **({"trial": BRIEF} | options)))
        return opened[-1]

    yield stand
    for each in opened:
        each.close()


def happen(bench, kind, **details):
    bench.emulator.start_event(Event(kind=kind, **details))


def is_released(bench):
    if bench.kind == "crazyflie":
        return not any(value for name, value in bench.firmware.parameters.items() if "motorPowerSet" in name)
    return not bench.firmware.tested


def rewire(firmware):
    """Motors on other pins, with a thrust curve and DShot where there are such things."""
    changes = {"THR_MDL_FAC": 0.7, "PWM_MAIN_TIM0": -3, "PWM_MAIN_FUNC1": 103, "PWM_MAIN_FUNC3": 101}
    changes |= {"SERVO1_FUNCTION": 36, "SERVO4_FUNCTION": 33, "MOT_PWM_MIN": 1100}
    firmware.parameters.update({name: changes[name] for name in changes.keys() & firmware.parameters})


@pytest.mark.parametrize("kind", KINDS)
def test_a_sweep_over_a_lossy_link_measures_the_true_rotor(stand, kind):
    bench = stand(kind, trial={"steps": 3, "hold_s": 0.8}, prepare=rewire)
    happen(bench, "packet_loss", fraction=0.1)
    bench.start()
    finished, truth = bench.finish(), bench.vehicle
    assert (finished["status"], bench.ground.last("stopped")["stop_confirmed"]) == ("complete", True)
    assert not bench.turning and is_released(bench) and np.abs(bench.airframe.position).max() < 1e-3
    assert bench.guard.dismissed is (True if kind == "crazyflie" else None)

    run = bench.store.read("sweep")
    assert (run.attributes["kind"], run.attributes["emulated"]) == ("live", True)
    assert min(run.attributes["load_cell_lines"].values()) > 0
    _, rotors, command, speed, thrust, torque, _ = np.array(stand_points(run)).T
    assert rotors.tolist() == [4] * 5 + [2] * 3
    assert command[:5] == pytest.approx([0.15, 0.575, 1, 0.575, 0.15], abs=0.002)
    assert speed.max() == pytest.approx(truth.top_speed_rad_s, rel=0.002)
    assert thrust == pytest.approx(truth.thrust_coefficient * speed**2, abs=0.01 * thrust.max())
    assert np.isnan(torque[:5]).all()
    assert torque[6] / thrust[6] == pytest.approx(truth.torque_per_thrust_m, rel=0.015)


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_named_rotor_turns(stand, kind):
    def left_by_a_killed_sweep(firmware):
        rewire(firmware)
        if kind == "crazyflie":
            firmware.parameters.update({f"motorPowerSet.m{motor}": 60000 for motor in "1234"})

    bench = stand(kind, trial=BRIEF | {"rotors": ["Rear-Right"]}, prepare=left_by_a_killed_sweep)
    bench.run_to_point(0)
    assert bench.airframe.motor_command == pytest.approx([0, 0.15, 0, 0], abs=0.002)
    assert bench.clock.highest_command < 0.16


def break_the_recorder(bench):
    bench.session._recorder.failure = "the disk is full."


def unclamp_and_push(bench):
    bench.airframe.clamp(False)
    happen(bench, "push", force_n=(0, 0, 15 * bench.vehicle.mass_kg))


# How it is brought on, what the run then says, and how soon the motors must be off.
WAYS_OUT = {
    "stop": (lambda bench: bench.ground.say("stop"), "operator stopped", 0.03),
    "land": (lambda bench: bench.ground.say("land"), "operator stopped", 0.03),
    "signal": (lambda bench: bench.session.interrupt("it got SIGHUP"), "SIGHUP", 0.03),
    "ground gone": (lambda bench: setattr(bench.ground, "ended", True), "went away", 0.03),
    "ground frozen": (lambda bench: setattr(bench.ground, "beating", False), "station fell silent", 1.05),
    "cell silent": (lambda bench: setattr(bench.emulator.stand, "silent", True), "cell fell silent", 0.55),
    "disk": (break_the_recorder, "disk is full", 0.03),
    "battery": (lambda bench: happen(bench, "battery_sag", fraction=0.35), "battery is empty", 0.15),
    "torn loose": (unclamp_and_push, "clamp it", 0.2),
    "guard gone": (lambda bench: setattr(bench.guard, "answers", False), "guard", 0.03),
}


@pytest.mark.parametrize(
    ("kind", "way"),
    [("crazyflie", way) for way in WAYS_OUT]
    + [(kind, way) for kind in KINDS[1:] for way in ("stop", "cell silent")],
)
def test_every_way_out_stops_the_motors_and_keeps_the_points(stand, kind, way):
    bring_on, reason, within_s = WAYS_OUT[way]
    bench = stand(kind)
    bench.run_to_point(1)
    bring_on(bench)
    assert bench.run(within_s + 0.01, lambda: not bench.turning) is not None
    bench.clock.highest_command = 0.0
    finished = bench.finish()
    assert bench.clock.highest_command == 0.0 and is_released(bench)
    assert finished["status"] == "aborted" and reason in finished["reasons"][0]
    assert bench.ground.last("stopped")["stop_confirmed"]
    assert stand_points(bench.store.read("sweep"))[0].command == pytest.approx(0.15, abs=0.002)


@pytest.mark.parametrize("kind", KINDS)
def test_an_exception_stops_the_motors(stand, kind):
    bench = stand(kind)
    bench.run_to_point(1)
    bench.session._cell.poll = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        bench.run(1)
    bench.session.close()
    assert not bench.turning and is_released(bench)
    run = bench.store.read("sweep")
    assert (run.attributes["status"], len(stand_points(run))) == ("aborted", 1)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_frozen_process_times_out_and_does_not_start_again(stand, kind):
    bench = stand(kind)
    bench.run_to_point(1)
    assert bench.run(0.42, lambda: not bench.turning, alive=False) is not None
    bench.run(0.5, alive=False)
    bench.clock.highest_command = 0.0
    assert bench.finish()["reasons"] == ["the control process stalled"]
    assert bench.clock.highest_command == 0.0


def test_a_crazyflie_is_stopped_when_its_link_comes_back(stand):
    bench = stand("crazyflie")
    bench.run_to_point(1)
    happen(bench, "cut_link", duration_s=2.0)
    assert bench.run(2.1, lambda: not bench.turning) >= 2.0
    assert bench.finish()["reasons"] == ["the vehicle fell silent"] and is_released(bench)


def test_a_stop_that_is_never_confirmed_is_said_and_left_to_the_guard(stand):
    bench = stand("crazyflie")
    bench.run_to_point(1)
    happen(bench, "cut_link")
    assert "never confirmed" in bench.finish()["reasons"][-1]
    assert (bench.ground.last("stopped")["stop_confirmed"], bench.guard.dismissed) == (False, False)


def test_a_vehicle_that_is_armed_meanwhile_is_disarmed(stand):
    bench = stand("px4")
    bench.run_to_point(0)
    bench.firmware.arm()
    assert bench.finish()["status"] == "aborted"
    assert not bench.firmware.armed and not bench.turning


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_refused_motor_test_names_its_fix(stand, kind):
    bench = stand(kind, prepare=lambda firmware: setattr(firmware, "safety_switch_pressed", False))
    bench.start()
    assert "safety switch" in bench.finish()["reasons"][0]
    assert bench.clock.highest_command == 0.0


def test_nothing_turns_without_checks_and_a_confirmation(stand):
    bench = stand("crazyflie")
    bench.run(1)
    assert not bench.problems()
    bench.guard.answers, bench.emulator.stand.silent = False, True
    bench.run(0.6)
    assert set(bench.problems()) == {"guard", "load cell"}
    bench.ground.say("confirm")
    with pytest.raises(InputError, match="not started"):
        bench.run(0.1)
    bench.guard.answers, bench.emulator.stand.silent = True, False
    bench.run(0.3)
    bench.ground.say("confirm")
    bench.ground.say("stop")
    assert bench.finish()["run"] is None
    assert bench.clock.highest_command == 0.0 and bench.store.runs() == []


@pytest.fixture
def own_cell():
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    yield ours, {"port": os.ttyname(theirs), "columns": ["thrust"], "units": {"thrust": "g"}}
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("grams", "capacity", "reason", "highest"),
    [
        (lambda newtons: 12.5, {}, "does not feel", 0.44),
        (lambda newtons: 102 * newtons, {"capacity_n": 10}, "capacity_n", 0.72),
    ],
)
def test_a_cell_that_feels_nothing_or_too_much_ends_it(stand, own_cell, grams, capacity, reason, highest):
    pty, settings = own_cell
    bench = stand("px4", cell=settings | capacity)
    bench.clock.settle = lambda: os.write(pty, b"%.1f\n" % grams(bench.airframe.load[0]))
    bench.start()
    bench.run(0.1)
    bench.ground.say("note", text="new propellers")
    assert reason in bench.finish()["reasons"][0]
    assert bench.clock.highest_command == pytest.approx(highest, abs=0.01)
    assert read_events(bench.store.read("sweep"))[0]["text"] == "new propellers"


def test_lines_that_are_not_as_described_are_shown(stand, own_cell):
    pty, settings = own_cell
    bench = stand("px4", cell=settings)
    bench.clock.settle = lambda: os.write(pty, b"1,2,3\n")
    bench.run(0.3)
    assert "'1,2,3'" in bench.problems()["load cell"]
