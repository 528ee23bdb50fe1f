import math

import numpy as np
import pytest

from mirrorrig.ground.api.stored.tracking import tracking_error
from mirrorrig.logs.store import read_events
from mirrorrig.models.networks.network import load_policy
from mirrorrig.rig.trials.trial import load_trial

every_link = pytest.mark.parametrize("kind", ["crazyflie", "px4", "ardupilot"])


def bundled(name, **values):
    return load_trial(name).with_values(values).model_dump(mode="json")


@every_link
def test_the_lemniscate_is_tracked_and_recorded(bench, kind):
    rig = bench(kind, mocap=kind != "px4", threads=True)
    rig.start(bundled("lemniscate"))
    start_s = rig.session.sortie.logbook.start_s
    assert rig.finish()["status"] == "complete"
    run = rig.store.read(rig.run_id)
    tracking = tracking_error(run)
    assert tracking["position_rmse_m"] < 0.10
    assert tracking["scored_against"] == ("state" if kind == "px4" else "mocap")
    assert np.ptp(np.array(rig.trace)[:, 4]) == pytest.approx(2.0, abs=0.25)

    described = run.attributes
    assert (described["kind"], described["emulated"], described["autopilot"]["kind"]) == ("live", True, kind)
    assert described["autopilot"]["firmware"] and described["autopilot"]["parameters"]
    assert described["link_report"]["imu"]["achieved_hz"] == pytest.approx(100, abs=2)
    assert described["vehicle_clock"]["rate"] == pytest.approx(1.0, abs=1e-3)
    states = [event["state"] for event in read_events(run) if event["kind"] == "state"]
    assert states == ["arming", "taking off", "hovering", "trial", "landing", "disarming", "done"]
    # One clock: the reported height is the emulator's at that moment.
    stream, trace = run.recording.streams["state"], np.array(rig.trace)
    assert (
        np.abs(np.interp(start_s + stream.time_s, trace[:, 0], trace[:, 1]) - stream["position"][:, 2]).max()
        < 0.03
    )


@pytest.mark.parametrize("name", ["hover", "step", "identify", "payload"])
def test_each_bundled_trial_flies(bench, name):
    rig = bench("px4")
    rig.start(bundled(name))
    assert rig.finish()["status"] == "complete"


def test_the_learned_loop_flies_the_trial_and_the_stock_one_lands(bench):
    rig = bench("crazyflie", vehicle="crazyflie21-brushless", policy=load_policy())
    rig.start(bundled("lemniscate", **{"inner_loop": "learned", "reference.duration_s": 6}))
    rig.fly_to("trial")
    rig.run(1.0)
    assert rig.airframe._mode == "learned"
    rig.fly_to("landing")
    rig.run(0.1)
    assert rig.airframe._mode == "position"
    assert rig.finish()["status"] == "complete"
    run = rig.store.read(rig.run_id)
    assert tracking_error(run)["position_rmse_m"] < 0.10
    assert run.recording.streams["latent"]["latent"][-50:].std() > 0.1


@every_link
def test_it_flies_again_after_landing_and_never_by_itself(bench, kind):
    rig = bench(kind, vehicle="crazyflie21-brushless" if kind == "crazyflie" else None)
    for _ in range(2):
        assert rig.stays_off(1.0)
        rig.start()
        assert rig.finish()["status"] == "complete"
        rig.request("confirm", run=rig.run_id)
    assert rig.stays_off(1.0)


@every_link
def test_reconnecting_after_a_kill_gives_no_thrust(bench, kind):
    rig = bench(kind, threads=True)
    rig.start()
    rig.fly_to("trial")
    assert rig.run(30.0, lambda: not rig.airframe.motor_command.any(), alive=False)
    rig.session.sortie.finish()
    rig.session.close()
    rig.clock.highest_command = 0.0
    rig.connect()
    rig.prepare()
    rig.run(3.0)
    assert rig.clock.highest_command == 0.0


