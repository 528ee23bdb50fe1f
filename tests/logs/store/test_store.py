import errno
import json
import multiprocessing
import os
import pickle
import re
import shutil
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from mirrorrig.logs.store import Store, run_id
from mirrorrig.logs.store.remarks import add_remark
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.signals import Recording, Signal, Stream, standard_stream

IMPORTED = {
    "kind": "imported",
    "parent": None,
    "platform": "quadrotor",
    "vehicle_id": "cf",
    "emulated": False,
}
TIME_S = np.array([0.0, 0.01, 0.02, 0.5, 0.51])
GYRO = np.arange(15.0).reshape(5, 3)
IMU = standard_stream("imu", TIME_S, gyro=GYRO)
FLIGHT = Recording({"imu": IMU}, ("The clock was corrected.",))
FORECAST = Stream(
    np.array([1.0, 2.0]),
    {
        "mean": Signal(np.full((2, 4, 3), np.nan, np.float32), "m", ("time", "lead", "xyz")),
        "lead": Signal(np.array([0.1, 0.2, 0.3, 0.4]), "s", ("lead",)),
        "members": Signal(np.arange(6.0).reshape(3, 2).T, "1", ("member", "parameter")),
        "horizon": Signal(np.array(0.4), "s", ()),
    },
    {"seed": 3, "parameters": ["mass", "arm", "lag"]},
)

# xarray looks for a consolidated index first, and says so.
pytestmark = [
    pytest.mark.filterwarnings("ignore:Failed to open Zarr store with consolidated"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata"),
]


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "runs.zarr")
    store.write("first", IMPORTED, FLIGHT)
    return store


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def open_tree(store):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Object at")  # Zarr's complaint about a stray file
        return xarray.open_datatree(store.path, engine="zarr")


def test_xarray_reads_a_run_without_mirrorrig(store):
    store.add_stream("first", "forecast", FORECAST)
    tree = open_tree(store)
    assert tree.attrs == {"format_version": 1}
    assert list(tree) == ["first"]
    assert tree["first"].attrs.items() >= {**IMPORTED, "status": "complete", "duration_s": 0.51}.items()
    imu, forecast = tree["first/imu"], tree["first/forecast"]
    assert imu.gyro.dims == ("time", "xyz")
    assert (imu.gyro.units, imu.time.units, imu.time.dtype) == ("rad/s", "s", np.float64)
    assert imu.gyro.sel(time=0.5).values.tolist() == [9, 10, 11]
    assert imu.attrs["gaps_s"] == [[0.02, 0.5]]
    assert forecast.lead.values.tolist() == [0.1, 0.2, 0.3, 0.4]
    assert forecast.members.values.tolist() == [[0, 2, 4], [1, 3, 5]]
    assert forecast["mean"].dtype == np.float32
    assert forecast.horizon.item() == 0.4


def test_a_run_reads_back_as_written(store):
    store.write("mirror", {"status": "aborted", **IMPORTED}, Recording({"forecast": FORECAST, "imu": IMU}))
    run = store.read("mirror", ["forecast", "absent"])
    assert list(run.recording.streams) == ["forecast"]
    assert list(run.attributes.items())[-1] == ("status", "aborted")
    stream = run.recording.streams["forecast"]
    assert stream.attributes == FORECAST.attributes
    assert stream.signals.keys() == FORECAST.signals.keys()
    for name, signal in FORECAST.signals.items():
        np.testing.assert_array_equal(stream[name], signal.values, strict=True)
        assert (stream.signals[name].units, stream.signals[name].axes) == (signal.units, signal.axes)
    assert store.read("first").recording.notes == FLIGHT.notes


@given(
    arrays.arrays(
        st.sampled_from(["<f4", "<f8", ">f8", "<i4", "bool"]), arrays.array_shapes(min_dims=0, min_side=0)
    )
)
def test_any_array_is_valid_zarr(tmp_path_factory, values):
    store = Store(tmp_path_factory.mktemp("store"))
    stream = Stream(np.empty(0), {"x": Signal(values, "m", tuple("abc"[: values.ndim]))})
    store.write("run", IMPORTED, Recording({"s": stream}))
    np.testing.assert_array_equal(zarr.open_array(store.path / "run/s/x")[...], values)
    np.testing.assert_array_equal(store.read("run").recording.streams["s"]["x"], values)


