import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.logs.importers import read_log
from mirrorrig.logs.store import Store
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.rover.streams import poses_of
from rover_files import save_mrclam
from synthetic_drives import LANDMARKS, synthetic_drive

DRIVE = synthetic_drive(0, 4.0)


@pytest.fixture
def dataset(tmp_path):
    return save_mrclam(tmp_path / "set", DRIVE)


def rewrite(path, change):
    path.write_text(change(path.read_text()), newline="")


def test_barcodes_become_landmarks_and_strangers_are_counted(dataset):
    log = read_log(dataset / "Robot1_Odometry.dat")
    sightings, made = log.recording.streams["sightings"], DRIVE.streams["sightings"]
    lit = np.isfinite(made["range"]).any(axis=1)
    np.testing.assert_allclose(sightings.time_s, made.time_s[lit], atol=1e-6)
    np.testing.assert_allclose(sightings["range"], made["range"][lit], atol=1e-3)
    np.testing.assert_allclose(sightings["landmark_position"][:, :2], LANDMARKS)
    np.testing.assert_allclose(
        poses_of(log.recording.streams["mocap"]), poses_of(DRIVE.streams["mocap"]), atol=1e-5
    )
    assert sightings["landmark_id"].tolist() == [6, 7, 8, 9]
    assert (log.source["sightings"]["other_robots"], log.source["sightings"]["unknown_barcodes"]) == (1, 1)


def test_the_folder_and_each_of_its_files_give_one_run(dataset, tmp_path):
    store = tmp_path / "store"
    (run,) = {api.import_log(path, store=store)["run"] for path in (dataset, *dataset.iterdir())}
    assert Store(store).attributes(run)["platform"] == "rover"
    with pytest.raises(InputError, match="a rover's log, but quad-1kg is a quadrotor"):
        api.import_log(dataset, vehicle="quad-1kg", store=store)


def test_several_robots_give_a_run_each_and_a_broken_one_is_named(dataset, tmp_path):
    for robot in (2, 3):
        save_mrclam(dataset, synthetic_drive(robot, 3.0), robot)
    (dataset / "Robot3_Odometry.dat").unlink()
    for path in (dataset, dataset / "Barcodes.dat"):
        told = api.import_log(path, store=tmp_path / "store")
        assert [run.split("-")[1] for run in told["runs"]] == ["robot1", "robot2"]
        assert "Robot3_Odometry.dat must lie beside it" in told["skipped"][0]["why"]
    assert (
        api.import_log(dataset / "Robot2_Measurement.dat", store=tmp_path / "store")["run"] == told["runs"][1]
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
        lambda text: text.replace(" \t ", " , "),
        lambda text: text.replace(" \t ", ";").replace(".", ","),
        lambda text: "\n".join(text.split("\n")[::-1]),
    ],
)
def test_files_as_people_save_them_read_alike(dataset, change):
    clean = read_log(dataset / "Barcodes.dat").recording
    for path in dataset.iterdir():
        rewrite(path, change)
    for name, stream in read_log(dataset / "Barcodes.dat").recording.streams.items():
        for signal in stream.signals:
            np.testing.assert_array_equal(stream[signal], clean.streams[name][signal])


def test_half_a_line_is_left_out_and_named(dataset):
    rewrite(dataset / "Robot1_Odometry.dat", lambda text: text[: text.rindex(" \t ")])
    assert (
        "Robot1_Odometry.dat: 1 line could not be read: 82."
        in read_log(dataset / "Barcodes.dat").recording.notes
    )


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("Barcodes", lambda text: text.replace(" 6", " 7"), "lacks the barcodes"),
        ("Robot1_Groundtruth", lambda text: text.replace("12484", "12485"), "share no time"),
        ("Robot1_Odometry", lambda text: text.replace("\n", " 0\n"), "should have rows of 3 numbers"),
    ],
)
def test_files_that_do_not_belong_are_refused(dataset, file, change, cause):
    rewrite(dataset / f"{file}.dat", change)
    with pytest.raises(InputError, match=cause):
        read_log(dataset / "Robot1_Measurement.dat")