def refusal(rig, trial=None, **orders):
    """Confirm in spite of the checks, and return what they say."""
    rig.prepare(*[trial] * bool(trial), **orders)
    rig.run(4.0)
    problems = rig.problems()
    rig.request("confirm", run=rig.run_id)
    assert rig.stays_off() and rig.state == "idle"
    assert rig.ground.last("error")["message"].startswith("not armed")
    assert rig.store.runs() == []
    return problems


@pytest.mark.parametrize("kind", ["px4", "ardupilot"])
def test_factory_settings_are_refused_and_never_changed_silently(bench, kind):
    rig = bench(kind, mocap=False, fix_settings=False)
    wrong = rig.ground.last("connected")["wrong_settings"]
    assert all(each["name"] in refusal(rig)["settings"] for each in wrong[:1])
    rig.request("set_parameters", names=[])
    assert rig.ground.last("connected")["wrong_settings"] == wrong


@every_link
def test_motion_capture_that_never_sees_the_vehicle_stops_it_arming(bench, kind):
    rig = bench(kind)
    rig.happen("freeze_mocap")
    assert "does not see the vehicle" in refusal(rig)["motion capture"]


def test_a_heading_that_disagrees_with_motion_capture_stops_it_arming(bench):
    rig = bench("crazyflie")
    source = rig.session._connected.mocap.source
    true_frames = source.frames
    source.frames = lambda: [
        (at_s, (*pose[:3], math.sqrt(0.5), 0, 0, math.sqrt(0.5))) for at_s, pose in true_frames()
    ]
    assert "heading is 90°" in refusal(rig)["motion capture"]


def test_a_wrong_up_axis_or_marker_offset_shows_before_arming(bench):
    rig = bench("px4", mocap=False, marker_offset_m=(0, 0, 0))
    rig._connection |= {"mocap": {"kind": "emulated", "up_axis": "y"}}
    rig.airframe._fleet.write("attitude", (math.sqrt(0.5), 0, 0, math.sqrt(0.5)))
    rig.session.close()
    rig.connect()
    assert "up_axis" in refusal(rig)["motion capture"]


def test_rate_control_is_refused_until_it_has_hovered(bench):
    assert "fly hover" in refusal(bench("px4"), hovered_before=False)["trial"]


def test_a_trial_outside_the_fence_is_refused(bench):
    rig = bench("px4", fence={"x_m": (-1.1, 1.1)})
    assert "more room" in refusal(rig, bundled("lemniscate"))["fence"]


def test_a_low_battery_is_refused(bench):
    rig = bench("crazyflie")
    rig.happen("battery_sag", fraction=0.2)
    assert "Change it" in refusal(rig)["battery"]


def test_a_confirmation_for_another_flight_arms_nothing(bench):
    rig = bench("px4")
    rig.prepare()
    assert rig.run(5.0, lambda: not rig.problems())
    rig.request("confirm", run="an earlier one")
    assert rig.stays_off()


@every_link
def test_in_a_net_the_motors_still_stop(under_way, kind):
    rig = under_way(kind, "trial")
    rig.happen("freeze_mocap")
    rig.airframe.move_floor(0.45)
    assert rig.run(10.0, lambda: not rig.airframe.motor_command.any())
    assert rig.airframe.position[2] == pytest.approx(0.45) and rig.stays_off()