def test_attributes_are_strict_json(store):
    store.write("second", {**IMPORTED, "scores": np.array([1.5, np.nan]), "seed": np.int64(4)}, FLIGHT)
    attributes = json.loads((store.path / "second/zarr.json").read_text())["attributes"]
    assert (attributes["scores"], attributes["seed"]) == ([1.5, None], 4)


def test_what_is_written_never_changes(store):
    before = contents(store.path)
    store.write("first", {**IMPORTED, "vehicle_id": "other"}, Recording({"forecast": FORECAST}))
    store.add_stream("first", "imu", FORECAST)
    assert contents(store.path) == before


def test_runs_and_streams_show_after_a_user_consolidates(store):
    zarr.consolidate_metadata(store.path)
    store.write("second", IMPORTED, FLIGHT)
    assert set(open_tree(store)) == {"first", "second"}
    zarr.consolidate_metadata(store.path, "first")
    zarr.consolidate_metadata(store.path)
    store.add_stream("first", "forecast", FORECAST)
    assert set(open_tree(store)["first"]) == {"imu", "forecast"}
    assert set(xarray.open_datatree(store.path / "first", engine="zarr")) == {"imu", "forecast"}


def test_a_copy_that_xarray_wrote_is_a_store(store, tmp_path):
    copy = Store(tmp_path / "copy.zarr")
    open_tree(store).load().map_over_datasets(lambda data: data.drop_encoding()).to_zarr(copy.path)
    np.testing.assert_array_equal(copy.read("first").recording.streams["imu"]["gyro"], GYRO)
    copy.write("second", IMPORTED, FLIGHT)
    assert set(open_tree(copy)) == {"first", "second"}


def test_the_path_comes_from_the_argument_then_the_environment(monkeypatch):
    monkeypatch.delenv("MIRRORRIG_STORE", raising=False)
    assert Store().path == Path("runs.zarr")
    monkeypatch.setenv("MIRRORRIG_STORE", "lab.zarr")
    assert (Store().path, Store("mine").path) == (Path("lab.zarr"), Path("mine"))


def test_reading_creates_nothing(tmp_path):
    store = Store(tmp_path / "runs.zarr")
    assert store.runs() == []
    with pytest.raises(InputError, match="Import a log"):
        store.resolve("first")
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("name", "stream"),
    [
        ("../outside", IMU),
        ("imu", Stream(TIME_S[::-1], {})),
        ("imu", Stream(TIME_S[:3], IMU.signals)),
        ("imu", Stream(TIME_S, {"gyro": Signal(GYRO, "rad/s", ("time",))})),
        ("imu", Stream(TIME_S, {"time": Signal(TIME_S, "s", ("time",))})),
    ],
)
def test_a_malformed_stream_leaves_no_trace(store, tmp_path, name, stream):
    before = contents(tmp_path)
    for target in (store, Store(tmp_path / "new" / "runs.zarr")):
        with pytest.raises(ValueError, match=re.escape(name)):
            target.write("second", IMPORTED, Recording({"forecast": FORECAST, name: stream}))
    assert contents(tmp_path) == before


