"""Every fault, on every link and in every phase, ends as documented, judged at the emulator's motors."""

import itertools
import math

import numpy as np
import pytest

from mirrorrig.rig.links.link import RateSetpoint

LINKS = ["crazyflie", "px4", "ardupilot"]
PHASES = ["arming", "taking off", "trial", "landing"]
SOFT_M_S = 1.0


def weight_n(bench):
    return 9.81 * bench.vehicle.mass_kg


def turn(bench, roll_deg):
    half = math.radians(roll_deg) / 2
    bench.airframe._fleet.write("attitude", (math.cos(half), math.sin(half), 0, 0))


def controller(bench, command):
    bench.session.sortie.plan.command = command


def be_late(bench):
    timely = bench.session.sortie.plan.command
    controller(bench, lambda *arguments: bench.clock.sleep(0.15) or timely(*arguments))


def fail(*_):
    raise RuntimeError("a bug")


# Flown through, even when they come together.
MILD = {
    "in the signals": [
        {"kind": "packet_loss", "fraction": 0.2},
        {"kind": "delay", "delay_s": 0.015},
        {"kind": "freeze_mocap", "duration_s": 0.08},
    ],
    "in the vehicle and the air": [
        {"kind": "weak_rotor", "rotor": "rear left", "fraction": 0.1},
        {"kind": "payload", "fraction": 0.08, "offset_m": (0.005, 0.005, 0)},
        {"kind": "wind", "velocity_m_s": (2.0, 0, 0)},
    ],
}
# Landed from under power, with this reason given unless it was landing anyway.
LANDING = {
    "long delay": (lambda bench: bench.happen("delay", delay_s=0.25), "came late"),
    "short cut": (
        lambda bench: bench.happen("cut_link", duration_s=0.35),
        "stopped arriving|motion capture|failsafe",
    ),
    "frozen motion capture": (lambda bench: bench.happen("freeze_mocap"), "motion capture"),
    "battery sag": (
        lambda bench: (bench.happen("battery_sag", fraction=0.05), setattr(bench.airframe, "_charge", 0.15)),
        "battery",
    ),
    "silent ground": (lambda bench: setattr(bench.ground, "beating", False), "went quiet"),
    "ground gone": (lambda bench: setattr(bench.ground, "ended", True), "went away"),
    "full disk": (
        lambda bench: setattr(bench.session.sortie.logbook.recorder, "failure", "full"),
        "could not be written",
    ),
    "exception": (lambda bench: setattr(bench.session.sortie.logbook, "add_command", fail), "a bug"),
    "land": (lambda bench: bench.ground.say("land"), "operator"),
}
# The experimental controller runs only during the trial.
CONTROLLER = {
    "NaN output": (
        lambda bench: controller(bench, lambda *_: RateSetpoint(math.nan, (0, 0, 0))),
        "impossible command",
    ),
    "raising controller": (lambda bench: controller(bench, fail), "impossible command"),
    "late output": (be_late, "was late"),
}


@pytest.fixture(params=LINKS)
def kind(request):
    return request.param


def go_further(rig):
    rig.phase = rig.state
    if rig.phase == "taking off":
        assert rig.run(5.0, lambda: rig.airframe.position[2] > 0.25)
    elif rig.phase != "arming":
        rig.run(0.2)


@pytest.fixture(params=PHASES)
def flying(request, under_way, kind):
    return under_way(kind, request.param, go_further)


@pytest.mark.parametrize("flying", ["taking off"], indirect=True)
def test_a_resumed_flight_goes_exactly_as_one_flown_from_the_start(flying, bench, kind):
    whole = bench(kind, folder="whole.zarr")
    whole.start()
    whole.fly_to("taking off")
    go_further(whole)
    for rig in (whole, flying):
        rig.happen("packet_loss", fraction=0.2)
        rig.run(0.5)
    assert flying.trace == whole.trace and flying.trace[-1][1] > 0.25


def landed_softly(rig):
    sink_m_s, command = rig.touchdown()
    return rig.airframe.landed and sink_m_s < SOFT_M_S and command > 0 and rig.stays_off()


@pytest.mark.parametrize("fault", MILD)
def test_a_mild_fault_is_flown_through(flying, fault):
    for event in MILD[fault]:
        flying.happen(**event)
    outcome = flying.finish()
    assert (outcome["status"], outcome["reasons"]) == ("complete", [])
    assert landed_softly(flying)


