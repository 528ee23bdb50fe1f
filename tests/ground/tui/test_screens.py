"""Every page and dialog, with scripted vehicles: how it looks, and that the stop key works in it.

The snapshots are text, so whatever they show does not rest on colour. `--snapshot-update` renews them.
"""

import importlib
import pkgutil
import queue
import re
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest

from mirrorrig.ground import tui
from mirrorrig.ground.tui.app import GroundStation
from mirrorrig.ground.tui.dialogs import Dialog
from mirrorrig.ground.tui.page import Page
from mirrorrig.logs.store.events import events_stream
from mirrorrig.models.core.signals import Recording, standard_stream
from scripted import FENCE, REHEARSED, drive

TIME_S = np.arange(141) / 10
PATH = np.column_stack([np.sin(TIME_S / 2), np.sin(TIME_S) / 2, np.ones_like(TIME_S)])
FLOWN = PATH + 0.03 * np.column_stack([np.sin(TIME_S), np.cos(TIME_S / 3), 0 * TIME_S])
MOTORS = 0.55 + 0.02 * np.sin(TIME_S[:, None] + np.arange(4)) + 0.07 * np.outer(TIME_S > 8, [0, 0, 1, 0])
ADVICE = {
    "intervals": {f"rotor_thrust_{rotor}": [7.3, 7.5, 7.7] for rotor in (1, 2, 4)}
    | {"rotor_thrust_3": [5.9, 6.1, 6.3], "thrust_to_weight": [2.8, 2.9, 3.0]}
    | {
        "motor_time_constant": [0.03, 0.042, 0.06],
        "roll_authority": [13, 17, 22],
        "pitch_authority": [14, 18, 23],
    },
    "outside_training_range": False,
}
WAVE = np.sin(TIME_S + np.arange(3)[:, None])
PREDICTED = {
    "position_rmse_m": REHEARSED["position_rmse_m"],
    "position_error_m": REHEARSED["curves"]["distance_m"],
}
ANSWERS = {
    "rehearse": REHEARSED,
    "tune": {
        "file": "trials/weak.toml",
        "time_s": REHEARSED["curves"]["time_s"],
        "old": PREDICTED | {"gains": {"lateral_frequency_rad_s": 2.1}},
        "new": PREDICTED | {"gains": {"lateral_frequency_rad_s": 3.4}},
        "notes": [],
    },
    "predictions": {
        "run": "mirror-1",
        "ensemble": "refined",
        "horizon_s": 0.5,
        "update_interval_s": 0.1,
        "uses_own_past": True,
        "time_s": TIME_S.tolist(),
        **{
            name: {"rate": value}
            for name, value in [("error", 0.1), ("hold_error", 0.4), ("coverage_90", 0.9)]
        },
        "series": {
            "rate": {"units": "rad/s", "real": WAVE, "mean": 0.7 * WAVE, "low": WAVE - 1, "high": WAVE + 1}
        },
    },
}


def scripted_sweep(link, operator, **_):
    heard = queue.SimpleQueue()
    assert operator.confirms_arming("Is it CLAMPED?")
    release = operator.take_controls(SimpleNamespace(send=heard.put))
    operator.tell({"type": "progress", "step": 1, "steps": 4, "commands": [0.5] * 4, "thrust_n": 6.0})
    assert heard.get(timeout=30) == "stop"
    release()
    fit = {
        "x_label": "speed, rad/s",
        "y_label": "thrust, N",
        "x": TIME_S,
        "residual": WAVE[0],
        "used": TIME_S > 1,
    }
    value = {"title": "Top speed", "unit": "rad/s", "value": 900.0, "low": 880.0, "high": 920.0}
    return {
        "values": [value],
        "warnings": ["It ended early."],
        "notes": [],
        "vehicle_file": None,
        "stop_confirmed": True,
        "residuals": [fit],
    }


@pytest.fixture
def lab(stations, stored, lab_folder, monkeypatch):
    for name, scale, status in [("first-1", 1.0, "complete"), ("second-2", 1.05, "aborted")]:
        events = [
            {"time_s": 1.0, "kind": "state", "state": "trial"},
            {"time_s": 3.0, "kind": "note", "text": "[red]gust[/]"},
        ]
        streams = {
            "state": standard_stream("state", TIME_S, position=scale * FLOWN),
            "reference": standard_stream("reference", TIME_S, position=PATH),
            "motors": standard_stream("motors", TIME_S, command=MOTORS),
            "events": events_stream(events),
        }
        attributes = {"kind": "live", "status": status, "vehicle_id": "bee", "fence": FENCE}
        trial = {"name": "[i]eight", "height_m": scale, "notes": "$x [@click=app.quit]y[/] \x1b[2J"}
        stored(
            "runs.zarr",
            name,
            Recording(streams),
            **attributes,
            trial=trial,
            created=f"2027-01-0{name[-1]}T09:30Z",
        )
    stored(
        "runs.zarr",
        "mirror-1",
        Recording({}),
        kind="mirror",
        parent="second-2",
        ensemble="refined",
        created="2027",
    )
    (lab_folder / "runs.zarr" / "broken").mkdir()
    (lab_folder / "trials").mkdir()
    (lab_folder / "trials" / "typo.toml").write_text("hieght_m = 1")
    (lab_folder / "trials" / "weak.toml").write_text(
        'control = "position"\nrepeats = 3\n'
        '[[events]]\nkind = "weak_rotor"\nrotor = "rear left"\nfraction = 0.2'
    )
    monkeypatch.setattr(
        GroundStation, "start", lambda _, title, function, then, **__: then(ANSWERS[function])
    )
    monkeypatch.setattr("mirrorrig.ground.api.live.stand_session.calibrate_stand", scripted_sweep)
    return stations


