"""`calibrate stand` as a user runs it: real processes, in real time."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mirrorrig.ground import api
from mirrorrig.logs.store import Store
from mirrorrig.models.core.clock import RealClock, wait_for
from mirrorrig.models.quadrotor.vehicle_file import BUNDLED
from mirrorrig.rig.trials.stand_points import stand_points
from stand_processes import end_a_sweep, served

# The way out, the command's exit status, the run's status, and words of its reasons.
ENDINGS = [
    ("Ctrl-C", 1, "aborted", "operator stopped"),
    ("hang-up", -1, "aborted", "went away"),
    ("kill -9 of both", -9, "interrupted", ""),
    ("the control process freezes", 1, "interrupted", "guard process cleared"),
]


class Attendant(api.Operator):
    def __init__(self, on_progress=lambda: None):
        self.questions, self.told, self._on_progress = [], [], on_progress

    def confirms_arming(self, question):
        self.questions.append(question)
        return True

    def tell(self, message):
        self.told.append(message["type"])
        if message["type"] == "progress" and message["step"] == 2:
            self._on_progress()


def ends_safely(folder, way, exit_status, status, reason):
    ending = end_a_sweep("crazyflie", way, folder)
    assert ending.stopped_after_s < 20 and not ending.turned_again and not ending.override
    store = Store(folder / "runs.zarr")
    assert wait_for(RealClock(), lambda: time.sleep(0.1) or store.runs()[0]["status"] != "recording", 30)
    (run,) = store.runs()
    assert (ending.status, run["status"]) == (exit_status, status)
    assert reason in " ".join((ending.result or run).get("reasons", ()))
    assert stand_points(store.read(run["id"]))[0].command == pytest.approx(0.15, abs=0.002)
    assert ending.result is None or (ending.result["stop_confirmed"] and ending.result["points"])


def a_failing_operator_stops_it(folder):
    with served("ardupilot") as emulator:
        with pytest.raises(api.InputError, match="nobody confirmed"):
            api.calibrate_stand(emulator.firmware.uri, store=folder / "runs.zarr")
        assert not emulator.airframe.rotor_speed_rad_s.any() and Store(folder / "runs.zarr").runs() == []
        with pytest.raises(ZeroDivisionError):
            operator = Attendant(lambda: 1 / 0)
            api.calibrate_stand(
                emulator.firmware.uri, hold_s=0.4, store=folder / "runs.zarr", operator=operator
            )
        assert not emulator.airframe.motor_command.any()


def an_emulated_sweep_leaves_a_real_file_alone(folder):
    mine, operator = folder / "mine.toml", Attendant()
    mine.write_text(text := (BUNDLED / "quad-1kg.toml").read_text().replace("5.2e-6", "6.0e-6"))
    files = {"vehicle": mine, "store": folder / "runs.zarr", "out": folder / "plot.html"}
    result = api.calibrate_stand(
        "emulated:px4", steps=3, hold_s=0.6, rotors=["front left"], operator=operator, **files
    )
    assert "EMULATED px4" in operator.questions[0] and operator.told[-2:] == ["progress", "finished"]
    assert (result["status"], result["vehicle_file"], mine.read_text()) == ("complete", None, text)
    assert result["thrust_coefficient"] == pytest.approx(6.0e-6, rel=0.04)
    assert (folder / "plot.html").is_file()


@pytest.mark.realtime
def test_sweeps_from_the_terminal_and_from_threads(tmp_path):
    jobs = [(ends_safely, *each) for each in ENDINGS]
    jobs += [(a_failing_operator_stops_it,), (an_emulated_sweep_leaves_a_real_file_alone,)]

    def run(number):
        scenario, *arguments = jobs[number]
        (tmp_path / str(number)).mkdir()
        scenario(tmp_path / str(number), *arguments)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, reversed(range(len(jobs)))))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either --link"),
        ({"link": "emulated:px4", "from_run": "x"}, "either --link"),
        ({"link": "emulated:px4", "top": 80}, "top: Input should be less than or equal to 1"),
        ({"link": "emulated:px4", "rotors": ["m1"]}, "front right, rear right"),
        ({"link": "usb://0"}, r"under \[stand\]"),
    ],
)
def test_what_is_wrong_on_its_face_starts_nothing(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("subprocess.Popen", None)
    with pytest.raises(api.InputError, match=cause):
        api.calibrate_stand(yes=True, **options)
