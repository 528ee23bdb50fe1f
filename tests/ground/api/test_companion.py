import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mirrorrig.ground.api.companion import Companion, fetch
from mirrorrig.logs.store import Recorder, Store, read_events
from mirrorrig.models.core.errors import InputError
from sshd import private_sshd

LIVE = {"kind": "live", "parent": None, "platform": "quadrotor", "vehicle_id": "cf", "emulated": True}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with private_sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture
def there(tmp_path):
    return Store(tmp_path / "the companion's $runs")


@pytest.fixture
def here(tmp_path):
    return Store(tmp_path / "ground")


@pytest.fixture
def companion(server, there):
    def companion(*options, command=server.command, destination=server.destination):
        patient = ("-o", "ConnectTimeout=60", "-o", "ServerAliveCountMax=60")  # with a busy machine
        options = (*options, *patient, *server.ssh_options)
        return Companion(destination, command=command, store=str(there.path), ssh_options=options)

    return companion


def record(store, run_id, voltage=4.0, status="complete"):
    recorder = Recorder(store, run_id, LIVE, {"battery": {"voltage": 1}})
    for index in range(20_000):  # more than a pipe holds
        recorder.add("battery", index, [voltage])
    recorder.event(1.0, "note", text="né\n~.")
    if status:
        recorder.finish(status)
    return recorder


def test_ended_runs_are_moved_and_the_others_stay(companion, there, here):
    record(there, "first")
    record(there, "second", status="aborted")
    record(there, "broken")
    (there.path / "broken/battery/voltage/c.0").unlink()
    flying, before = record(there, "flying", status=None), there.attributes("first")
    assert companion().fetch_runs(here) == ["first", "second"]
    assert [run["id"] for run in there.runs()] == ["broken", "flying"]
    run = here.read("first")
    assert (run.attributes, read_events(run)[0]["text"]) == (before, "né\n~.")
    np.testing.assert_array_equal(run.recording.streams["battery"]["voltage"], np.full(20_000, 4.0))
    flying.finish("complete")
    assert companion().fetch_runs(here) == ["flying"]
    assert here.read("flying").recording.duration_s == 19_999


def test_the_command_fetches_from_the_default_store_despite_a_login_banner(server, here):
    record(Store(server.home / ".local/share/mirrorrig/runs.zarr"), "run")
    script = server.home / "my mirrorrig"
    script.write_text(f'#!/bin/sh\nprintf Welcome\nexec {server.command} "$@"\n')
    script.chmod(0o755)
    shim = server.home / "ssh"  # the command has no way to name a whole configuration file
    shim.write_text(f'#!/bin/sh\nexec {shlex.join([shutil.which("ssh"), *server.ssh_options])} "$@"\n')
    shim.chmod(0o755)
    words = [server.destination, "--command", "'~/my mirrorrig'", "--ssh-option", "ConnectTimeout=60"]
    printed = subprocess.check_output(
        [Path(sys.executable).with_name("mirrorrig"), "fetch", *words, "--store", here.path, "--json"],
        env={**os.environ, "PATH": str(server.home)},
    )
    assert json.loads(printed) == {"runs": ["run"], "left": {}, "store": str(here.path)}


def test_a_different_run_of_the_same_id_is_kept_on_both_sides(companion, there, here):
    record(there, "clash", 3.0)
    record(there, "other")
    record(here, "clash", 4.0)
    with pytest.raises(InputError, match=r"clash: .* has a different run of that id"):
        companion().fetch_runs(here)
    assert [s.read("clash").recording.streams["battery"]["voltage"][0] for s in (there, here)] == [3.0, 4.0]
    assert "other" in here


def test_a_store_fetched_into_itself_loses_nothing(server, there, here):
    record(there, "run")
    here.path.symlink_to(there.path)
    where = {"command": server.command, "remote_store": str(there.path), "ssh_options": server.ssh_options}
    assert fetch(server.destination, store=here.path, **where)["left"] == {
        "run": "both ends use the same store"
    }
    assert "run" in there


def test_arguments_and_bytes_arrive_unchanged(companion):
    arguments = ["two words", "it's", "$HOME", "`true`", "a;b", "*", "", "-x", "~", "line\nbreak"]
    echo = "import sys; print(sys.argv[1:], sys.stdin.buffer.read(), sys.stdout.isatty())"
    words = companion("-tt", command=shlex.join([sys.executable, "-c", echo])).words(*arguments)
    data = b"\n~.\r\x03\x04\xff"
    assert subprocess.check_output(words, input=data).decode() == f"{arguments} {data} False\n"


@pytest.mark.parametrize("destination", ["-V", "", "two words"])
def test_a_destination_is_never_an_option(destination):
    with pytest.raises(InputError, match="not an ssh destination"):
        Companion(destination)


def test_each_failure_names_its_cause_and_fix(companion, there, here, tmp_path):
    there.path.mkdir()
    (there.path / "thesis.tex").touch()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        failures = {
            "unreachable.*refused.*power and network": companion("-p", str(deaf.getsockname()[1])),
            "refused your key.*ssh-copy-id": companion("-o", "PubkeyAuthentication=no"),
            "host key is unknown": companion("-o", f"UserKnownHostsFile={tmp_path}/none"),
            "cannot run.*Install mirrorrig": companion(command=str(tmp_path / "absent")),
            "stopped there.*same release": companion(command="false"),
            "not a mirrorrig store": companion(),
        }
        for message, failing in failures.items():
            with pytest.raises(InputError, match=message):
                failing.fetch_runs(here)
    assert not here.path.exists()
