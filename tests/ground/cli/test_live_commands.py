"""The commands that fly, as a user runs them: real processes, in real time."""

import json
import os
import pty
import select
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import xarray

from mirrorrig.ground import api
from mirrorrig.ground.api.doctoring import locked_usb_devices, up_axis_check
from mirrorrig.logs.store import Store, read_events
from mirrorrig.models.core.clock import RealClock, wait_for
from mirrorrig.models.quadrotor.vehicle_file import BUNDLED
from mirrorrig.rig.links.room import Room
from sshd import private_sshd

COMMAND = str(Path(sys.executable).with_name("mirrorrig"))
SHORT = ["--set", "reference.duration_s=0.5", "--set", "height_m=0.4"]
AT_ONCE = 3


def command(folder, *words, status=0):
    done = subprocess.run(
        [COMMAND, *map(str, words), "--json"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr + done.stdout
    return done.stderr if status == 2 else json.loads(done.stdout)


@contextmanager
def emulator(kind, *options):
    with subprocess.Popen(
        [COMMAND, "emulate", kind, *map(str, options), "--json"], stdout=subprocess.PIPE
    ) as process:
        try:
            yield json.loads(process.stdout.readline())["link"]
        finally:
            process.kill()


def states(folder, run):
    return [
        event["state"]
        for event in read_events(Store(folder / "runs.zarr").read(run))
        if event["kind"] == "state"
    ]


class Terminal:
    def __init__(self, folder, *words):
        self._master, slave = pty.openpty()
        self.process = subprocess.Popen(
            [COMMAND, *words, "--json"], cwd=folder, stdin=slave, stderr=slave, stdout=subprocess.PIPE
        )
        self._screen = ""

    def expect(self, text):
        while text not in self._screen:
            assert select.select([self._master], [], [], 60)[0], self._screen
            self._screen += os.read(self._master, 4096).decode(errors="replace")
        self._screen = self._screen.partition(text)[2]

    def type(self, line):
        os.write(self._master, f"{line}\n".encode())

    def result(self):
        return json.loads(self.process.communicate(timeout=60)[0])


def from_init_to_a_lemniscate_on_a_heavier_vehicle(folder):
    heavier = folder / "heavier.toml"
    heavier.write_text((BUNDLED / "quad-1kg.toml").read_text().replace("mass_kg = 1.0", "mass_kg = 1.2"))
    with emulator("ardupilot", "--vehicle", heavier) as link:
        assert not command(folder, "init", "--link", link, "--name", "bee")["complete"]
        assert "mass_kg: missing" in command(folder, "fly", "hover", "--link", "bee", "--yes", status=2)
        (folder / "bee.toml").write_text((BUNDLED / "quad-1kg.toml").read_text())
        assert "GUID_OPTIONS" in command(folder, "fly", "hover", "--link", "bee", "--yes", status=2)
        assert command(folder, "doctor", "--link", "bee", "--fix")["changed_settings"]
        assert "fly hover" in command(folder, "fly", "lemniscate", "--link", "bee", "--yes", status=2)
        assert "nobody confirmed" in command(folder, "fly", "hover", "--link", "bee", status=2)
        assert command(folder, "runs") == []
        command(folder, "fly", "hover", "--link", "bee", "--yes", *SHORT)
        flown = command(
            folder, "fly", "lemniscate", "--link", "bee", "--yes", "--set", "reference.duration_s=7"
        )
    assert flown["status"] == "complete" and flown["position_rmse_m"] < 0.10
    assert command(folder, "compare", flown["mirror"])["parent"] == flown["run"]
    advice = Store(folder / "runs.zarr").read(flown["run"]).recording.streams["advice"]
    assert advice.step_s == pytest.approx(0.1, abs=0.02)
    assert advice["thrust_to_weight"][-20, 1] == pytest.approx(3.05 / 1.2, rel=0.2)


def an_operator_at_a_terminal(folder):
    terminal = Terminal(
        folder, "fly", "hover", "--link", "emulated:crazyflie", "--set", "reference.duration_s=30"
    )
    terminal.expect("type arm: ")
    terminal.type("arm")
    terminal.expect("Trial")
    terminal.type("props look fine")
    terminal.process.send_signal(signal.SIGINT)
    landed = terminal.result()
    assert (landed["reasons"], terminal.process.returncode) == (["the operator landed it"], 1)
    assert states(folder, landed["run"])[-3:] == ["landing", "disarming", "done"]
    events = read_events(Store(folder / "runs.zarr").read(landed["run"]))
    assert [event["text"] for event in events if event["kind"] == "note"] == ["props look fine"]

    terminal = Terminal(folder, "fly", "hover", "--link", "emulated:px4", "--yes", "--set", "height_m=1.5")
    terminal.expect("Hovering")
    terminal.process.send_signal(signal.SIGINT)
    terminal.expect("Landing")
    terminal.process.send_signal(signal.SIGINT)
    assert states(folder, terminal.result()["run"])[-3:] == ["landing", "stopping", "done"]


def killed_processes(folder):
    store = Store(folder / "runs.zarr")
    with emulator("px4") as link:
        words = [
            "fly",
            "hover",
            "--link",
            link,
            "--yes",
            "--set-parameters",
            "--set",
            "reference.duration_s=30",
        ]
        terminal = Terminal(folder, *words)
        terminal.expect("Trial")
        terminal.process.kill()  # the ground station
        assert wait_for(RealClock(), lambda: time.sleep(0.2) or store.runs()[0]["status"] == "aborted", 30)
        assert store.runs()[0]["reasons"] == ["the ground station went away"]
        assert states(folder, store.runs()[0]["id"])[-3:] == ["landing", "disarming", "done"]

        terminal = Terminal(folder, *words)
        terminal.expect("Trial")
        room = Room(store.runs()[0]["autopilot"]["emulator_port"])
        (control,) = (
            Path(f"/proc/{terminal.process.pid}/task/{terminal.process.pid}/children").read_text().split()
        )
        os.kill(int(control), signal.SIGKILL)
        lost = terminal.result()
        assert (lost["status"], lost["stop_confirmed"], store.attributes(lost["run"])["status"]) == (
            "interrupted",
            False,
            "interrupted",
        )
        assert (
            xarray.open_datatree(store.path, engine="zarr", consolidated=False)[lost["run"]][
                "state"
            ].position[-1, 2]
            > 0.4
        )

        def on_the_floor():
            room.send({"watch": True})
            return any(json.loads(pose)[2] < 0.01 for pose in room.receive())

        assert wait_for(RealClock(), on_the_floor, 20)


def the_demo_needs_no_torch_and_finds_its_weak_rotor(folder):
    (folder / "torch.py").write_text("raise ImportError('not installed')")
    done = subprocess.run(
        [COMMAND, "demo", "--json"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        check=True,
    )
    result = json.loads(done.stdout)
    assert Path(result["report"]).is_file()
    assert list(result["scores"]) == ["nominal", "prior", "decoded", "refined"]
    assert any("rear left rotor" in finding for finding in result["verdict"]["findings"])
    assert all(run["emulated"] for run in api.runs(store=folder / "runs.zarr"))


def a_sweep_over_ssh_with_motion_capture_comes_back(folder):
    with private_sshd(folder / "server") as server, emulator("crazyflie") as link:
        entry = {
            "link": link,
            "body": "cf",
            "ssh": server.destination,
            "ssh_command": server.command,
            "ssh_options": server.ssh_options,
            "ssh_store": str(server.home / "runs"),
        }
        entry["ssh_command"] = (
            f"env XDG_CACHE_HOME={os.environ.get('XDG_CACHE_HOME', Path.home() / '.cache')} {server.command}"
        )
        lines = [f"{key} = {json.dumps(value)}" for key, value in entry.items()]
        (folder / "lab.toml").write_text("\n".join(['[mocap]\nkind = "emulated"\n[vehicles.far]', *lines]))
        flown = command(
            folder, "fly", "hover", "--link", "far", "--yes", *SHORT, "--set", "sweep.height_m=[0.3, 0.5]"
        )
    store = Store(folder / "runs.zarr")
    assert [(each["status"], each["scored_against"]) for each in flown["flights"]] == [
        ("complete", "mocap")
    ] * 2
    heights_m = [
        np.max(store.read(each["run"]).recording.streams["mocap"]["position"][:, 2])
        for each in flown["flights"]
    ]
    assert heights_m == pytest.approx([0.3, 0.5], abs=0.12)
    assert Store(server.home / "runs").runs() == []


# The longest first.
SCENARIOS = [
    from_init_to_a_lemniscate_on_a_heavier_vehicle,
    killed_processes,
    an_operator_at_a_terminal,
    the_demo_needs_no_torch_and_finds_its_weak_rotor,
    a_sweep_over_ssh_with_motion_capture_comes_back,
]


@pytest.fixture(scope="module")
def lab_day(request, tmp_path_factory):
    """Flights mostly wait, so the selected scenarios share the time, a few at once."""
    here = [item for item in request.session.items if item.path == request.path]
    chosen = [item.callspec.params["scenario"] for item in here if "lab_day" in item.fixturenames]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield {each: pool.submit(each, tmp_path_factory.mktemp("lab")) for each in chosen}


@pytest.mark.realtime
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_lab_day(lab_day, scenario):
    lab_day[scenario].result()


def test_a_silent_port_is_named(tmp_path):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        assert "heartbeat" in command(
            tmp_path, "fly", "hover", "--link", f"udpout:127.0.0.1:{port}", "--yes", status=2
        )
        assert f"port {port}" in command(tmp_path, "emulate", "px4", "--port", port, status=2)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("trial", "link", "cause"),
    [
        ("hover", "raido://0/80", "is no link"),
        ("hover", "emulated:dji", "crazyflie, px4, ardupilot"),
        ("hovr", "emulated:px4", "nearest: hover"),
    ],
)
def test_what_is_wrong_on_its_face_starts_nothing(tmp_path, trial, link, cause):
    with pytest.raises(api.InputError, match=cause):
        api.fly(trial, link, yes=True, store=tmp_path)


def test_yes_confirms_one_arming_of_a_real_vehicle(tmp_path):
    from mirrorrig.ground.api.flying import _Campaign
    from mirrorrig.ground.api.live.cockpit import Cockpit
    from mirrorrig.ground.api.live.station import Target
    from mirrorrig.rig.trials.trial import load_trial

    told = {"identity": {"kind": "px4", "emulator_port": None}, "wrong_settings": []}
    cockpit = Cockpit(None, told, Target.resolve("serial:/dev/null", None, None), Store(tmp_path), None)
    campaign = _Campaign(cockpit, api.Operator(), 1, (), "", False)
    campaign._confirm(load_trial("hover"))
    with pytest.raises(api.InputError, match="nobody confirmed"):
        campaign._confirm(load_trial("hover"))


@pytest.mark.parametrize(
    ("lifted", "problem"),
    [
        ((0, 0.02, 0.5), ""),
        ((0, 0.5, 0.02), "along +y"),
        ((0, 0, -0.5), "along −z"),
        ((0, 0, 500), "millimetres"),
        ((0, 0, 0.01), "hardly moved"),
    ],
)
def test_lifting_the_vehicle_shows_the_up_axis(lifted, problem):
    result = up_axis_check([[1, 1, 0], list(np.add([1, 1, 0], lifted)), [1, 1, 0]])
    assert result.ok == (not problem) and problem in result.problem


def test_a_radio_that_cannot_be_opened_is_named(tmp_path):
    for device, (vendor, number) in enumerate([("1915", "4"), ("1915", "5"), ("abcd", "6")]):
        (tmp_path / str(device)).mkdir()
        for name, value in {"idVendor": vendor, "idProduct": "7777", "busnum": "1", "devnum": number}.items():
            (tmp_path / str(device) / name).write_text(f"{value}\n")
    (tmp_path / "001").mkdir()
    (tmp_path / "001" / "004").touch()
    assert list(locked_usb_devices(tmp_path, tmp_path)) == ["Crazyradio"]
