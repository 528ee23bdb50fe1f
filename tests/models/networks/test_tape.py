import numpy as np
import pytest
from onnx import TensorProto, helper

from mirrorrig.models.networks.cards import Card
from mirrorrig.models.networks.network import Network, load_policy


@pytest.mark.parametrize("part", ["network", "adapter"])
def test_the_tape_computes_what_onnx_runtime_does(part):
    network = getattr(load_policy(), part)
    alone, rng = network.for_batch(1), np.random.default_rng(0)
    assert alone is not network
    theirs = ours = network.initial_state(1)
    for _ in range(300):
        inputs = rng.uniform(0, 1, (1, sum(network.card.inputs.values()))).astype(np.float32)
        inputs[:, :3] = rng.normal(0, 2, 3)
        (expected, theirs), (outputs, ours) = network.step(inputs, theirs), alone.step(inputs, ours)
        assert np.allclose(outputs, expected, rtol=1e-3, atol=2e-3)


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
