"""Every command that takes a store refuses one of a newer format, before it starts anything."""

import socket
import subprocess
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

from mirrorrig.ground.cli.main import app

NEWER = '{"zarr_format": 3, "node_type": "group", "attributes": {"format_version": 2}}'
ARGUMENTS = {
    "demo": "",
    "fly": "hover --link emulated:px4",
    "doctor": "",
    "import": "log.csv",
    "probe": "",
    "fetch": "localhost",
    "hand-over": "folder",
    "runs": "",
    "note": "run text",
    "rehearse": "hover --vehicle quad-1kg",
    "hil": "px4 --run run --port 0",
    "simulate": "",
    "calibrate stand": "--link emulated:px4",
    "study flight": "",
    "study rover": "",
}


def with_a_store(command, words=()):
    if hasattr(command, "commands"):
        return [
            found for name, each in command.commands.items() for found in with_a_store(each, (*words, name))
        ]
    return [" ".join(words)] * any(option.name == "store" for option in command.params)


def test_a_newer_store_is_refused_and_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("it opened a port"))
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.fail("it started a process"))
    Path("log.csv").write_text("t,x,y,z\n" + "".join(f"{k / 100},0,0,1\n" for k in range(50)))
    Path("newer").mkdir()
    Path("newer/zarr.json").write_text(NEWER)
    for name in with_a_store(typer.main.get_command(app)):
        result = CliRunner().invoke(app, f"{name} {ARGUMENTS.get(name, 'run')} --store newer")
        assert result.exit_code and "store format 2" in " ".join(result.output.split()), (name, result.output)
    assert sorted(map(str, Path().rglob("*"))) == ["log.csv", "newer", "newer/zarr.json"]
