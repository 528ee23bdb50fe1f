import json
import os

import numpy as np
import pytest
import torch

from mirrorrig.ground import api
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.ensemble.coordinates import Coordinates
from mirrorrig.models.ensemble.decoding import load_decoder
from mirrorrig.models.networks.network import load_policy
from mirrorrig.models.training import decoder, policy, statistics
from mirrorrig.models.training.flow import WIDENING, Flow
from mirrorrig.models.training.session import Checkpoint

TINY = {"vehicles": 64, "steps": 100, "rounds": 2}


class InterruptionError(Exception):
    pass


def interrupt_at(doing, fraction):
    def progress(now_doing, now_fraction):
        if now_doing == doing and (now_fraction or 0) >= fraction:
            raise InterruptionError

    return progress


@pytest.fixture(scope="module", autouse=True)
def short_flights():
    with pytest.MonkeyPatch.context() as patch:
        for module in (policy, decoder):
            patch.setattr(module, "WATCHED_DURATIONS_S", (2.0,))
        patch.setattr(policy, "FLOWN_DURATIONS_S", (1.0,))
        patch.setattr(policy, "LONG_FLIGHT_S", 1.0)
        patch.setattr(decoder, "FLOWN_DURATIONS_S", (1.0,))
        yield


def test_an_interrupted_training_ends_as_an_unbroken_one_would_and_feeds_a_decoder(tmp_path):
    def last_checkpoint(folder):
        with pytest.raises(InterruptionError):
            api.train_policy(folder, progress=interrupt_at("Exporting and scoring", 0), **TINY)
        return torch.load(folder / "policy-checkpoint" / "progress.pt")["model"]

    out = tmp_path / "broken"
    with pytest.raises(InterruptionError):
        api.train_policy(out, progress=interrupt_at("Training the policy", 0.6), **TINY)
    with pytest.raises(InputError, match="unfinished training with other settings"):
        api.train_policy(out, seed=1, **TINY)
    resumed, unbroken = last_checkpoint(out), last_checkpoint(tmp_path / "unbroken")
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)

    api.train_policy(out, **TINY)
    api.train_decoder(out, width=16, **TINY)
    assert sorted(path.name for path in out.iterdir()) == sorted(policy.PRODUCTS + decoder.PRODUCTS)
    assert load_decoder(out).flow.card.reads_sha256 == load_policy(out).adapter.card.sha256
    assert "--steps 100" in json.loads((out / "policy.json").read_text())["training"]["command"]
    assert b"site-packages" not in (out / "adapter.onnx").read_bytes()

    # The exported adapter computes what the trained one did.
    adapter = policy.Adapter()
    adapter.load_state_dict(
        {
            name.removeprefix("adapter."): value
            for name, value in resumed.items()
            if name.startswith("adapter.")
        }
    )
    exported, state = load_policy(out).adapter, torch.zeros(3, statistics.STATE_SIZE)
    their_state = state.numpy()
    for inputs in torch.rand(20, 3, 12):
        with torch.no_grad():
            ours, state = adapter(inputs, state)
        theirs, their_state = exported.step(inputs.numpy(), their_state)
    assert np.allclose(ours.numpy(), theirs, atol=1e-2)


@pytest.mark.parametrize(
    ("train", "name"), [(api.train_policy, "policy.onnx"), (api.train_decoder, "decoder.onnx")]
)
def test_weights_are_never_overwritten_unasked(tmp_path, train, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(InputError, match="--overwrite"):
        train(tmp_path, **TINY)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "precious")]


def test_a_checkpoint_that_holds_more_than_tensors_is_refused_and_not_run(tmp_path):
    class Telltale:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    (tmp_path / "policy-checkpoint").mkdir()
    torch.save(Telltale(), tmp_path / "policy-checkpoint/settings.pt")
    with pytest.raises(InputError, match=r"settings\.pt: damaged, or holds more than tensors"):
        Checkpoint(tmp_path, "policy", {}, [], overwrite=False)
    assert not (tmp_path / "unpickled").exists()


def test_the_statistics_show_a_lags_gain_and_phase():
    band = statistics.BAND_CENTRES_HZ.index(2.5)
    angle = 2 * np.pi * 2.5 * np.arange(3000) / 100
    inputs = np.zeros((3000, 1, 12), np.float32)
    inputs[:, 0, 5] = 9.8 + 0.3 * np.sin(angle - 0.7)
    inputs[:, 0, 6:10] = 0.5 * (1 + 0.02 * np.sin(angle))[:, None]
    inputs[:, 0, 10] = 1
    front_end, state = statistics.Statistics(), torch.zeros(1, statistics.STATE_SIZE)
    for row in torch.from_numpy(inputs):
        state = front_end.update(row, state)
    spectra = front_end.features(state)[0, 56:-2].reshape(len(statistics.BAND_CENTRES_HZ), -1)[band].numpy()
    assert np.exp((spectra[statistics.ACCEL_Z] - spectra[statistics.THRUST]) / 2) == pytest.approx(
        0.3 / 0.02, rel=0.01
    )
    assert abs(np.arctan2(spectra[26], spectra[16])) == pytest.approx(0.7, abs=0.01)


def test_the_flow_learns_a_posterior_with_two_peaks():
    torch.manual_seed(0)
    flow, size = Flow(latent_size=1, width=32), Coordinates.size()
    optimiser = torch.optim.Adam(flow.parameters(), 5e-3)
    with torch.no_grad():
        flow.regression.layers[-1].weight.zero_()
        flow.regression.layers[-1].bias.zero_()
    for _ in range(700):
        truth = torch.randn(256, size)
        truth[:, 0] = 2 * torch.sign(truth[:, 0]) + 0.2 * torch.randn(256)
        optimiser.zero_grad()
        flow.loss(torch.zeros(256, 1), truth, torch.zeros(256, 1)).backward()
        optimiser.step()
    samples = flow(torch.cat([torch.zeros(4000, 1), torch.randn(4000, size)], dim=1)).detach() / WIDENING
    assert (samples[:, 0].abs() < 1).float().mean() < 0.15  # a normal of that spread has 0.38 there
    assert samples[:, 1:size].std().item() == pytest.approx(1.0, abs=0.04)