def test_on_hardware_faults_need_naming_and_a_payload_needs_a_person(bench):
    events = [
        {"kind": "packet_loss", "fraction": 0.5, "duration_s": 1},
        {"kind": "payload", "at_s": 1, "mass_kg": 0.1, "offset_m": (0.05, 0, 0)},
    ]
    trial = {"reference": {"duration_s": 4}, "events": events}
    rig = bench("px4", mocap=False, as_real=True)
    assert "--inject packet_loss" in refusal(rig, trial)["trial"]
    rig.ground.heard.clear()
    rig.start(trial, confirmed_faults=["packet_loss"])
    assert rig.run(20.0, lambda: rig.ground.last("prompt"))
    assert rig.ground.last("prompt")["text"] == "Add 100 g at 5 cm forward, 0 cm left and 0 cm up"
    rig.run(1.5)
    rig.request("acknowledge")
    rig.request("note", text="[b]taped on")
    assert rig.finish()["status"] == "complete"

    run = rig.store.read(rig.run_id)
    told = {event["kind"]: event for event in read_events(run)}
    assert not run.attributes["emulated"]
    assert (told["payload"]["mass_kg"], told["payload"]["offset_m"], told["note"]["text"]) == (
        0.1,
        [0.05, 0, 0],
        "[b]taped on",
    )
    assert told["payload"]["time_s"] - told["prompt"]["time_s"] == pytest.approx(1.5, abs=0.05)
    since_s = run.recording.streams["imu"].time_s - told["packet_loss"]["time_s"]
    assert 30 < ((since_s > 0) & (since_s < 1)).sum() < 70


@every_link
def test_a_loop_that_keeps_failing_still_ends_the_flight(under_way, kind):
    rig = under_way(kind, "trial", mocap=False)
    rig.session.sortie.supervisor.step = None
    with pytest.raises(TypeError):
        rig.run(1.0)
    assert rig.run(
        0.0 if kind == "crazyflie" else 15.0, lambda: not rig.airframe.motor_command.any(), alive=False
    )
    assert kind == "crazyflie" or rig.touchdown()[0] < 1.0


@pytest.mark.parametrize("kind", ["px4", "ardupilot"])
def test_a_pilot_who_takes_over_unheard_is_not_cut_off(under_way, kind):
    rig = under_way(kind, "trial", mocap=False)
    rig.happen("cut_link", duration_s=7.0)
    rig.run(0.3)
    rig.emulator.firmware.take_over()
    rig.run(18.0)
    assert rig.state == "pilot in control" and rig.airframe.position[2] > 0.4


def test_one_wild_frame_of_motion_capture_changes_nothing(under_way):
    rig = under_way("px4", "trial")
    source = rig.session._connected.mocap.source
    true_frames, source.frames = source.frames, lambda: [(rig.clock.now_s(), (3.5, 0, 0.6, 1, 0, 0, 0))]
    rig.tick()
    source.frames = true_frames
    assert rig.finish()["status"] == "complete"


@every_link
@pytest.mark.parametrize("floor_m", [-0.8, 0.3])
def test_it_lands_on_a_floor_that_is_not_where_it_took_off(under_way, kind, floor_m):
    rig = under_way(kind, "trial", mocap=False)
    rig.airframe.move_floor(floor_m)
    assert rig.run(15.0, lambda: not rig.airframe.motor_command.any())
    assert rig.airframe.position[2] == pytest.approx(floor_m, abs=0.02)


def test_a_malformed_request_is_named_and_changes_nothing(bench):
    rig = bench("px4")
    rig.prepare()
    for kind, field in (("confirm", "attributes"), ("set_parameters", "names")):
        rig.request(kind, run=rig.run_id, **{field: 1})
        assert rig.ground.last("error")["message"].startswith(f"{field}: ") and rig.state == "idle"
    rig.ground.heard.clear()
    rig.start(attributes={})
    assert "attributes lack platform" in rig.ground.last("error")["message"] and rig.state == "idle"
    rig.request("prepare", orders={"tria\ud800l": {}})
    assert rig.ground.last("error")["message"].startswith("orders: ") and rig.state == "idle"


def test_another_protocol_version_is_refused_but_can_still_stop(under_way):
    rig = under_way("px4", "trial")
    rig.ground.outbox.append({"version": 99, "type": "land"})
    rig.tick()
    assert rig.state == "trial" and "different releases" in rig.ground.last("error")["message"]
    rig.ground.outbox.append({"version": 99, "type": "stop"})
    rig.run(0.05)
    assert rig.stays_off()
