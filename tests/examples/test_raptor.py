"""A policy from outside the project, with a latent of its own, from conversion to decoding."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from mirrorrig.ground import api
from mirrorrig.logs.store import Store
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.ensemble.decoding import load_decoder
from mirrorrig.models.networks.network import SHIPPED, load_policy
from mirrorrig.models.training import decoder

foundation_policy = pytest.importorskip("foundation_policy")


@pytest.fixture(scope="module")
def raptor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raptor")
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "raptor.py"))["convert"](folder)
    return folder


def export_a_constant(module, card, folder):
    """torch's exporter takes seconds, and is tested with the training. This keeps the answer to one input."""
    size = sum(card.inputs.values())
    answer = module(torch.zeros(1, size)).detach().numpy()
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : 18]> g (float[n, {size}] x) => (float[n, {answer.size}] y)'
        "{ y = Gemm(x, w, b) }"
    )
    for name, values in {"w": np.zeros((size, answer.size), np.float32), "b": answer}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, folder / card.file)
    card.write((folder / card.file).with_suffix(".json"))
    return card


@pytest.fixture(scope="module")
def decodable(raptor, tmp_path_factory):
    out = tmp_path_factory.mktemp("decodable")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoder, "FLOWN_DURATIONS_S", (0.5,))
        patch.setattr(decoder, "export", export_a_constant)
        scores = api.train_decoder(out, policy=raptor, width=8, vehicles=64, rounds=1, steps=2)["scores"]
    assert scores["decoder"]["policy"]["vehicles"] > 48  # so the card has RAPTOR's signals and motors right
    return out


@pytest.mark.parametrize("batch", [1, 5])
def test_the_conversion_computes_what_the_package_does(raptor, batch):
    theirs, ours = foundation_policy.Raptor(), load_policy(raptor).network.for_batch(batch)
    theirs.reset()
    state = ours.initial_state(batch)
    for inputs in np.random.default_rng(0).normal(0, 0.5, (200, batch, 22)).astype(np.float32):
        outputs, state = ours.step(inputs, state)
        named = ours.split_outputs(outputs)
        assert named["motor_command"] == pytest.approx(theirs.evaluate_step(inputs), abs=1e-4)
        assert named["latent"] == pytest.approx(theirs.layers[1].state, abs=1e-4)


def test_its_flight_is_decoded_from_its_own_state_and_no_other_flight_is(decodable, tmp_path):
    store = tmp_path / "runs.zarr"
    flown = api.simulate("hover", duration_s=2.0, models=decodable, store=store)
    assert flown["position_rmse_m"] < 0.1
    stream = api.decode(flown["run"], models=decodable, store=store)["stream"]
    streams = Store(store).read(flown["run"], ["latent", stream]).recording.streams
    recorded = streams["latent"]["latent"][np.round(streams[stream].time_s * 500).astype(int)]
    assert streams[stream]["latent"] == pytest.approx(recorded)

    other = api.simulate("hover", duration_s=2.0, inner_loop="k-theta", store=store)["run"]
    with pytest.raises(InputError, match="Leave out --models"):
        api.decode(other, models=decodable, store=store)
    with pytest.raises(InputError, match="Leave out --models"):
        load_decoder(decodable)  # as a live flight's shadow does, before it connects


def test_a_decoder_beside_another_policy_is_refused_by_hash(raptor, decodable, tmp_path):
    mixed = shutil.copytree(raptor, shutil.copytree(SHIPPED, tmp_path / "mixed"), dirs_exist_ok=True)
    with pytest.raises(InputError, match=r"raptor\.onnx \(SHA-256 \w{12}\).*trained for another"):
        load_decoder(mixed)
    with pytest.raises(InputError, match="trained for another"):
        api.probe(policy=raptor, store=tmp_path / "runs.zarr")

    retrained = shutil.copytree(decodable, tmp_path / "retrained")
    model, weight = (retrained / "raptor.onnx").read_bytes(), foundation_policy.Raptor().layers[0].weights[0]
    (retrained / "raptor.onnx").write_bytes(model.replace(weight.tobytes(), (1.01 * weight).tobytes()))
    with pytest.raises(InputError, match=r"trained for another raptor\.onnx"):
        load_decoder(retrained, watching=False)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"latent": []}, "names no latent"), ({"latent": ["hidden"]}, "not among the outputs")],
)
def test_a_decoder_needs_a_latent(raptor, tmp_path, change, cause):
    folder = shutil.copytree(raptor, tmp_path / "mine")
    (folder / "policy.json").write_text(json.dumps(json.loads((raptor / "policy.json").read_text()) | change))
    with pytest.raises(InputError, match=cause):
        api.train_decoder(folder)
