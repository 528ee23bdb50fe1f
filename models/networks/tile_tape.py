"""A tape played for 64 vehicles at once: each of its numbers is a row of lanes."""

from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FloatArray
from ..core.compiled import inlined, kernel, stage
from ..core.lanes import HALF, LANES, ONE, TWO, clamp, lanes_in_use
from ..core.vectors import WIDTH, load, multiply_add, repeated, store
from .tape import DIV, EXP, GREATER, MAX, MIN, PRODUCT, SIGMOID, SQRT, TANH, WHERE, worked_out

PRODUCT_SILU, MULTIPLY_ADD = PRODUCT + 1, PRODUCT + 2  # the first is followed by x · sigmoid(x)
BLOCK = 6  # outputs of a product at once: with AVX2, their sums fill 12 of the 16 registers

_LOG2_E, _MOST_DOUBLINGS, _ROUNDING = np.float32(np.log2(np.e)), np.float32(125), np.float32(1.5 * 2**23)
# 2ˣ ≈ 1 + c₁x + … + c₄x⁴ to 4e-6 for |x| ≤ ½, by least squares at Chebyshev's points.
_POINTS = np.cos(np.linspace(0, np.pi, 40)) / 2
_FIT = np.linalg.lstsq(_POINTS[:, None] ** np.arange(1, 5), np.exp2(_POINTS) - 1)[0]
_C1, _C2, _C3, _C4 = _FIT.astype(np.float32)


class Program(NamedTuple):
    """The first rows are the inputs, then the state. Each step is (operation, row of its result, a, b, c).

    For a product these are (PRODUCT, where its rows are in `operands`, inputs, outputs, its first weight).
    Its rows are its inputs, then for each block of outputs those that their sums start from, and their own.
    Its weights come a block at a time.
    """

    steps: np.ndarray
    operands: np.ndarray
    weights: np.ndarray
    results: np.ndarray
    start: np.ndarray  # each row's first value: the constants
    steady_steps: int  # the first ones, which need no playing again until the latent changes

    def new_memory(self) -> FloatArray:
        """For one thread. Rows that straddle cache lines would load slowly."""
        room = np.empty((len(self.start) + 1) * LANES, np.float32)
        first = -room.ctypes.data // 4 % LANES
        memory = room[first : first + len(self.start) * LANES].reshape(-1, LANES)
        memory[:] = self.start[:, None]
        return memory


@inlined
def _exp2(power: Any) -> Any:
    """The library's is not vectorised. Where float32 ends, it stays at its last value."""
    power = clamp(power, -_MOST_DOUBLINGS, _MOST_DOUBLINGS)
    shifted = np.float32(power + _ROUNDING)  # its low bits are now the nearest whole number
    x = power - (shifted - _ROUNDING)
    near_one = np.float32(ONE + x * (_C1 + x * (_C2 + x * (_C3 + x * _C4))))
    return np.int32(near_one.view(np.int32) + np.int32(shifted.view(np.int32) << 23)).view(np.float32)


@inlined
def _over_lanes(operation: Any, memory: Any, step: Any) -> None:
    out, first, second, third = step
    for lane in range(np.uint64(LANES)):
        a, b, c = memory[first + lane], memory[second + lane], memory[third + lane]
        if operation == EXP:
            a = _exp2(_LOG2_E * a)
        elif operation == SIGMOID:
            a = ONE / (ONE + _exp2(-_LOG2_E * a))
        elif operation == TANH:
            a = (HALF - ONE / (ONE + _exp2(TWO * _LOG2_E * a))) * TWO
        else:
            a = worked_out(operation, a, b, c)
        memory[out + lane] = a


@inlined
def _block(memory: Any, inputs: Any, ends: Any, weights: Any, whole: Any) -> None:
    """`BLOCK` outputs of a product or, unless `whole`, the first four of them."""
    one, two, three, four, five = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4), np.uint64(5)
    for lane in range(0, LANES, WIDTH):
        a, b, c = load(memory, ends[0] + lane), load(memory, ends[1] + lane), load(memory, ends[2] + lane)
        d, e, f = load(memory, ends[3] + lane), load(memory, ends[4] + lane), load(memory, ends[5] + lane)
        at = np.uint64(0)
        for k in range(np.uint64(len(inputs))):
            x = load(memory, inputs[k] + lane)
            a = multiply_add(x, repeated(weights[at]), a)
            b = multiply_add(x, repeated(weights[at + one]), b)
            c = multiply_add(x, repeated(weights[at + two]), c)
            d = multiply_add(x, repeated(weights[at + three]), d)
            if whole:
                e = multiply_add(x, repeated(weights[at + four]), e)
                f = multiply_add(x, repeated(weights[at + five]), f)
            at += np.uint64(BLOCK)
        for k, total in enumerate((a, b, c, d, e, f)):
            store(memory, ends[np.uint64(BLOCK + k)] + lane, total)


