"""A user's graph gives what ONNX Runtime gives, whether or not a tape can hold it."""

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

from mirrorrig.models.networks.cards import Card
from mirrorrig.models.networks.network import Network, _SessionStep

RNG = np.random.default_rng(0)
CONSTANTS = {
    **{name: np.float32(RNG.normal(size=(4, 4))) for name in "WV"},
    **{"b": np.float32(RNG.normal(size=4)), "half": np.float32(0.5), "zero": np.float32(0)},
    **{"row": np.int64([0, 1, 4]), "column": np.int64([0, 4, 1]), "flat": np.int64([0, -1])},
    **{"i1": np.int64([1]), "i2": np.int64([2]), "i3": np.int64([3]), "back": np.int64([-1])},
    **{"far": np.int64([-99]), "twice": np.int64([3, -1, 0, 0]), "mask": np.array([True, False, True, True])},
}
# Each reads x and the state s, and writes y and the next state t. All are four wide.
HELD = [
    "p = MatMul(x, W)  y = Add(p, p)  t = Mul(x, x)",
    "p = MatMul(x, W)  q = MatMul(s, V)  y = Add(p, b)  t = Add(b, q)",
    "p = MatMul(x, W)  y = Add(p, b)  t = Sub(b, p)",
    "p = Gemm<transB=1>(x, W, b)  q = Add(p, half)  g = Sigmoid(q)  y = Mul(g, q)  t = Sub(s, s)",
    "t = Gemm(x, W, s)  g = Sigmoid(t)  y = Mul(t, g)",
    "p = Gemm(x, W, b)  t = Sigmoid(p)  y = Mul(p, t)",
    "y = Identity(s)  t = Identity(x)",
    "e = Shape(x)  y = Expand(b, e)  t = Div(half, x)",
    "c = Reshape(x, column)  p = MatMul(W, c)  y = Reshape(p, flat)  t = Where(mask, y, b)",
    "c = Reshape(x, column)  r = Reshape(s, row)  o = Mul(c, r)  q = MatMul(o, o)  p = MatMul(r, q)"
    "  y = Reshape(p, flat)  t = Gather<axis=1>(x, twice)",
    "m = Greater(x, s)  y = Where(m, zero, x)  t = Clip(x, , half)",
    'y = Gemm(x, W, "")  t = Slice(x, back, far, i1, back)',
]
ODD = [
    (9, "y = Clip<min=0.0, max=1.0>(x)  t = Clip<max=0.5>(s)"),
    (11, "l, r = Split<axis=1, split=[1, 3]>(x)  y = Concat<axis=1>(r, l)  t = Relu(s)"),
    (13, "l, r = Split<axis=1>(x)  y = Concat<axis=1>(r, l)  t = Relu(s)"),
    (
        18,
        "t = Relu(s)  w = Concat<axis=1>(x, s)  k, l, m = Split<axis=1, num_outputs=3>(w)"
        "  y = Concat<axis=1>(m, m)",
    ),
    (18, "e = Slice(x, i1, i1, i1)  r = Relu(e)  y = Concat<axis=1>(r, x)  t = Relu(s)"),
    (18, "l = Slice(x, far, far, i1, back)  y = Add(x, l)  t = Relu(s)"),
    (
        18,
        "m = Less(x, s)  k = Where(m, i1, i3)  q = Div(k, i2)  g = Greater(q, i1)"
        "  y = Where(g, x, s)  t = Relu(s)",
    ),
    (18, "y = mine.Relu(x)  t = Relu(s)"),
]
OWN_FUNCTION = '<domain: "mine", opset_import: ["": 18]> Relu (a) => (z) { z = Softplus(a) }'


def model_of(nodes, opset=18):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}, "mine": 1]> '
        f"odd (float[n, 4] x, float[n, 4] s) => (float[n, 4] y, float[n, 4] t) {{ {nodes} }}"
        + OWN_FUNCTION
        * ("mine." in nodes)
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(values), name) for name, values in CONSTANTS.items()
    )
    return model


def is_on_a_tape(model, state_size=4):
    """Also asserts that each form of it agrees with ONNX Runtime, step after step."""
    card = Card(file="odd", rate_hz=100, inputs={"attitude": 4}, outputs={"y": 4}, state_size=state_size)
    network = Network(card, _SessionStep(model.SerializeToString()), model.SerializeToString())
    rng = np.random.default_rng(1)
    for batch in (1, 70):
        quick = network.for_batch(batch)
        for _ in range(3):
            given = [np.float32(rng.normal(0, 2, (batch, size))) for size in (4, state_size)]
            for ours, theirs in zip(quick.step(*given), network.step(*given), strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)
    return quick is not network


@pytest.mark.parametrize("nodes", HELD)
def test_shared_repeated_and_constant_operands_are_worked_out_on_the_tape(nodes):
    assert is_on_a_tape(model_of(nodes))


@pytest.mark.parametrize(("opset", "nodes"), ODD)
def test_old_and_rare_forms_of_an_operator_keep_their_meaning(opset, nodes):
    is_on_a_tape(model_of(nodes, opset))


def test_weights_that_are_listed_as_inputs_are_not_taken_for_the_state():
    model = model_of("y = Add(x, b)  t = Relu(x)")
    model.graph.input[1].CopyFrom(onnx.helper.make_tensor_value_info("b", onnx.TensorProto.FLOAT, [4]))
    assert is_on_a_tape(model, state_size=0)


@pytest.mark.parametrize("seed", range(20))
def test_a_random_graph_is_worked_out_on_the_tape(seed):
    rng, names, nodes = np.random.default_rng(seed), ["x", "s"], []
    forms = "Add(A,B) Add(A,b) Add(half,A) Sub(A,B) Mul(A,B) Min(A,B) Max(b,A) Sigmoid(A) Tanh(A) Abs(A)"
    forms += " Identity(A) MatMul(A,W) Gemm(A,V,b) Gemm(A,W,B) Gather<axis=1>(A,twice) Where(mask,A,B)"
    for name in [*(f"n{k}" for k in range(10)), "y", "t"]:
        form = str(rng.choice(forms.split()))
        operator, _, operands = form.partition("(")
        for letter in "AB":
            operands = operands.replace(letter, str(rng.choice(names[-4:])))
        nodes.append(f"{name} = {operator}({operands}")
        names.append(name)
    assert is_on_a_tape(model_of("  ".join(nodes)))
