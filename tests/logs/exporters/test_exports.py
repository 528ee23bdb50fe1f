import csv
import json
import zipfile

import numpy as np
import pandas
import pytest
import xarray
import zarr
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from autopilot_logs import dataflash, made_up_flight, on_pins, ulog
from mirrorrig.ground import api
from mirrorrig.ground.cli.main import app
from mirrorrig.logs.store import Store
from mirrorrig.logs.store.archive import DESCRIPTION, write_archive
from mirrorrig.logs.store.events import events_stream
from mirrorrig.logs.store.handover import content_hash
from mirrorrig.logs.store.remarks import add_remark
from mirrorrig.logs.store.store import Run
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.signals import Recording, Signal, Stream

FLIGHT = made_up_flight(2.0)
FORMULAS = ['=HYPERLINK("x")', "+1", " -2", "@SUM(A1)", "\t=1"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MIRRORRIG_STORE", raising=False)
    pulses = on_pins(1000 + 1000 * FLIGHT.command, (1, 4, 2, 3))
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/flight.bin").write_bytes(dataflash(FLIGHT, {"FRAME_CLASS": 1, "FRAME_TYPE": 1}, pulses))
    return api.import_log("logs/flight.bin")["run"]


def command(*words):
    result = CliRunner().invoke(app, list(words), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in words else result.stdout


def test_other_programs_read_the_tables(run):
    assert len(command("export", "run", "fli", "--json")["files"]) == 10
    motors = pandas.read_csv(f"exports/{run}.motors.csv")
    np.testing.assert_allclose(motors["command_rear_right"], FLIGHT.command[:, 1], atol=1e-3)
    imu = pandas.read_parquet(f"exports/{run}.imu.parquet")
    np.testing.assert_array_equal(imu["gyro_y"], Store().read(run).recording.streams["imu"]["gyro"][:, 1])
    np.testing.assert_allclose(pandas.read_csv(f"exports/{run}.imu.csv")["gyro_y (rad/s)"], imu["gyro_y"])
    poses = np.loadtxt(f"exports/{run}.state.tum")
    np.testing.assert_allclose(poses[:, :4], np.column_stack([FLIGHT.time_s, FLIGHT.position]), atol=5e-3)
    assert (Rotation.from_quat(poses[:, 4:]).inv() * FLIGHT.rotation).magnitude().max() < 1e-3


def test_notes_stay_text_in_a_spreadsheet(run, stored):
    texts = [*FORMULAS, 'Gusts, "strong"\nfrom 30°']
    events = events_stream([{"time_s": 1.0, "kind": "note", "text": text, "x": -1} for text in texts])
    stored("runs.zarr", "noted", Recording({"events": events}, tuple(texts)))
    api.export_run("noted", formats=["csv"])
    for name, column in (("events", "text"), ("notes", "note")):
        with open(f"exports/noted.{name}.csv", encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
            assert [row[column] for row in csv.DictReader(file)] == [*(f"'{t}" for t in FORMULAS), texts[-1]]


def test_a_zip_moves_a_run_with_its_mirrors_and_later_streams(run, stored):
    bands = Signal(np.arange(12.0).reshape(2, 2, 3), "m", ("time", "lead", "xyz"))
    forecast = Stream(np.arange(2.0), {"bands": bands, "lead": Signal(np.array([1, 2]), "s", ("lead",))})
    stored("runs.zarr", "mirror", Recording({"prediction": forecast}), kind="mirror", parent=run)
    api.export_run("mirror", formats=["csv"])
    assert pandas.read_csv("exports/mirror.prediction.csv")["bands_1_y (m)"].tolist() == [4, 10]
    for stream in ("first", "second"):
        Store().add_stream(run, stream, forecast)
        remarks = add_remark(Store(), run, f"the {stream} note")
        command("export", "run", run, "--out", "flight.zip")
        assert command("import", "flight.zip", "--store", "other", "--json")["run"] == run
        assert Store("other").attributes(run)["remarks"] == remarks
        for name in (run, "mirror"):
            assert content_hash(Store("other").read(name)) == content_hash(Store().read(name))


def test_a_zip_writes_nothing_outside_its_store_and_a_bad_one_nothing_at_all(run, tmp_path):
    good = Store().read(run)
    imu = good.recording.streams["imu"]
    bad_runs = [
        Run("../escaped", good.attributes, good.recording),
        Run("x", good.attributes, Recording({"../../escaped": imu})),
        Run(
            "x",
            good.attributes,
            Recording({"imu": Stream(imu.time_s, {"../../../escaped": imu.signals["gyro"]})}),
        ),
        Run("x", {**good.attributes, "status": "recording"}, good.recording),
    ]
    for bad in bad_runs:
        write_archive(tmp_path / "bad.zip", [good, bad])
        with pytest.raises(InputError, match=r"bad\.zip: .*damaged"):
            api.import_log("bad.zip", store="a/other")
    write_archive(tmp_path / "good.zip", [good])
    (tmp_path / "cut.zip").write_bytes((tmp_path / "good.zip").read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        api.import_log("cut.zip", store="a/other")
    assert not (tmp_path / "a").exists()

    with zipfile.ZipFile("good.zip", "a") as archive:
        assert DESCRIPTION in archive.namelist()
        archive.writestr("../escaped", "text")
    assert api.import_log("good.zip", store="a/other")["run"] == run
    assert not list(tmp_path.rglob("*escaped*"))


def test_a_different_run_of_the_same_name_is_not_mixed_in(run, stored):
    stored("other", run, Recording({"imu": Store().read(run).recording.streams["state"]}))
    api.export_run(run, out="flight.zip")
    with pytest.raises(InputError, match="a different run"):
        api.import_log("flight.zip", store="other")
    assert list(Store("other").read(run).recording.streams) == ["imu"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "runs.zarr/here"}, "inside the store"),
        ({"out": "logs/flight.bin"}, "a folder that can be written"),
        ({"formats": ["xlsx"]}, "csv, parquet, tum, zip"),
    ],
)
def test_bad_options_are_named(run, options, message):
    with pytest.raises(InputError, match=message):
        api.export_run(run, **options)


def test_one_bad_file_in_a_folder_is_reported_and_skipped(run, tmp_path):
    (tmp_path / "logs/broken.ulg").write_bytes(ulog(FLIGHT, {})[:200])
    (tmp_path / "logs/hexa.ulg").write_bytes(ulog(FLIGHT, {"MAV_TYPE": 13}))
    (tmp_path / "logs/notes.txt").write_text("Windy")
    result = command("import", "logs", "--json")
    assert [each["file"] for each in result["skipped"]] == ["broken.ulg"]
    assert result["runs"] == [each["id"] for each in api.runs()]
    assert "broken.ulg: this log holds no" in command("import", "logs")
    with pytest.raises(InputError, match="hexacopter"):
        api.decode("hexa")
    with pytest.raises(InputError, match="no flight log in it"):
        api.import_log("runs.zarr")


@pytest.mark.filterwarnings("ignore:Failed to open Zarr store", "ignore:Consolidated metadata")
def test_what_is_imported_after_a_user_consolidates_shows_at_its_full_length(run, tmp_path):
    (tmp_path / "later.ulg").write_bytes(ulog(FLIGHT, {}))
    (tmp_path / "sent.ulg").write_bytes(ulog(made_up_flight(3.0), {}))
    api.export_run(api.import_log("sent.ulg", store="other")["run"], out="sent.zip", store="other")
    for file, count in (("later.ulg", 200), ("sent.zip", 300)):
        zarr.consolidate_metadata("runs.zarr")
        added = api.import_log(file)["run"]
        assert added in [each["id"] for each in api.runs()]
        assert xarray.open_datatree("runs.zarr", engine="zarr")[added]["imu"].gyro.shape == (count, 3)
