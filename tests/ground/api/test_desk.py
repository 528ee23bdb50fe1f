"""Who may arm what, and what a queue remembers."""

import contextlib

import pytest

from mirrorrig.ground import api
from mirrorrig.ground.api.common.background import Call, CancelledError
from mirrorrig.ground.api.live.campaigns import Campaign
from mirrorrig.ground.api.live.lab_day import LabDay
from mirrorrig.ground.api.live.trial_files import save_trial, trial_files, typed_sweep, varied
from mirrorrig.rig.trials.trial import load_trial
from scripted import eventually


@pytest.fixture
def day(stations):
    day = LabDay()
    yield day
    day.close()
    day.join()


def armed(desk, stations):
    eventually(lambda: desk.ready)
    desk.arm(desk.prepared.run)
    eventually(lambda: stations[desk.name].armed)
    return stations[desk.name]


def settled(desk, station):
    """Ready for the next flight, after more than one chance to have armed it."""
    eventually(lambda: desk.ready)
    for height_m in (0.01, 0.02):
        station.rest(position=[0, 0, height_m])
        eventually(lambda at=height_m: desk.telemetry["position"][2] == at)
        desk.allow_faults([])
        before = station.count("prepare")
        eventually(lambda count=before: station.count("prepare") > count or station.armed)
    return not station.armed


def test_a_real_vehicle_asks_before_every_flight(day, stations):
    desk = day.connect("bee")
    eventually(lambda: desk.ready)
    desk.queue(load_trial("lemniscate").with_values({"repeats": 2}))
    station = armed(desk, stations)
    assert desk.flying.flight.trial.name == "hover"
    station.finish()
    assert settled(desk, station) and station.count("confirm") == 1
    assert desk.campaign.upcoming.describe() == "lemniscate, flight 1 of 2"


@pytest.mark.parametrize("ending", ["land", "stop", "fault"])
def test_an_emulator_flies_its_queue_until_something_ends_it(day, stations, ending):
    desk = day.connect("emulated:px4")
    eventually(lambda: desk.ready)
    desk.queue(load_trial("step"))
    station = armed(desk, stations)
    station.finish()
    eventually(lambda: station.count("confirm") == 2 and station.armed)
    if ending == "land":
        day.land()
    else:
        day.stop() if ending == "stop" else None
        station.finish("complete" if ending == "stop" else "aborted")  # a stop may come just too late
    eventually(lambda: not desk.flying)
    assert settled(desk, station) and station.count("confirm") == 2
    assert desk.campaign.upcoming.trial.name == ("step" if ending == "stop" else "lemniscate")


def test_a_yes_counts_only_for_the_flight_shown_and_fresh_passing_checks(day, stations):
    desk = day.connect("bee")
    eventually(lambda: desk.ready)
    station, shown = stations["bee"], desk.prepared.run
    stations.now_s += 1
    assert desk.stale_s == pytest.approx(1.01)
    with pytest.raises(api.InputError, match="not armed"):
        desk.arm(shown)
    station.failing = {"battery": "Change it."}
    station.rest()
    eventually(lambda: not desk.stale_s)
    with pytest.raises(api.InputError, match="not armed"):
        desk.arm(shown)
    station.failing = {}
    desk.queue(load_trial("hover").with_values({"height_m": 2.0}), instead_of=desk.campaign.entries[0])
    eventually(lambda: desk.ready)
    with pytest.raises(api.InputError, match="not armed"):
        desk.arm(shown)
    assert station.count("confirm") == 0


def test_a_pause_waits_for_the_landing_and_a_restart_resumes(day, stations):
    desk = day.connect("bee")
    eventually(lambda: desk.ready)
    swept = varied(load_trial("hover"), "2", "", "height_m=[0.5, 0.7]")
    desk.queue(swept, instead_of=desk.campaign.entries[0])
    station = armed(desk, stations)
    desk.pause()
    assert station.count("land") == 0
    station.finish()
    eventually(lambda: desk.state == "paused" and "bee" not in stations)
    desk.reconnect()
    armed(desk, stations)
    day.close()
    desk.join()
    assert "ground station was closed" in desk.outcome["reasons"][0]

    next_day = LabDay()
    resumed = next_day.connect("BEE")
    assert resumed.campaign.upcoming.describe() == "hover, flight 2 of 4, height_m = 0.7"
    assert next_day.connect("udpout:127.0.0.1:9") is resumed
    assert settled(resumed, eventually(lambda: stations.get("bee")))
    next_day.close()
    next_day.join()


def test_an_error_in_flight_lands_and_a_dead_process_leaves_the_others_alone(day, stations):
    bee, other = day.connect("bee"), day.connect("emulated:px4")
    station = armed(bee, stations)
    station.say("error", text="it went wrong")
    eventually(lambda: station.count("land") == 1 and not bee.flying)
    station.say("ended", text="the control process ended")
    eventually(lambda: bee.state == "disconnected")
    assert "ended" in bee.problem and eventually(lambda: other.ready)
    assert day.connect("bee") is bee and eventually(lambda: bee.ready)


