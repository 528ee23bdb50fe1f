"""The real application, real control processes and emulators over the wire, in real time."""

import contextlib
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.ground.api.emulating import emulator_process
from mirrorrig.logs.store import Store, read_events
from scripted import drive, eventually
from terminals import ENTER, QUIT, StationTerminal

pytestmark = pytest.mark.realtime
SHORT_STEPS = (
    'height_m = 0.4\nnotes = "[b]as typed"\n[reference]\nshape = "steps"\nduration_s = 3\nsize_m = 0.2'
)


def test_from_connecting_to_comparing(lab_folder):
    (lab_folder / "short.toml").write_text(SHORT_STEPS)

    async def scenario(ui):
        await ui.press("enter", "3", "enter", "2")
        await ui.until("READY", 90)
        assert "✓ ok    estimator" in ui.screen() and "EMULATED" in ui.screen()
        await ui.press("a")
        await ui.until("whole queue: 2 flights")
        await ui.press("y")
        desk = ui.day.selected
        await ui.until(lambda: desk.state == "trial" and desk.flying.flight.trial.name == "short", 60)
        await ui.press("m")
        await ui.until(lambda: desk.state == "landing")
        await ui.until("In the queue: 0 left")
        await ui.press("5")
        await ui.until("2 of 2")
        await ui.press("c", "down", "c")
        await ui.until("position RMSE")
        assert "[b]as typed" in str(ui.app.page._table.render())
        await ui.press("escape", "home")
        await ui.until("4 mirrors", 120)
        await ui.press("p")
        await ui.until("In band", 60)
        await ui.press("q")
        await ui.until(lambda: ui.app.return_code == 0)

    drive(scenario)
    flown = api.runs("kind:live")
    assert [(run["trial_name"], run["status"]) for run in flown] == [
        ("hover", "complete"),
        ("short", "complete"),
    ]
    scored = api.score_rehearsal(flown[1]["id"])
    assert scored["rehearsal"] == flown[1]["rehearsed"] and len(api.runs("rehearsal")) == 1
    assert "mark" in [event["kind"] for event in read_events(Store().read(flown[1]["id"]))]


ENDINGS = {
    "frozen terminal": (StationTerminal.freeze, "ground station"),
    "closed terminal": (StationTerminal.hang_up, "ground station went away"),
    "frozen process": (lambda terminal: terminal.process.send_signal(signal.SIGSTOP), "ground station"),
    "quit": (lambda terminal: terminal.type(QUIT), "ground station was closed"),
}


def test_it_lands_however_the_terminal_ends(tmp_path):
    def scenario(ending):
        (folder := tmp_path / ending).mkdir()
        store, (end, reason) = Store(folder / "runs.zarr"), ENDINGS[ending]
        (folder / "long.toml").write_text('control = "position"\nheight_m = 0.4\nreference.duration_s = 300')
        with contextlib.ExitStack() as stack:
            uri = stack.enter_context(emulator_process("crazyflie", "crazyflie21-brushless", None, 0))
            terminal = stack.enter_context(contextlib.closing(StationTerminal(folder)))
            (folder / "lab.toml").write_text(f'[vehicles.bee]\nlink = "{uri()}"')
            terminal.expect("Vehicles")
            for keys, shown in [
                ("1", "bee"),
                (ENTER, "Checks"),
                ("3", "bundled"),
                (ENTER, "long"),
                ("2", "READY"),
            ]:
                terminal.press(keys, shown)
            terminal.press("a", "All checks pass")
            terminal.press("y", "TRIAL")
            time.sleep(0.3)
            end(terminal)
            eventually(lambda: store.runs()[-1]["status"] != "recording", 30)
            if ending == "quit":
                assert terminal.process.wait(20) == 0
        run = store.read(store.runs()[-1]["id"])
        states = [each["state"] for each in read_events(run) if each["kind"] == "state"]
        assert (
            states[-4:] == ["trial", "landing", "disarming", "done"]
            and reason in run.attributes["reasons"][0]
        )
        assert (
            abs(run.recording.streams["state"]["position"][-1, 2]) < 0.05 and run.attributes["stop_confirmed"]
        )
        assert np.nanmin(run.recording.streams["state"]["velocity"][:, 2]) > -1  # it did not fall

    with ThreadPoolExecutor(len(ENDINGS)) as pool:
        list(pool.map(scenario, ENDINGS))