async def tour(ui, stations, look):
    """`look` is called in every page and dialog."""

    async def visit(name, *keys, wait_for=None, leave=False):
        await ui.press(*keys)
        if wait_for:
            await ui.until(wait_for)
        await look(name)
        if leave:
            await ui.press("escape")

    await visit("link dialog", "u", leave=True)
    await ui.press("down", "enter", "1", "up", "enter")
    await ui.until(lambda: len(ui.day.desks) == 2 and all(desk.ready for desk in ui.day.desks))
    bee = stations["bee"]
    await visit("vehicles", "1")
    await visit("invalid trial", "3", "enter")
    await visit("editor", "escape", "down", "e", leave=True)
    await ui.press("w", "tab")
    await ui.paste("height_m=[0.6, 99]")
    await visit("bad sweep", "enter", wait_for="✗ trial weak")
    await ui.paste("height_m=[0.6, 0.9]")
    await ui.press("enter")
    await ui.until("0/6")
    await visit("trials", "right", "down", "u")
    await ui.until(lambda: ui.day.selected.ready)

    bee.failing = {
        "battery": "12% is left, and a flight needs 30%. Change it.",
        "fence": "it needs room. " * 5,
    }
    bee.rest(battery_fraction=0.12)
    ui.day.selected.cockpit._wrong_settings = [
        {"name": "COM_OF_LOSS_T", "actual": 5, "needed": 1, "why": "To land."}
    ]
    await visit("pre-flight", "2", wait_for="FAIL")
    await visit("settings", "s", leave=True)
    await visit("faults", "i", leave=True)
    await ui.press("a")
    await ui.paste("arm")
    await visit("refused arming", "enter", wait_for="Not armed")
    bee.failing = {}
    bee.rest()
    await ui.until("All checks pass")
    await ui.press("y", "enter")
    assert not bee.count("confirm")
    await ui.paste("ARM")
    await ui.press("enter")
    await ui.until(lambda: bee.armed)

    bee.say("placed", path=PATH.tolist(), fence=FENCE)
    for time_s, at, wanted, motors in zip(TIME_S[:110], FLOWN, PATH, MOTORS, strict=False):
        moment = {"position": [*at], "wanted": [*wanted], "motors": [*motors], "advice": ADVICE}
        bee.fly(time_s=time_s, trial_s=time_s / 2, **moment)
    bee.say("prompt", text="Apply the weak rotor")
    await visit("flight", wait_for="then press Space")
    await visit("note", "space", "n")
    await ui.paste("[b]odd")
    await ui.press("enter", "m")
    assert [(kind, fields) for kind, fields in bee.sent if kind in ("acknowledge", "note", "mark")] == [
        ("acknowledge", {}),
        ("note", {"text": "[b]odd"}),
        ("mark", {"text": "1"}),
    ]
    bee.say("alarm", cause="the rear left rotor has lost at least 20% of its thrust")
    await visit("alarm", wait_for="ALARM trial")
    stations.now_s += 2
    await visit("stale flight", "escape", wait_for="STALE")
    await visit("help", "question_mark", leave=True)
    await visit("palette", "ctrl+p", wait_for="Cancel the work", leave=True)

    await visit("runs", "5", wait_for="3 of 3")
    await visit("import", "i", leave=True)
    await visit("replay", "enter", wait_for="REPLAY")
    await visit("replayed note", "e", leave=True)
    await visit("predicted", "p", wait_for="In band", leave=True)
    await visit("comparison", "c", "down", "c", wait_for="RMSE", leave=True)
    await visit("damaged run", "end", "enter", wait_for="is damaged", leave=True)
    await ui.press("slash")
    await ui.paste("status:ab")
    await visit("search", wait_for="1 of 3")

    await visit("rehearsal", "escape", "t", "down", "enter", wait_for="GO: weak")
    await visit("tuning", "t", wait_for="Saved")

    await visit("calibrate", "6", "down", "down", wait_for="Bolt the vehicle")
    await ui.press("enter")
    await ui.paste("bee")
    await visit("busy link", "enter", wait_for="connected for flight")
    await ui.paste("emulated:px4")
    await ui.press("enter")
    await ui.until("Press a to start")
    await ui.press("a")
    await ui.paste("arm")
    await visit("stand", "enter", wait_for="step 2")  # the stop key then ends the sweep
    await visit("calibrated", wait_for="Residuals")


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
def test_every_page_and_dialog_looks_right_and_obeys_the_stop_key(lab, size, snapshot):
    visited = set()

    async def scenario(ui):
        async def look(name):
            screen = re.sub(r"-\d{8}-\d{6}-\w{10}", "-20270101-000000-0000000000", await ui.settled())
            assert screen == snapshot(name=name)
            assert screen.startswith(" F9 STOP ")
            assert not screen.endswith("…"), "the keys must fit"

            stops, shown = [each.count("stop") for each in lab.values()], ui.app.screen
            if stops:
                visited.update(type(shown).__mro__ + type(ui.app.page).__mro__)
            await ui.press("f9")
            assert [each.count("stop") for each in lab.values()] == [count + 1 for count in stops], name
            assert ui.app.screen is shown
            ui.app.messages.dismiss()

        await tour(ui, lab, look)

    drive(scenario, size)
    for module in pkgutil.iter_modules(tui.__path__):
        contents = vars(importlib.import_module(f"{tui.__name__}.{module.name}")).values()
        assert {
            each for each in contents if isinstance(each, type) and issubclass(each, Page | Dialog)
        } <= visited


