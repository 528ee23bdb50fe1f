import itertools
import mmap
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray

from mirrorrig.logs.store import Recorder, Store, read_events

LIVE = {"kind": "live", "parent": None, "platform": "quadrotor", "vehicle_id": "cf", "emulated": True}
LAYOUT = {"battery": {"voltage": 1}}
RATE_HZ = 700

pytestmark = pytest.mark.filterwarnings("ignore:Object at")  # what a kill leaves, until the next command


def open_run(store):
    return xarray.open_datatree(store.path, engine="zarr", consolidated=False)["run"]


@pytest.fixture
def crashed(tmp_path, forked, survives):
    """A store whose recorder died after writing 100 samples, an event and an attribute."""
    store = Store(tmp_path / "crashed")

    def record():
        recorder = Recorder(store, "run", LIVE, LAYOUT)
        for index in range(100):
            recorder.add("battery", index, [index])
        recorder.event(1.0, "armed")
        recorder.update(firmware="new")
        while "firmware" not in store.read("run").attributes:
            time.sleep(0.01)

    assert survives(forked(record))
    return store


def assert_whole(store):
    run = store.read("run")
    assert (run.attributes["status"], run.attributes["firmware"]) == ("interrupted", "new")
    assert run.recording.streams["battery"]["voltage"].tolist() == list(range(100))
    assert read_events(run) == [{"time_s": 1.0, "kind": "armed"}]
    assert sorted(path.name for path in (store.path / "run").iterdir()) == ["battery", "events", "zarr.json"]


def test_kill_9_at_50_random_moments_loses_at_most_half_a_second(tmp_path, forked, survives):
    added = np.frombuffer(mmap.mmap(-1, 8 * 50), np.int64)  # shared with the forks
    moments = random.Random(0).sample(range(1, int(1.3 * RATE_HZ)), 50)

    def record(trial):
        recorder = Recorder(Store(tmp_path / str(trial)), "run", LIVE, LAYOUT)
        for index in itertools.count():
            recorder.add("battery", index / RATE_HZ, [index])
            added[trial] = index + 1
            if index % 7 == 6:
                time.sleep(0.01)  # so the run's time slows down when a busy machine does

    for first in range(0, 50, 10):
        pids = {trial: forked(lambda trial=trial: record(trial)) for trial in range(first, first + 10)}
        while pids:
            for trial in [trial for trial in pids if added[trial] >= moments[trial]]:
                os.kill(pids[trial], signal.SIGKILL)
                assert not survives(pids.pop(trial))
            assert not any(os.waitpid(pid, os.WNOHANG)[0] for pid in pids.values())
            time.sleep(0.005)
    for trial in range(50):
        store = Store(tmp_path / str(trial))
        published = open_run(store)["rows"].values[:, 2]
        assert published.tolist() == list(range(len(published)))
        assert [run["status"] for run in store.runs()] == ["interrupted"]
        run = open_run(store)
        kept = run["battery/voltage"].values.tolist() if "battery" in run else []
        assert (run.attrs["status"], kept) == ("interrupted", list(range(len(kept))))
        assert len(kept) >= max(len(published), added[trial] - 0.5 * RATE_HZ)


def test_a_kill_at_each_step_of_layout_loses_nothing(tmp_path, crashed, forked, survives, die_at):
    for step in itertools.count():
        store = Store(shutil.copytree(crashed.path, tmp_path / str(step), ignore=lambda *_: [".reserve"]))
        finished = survives(forked(lambda step=step, store=store: (die_at(step), store.runs())))
        open_run(store)
        assert_whole(store)
        if finished:
            break
    assert step > 30


def test_a_run_killed_while_it_finishes_keeps_the_status_it_was_given(tmp_path, forked, survives, die_at):
    def record():
        recorder = Recorder(Store(tmp_path), "run", LIVE, LAYOUT)
        recorder.add("battery", 0.0, [4.0])
        die_at(8)
        recorder.finish("complete")

    assert not survives(forked(record))
    assert open_run(Store(tmp_path)).attrs["status"] == "recording"
    run = Store(tmp_path).read("run")
    assert (run.attributes["status"], run.recording.streams["battery"]["voltage"]) == ("complete", [4.0])


