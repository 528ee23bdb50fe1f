import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.logs.store import Store
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.ensemble.probe_file import ProbeFile, read_probe_file
from mirrorrig.models.networks.network import SHIPPED, UNPROBED, load_policy


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    store = tmp_path_factory.mktemp("probe") / "runs.zarr"
    return api.probe(policy="unprobed", vehicles=64, rounds=1, seed=5, store=store)


def test_a_round_of_perturbing_finds_more_hard_vehicles_than_the_prior_holds(probed):
    survey, perturbed = probed["rounds"]
    assert perturbed["hard"] >= max(2 * survey["hard"], 8)
    _, hard = read_probe_file(Path(probed["file"]))
    assert len(hard) == probed["hard"]
    # That policy was trained on lags of up to 110 ms, and the prior reaches 160.
    assert np.median(hard.motor_time_constant) > 0.1
    assert next(iter(probed["traits"])) == "motor_time_constant_ms"
    assert "Motor lag, ms" in Path(probed["report"]).read_text()


def test_the_shipped_policy_flies_most_of_what_the_earlier_one_could_not(probed):
    again = api.retest(probed["file"], seed=1)
    assert not again["trained_on_them"]
    assert again["failure_rate"] < 0.4
    assert again["true_theta_failure_rate"] < 0.3


def test_a_run_of_the_earlier_policy_still_decodes_and_is_mirrored_under_that_policy(tmp_path):
    store = tmp_path / "runs.zarr"
    run = api.simulate("excitation", duration_s=4.0, models=UNPROBED, store=store)["run"]
    flown_by = Store(store).attributes(run)["controller"]["policy_sha256"]
    assert flown_by.startswith("9ad09fbc") and flown_by != load_policy().network.card.sha256
    lag = api.decode(run, store=store)["parameters"]["motor_time_constant"]
    assert lag["low"] < Store(store).attributes(run)["true_parameters"]["motor_time_constant"] < lag["high"]

    closed_loop = {"mode": "closed-loop", "horizon_s": 0.2, "update_interval_s": 2.0, "store": store}
    without = shutil.copytree(SHIPPED, tmp_path / "models", ignore=shutil.ignore_patterns("policy-*"))
    with pytest.raises(InputError, match="another policy flew it"):
        api.mirror(run, models=without, **closed_loop)
    assert api.compare(api.mirror(run, **closed_loop)["run"], store=store)["error"]["position"] < 0.05


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"vehicles": []}, "holds no vehicle"),
        ({"vehicles": [[1.0, 2.0]]}, "must have the columns"),
        ({"vehicles": [[0.0] * 24]}, "not above zero"),
        ({"vehicles": [[float("nan")] * 24]}, "finite"),
        ({"format_version": 2}, "format_version"),
    ],
)
def test_a_spoilt_probe_file_is_refused(tmp_path, quad, change, cause):
    path = tmp_path / "probe.json"
    path.write_text(json.dumps(ProbeFile.of(quad.dynamics(), "", "").model_dump() | change))
    with pytest.raises(InputError, match=cause):
        api.retest(path)


def test_saving_never_replaces_another_kind_of_file(tmp_path):
    (card := tmp_path / "policy.json").write_text('{"file": "mine.onnx"}')
    with pytest.raises(InputError, match="not a probe's file"):
        api.probe(save=card, store=tmp_path / "runs.zarr")
