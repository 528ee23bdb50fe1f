import errno
import os
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from mirrorrig.logs.store import Recorder, Store, read_events
from mirrorrig.logs.store import recorder as recorder_module
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.signals import Stream

LIVE = {"kind": "live", "parent": None, "platform": "quadrotor", "vehicle_id": "cf", "emulated": True}
LAYOUT = {"imu": {"gyro": 3, "accel": 3}, "battery": {"voltage": 1}, "loop": {"late": 1, "error": 2}}
NAN = float("nan")

pytestmark = pytest.mark.filterwarnings("ignore:.*onsolidated")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "runs.zarr")


@pytest.fixture
def recorder(store):
    recorder = Recorder(store, "run", LIVE, LAYOUT, units={"loop/late": "s"})
    yield recorder
    recorder.finish("aborted")


def open_run(store):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Object at")  # Zarr's complaint about a stray file
        return xarray.open_datatree(store.path, engine="zarr")["run"]


def wait_for(condition):
    give_up_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up_s
        time.sleep(0.01)


def test_a_finished_run_is_ordinary_streams(store, recorder):
    for time_s, value in [(0.2, 2), (0.1, 1), (0.2, 9), (-0.1, 9), (NAN, 9), (86400.000001, 3)]:
        recorder.add("imu", time_s, [value, 0, np.inf, NAN, NAN, NAN])
    recorder.add("loop", 0.0, np.array([0.001, 4, 5], np.float32))
    recorder.update(firmware="2025.09", losses=np.array([1.0, NAN]), status="ignored")
    recorder.finish("complete")
    run = open_run(store)
    assert (set(run), set(run["imu"].data_vars)) == ({"imu", "loop"}, {"gyro"})
    assert run["imu"].time.values.tolist() == [0.1, 0.2, 86400.000001]
    np.testing.assert_array_equal(run["imu/gyro"], [[1, 0, NAN], [2, 0, NAN], [3, 0, NAN]])
    described = [(run[name].units, run[name].dims) for name in ("imu/gyro", "loop/late", "loop/error")]
    assert described == [("rad/s", ("time", "xyz")), ("s", ("time",)), ("1", ("time", "error_index"))]
    expected = {"firmware": "2025.09", "losses": [1.0, None], "duration_s": 86400.000001, "notes": []}
    assert run.attrs.items() >= {**LIVE, **expected, "status": "complete"}.items()
    assert recorder.failure is None


def test_it_can_be_read_while_it_records(store, recorder):
    assert [run["status"] for run in store.runs()] == ["recording"]
    for index in range(5000):  # more than a chunk
        recorder.add("battery", index, [index / 2])
    wait_for(lambda: len(open_run(store)["rows"]) == 5000)
    np.testing.assert_array_equal(open_run(store)["rows"][:, 2], np.arange(5000) / 2)
    so_far = store.read("run")
    assert (so_far.attributes["status"], so_far.recording.duration_s) == ("recording", 4999)
    with pytest.raises(InputError, match="still recording"):
        store.add_stream("run", "decoded", Stream(np.empty(0), {}))
    zarr.consolidate_metadata(store.path)
    recorder.finish("aborted")
    assert (open_run(store).attrs["status"], len(open_run(store)["battery/voltage"])) == ("aborted", 5000)


@settings(max_examples=8)
@given(st.lists(st.tuples(st.sampled_from([0.0, 0.5, 2.0]), st.text(max_size=300)), min_size=1))
def test_every_event_keeps_its_text_and_order(tmp_path_factory, events):
    store = Store(tmp_path_factory.mktemp("store"))
    recorder = Recorder(store, "run", LIVE, LAYOUT)
    for time_s, text in events:
        recorder.event(time_s, "note", text=text)
    recorder.finish("complete")
    expected = [{"time_s": t, "kind": "note", "text": text} for t, text in sorted(events, key=lambda e: e[0])]
    assert read_events(store.read("run")) == expected
    assert open_run(store)["events"].attrs["entries"] == expected
    np.testing.assert_allclose(open_run(store)["events"].time, [e["time_s"] for e in expected], atol=1e-12)


def test_a_malformed_sample_is_counted_and_never_raised(store, recorder):
    for stream, values in [("other", [1]), ("battery", [1, 2]), ("battery", [None]), ("battery", None)]:
        recorder.add(stream, 0.0, values)
    recorder.event(-1.0, "odd", path=Path("a"))
    recorder.finish("complete")
    run = store.read("run")
    assert run.recording.notes == ("4 samples did not fit their streams, and were left out.",)
    assert read_events(run) == [{"time_s": 0.0, "kind": "odd", "path": "a"}]


@pytest.mark.parametrize(
    "layout",
    [{"a": {"x": 129}}, {"a": {"time": 1}}, {"../a": {"x": 1}}, {"events": {"x": 1}}, {"rows": {"x": 1}}],
)
def test_a_layout_that_could_not_be_stored_is_refused_first(store, layout):
    with pytest.raises(ValueError, match=next(iter(layout))):
        Recorder(store, "run", LIVE, layout)
    assert not store.path.exists()


def test_an_id_in_use_is_refused_and_its_run_goes_on(store, recorder):
    with pytest.raises(InputError, match="already has a run"):
        Recorder(store, "run", LIVE, LAYOUT)
    assert store.attributes("run")["status"] == "recording"


def test_a_stuck_disk_fails_without_blocking_or_growing(store, recorder, monkeypatch):
    stuck, freed, pwrite = threading.Event(), threading.Event(), os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda *given: (stuck.set(), freed.wait(), pwrite(*given))[-1])
    recorder.add("battery", 0, [4.0])
    stuck.wait()
    for index in range(1, 110_000):
        recorder.add("battery", index, [4.0])
    failure = recorder.failure
    freed.set()
    recorder.finish("aborted")
    assert "disk" in failure
    assert store.read("run").recording.duration_s == pytest.approx(100_000, abs=10)


def test_a_stall_is_a_failure_long_before_samples_are_dropped(recorder, monkeypatch):
    freed, pwrite = threading.Event(), os.pwrite
    monkeypatch.setattr(recorder_module, "WRITE_STALL_S", 0.0)
    monkeypatch.setattr(os, "pwrite", lambda *given: (freed.wait(), pwrite(*given))[-1])
    for index in range(3000):
        recorder.add("battery", index, [4.0])
    freed.set()
    assert "stopped taking data" in recorder.failure


def test_data_and_folder_are_synced_off_the_loop_and_an_error_there_counts(recorder, monkeypatch):
    synced = []

    def fsync(descriptor):
        synced.append((Path(f"/proc/self/fd/{descriptor}").readlink().name, threading.current_thread()))
        if len(synced) == 3:
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", fsync)
    recorder.add("battery", 0, [4.0])
    wait_for(lambda: recorder.failure)
    names, threads = zip(*synced[:3], strict=True)
    assert names == ("c.0.0", "rows", "zarr.json")
    assert threading.current_thread() not in threads
    assert "Input/output error" in recorder.failure
