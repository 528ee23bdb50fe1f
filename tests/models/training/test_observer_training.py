from dataclasses import replace

import numpy as np
import pytest
import torch

from mirrorrig.ground import api
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.rover import curricula
from mirrorrig.models.rover.catalogue import load_observer
from mirrorrig.models.rover.protocols import replay
from mirrorrig.models.training.observer_modules import STATE_SIZE, Gru, Ssm


@pytest.mark.parametrize("kind", [Gru, Ssm])
def test_the_scans_gradients_are_autograds_through_single_steps(kind):
    torch.manual_seed(0)
    network, inputs = kind(39).double(), torch.randn(7, 2, 39).double()
    state, outputs = torch.zeros(2, STATE_SIZE).double(), []
    for row in inputs:
        output, state = network(row, state)
        outputs.append(output)
    scanned, stepped = (
        torch.autograd.grad((1e3 * each).square().sum(), network.parameters())
        for each in (network.over_time(inputs), torch.stack(outputs))
    )
    torch.testing.assert_close(scanned, stepped)


def test_long_outages_are_all_that_parts_a_curriculum_from_its_control():
    long, control = (
        curricula.training_drives(replace(curricula.RECIPES[name], drives=8), "corrected")
        for name in ("long-outage", "standard-300")
    )
    np.testing.assert_array_equal(long.odometry, control.odometry)
    lost = (np.isnan(long.sightings) & ~np.isnan(control.sightings)).any(axis=(2, 3))
    assert 0 < lost.any(axis=0).sum() < 8
    assert max(np.ptp(np.flatnonzero(steps)) for steps in lost.T if steps.any()) < 58


def test_a_trained_observer_scores_from_onnx_as_it_did_in_torch(tmp_path, monkeypatch):
    small = curricula.Curriculum(8, 1, 2)
    monkeypatch.setitem(curricula.RECIPES, "standard", small)
    asked = {"observers": ["ssm-dr"], "trainings": ["standard"], "epochs": 8}
    (scores,) = api.train_observers(tmp_path, **asked)["networks"]
    drives = curricula.validation_drives(small, "corrected")
    x, y, heading = (replay(load_observer("SSM-DR", models=tmp_path), drives).estimates - drives.truth).T
    assert np.mean(x**2 + y**2 + (1 - np.cos(heading)) / 2) == pytest.approx(
        scores["validation_loss"], rel=1e-3
    )
    assert scores["validation_loss"] != scores["anchor_validation_loss"]
    with pytest.raises(InputError, match="--overwrite"):
        api.train_observers(tmp_path, **asked)


@pytest.mark.parametrize(
    "asked",
    [
        {"mode": "fast"},
        {"observers": ["EKF"]},
        {"epochs": 0},
        {"observers": ["GRU-DR"], "trainings": ["matched-300"]},
    ],
)
def test_a_bad_request_is_refused_before_any_file_is_written(asked, tmp_path):
    with pytest.raises(InputError):
        api.train_observers(tmp_path / "out", **asked)
    assert not (tmp_path / "out").exists()
