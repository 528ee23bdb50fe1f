import numpy as np
import pytest
from onnx import TensorProto, helper
from scipy.special import expit

from mirrorrig.models.networks.cards import Card
from mirrorrig.models.networks.network import Network, load_policy


@pytest.mark.parametrize("batch", [1, 70])
@pytest.mark.parametrize("part", ["network", "adapter"])
def test_the_tape_computes_what_onnx_runtime_does(part, batch):
    network = getattr(load_policy(), part)
    alone, rng = network.for_batch(batch), np.random.default_rng(0)
    assert alone is not network
    theirs = ours = network.initial_state(batch)
    for _ in range(300):
        inputs = rng.uniform(0, 1, (batch, sum(network.card.inputs.values()))).astype(np.float32)
        inputs[:, :3] = rng.normal(0, 2, (batch, 3))
        (expected, theirs), (outputs, ours) = network.step(inputs, theirs), alone.step(inputs, ours)
        assert np.allclose(outputs, expected, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize(
    ("operator", "exact"),
    [("Exp", np.exp), ("Tanh", np.tanh), ("Sigmoid", expit), ("Reciprocal", lambda x: 1 / x)],
)
def test_a_tiles_own_functions_hold_over_the_whole_range_and_keep_a_nan(operator, exact):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 1]) for name in "xy")
    model = helper.make_model(helper.make_graph([helper.make_node(operator, ["x"], ["y"])], "one", [x], [y]))
    card = Card(file="one", rate_hz=100, inputs={"airborne": 1}, outputs={"y": 1})
    inputs = np.float32([*np.linspace(-80, 80, 2001), -0.0, np.nan])[:, None]
    network = Network(card, print, model.SerializeToString()).for_batch(len(inputs))
    outputs, _ = network.step(inputs, network.initial_state(len(inputs)))
    with np.errstate(divide="ignore"):
        assert np.allclose(outputs, exact(inputs.astype(float)), rtol=1e-5, atol=3e-7, equal_nan=True)


def test_a_graph_that_the_tape_cannot_hold_stays_with_onnx_runtime():
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 3]) for name in "xy")
    model = helper.make_model(
        helper.make_graph([helper.make_node("Softmax", ["x"], ["y"])], "other", [x], [y])
    )
    network = Network(
        Card(file="other", rate_hz=100, inputs={"gyro": 3}, outputs={"y": 3}),
        print,
        model.SerializeToString(),
    )
    assert network.for_batch(1) is network