def test_ctrl_c_lands_and_then_stops_even_in_a_text_field(lab):
    async def scenario(ui):
        await ui.press("end", "enter")
        await ui.until("READY")
        await ui.press("a", "y")
        station = lab[ui.day.selected.name]
        await ui.until(lambda: station.armed)
        station.armed = False  # so that the landing takes its time
        await ui.press("n", "ctrl+c")
        assert (station.count("land"), station.count("stop")) == (1, 0)
        await ui.press("ctrl+c", "f5")
        assert (station.count("land"), station.count("stop")) == (2, 1)
        await ui.press("escape", "q")
        await ui.until(", and then closing")
        await ui.press("f9")
        assert (station.count("land"), station.count("stop")) == (3, 2) and ui.app.is_running
        station.finish("aborted")
        await ui.until(lambda: ui.app.return_code == 0)

    drive(scenario)


def test_a_bad_lab_file_or_link_is_explained_in_place(lab_folder):
    (lab_folder / "lab.toml").write_text("[fense]")

    async def scenario(ui):
        await ui.until("unknown key 'fense'")
        assert "emulated:px4" in ui.screen()
        (lab_folder / "lab.toml").unlink()
        await ui.press("u")
        await ui.paste("[nonsense]")
        await ui.press("enter")
        await ui.until("'[nonsense]' is no link")
        await ui.press("escape", "3", "enter")
        await ui.until("No vehicle is connected")

    drive(scenario)


def test_the_guided_steps_write_a_vehicle_file(lab_folder):
    async def scenario(ui):
        await ui.press("6", "f")
        await ui.paste("mine.toml")
        await ui.press("enter", "enter")
        await ui.paste("820g; 822g")
        await ui.press("enter")
        await ui.until("failed")
        assert not (lab_folder / "mine.toml").exists()
        await ui.press("enter", "tab")
        await ui.paste("160mm")
        await ui.press("enter")
        await ui.until("Saved in")
        await ui.press("escape")
        await ui.until("✓ done")

    drive(scenario)
    saved = tomllib.loads((lab_folder / "mine.toml").read_text())
    assert (saved["mass_kg"], saved["arm_length_m"]) == (0.821, 0.16)


def test_keys_in_one_burst_all_count_and_none_twice(lab):
    async def scenario(ui):
        await ui.press("enter")
        await ui.until("READY")
        for key in ["3", "down", "w", "7", "enter", "enter"]:
            ui.app.simulate_key(key)
        await ui.until("0/7")
        await ui.settled()
        repeats = [entry.trial.repeats for entry in ui.day.selected.campaign.entries]
        assert repeats.count(7) == 1 and ui.app.is_running

    drive(scenario)


@pytest.mark.parametrize(
    "wrong", [{"swept": [1]}, {"remarks": 5}, {"fence": {"x_m": [1]}}, {"vehicle_id": {}}]
)
def test_a_run_with_wrong_attributes_is_explained(lab_folder, stored, wrong):
    stored("runs.zarr", "odd", Recording({"state": standard_stream("state", TIME_S, position=PATH)}), **wrong)

    async def scenario(ui):
        await ui.press("5")
        await ui.until("1 of 1")
        if "fence" in wrong:
            await ui.press("enter")
        await ui.until("✗")

    drive(scenario)
