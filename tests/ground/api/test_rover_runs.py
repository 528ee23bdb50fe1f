from pathlib import Path

import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.logs.importers import read_log
from mirrorrig.logs.store import Store
from mirrorrig.logs.store.events import events_stream
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.signals import Recording, standard_stream
from mirrorrig.models.ensemble.driving.observer_scores import Told, choose_noise
from mirrorrig.models.ensemble.driving.recorded import recorded_drive
from mirrorrig.models.rover.catalogue import load_observer
from mirrorrig.models.rover.protocols import replay
from synthetic_drives import Truth, synthetic_drive

MRCLAM = Path(__file__).parents[4] / "shared" / "data" / "mrclam"
NOISE = {"speed": 0.03, "turn_rate": 0.05, "range": 0.1, "bearing": 0.04}
LOST = """
import numpy as np

class Lost:
    def start(self, briefing):
        return {}

    def step(self, state, reading, briefing):
        return np.full((len(briefing), 3), np.nan), state
"""


@pytest.fixture
def store(tmp_path, stored):
    for seed, name in enumerate(("one", "two")):
        stored(
            tmp_path / "store", name, synthetic_drive(seed, 15.0, truth=Truth(slip=0.002)), platform="rover"
        )
    return tmp_path / "store"


def test_a_rover_run_goes_through_the_commands_of_flight(store, tmp_path):
    told = api.analyze("one", store=store)
    assert list(told["scores"]) == ["nominal", "prior", "decoded", "refined"]
    assert told["odometry"]["turn_gain"]["median"] == pytest.approx(0.951, abs=0.01)
    assert told["observers"][-1]["observer"] == "DR"
    assert api.compare(told["mirror"], store=store) == told["scores"]["refined"]
    assert "this drive&#39;s first half" in Path(told["report"]).read_text()
    exported = api.export_run("one", out=tmp_path / "one.zip", store=store)
    assert len(api.import_log(exported["files"][0], store=tmp_path / "other")["related"]) == 4


def test_what_makes_no_sense_for_a_rover_is_refused_by_name(store, stored):
    stored(store, "copy", Store(store).read("one").recording, platform="rover")
    for refused, cause in (
        (lambda: api.decode("one", store=store), "a rover's run, and this works on flights alone"),
        (lambda: api.mirror("one", mode="closed-loop", store=store), "odometry-driven, command-driven"),
        (lambda: api.mirror("one", vehicle="quad-1kg", store=store), "describes a quadrotor"),
        (lambda: api.mirror("one", fit_on=["copy"], store=store), "the very drive that would be scored"),
        (lambda: api.score_rehearsal("one", store=store), "only flights are rehearsed"),
    ):
        with pytest.raises(InputError, match=cause):
            refused()


def test_a_report_lists_where_a_plant_lost_step(store, stored):
    slips = [(1.0, "skipped_frames", 3), (2.5, "skipped_frames", 4), (4.0, "restart", 1)]
    events = [{"time_s": at_s, "kind": "plant", "slip": slip, "count": count} for at_s, slip, count in slips]
    streams = {"odometry": synthetic_drive(0, 5.0).streams["odometry"], "events": events_stream(events)}
    run = stored(store, "hil", Recording(streams), platform="rover")
    page = Path(api.report(run, store=store)["report"]).read_text()
    assert "skipped frames (7), at 1.00 s, 2.50 s." in page and "restart (1), at 4.00 s." in page


def test_a_drive_without_motion_capture_is_reported_but_not_scored(store, stored):
    streams = {name: each for name, each in synthetic_drive(0, 5.0).streams.items() if name != "mocap"}
    told = api.analyze(stored(store, "blind", Recording(streams), platform="rover"), store=store)
    assert told["mirror"] is None and Path(told["report"]).exists()
    assert [each["signal"] for each in told["log_next_time"]] == ["mocap"]


def test_offline_ranks_are_set_against_the_drives_that_were_steered(store, stored, tmp_path):
    (tmp_path / "mine.py").write_text(LOST)
    for seed, (observer, off_m) in enumerate({"EKF": 0.1, "dr": 0.4}.items()):
        streams = dict(synthetic_drive(seed, 10.0).streams)
        mocap = streams["mocap"]
        streams["reference"] = standard_stream(
            "reference", mocap.time_s, position=mocap["position"] + (0, off_m, 0)
        )
        stored(
            store, f"by-{seed}", Recording(streams), platform="rover", observer=observer, sensor_noise=NOISE
        )
    told = api.study_rover(runs=["by-0", "by-1"], observers=[f"{tmp_path}/mine.py:Lost"], store=store)
    assert [row["observer"] for row in told["recorded"]["ranking"]][-2:] == ["DR", "Lost"]
    assert list(told["diverged"]) == ["Lost"]
    cells = told["closed_loop"]["cells"]
    assert {row["observer"]: round(row["cross_track"], 6) for row in cells} == {"EKF": 0.1, "DR": 0.4}
    assert told["closed_loop"]["agreement"]["replay"]["wrong_picks"] == 0


def test_a_half_has_no_say_in_its_own_settings(altered):
    def shifted(time_s, values):
        return values + (time_s > 10.2)[:, None] * 0.5

    recording, ekf = synthetic_drive(0, 20.0), load_observer("EKF")
    honest, spoiled = (
        Told.by_the_other_half(ekf, recorded_drive(each))
        for each in (recording, altered(recording, ["mocap/position"], shifted))
    )
    first, second = honest.row_of_step[[0, -1]]
    np.testing.assert_array_equal(honest.noise[second], spoiled.noise[second])
    assert not np.allclose(honest.noise[first], spoiled.noise[first])


@pytest.mark.skipif(not MRCLAM.is_dir(), reason="MRCLAM (../shared/data/mrclam) is not on this machine")
def test_on_mrclam_ours_matches_the_reference_filter_with_settings_from_the_other_run():
    logs = [read_log(MRCLAM / f"MRCLAM_Dataset{number}" / "Barcodes.dat") for number in (6, 7)]
    counts = [
        [log.source["sightings"][key] for key in ("all", "landmarks", "unknown_barcodes")] for log in logs
    ]
    assert counts == [[1942, 1534, 1], [5399, 4425, 9]]
    drives, ours = [recorded_drive(log.recording) for log in logs], load_observer("AEKF")
    for drive, other, published_m in zip(drives, drives[::-1], (0.186, 0.233), strict=True):
        reference_m = replay(load_observer("EKF"), drive.told([0.05, 0.2, 0.3, 0.02])).position_rmse_m[0]
        assert reference_m == pytest.approx(published_m, abs=5e-4)
        assert replay(ours, drive.told(choose_noise(ours, other))).position_rmse_m[0] <= published_m
