"""What each release wrote, as releases/make.py kept it. Every later release must open all of it."""

import hashlib
import html
import json
import shutil
from pathlib import Path

import pytest

from mirrorrig.ground import api
from mirrorrig.logs.store import Store
from mirrorrig.logs.store.handover import content_hash
from mirrorrig.logs.store.nodes import write_group
from mirrorrig.models.vehicles import load_any_vehicle

RELEASES = Path(__file__).parent / "releases"
every_release = pytest.mark.parametrize("release", sorted(path.name for path in RELEASES.glob("*.tar.xz")))


@pytest.fixture
def store(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MIRRORRIG_STORE", raising=False)
    shutil.unpack_archive(RELEASES / release)
    return Store()


def checksums_of(run):
    contents = {run.id: run.attributes}
    for name, stream in run.recording.streams.items():
        contents[f"{run.id}/{name}"] = {**stream.attributes, "gaps_s": stream.gaps()}
        contents[f"{run.id}/{name}/time"] = stream.time_s
        contents |= {f"{run.id}/{name}/{signal}": stream[signal] for signal in stream.signals}
    return {
        path: hashlib.sha256(
            json.dumps(each, sort_keys=True).encode() if isinstance(each, dict) else each.tobytes()
        ).hexdigest()[:16]
        for path, each in contents.items()
    }


def live(store, platform):
    return next(run for run in store.runs() if (run["kind"], run["platform"]) == ("live", platform))


@every_release
def test_all_of_it_reads_as_it_was_written(store):
    read = {}
    for run in api.runs():
        read |= checksums_of(store.read(run["id"]))
    assert read == json.loads(Path("checksums.json").read_text())
    imported = api.import_log("export.zip", store="other.zarr")["run"]
    assert content_hash(Store("other.zarr").read(imported)) == content_hash(store.read(imported))
    for file in Path().glob("*.toml"):
        assert load_any_vehicle(file).name == live(store, file.stem)["vehicle_id"]


@every_release
def test_its_mirrors_are_compared_and_its_flight_is_decoded(store):
    for mirror in (run for run in store.runs() if run["kind"] == "mirror"):
        assert 0 < api.compare(mirror["id"])["error"]["position"] < 0.1
    flight = live(store, "quadrotor")["id"]
    before = checksums_of(store.read(flight))
    decoded = api.decode(flight)
    lag_s = decoded["combinations"]["motor_time_constant"]["median"]
    assert lag_s == pytest.approx(load_any_vehicle("quadrotor.toml").motor_time_constant_s, rel=0.4)
    after = checksums_of(store.read(flight))
    assert before.items() <= after.items() and f"{flight}/{decoded['stream']}" in after


@pytest.mark.parametrize(
    ("release", "platform"), [("0.1.0-flight.tar.xz", "quadrotor"), ("0.1.0-rover.tar.xz", "rover")]
)
def test_its_runs_are_reported_and_their_names_and_notes_stay_text(store, platform):
    run, typed = live(store, platform), "</script><img src=x>"
    write_group(store.path / run["id"], run | {"vehicle_id": typed, "operator_note": typed, "notes": [typed]})
    page = Path(api.report(run["id"])["report"]).read_text()
    assert html.escape(typed) in page and "<img src=x" not in page