@pytest.mark.parametrize(
    ("flying", "fault"),
    [*itertools.product(PHASES, LANDING), *itertools.product(["trial"], CONTROLLER)],
    indirect=["flying"],
)
def test_a_serious_fault_lands(flying, fault):
    cause, reason = (LANDING | CONTROLLER)[fault]
    cause(flying)
    outcome = flying.finish()
    assert landed_softly(flying)
    assert outcome["stop_confirmed"]
    assert np.abs(np.array(flying.trace)[:, 4:]).max() < 1.0
    if flying.phase != "landing":
        assert outcome["status"] == "aborted"
        assert any(word in " ".join(outcome["reasons"]) for word in reason.split("|")), outcome["reasons"]


def test_stop_cuts_the_motors_at_once_even_through_packet_loss(flying):
    flying.happen("packet_loss", fraction=0.5)
    flying.request("stop")
    assert flying.run(0.4, lambda: not flying.airframe.motor_command.any())
    assert flying.finish()["stop_confirmed"]
    assert flying.stays_off()


def test_a_cut_link_leaves_it_to_the_vehicles_own_time_outs(flying):
    flying.happen("cut_link")
    outcome = flying.finish()
    assert (outcome["status"], outcome["stop_confirmed"]) == ("aborted", False)
    assert flying.run(25.0, lambda: not flying.airframe.motor_command.any())
    assert flying.run(1.0, lambda: flying.airframe.landed) and flying.stays_off()
    assert flying.kind == "crazyflie" or landed_softly(flying)


def test_a_killed_control_process_leaves_it_to_the_vehicles_own_time_outs(flying):
    flying.run(0.1, alive=False)
    limit_s = 2.3 if flying.kind == "crazyflie" else 25.0
    assert flying.run(limit_s, lambda: not flying.airframe.motor_command.any(), alive=False)
    assert flying.stays_off(2.0, alive=False) and flying.airframe.landed
    assert flying.kind == "crazyflie" or flying.touchdown()[0] < 1.5


def test_turning_over_cuts_the_motors(flying):
    turn(flying, 150)
    assert flying.run(0.3, lambda: flying.state in ("stopping", "disarming", "done"))
    flying.run(0.1)
    assert flying.stays_off()
    assert flying.finish()["status"] == "aborted"


def test_a_steep_tilt_ends_the_trial(flying):
    turn(flying, 70)
    assert flying.finish()["status"] == "aborted" or flying.phase == "landing"
    assert flying.airframe.landed and flying.stays_off()


@pytest.mark.parametrize(
    "event",
    [{"kind": "weak_rotor", "rotor": "front left", "fraction": 0.95}, {"kind": "payload", "mass_kg": 4.0}],
    ids=["dead rotor", "overload"],
)
def test_a_vehicle_that_cannot_fly_does_not_keep_trying(flying, event):
    flying.happen(**event)
    assert flying.run(16.0, lambda: flying.state == "done")
    assert flying.stays_off() and flying.run(1.0, lambda: flying.airframe.landed)


def test_a_push_that_it_cannot_resist_cuts_the_motors_outside_the_fence(flying):
    flying.happen("push", force_n=(2 * weight_n(flying), 0, 0))
    outcome = flying.finish()
    trace = np.array(flying.trace)
    assert trace[trace[:, 3] > 0, 4].max(initial=0) < 2.0 + 1.0 + 1.0  # it is doing 6 m/s by then
    assert flying.stays_off() and (outcome["status"] == "aborted" or flying.phase == "landing")


def test_a_controller_that_heads_for_the_fence_is_held_inside_it(bench, kind):
    rig = bench(kind)
    rig.start({"height_m": 0.6, "reference": {"shape": "hover", "duration_s": 10}})
    rig.fly_to("trial")
    rig.session.sortie.plan.place((2.8, 0.0, 0.0), 0.0)
    assert "fence" in rig.finish()["reasons"][0]
    assert 1.0 < np.array(rig.trace)[:, 4].max() < 2.3
    assert landed_softly(rig) and rig.airframe.position[0] < 2.0


@pytest.mark.parametrize("kind", ["px4", "ardupilot"])
@pytest.mark.parametrize("flying", PHASES[1:], indirect=True)
def test_after_a_pilot_takes_over_only_an_explicit_stop_is_sent(flying):
    flying.emulator.firmware.take_over()
    flying.fly_to("pilot in control")
    flying.link.send = flying.link.arm = flying.link.disarm = fail
    flying.ground.say("land")
    flying.ground.beating = False
    flying.run(4.0)
    assert flying.state == "pilot in control" and not flying.airframe.landed
    flying.request("stop")
    flying.run(0.05)
    assert flying.stays_off()
    assert not any("bug" in reason for reason in flying.finish()["reasons"])
