"""A small network at batch size one, as a flat tape that one compiled loop plays.

ONNX Runtime spends about a microsecond on each operator, however small, and a policy is little else.
"""

import contextlib
import hashlib
import uuid
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FloatArray
from ..core.compiled import cache_folder, inlined, kernel, stage

ARITHMETIC = (
    "Identity",
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Min",
    "Max",
    "Greater",
    "Less",
    "Where",
    "Abs",
    "Sign",
    "Sqrt",
    "Exp",
    "Log",
    "Tanh",
    "Sigmoid",
)
(
    COPY,
    ADD,
    SUB,
    MUL,
    DIV,
    MIN,
    MAX,
    GREATER,
    LESS,
    WHERE,
    ABS,
    SIGN,
    SQRT,
    EXP,
    LOG,
    TANH,
    SIGMOID,
    PRODUCT,
) = range(len(ARITHMETIC) + 1)
_ONE = np.float32(1)


@stage
def _multiply(left: Any, right: Any, out: Any, inner: int, columns: int) -> None:
    out[:] = 0
    for row in range(len(out) // columns):
        sums = out[row * columns : (row + 1) * columns]
        for k in range(inner):
            factor, weights = left[row * inner + k], right[k * columns : (k + 1) * columns]
            for column in range(np.uint64(columns)):
                sums[column] += factor * weights[column]


@inlined
def worked_out(operation: int, a: Any, b: Any, c: Any) -> Any:
    if operation == MUL:
        return a * b
    if operation == ADD:
        return a + b
    if operation == SUB:
        return a - b
    if operation == DIV:
        return a / b
    if operation == SIGMOID:
        return _ONE / (_ONE + np.exp(-a))
    if operation == MIN:
        return a if (a < b) | (a != a) else b  # a NaN on either side stays one
    if operation == MAX:
        return a if (a > b) | (a != a) else b
    if operation == GREATER or operation == LESS:  # noqa: SIM109 - `in` would compile to a loop
        return np.float32(a > b if operation == GREATER else a < b)
    if operation == WHERE:
        return b if a else c
    if operation == ABS:
        return np.abs(a)
    if operation == SIGN:
        return np.sign(a)
    if operation == SQRT:
        return np.sqrt(a)
    if operation == COPY:
        return a
    return np.exp(a) if operation == EXP else np.log(a) if operation == LOG else np.tanh(a)


@stage
def _map(operation: int, memory: Any, out: Any, first: Any, second: Any, third: Any) -> None:
    for k in range(len(out)):
        out[k] = worked_out(operation, memory[first[k]], memory[second[k]], memory[third[k]])


@kernel
def _play(steps: Any, addresses: Any, memory: Any, results: Any, inputs: Any, state: Any) -> Any:
    for k in range(inputs.shape[1]):
        memory[k] = inputs[0, k]
    for k in range(state.shape[1]):
        memory[inputs.shape[1] + k] = state[0, k]
    for index in range(len(steps)):
        operation, start, size, a, b, c, d = steps[index]
        out = memory[start : start + size]
        if operation == PRODUCT:
            _multiply(memory[a:], memory[b:], out, c, d)
        else:
            _map(operation, memory, out, addresses[a:], addresses[b:], addresses[c:])
    return memory[results].reshape(1, -1)


class Tape(NamedTuple):
    """It has one memory, so it serves one thread."""

    steps: np.ndarray
    addresses: np.ndarray
    memory: np.ndarray
    results: np.ndarray
    output_size: np.ndarray

    def step(self, inputs: FloatArray, state: FloatArray) -> tuple[FloatArray, FloatArray]:
        both, size = (
            _play(self.steps, self.addresses, self.memory, self.results, inputs, state),
            int(self.output_size),
        )
        return both[:, :size], both[:, size:]


def tape_of(model: bytes, input_sizes: list[int]) -> Tape:
    """Kept beside the compiled kernels, because importing `onnx` to make it takes a second."""
    path = Path(cache_folder()) / f"{hashlib.sha256(model).hexdigest()[:16]}.npz"
    if path.exists():
        with np.load(path) as saved:
            return Tape(**saved)
    from .lowering import Lowering

    tape = Lowering(model, input_sizes).tape
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid.uuid4().hex}.npz")
        np.savez(partial, allow_pickle=False, **tape._asdict())
        partial.replace(path)
    return tape