def test_an_emulators_yes_lapses_when_a_check_keeps_failing(day, stations):
    desk = day.connect("emulated:px4")
    station = armed(desk, stations)
    station.failing = {"battery": "Change it."}
    station.finish()
    eventually(lambda: station.count("prepare") == 2)
    stations.now_s += 60
    station.failing = {}
    station.rest()
    assert settled(desk, station)


def test_a_no_go_holds_until_it_is_overruled_for_that_place(day, stations):
    stations.rehearsed = stations.rehearsed | {"go": False, "reason": "It hits the fence."}
    desk = day.connect("bee")
    eventually(lambda: desk.ready)
    desk.queue(load_trial("step"))
    station = armed(desk, stations)
    station.finish()
    first = eventually(lambda: desk.rehearsal)
    assert not desk.ready and "hits the fence" in desk.checks[-1]["problem"]
    first.overruled = True
    assert desk.ready
    station.rest(position=[0.5, 0.0, 0.0])
    moved = eventually(lambda: desk.rehearsal not in (first, None) and desk.rehearsal)
    assert not desk.ready and moved.arguments["take_off"] == [0.5, 0.0, 0.0]
    moved.overruled = True
    armed(desk, stations)
    assert station.sent[-1][1]["attributes"] == {"rehearsed": {"run": "rehearsal-1", "go": False}}


def test_an_unconfirmed_stop_is_remembered_and_the_stop_key_reconnects(day, stations):
    desk = day.connect("bee")
    station = armed(desk, stations)
    for _ in range(2):
        station.say("ended", text="the control process ended")
    eventually(lambda: desk.state == "disconnected")
    assert day.unconfirmed == ["bee"] and day.stop() == ["bee"]
    eventually(lambda: stations["bee"] is not station and stations["bee"].count("stop") == 1)
    eventually(lambda: not day.unconfirmed)


def test_a_queue_that_cannot_take_the_first_hover_says_so_once(day, stations, monkeypatch):
    monkeypatch.setattr("mirrorrig.ground.api.live.campaigns.MOST_ENTRIES", 1)
    told = []
    day.tell = lambda _, message: told.append(message["text"])
    desk = day.connect("emulated:px4")
    eventually(lambda: desk.problem)
    stations[desk.name].rest(battery_fraction=0.5)
    eventually(lambda: desk.telemetry["battery_fraction"] == 0.5)
    assert told == ["the queue holds 1 trials. Clear the finished ones."]


def test_a_changed_trial_keeps_its_progress(tmp_path):
    path, hover = tmp_path / "new" / "queue.json", load_trial("hover")
    campaign = Campaign(path)
    campaign.add(varied(hover, "2", "", ""))
    campaign.advance(campaign.entries[0])
    campaign.change(campaign.entries[0], varied(hover, "5", "height_m=1", ""))
    with pytest.raises(api.InputError, match="would no longer fit"):
        campaign.change(campaign.entries[0], varied(hover, "5", "", "height_m=[1, 2]"))
    with pytest.raises(api.InputError, match="another ground station"):
        Campaign(path)
    campaign.close()
    with contextlib.closing(Campaign(path)) as resumed:
        assert resumed.flights_left == 4
    path.write_text("{")
    with pytest.raises(api.InputError, match=r"queue\.json: this saved queue cannot be read"):
        Campaign(path)


def test_a_typed_sweep_reads_back():
    trial = varied(
        load_trial("step"), "", "", 'Reference.size_m = [0.2, 0.3] ; control=["rates", "position"]'
    )
    assert len(trial.flights()) == 4 and varied(trial, "1", "", typed_sweep(trial)) == trial


def test_editing_never_loses_a_file(lab_folder):
    hover = next(each for each in trial_files() if each.path.stem == "hover")
    mine = save_trial(hover.text(), "mine", hover)
    assert mine.path.read_text() == hover.path.read_text()
    for text, name, edited, problem in [
        ("height_m = 0", "mine", mine, "height_m"),
        ("[sweep]\nheight_m = 1", "mine", mine, "list of values"),
        ("height_m = 2", "mine", hover, "already there"),
        ("height_m = 2", "../mine", mine, "cannot be a file's name"),
    ]:
        with pytest.raises(api.InputError, match=problem):
            save_trial(text, name, edited)
    assert [each.trial.height_m for each in trial_files() if not each.bundled] == [0.6]
    assert save_trial("height_m = 2", "mine", mine).trial.height_m == 2


def test_a_background_call_returns_raises_and_cancels(tmp_path):
    assert Call("runs", {"store": str(tmp_path)}).result() == []
    with pytest.raises(api.InputError, match="no run 'x'"):
        Call("note", {"run": "x", "text": "y", "store": str(tmp_path)}).result()
    call = Call("runs", {"store": str(tmp_path)})
    call.cancel()
    with pytest.raises(CancelledError):
        call.result()
