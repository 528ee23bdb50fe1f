"""From a tape to a program for tiles, in few enough rows to stay in the processor's cache."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..core.lanes import LANES
from .tape import ADD, COPY, MUL, PRODUCT, SIGMOID, SUB, Tape
from .tile_tape import BLOCK, MULTIPLY_ADD, PRODUCT_SILU, Program


@dataclass(eq=False)
class _Step:
    """On the tape's addresses, each of which is written once."""

    operation: int
    results: list[int]
    reads: list[int]
    # Of a product: the biases, then a row for each input. Any further `reads` stand for the biases.
    weights: np.ndarray | None = None


def tiled(tape: Tape, input_size: int, steady: Collection[int] = ()) -> Program:
    """What depends only on the `steady` inputs comes first."""
    steps, results = _steps_of(tape, input_size)
    steps = _fused(_needed(steps, results), results, tape, input_size)
    return _allocated(*_parted(steps, set(range(input_size)) - set(steady)), results, tape, input_size)


def _parted(steps: list[_Step], changing: set[int]) -> tuple[list[_Step], list[_Step]]:
    """The steady steps, and the others. A product of both kinds of input is done in two parts."""
    steady, others, spare = [], [], itertools.count(-1, -1)
    for step in steps:
        changes = np.array([address in changing for address in step.reads])
        if not changes.any():
            steady.append(step)
            continue
        changing.update(step.results)
        if step.weights is not None and not changes.all():
            reads, sums = np.array(step.reads), [next(spare) for _ in step.results]
            steady.append(_Step(PRODUCT, sums, reads[~changes].tolist(), step.weights[np.r_[True, ~changes]]))
            weights = step.weights[np.r_[True, changes]]
            step = _Step(step.operation, step.results, [*reads[changes].tolist(), *sums], weights)
        others.append(step)
    return steady, others


def _varying(tape: Tape, input_size: int) -> np.ndarray:
    varies = np.arange(len(tape.memory)) < input_size
    for _, start, size, *_ in tape.steps:
        varies[start : start + size] = True
    return varies


def _steps_of(tape: Tape, input_size: int) -> tuple[list[_Step], list[int]]:
    """A step for each number, or for each row or column of a product. A copy is only another name."""
    same, varies, steps = np.arange(len(tape.memory)), _varying(tape, input_size), []
    spare = iter(range(len(tape.memory), 2**62))
    for operation, start, size, a, b, c, d in tape.steps.tolist():
        out = np.arange(start, start + size)
        if operation != PRODUCT:
            reads = np.column_stack([same[tape.addresses[each : each + size]] for each in (a, b, c)])
            if operation == COPY:
                same[out] = reads[:, 0]
            else:
                steps += [_Step(operation, [o], r) for o, r in zip(out.tolist(), reads.tolist(), strict=True)]
            continue
        out = out.reshape(-1, d)
        left, right = same[a : a + len(out) * c].reshape(-1, c), same[b : b + c * d].reshape(c, d)
        if not varies[left].any():
            out, left, right = out.T, right.T, left.T
        if not varies[right].any():
            weights = np.vstack([np.zeros(right.shape[1], np.float32), tape.memory[right]])
            steps += [_Step(PRODUCT, o.tolist(), r.tolist(), weights) for o, r in zip(out, left, strict=True)]
            continue
        for row, column in np.ndindex(out.shape):
            sums = [*(next(spare) for _ in range(c - 1)), int(out[row, column])]
            for k, pair in enumerate(zip(left[row].tolist(), right[:, column].tolist(), strict=True)):
                steps.append(
                    _Step(MULTIPLY_ADD if k else MUL, [sums[k]], [*pair, sums[k - 1] if k else pair[0]])
                )
    return steps, same[tape.results].tolist()


def _needed(steps: list[_Step], results: list[int]) -> list[_Step]:
    wanted, kept = set(results), []
    for step in reversed(steps):
        if wanted.intersection(step.results):
            wanted.update(step.reads)
            kept.append(step)
    return kept[::-1]


