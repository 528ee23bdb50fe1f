"""Make RAPTOR a mirrorrig policy: `pip install foundation-policy`, then `python examples/raptor.py DIR`.

RAPTOR is a dense layer, a GRU of 16 and another dense layer. Its recurrent state is put out as the latent.
"""

import json
import sys
from pathlib import Path

import foundation_policy
import numpy as np
import onnx
from onnx import numpy_helper

CARD = {
    "file": "raptor.onnx",
    "rate_hz": 100,
    "inputs": {"position_error": 3, "rotation_matrix": 9, "velocity_error": 3, "gyro": 3, "motor_command": 4},
    "outputs": {"motor_command": 4, "latent": 16},
    "latent": ["latent"],
    "state_size": 16,
    "command_level": "motors",
    "motor_order": ["front right", "rear right", "rear left", "front left"],
    "motor_range": [-1, 1],
}
# ONNX's own GRU would do, but plain operators can be played from a tape, which is quicker for one vehicle.
GRAPH = """
<ir_version: 9, opset_import: ["" : 18]>
raptor (float[n, 22] inputs, float[n, 16] state) => (float[n, 20] outputs, float[n, 16] next_state) {
    entered = Gemm<transB = 1>(inputs, entry_weights, entry_biases)
    sensed = Relu(entered)
    new = Gemm<transB = 1>(sensed, input_weights, input_biases)
    old = Gemm<transB = 1>(state, hidden_weights, hidden_biases)
    new_reset, new_keep, new_value = Split<axis = 1, num_outputs = 3>(new)
    old_reset, old_keep, old_value = Split<axis = 1, num_outputs = 3>(old)
    reset_sum = Add(new_reset, old_reset)
    reset = Sigmoid(reset_sum)
    keep_sum = Add(new_keep, old_keep)
    keep = Sigmoid(keep_sum)
    recalled = Mul(reset, old_value)
    value_sum = Add(new_value, recalled)
    value = Tanh(value_sum)
    difference = Sub(state, value)
    kept = Mul(keep, difference)
    next_state = Add(value, kept)
    action = Gemm<transB = 1>(next_state, exit_weights, exit_biases)
    outputs = Concat<axis = 1>(action, next_state)
}
"""


def convert(folder: Path) -> None:
    first, gru, last = foundation_policy.Raptor().layers
    assert not gru.initial_hidden_state.any(), "a policy's state starts at zero"
    layers = {
        "entry": (first.weights, first.biases),
        "input": (gru.weights_input, gru.biases_input),
        "hidden": (gru.weights_hidden, gru.biases_hidden),
        "exit": (last.weights, last.biases),
    }
    model = onnx.parser.parse_model(GRAPH)
    for name, (weights, biases) in layers.items():
        for part, values in {"weights": weights, "biases": biases.ravel()}.items():
            model.graph.initializer.append(
                numpy_helper.from_array(values.astype(np.float32), f"{name}_{part}")
            )
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / CARD["file"])
    (folder / "policy.json").write_text(json.dumps(CARD, indent=2) + "\n")


if __name__ == "__main__":
    convert(Path(sys.argv[1] if sys.argv[1:] else "raptor"))