def test_a_full_disk_is_named_and_leaves_no_trace(store, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(store.path)
    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(InputError, match="No space left"):
        store.write("second", IMPORTED, FLIGHT)
    assert contents(store.path) == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("thesis.tex", "", "not a mirrorrig store"),
        ("zarr.json", '{"zarr_format": 3, "node_type": "group"}', "not a mirrorrig store"),
        ("zarr.json", '{"attributes": {"format_version": 2}}', "format 2.*Upgrade"),
        ("zarr.json", '{"attrib', "damaged"),
    ],
)
def test_another_folder_is_refused_and_left_alone(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Store(tmp_path).write("first", IMPORTED, FLIGHT)
    with pytest.raises(InputError, match=message):
        Store(tmp_path).runs()
    with pytest.raises(InputError, match="not a mirrorrig store"):
        Store(tmp_path / name).write("first", IMPORTED, FLIGHT)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


def test_runs_come_oldest_first_and_damage_is_listed(store):
    for name in ("broken", "a-later-one"):
        store.write(name, IMPORTED, FLIGHT)
    (store.path / "broken/zarr.json").write_text("[]")
    assert [(run["id"], run["status"]) for run in store.runs()] == [
        ("broken", "damaged"),
        ("first", "complete"),
        ("a-later-one", "complete"),
    ]


@pytest.mark.parametrize(
    "damage",
    [
        lambda chunk: os.truncate(chunk, 16),
        Path.unlink,
        lambda chunk: shutil.rmtree(chunk.parents[1] / "time"),
    ],
)
def test_lost_data_is_an_error_and_not_fill_values(store, damage):
    damage(store.path / "first/imu/gyro/c.0.0")
    with pytest.raises(InputError, match="first: this run is damaged"):
        store.read("first")


def test_an_array_cannot_name_pickle_as_its_codec(store, tmp_path):
    class Telltale:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    array = store.path / "first/imu/gyro"
    version_2 = {"zarr_format": 2, "chunk_grid": None, "chunks": [5, 3], "dtype": "|O", "order": "C"}
    codecs = {"filters": [{"id": "vlen-utf8"}], "compressor": {"id": "pickle"}, "fill_value": None}
    metadata = json.loads((array / "zarr.json").read_text())
    (array / "zarr.json").write_text(json.dumps(metadata | version_2 | codecs))
    (array / "0.0").write_bytes(pickle.dumps(Telltale()))
    with pytest.raises(InputError, match="not Zarr version 3"):
        store.read("first")
    assert not (tmp_path / "unpickled").exists()


def test_an_id_resolves_from_a_prefix_that_only_it_has(store):
    store.write("first-again", IMPORTED, FLIGHT)
    assert (store.resolve("first"), store.resolve("first-")) == ("first", "first-again")
    with pytest.raises(InputError, match="2 runs start with 'fir': first, first-again"):
        store.resolve("fir")
    with pytest.raises(InputError, match="Nearest: first,"):
        store.resolve("frist")
    assert not any(path in store for path in ("", ".", "..", "first/imu", "zarr.json", str(store.path)))


def test_processes_race_to_create_a_store_and_to_write_the_same_run(tmp_path, forked, survives):
    store, together = Store(tmp_path / "new/runs.zarr"), multiprocessing.get_context("fork").Barrier(3)

    def write(own):
        together.wait(60)
        store.write("same", IMPORTED | {"writer": own}, Recording({"imu": replace(IMU, attributes={own: 1})}))
        store.add_stream("same", "forecast", FORECAST)
        store.add_stream("same", own, IMU)
        add_remark(store, "same", own)
        store.write(own, IMPORTED, FLIGHT)

    assert all(map(survives, [forked(partial(write, own)) for own in "abc"]))
    tree, same = open_tree(store), store.read("same")
    assert set(tree) == {"same", *"abc"} and not list(store.path.glob(".*"))
    assert all((tree[name]["imu/gyro"].values == GYRO).all() for name in tree)
    assert set(same.recording.streams) == {"imu", "forecast", *"abc"}
    assert sorted(same.attributes["remarks"]) == [*"abc"]
    assert list(same.recording.streams["imu"].attributes) == [same.attributes["writer"]]  # one's, unmixed


def test_a_killed_writer_leaves_no_run_and_is_cleared_up(store):
    dies_before_the_rename = (
        "import os, pathlib, sys; from mirrorrig.logs.store import Store; store = Store(sys.argv[1]);"
        "pathlib.Path.rename = lambda *_: os._exit(9); run = store.read('first');"
        "store.write('second', run.attributes, run.recording)"
    )
    assert subprocess.run([sys.executable, "-c", dies_before_the_rename, store.path]).returncode == 9
    assert [run["id"] for run in store.runs()] == ["first"]
    (leftover,) = store.path.glob(".writing-*")
    with FileLock(leftover / ".lock"):  # as a slow writer would hold it
        os.utime(leftover, (0, 0))
        store.write("second", IMPORTED, FLIGHT)
        assert leftover.exists()
    os.utime(leftover, (0, 0))
    store.write("third", IMPORTED, FLIGHT)
    assert set(open_tree(store)) == {"first", "second", "third"}


def test_an_id_depends_on_every_part_but_not_on_key_order():
    assert run_id("Melón run 1.csv", {"a": 1, "b": 2}) == run_id("melon-run-1-csv", {"b": 2, "a": 1})
    identities = [(b"ab", b"c"), (b"a", b"bc"), (b"abc",), ("abc",), (1,), (b"1",), ("1",), ()]
    assert len({run_id("x", *identity) for identity in identities}) == len(identities)


@given(st.text())
def test_any_label_gives_a_safe_id(label):
    assert re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,47}-[0-9a-f]{10}", run_id(label, 1))