def _fused(steps: list[_Step], results: list[int], tape: Tape, input_size: int) -> list[_Step]:
    """A product takes in its bias, and then x · sigmoid(x) if every one of its results goes through that."""
    varies, readers, gone = _varying(tape, input_size), defaultdict(list), set()
    for step in [*steps, _Step(COPY, [], results)]:
        for address in set(step.reads):
            readers[address].append(step)

    def silu_of(address: int) -> _Step | None:
        match readers[address]:
            case [gate, gated] if (gate.operation, gated.operation) == (SIGMOID, MUL):
                if readers[gate.results[0]] == [gated] and set(gated.reads) == {address, *gate.results}:
                    return gated
        return None

    for product in steps:
        if product.weights is None:
            continue
        product.weights = product.weights.copy()
        for column, address in enumerate(product.results):
            match readers[address]:
                case [_Step(reads=[_, bias, _]) as add] if add.operation == ADD and not varies[bias]:
                    product.weights[0, column], product.results[column] = tape.memory[bias], add.results[0]
                    gone.add(add)
        if len(silus := [each for each in map(silu_of, product.results) if each]) == len(product.results):
            product.operation, product.results = PRODUCT_SILU, [each.results[0] for each in silus]
            gone.update(silus)
    return _needed([step for step in steps if step not in gone], results)


def _allocated(
    steady: list[_Step], others: list[_Step], results: list[int], tape: Tape, input_size: int
) -> Program:
    """A row is used again once its number has been read for the last time. Inputs and constants stay."""
    steps = steady + others
    last_read = {address: index for index, step in enumerate(steps) for address in step.reads}
    lasting = {
        address for step in steady for address in step.results if last_read.get(address, 0) >= len(steady)
    }
    last_read |= dict.fromkeys([*results, *lasting], len(steps))
    start, rows = [0.0] * (input_size + 1), {k: k for k in range(input_size)}
    unread, passing, free = input_size, set(), []

    def new_row(value: float) -> int:
        start.append(value)
        return len(start) - 1

    @functools.cache
    def constant_row(written: str) -> int:  # as a float, −0 would be taken for 0
        return new_row(float(written))

    def row_of(address: int) -> int:
        return rows[address] if address in rows else constant_row(str(tape.memory[address]))

    one, minus_one, minus_zero = (constant_row(each) * LANES for each in ("1.0", "-1.0", "-0.0"))

    table, operands, weights = [], [], [np.zeros(0, np.float32)]
    for index, step in enumerate(steps):
        reads = [row_of(address) * LANES for address in step.reads]
        for address in step.results:
            rows[address] = unread if address not in last_read else free.pop() if free else new_row(0.0)
        passing.update(step.results)
        free += [rows[each] for each in set(step.reads) if each in passing and last_read[each] == index]
        written = [rows[address] * LANES for address in step.results]
        if step.weights is None:
            a, b, _ = reads
            as_one = {MUL: (a, b, minus_zero), ADD: (a, one, b), SUB: (b, minus_one, a)}.get(step.operation)
            table.append([MULTIPLY_ADD, *written, *as_one] if as_one else [step.operation, *written, *reads])
            continue
        padding, inputs = ((0, 0), (0, -len(written) % BLOCK)), len(step.weights) - 1
        starts = reads[inputs:] or [constant_row(str(bias)) * LANES for bias in step.weights[0]]
        table.append([step.operation, len(operands), inputs, len(written), sum(map(len, weights))])
        ends = np.pad([starts, written], padding, constant_values=unread * LANES).reshape(2, -1, BLOCK)
        operands += [*reads[:inputs], *ends.swapaxes(0, 1).ravel()]
        blocks = np.pad(step.weights[1:], padding).reshape(inputs, -1, BLOCK)
        weights.append(blocks.swapaxes(0, 1).ravel())
    result_rows = np.array([row_of(address) for address in results], np.uint32)
    return Program(
        np.array(table, np.uint32).reshape(-1, 5),
        np.array(operands, np.uint32),
        np.concatenate(weights),
        result_rows,
        np.array(start, np.float32),
        len(steady),
    )