@stage
def _product(memory: Any, rows: Any, inputs: Any, outputs: Any, weights: Any) -> None:
    for first in range(0, outputs, BLOCK):
        parts = rows[:inputs], rows[inputs + 2 * first :], weights[first * inputs :]
        if outputs - first > 4:
            _block(memory, parts[0], parts[1], parts[2], np.bool_(True))
        else:
            _block(memory, parts[0], parts[1], parts[2], np.bool_(False))


@stage
def play_tile(steps: Any, operands: Any, weights: Any, by_row: Any) -> None:
    memory = by_row.reshape(-1)
    for index in range(len(steps)):
        operation = np.int64(steps[index, 0])
        step = steps[index, 1], steps[index, 2], steps[index, 3], steps[index, 4]
        # Given a constant operation, each call becomes a loop with no branch. As int64 it is typed once.
        if operation == MULTIPLY_ADD:
            for lane in range(0, LANES, WIDTH):
                a, b, c = (
                    load(memory, step[1] + lane),
                    load(memory, step[2] + lane),
                    load(memory, step[3] + lane),
                )
                store(memory, step[0] + lane, multiply_add(a, b, c))
        elif PRODUCT <= operation <= PRODUCT_SILU:
            rows, inputs, outputs = operands[step[0] :], np.int64(step[1]), np.int64(step[2])
            _product(memory, rows, inputs, outputs, weights[step[3] :])
            for k in range(outputs if operation == PRODUCT_SILU else 0):
                row = rows[inputs + k + (k // BLOCK + 1) * BLOCK]
                for lane in range(np.uint64(LANES)):
                    memory[row + lane] /= ONE + _exp2(-_LOG2_E * memory[row + lane])
        elif operation == DIV:
            _over_lanes(np.int64(DIV), memory, step)
        elif operation == TANH:
            _over_lanes(np.int64(TANH), memory, step)
        elif operation == EXP:
            _over_lanes(np.int64(EXP), memory, step)
        elif operation == SIGMOID:
            _over_lanes(np.int64(SIGMOID), memory, step)
        elif operation == SQRT:
            _over_lanes(np.int64(SQRT), memory, step)
        elif operation == MIN:
            _over_lanes(np.int64(MIN), memory, step)
        elif operation == MAX:
            _over_lanes(np.int64(MAX), memory, step)
        elif operation == GREATER:
            _over_lanes(np.int64(GREATER), memory, step)
        elif operation == WHERE:
            _over_lanes(np.int64(WHERE), memory, step)
        else:
            _over_lanes(operation, memory, step)


@kernel
def _play_batch(program: Any, memory: Any, given: Any, out: Any) -> None:
    steps, operands, weights, results, _, _ = program
    for first in range(0, len(given), LANES):
        lanes = lanes_in_use(len(given), first // LANES)
        for k in range(given.shape[1]):
            row, column = memory[k], given[first:, k]
            for lane in range(lanes):
                row[lane] = column[lane]
        play_tile(steps, operands, weights, memory)
        for k in range(len(results)):
            row, column = memory[results[k]], out[first:, k]
            for lane in range(lanes):
                column[lane] = row[lane]


class TileTape:
    """A network's step. It has one memory, so it serves one thread."""

    def __init__(self, program: Program, output_size: int) -> None:
        self.program, self.memory, self._output_size = program, program.new_memory(), output_size

    def __call__(self, inputs: FloatArray, state: FloatArray) -> tuple[FloatArray, FloatArray]:
        out = np.empty((len(inputs), len(self.program.results)), np.float32)
        _play_batch(tuple(self.program), self.memory, np.hstack([inputs, state], dtype=np.float32), out)
        return out[:, : self._output_size], out[:, self._output_size :]
