import errno
import io
import itertools
import json
import os
import shutil
from contextlib import suppress

import numpy as np
import pytest

from mirrorrig.logs.store import Recorder, Run, Store, handover
from mirrorrig.logs.store.handover import GREETING, receive_runs, send_runs
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.signals import Recording, Signal, Stream

LIVE = {"kind": "live", "parent": None, "platform": "quadrotor", "vehicle_id": "cf", "emulated": True}
TICKS = Stream(np.array([0.25, 0.5]), {})


@pytest.fixture
def source(tmp_path):
    store = Store(tmp_path / "source")
    store.write("run", LIVE, Recording({"ticks": TICKS}, ("A note.",)))
    return store


@pytest.fixture
def into(tmp_path):
    return Store(tmp_path / "into")


@pytest.fixture
def move(forked, survives):
    """Hand over between two forks, each after its own preparation. True if neither was killed."""

    def move(source, into, sender=lambda: None, receiver=lambda: None):
        offers, answers = os.pipe(), os.pipe()

        def side(prepare, work, reading, writing):
            for end in {*offers, *answers} - {reading, writing}:
                os.close(end)
            prepare()
            with suppress(EOFError, BrokenPipeError):
                work(os.fdopen(reading, "rb"), os.fdopen(writing, "wb"))

        pids = [
            forked(lambda: side(sender, lambda *ends: send_runs(source, "x", *ends), answers[0], offers[1])),
            forked(lambda: side(receiver, lambda *ends: receive_runs(into, *ends), offers[0], answers[1])),
        ]
        for end in (*offers, *answers):
            os.close(end)
        return all(list(map(survives, pids)))

    return move


def offered(run):
    """What a sender would write for this run."""
    offer = {"offer": handover.describe_run(run), "sha256": handover.content_hash(run)}
    return GREETING + json.dumps(offer).encode() + b"\n" + b"".join(handover.array_bytes(run))


@pytest.mark.parametrize("side", ["sender", "receiver"])
def test_a_kill_at_each_step_leaves_a_whole_copy_and_a_repeat_ends_the_job(
    tmp_path, source, move, die_at, side
):
    attributes = source.attributes("run")
    for step in itertools.count():
        there, here = Store(shutil.copytree(source.path, tmp_path / f"{step}a")), Store(tmp_path / f"{step}b")
        finished = move(there, here, **{side: lambda step=step: die_at(step)})
        copies = [store.read("run") for store in (there, here) if "run" in store]
        assert copies
        assert move(there, here)
        for run in (*copies, here.read("run")):
            assert (run.attributes, run.recording.streams["ticks"].time_s.tolist()) == (
                attributes,
                [0.25, 0.5],
            )
        assert [path.name for path in there.path.iterdir()] == ["zarr.json"]
        if finished:
            break
    assert step > 6


def test_a_run_that_cannot_be_laid_out_there_is_moved(into, tmp_path, move, forked, survives):
    def full_disk():
        def mkdir(*_):
            raise OSError(errno.ENOSPC, "No space left on device")

        os.mkdir = mkdir

    def record():
        recorder = Recorder(source, "run", LIVE, {"imu": {"gyro": 3}})
        recorder.add("imu", 0.5, [1, 2, 3])
        recorder.event(0.5, "armed")
        full_disk()
        with pytest.raises(InputError):
            recorder.finish("aborted")

    source = Store(tmp_path / "full")
    assert survives(forked(record))
    assert move(source, into, sender=full_disk)
    assert source.runs() == []
    assert into.read("run").recording.streams["imu"]["gyro"].tolist() == [[1, 2, 3]]


def test_the_copy_is_on_disk_before_it_is_confirmed(source, into, monkeypatch):
    synced, answers = set(), io.BytesIO()
    monkeypatch.setattr(os, "fsync", lambda file: answers.getvalue() or synced.add(os.fstat(file).st_ino))
    receive_runs(into, io.BytesIO(offered(source.read("run")) + b'{"done": true}\n'), answers)
    assert synced >= {path.stat().st_ino for path in [into.path.parent, into.path, *into.path.rglob("*")]}


def test_a_copy_that_reads_back_wrong_keeps_its_source(source, into, move):
    def bad_disk():
        type(into.path).write_bytes = lambda path, data: os.write(
            os.open(path, os.O_WRONLY | os.O_CREAT), np.array([0.25, 0.75]).tobytes()
        )

    assert move(source, into, receiver=bad_disk)
    assert "run" in into and "run" in source


def test_a_stream_added_to_an_earlier_copy_does_not_make_it_another_run(source, into, move):
    shutil.copytree(source.path, into.path)
    into.add_stream("run", "decoded", TICKS)
    assert move(source, into)
    assert (source.runs(), list(into.read("run").recording.streams)) == ([], ["decoded", "ticks"])


def test_a_run_that_is_changed_or_cut_short_on_the_way_is_not_stored(source, into):
    whole, answers = offered(source.read("run")), io.BytesIO()
    received = receive_runs(into, io.BytesIO(whole[:-1] + b'\x40{"done": true}\n'), answers)
    assert "changed on the way" in received.failed["run"]
    assert json.loads(answers.getvalue()) == {"sha256": None}
    for length in range(0, len(whole), 7):
        with pytest.raises(EOFError):
            receive_runs(into, io.BytesIO(whole[:length]), answers)
    assert into.runs() == []


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("name", ["../../../outside", "{tmp_path}/outside"])
def test_a_received_name_cannot_lead_out_of_the_store(source, into, tmp_path, place, name):
    names = ["run", "stream", "signal"]
    names[place] = name.format(tmp_path=tmp_path)
    stream = Stream(TICKS.time_s, {names[2]: Signal(np.ones(2), "1", ("time",))})
    run = Run(names[0], source.attributes("run"), Recording({names[1]: stream}))
    with pytest.raises(ValueError, match="outside"):
        receive_runs(into, io.BytesIO(offered(run)), io.BytesIO())
    assert list(tmp_path.iterdir()) == [source.path]
