import dataclasses
import json

import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.models.core.references import lemniscate
from mirrorrig.models.ensemble.tuning import offline
from mirrorrig.models.ensemble.tuning.stand_in import check_tunable
from mirrorrig.models.networks.network import SHIPPED, load_policy
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.simulator import simulate
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.rig.safety.checks import fence_check
from mirrorrig.rig.safety.fence import Fence
from mirrorrig.rig.trials.trial import load_trial


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    store = tmp_path_factory.mktemp("tuning") / "runs.zarr"
    run = api.simulate(vehicle="quad-1kg", inner_loop="k-theta", duration_s=5, store=store)["run"]
    return {"run": run, "store": store}


@pytest.fixture(autouse=True)
def short_search_in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(offline, "GENERATIONS", 6)
    monkeypatch.chdir(tmp_path)


def test_the_written_trial_tracks_as_predicted_on_the_true_vehicle(flown, tmp_path):
    (tmp_path / "trials").mkdir()
    (mine := tmp_path / "trials" / "lemniscate-tuned.toml").write_text("height_m = 2")
    tuned = api.tune(**flown)
    json.dumps(tuned, allow_nan=False)
    assert mine.read_text() == "height_m = 2"
    trial = load_trial(tuned["file"])
    assert trial.gains.model_dump() == tuned["new"]["gains"]

    path = trial.reference.path()
    setup = Setup(load_vehicle("quad-1kg").parameters().dynamics(), trial.outer_gains())
    missed_m = simulate(setup, path, channels=["position"])["position"][0] - path.position
    rmse_m, predicted = np.sqrt((missed_m**2).sum(axis=1).mean()), tuned["new"]["position_rmse_m"]
    assert predicted["low"] < rmse_m < predicted["high"]
    assert rmse_m < 0.6 * tuned["old"]["position_rmse_m"]["median"]


def test_a_flight_outside_the_training_range_changes_nothing(quad, record, altered, stored, tmp_path):
    crossed = altered(record(quad, lemniscate(2.0, 6.0)), ["imu/gyro"], lambda _, gyro: -gyro)
    run = stored(tmp_path / "runs.zarr", "crossed", crossed)
    tuned = api.tune(run, values={"reference.duration_s": 1}, store=tmp_path / "runs.zarr")
    assert (tuned["changed"], tuned["file"], tuned["new"]) == (False, None, tuned["old"])
    assert "outside the training range" in tuned["reason"]
    assert not (tmp_path / "trials").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"out": "mine.toml"}, "already there"),
        ({"out": "."}, "ends in .toml"),
        ({"trial": "hover"}, "position control"),
        ({"trial": "tuning-campaign"}, "sweeps its gains"),
        ({"values": {"control": "position", "tuning": "online"}}, "only our own outer loop"),
    ],
)
def test_what_cannot_be_tuned_or_written_is_refused(flown, tmp_path, options, cause):
    (tmp_path / "mine.toml").write_text("height_m = 2")
    with pytest.raises(api.InputError, match=cause):
        api.tune(**flown, **options)


def test_a_policy_that_the_decoder_was_not_trained_for_is_refused(decoder):
    policy = load_policy()
    other = dataclasses.replace(
        policy.adapter, card=policy.adapter.card.model_copy(update={"sha256": "0" * 64})
    )
    with pytest.raises(api.InputError, match="trained for another"):
        check_tunable(dataclasses.replace(policy, adapter=other), decoder, SHIPPED)


def test_the_campaigns_repeat_every_condition_inside_the_default_fence():
    flights = [each for each, _ in load_trial("tuning-campaign").flights()]
    assert len(flights) == 3 * len({(each.reference.speed_m_s, each.gain_set) for each in flights}) == 27
    assert [each.tunes_online for each in flights[:3]] == [False, False, True]
    naive, baseline, tuned = (each.outer_gains().matrix()[0] for each in flights[:3])
    assert naive / baseline == pytest.approx([0.7, 1, 0.7, 1, 1, 1, 1])
    assert (tuned == naive).all()
    for trial in (*flights[:9:3], load_trial("payload-campaign")):
        path = trial.reference.path()
        assert fence_check(Fence(), path.position, path.velocity).ok