@pytest.mark.parametrize("command", ["read", "attributes", "resolve"])
def test_any_command_lays_a_run_out(crashed, command):
    getattr(crashed, command)("run")
    assert open_run(crashed).attrs["status"] == "interrupted"


def test_commands_may_race_to_lay_a_run_out(crashed, forked, survives):
    assert all(map(survives, [forked(lambda: assert_whole(crashed)) for _ in range(4)]))


def test_rows_that_a_power_cut_tore_are_left_out(crashed):
    chunk = crashed.path / "run/rows/c.0.0"
    data, row_bytes = bytearray(chunk.read_bytes()), 11 * 8
    data[10 * row_bytes + 16 : 20 * row_bytes + 16] = bytes(10 * row_bytes)  # a page that never arrived
    chunk.write_bytes(data[: 50 * row_bytes + 20])
    kept = crashed.read("run").recording.streams["battery"]["voltage"]
    assert kept.tolist() == [*range(10), *range(21, 50)]


def test_children_do_not_keep_a_dead_recorder_alive(tmp_path, forked, survives):
    until_the_end, the_end = os.pipe()

    def record():
        Recorder(Store(tmp_path), "run", LIVE, LAYOUT)
        os.close(the_end)
        subprocess.Popen(["cat"], stdin=until_the_end, close_fds=False)
        started, has_started = os.pipe()
        forked(lambda: (os.write(has_started, b"."), os.read(until_the_end, 1)))
        os.read(started, 1)
        assert Store(tmp_path).attributes("run")["status"] == "recording"

    try:
        assert survives(forked(record))
        assert Store(tmp_path).attributes("run")["status"] == "interrupted"
    finally:
        os.close(the_end)
        os.close(until_the_end)


ON_A_SMALL_DISK = """
import contextlib, pathlib, subprocess, sys, time
import pytest
from mirrorrig.logs.store import Recorder, Store
from mirrorrig.models.core.errors import InputError

disk = pathlib.Path(sys.argv[1])
store, layout = Store(disk / "runs.zarr"), {"battery": {"voltage": 1}}

def fill():
    with contextlib.suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(2**20))

def assert_readable():
    assert [run["status"] for run in store.runs()] == ["aborted"]
    run = store.read("run")
    assert run.recording.streams["battery"]["voltage"].tolist() == list(range(40_000))
    assert "No space left" in run.recording.notes[0]

recorder = Recorder(store, "run", LIVE, layout)
fill()
for index in range(40_000):
    recorder.add("battery", index, [index])
while not recorder.failure:
    time.sleep(0.01)
assert "No space left" in recorder.failure
with pytest.raises(InputError, match="No space left.*is kept"):
    recorder.finish("aborted")
with pytest.raises(InputError, match="MB is free"):
    Recorder(store, "next", LIVE, layout)
fill()
assert_readable()
(disk / "filler").unlink()
subprocess.run(["mount", "-o", "remount,ro,bind", disk], check=True)
assert_readable()
assert (store.path / "run/rows").exists()
with pytest.raises(InputError, match="Read-only"):
    Recorder(store, "next", LIVE, layout)
subprocess.run(["mount", "-o", "remount,rw,bind", disk], check=True)
assert_readable()
assert not (store.path / "run/rows").exists()
"""


def test_a_full_or_read_only_disk_keeps_the_run_and_its_landing(tmp_path):
    """On a real tmpfs, in a mount namespace of its own."""
    mount = 'mount -t tmpfs -o size=104m none "$0" && exec "$@"'
    on_tmpfs = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*on_tmpfs, "true"]).returncode:
        pytest.skip("this machine does not let a user mount a tmpfs")
    script = f"LIVE = {LIVE}\n{ON_A_SMALL_DISK}"
    subprocess.run([*on_tmpfs, sys.executable, "-c", script, tmp_path], check=True, timeout=300)
