"""A tape as the steps that a vehicle takes: which are needed, in what order, and where their results lie."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray, IntArray
from ...models.networks.tape import ABS, COPY, PRODUCT, WHERE, Tape


class Step(NamedTuple):
    """Its result is `size` numbers from `start` on. A product's operands are matrices, and others' flat."""

    operation: int
    start: int
    size: int
    operands: tuple[IntArray, ...]

    @property
    def results(self) -> IntArray:
        return np.arange(self.start, self.start + self.size)


class Parts(NamedTuple):
    """One step of a network is these in turn, with each address as its tape has it.

    The state needs `update` and `commit` at every period. The outputs need `snapshot` between those two,
    and then `readout`, which reads nothing else that changes, and so can take its time.
    """

    update: list[Step]
    snapshot: list[Step]
    commit: list[Step]
    readout: list[Step]
    values: FloatArray  # at each address; only the constants' mean anything
    outputs_at: int


def _steps_of(tape: Tape) -> list[Step]:
    steps = []
    for operation, start, size, *places in tape.steps.tolist():
        if operation == PRODUCT:
            left, right, inner, columns = places
            operands = (
                left + np.arange(size // columns * inner).reshape(-1, inner),
                right + np.arange(inner * columns).reshape(inner, columns),
            )
        else:
            count = 3 if operation == WHERE else 1 if operation == COPY or operation >= ABS else 2
            operands = tuple(tape.addresses[at : at + size].astype(np.int64) for at in places[:count])
        steps.append(Step(operation, start, size, operands))
    return [step for step in steps if step.size]


def _needed_for(wanted: IntArray, steps: Sequence[Step], addresses: int) -> list[Step]:
    is_read, needed = np.zeros(addresses, bool), []
    is_read[wanted] = True
    for step in reversed(steps):
        if is_read[step.results].any():
            needed.append(step)
            for operand in step.operands:
                is_read[operand] = True
    return needed[::-1]


def parts_of(tape: Tape, inputs: int, spread: bool) -> Parts:
    """Unless it is `spread` over ticks, all its work is in `update`."""
    outputs, next_state = np.split(tape.results.astype(np.int64), [int(tape.output_size)])
    steps, end = _steps_of(tape), len(tape.memory)

    def copy_of(addresses: IntArray) -> Step:
        nonlocal end
        end += len(addresses)
        return Step(COPY, end - len(addresses), len(addresses), (addresses,))

    publish = copy_of(outputs)
    state = inputs + np.arange(len(next_state))
    if (shifted := np.isin(next_state, state)).any():  # or the commit would read what it has overwritten
        steps.append(copy_of(next_state[shifted]))
        next_state[shifted] = steps[-1].results
    commit = [Step(COPY, inputs, len(state), (next_state,))] if len(state) else []
    whole = _needed_for(np.append(publish.results, next_state), [*steps, publish], end)
    update = _needed_for(next_state, whole, end) if spread else whole
    updated = {step.start for step in update}
    readout = [step for step in whole if step.start not in updated]

    changing = np.concatenate([np.arange(inputs), state, *(step.results for step in update)])
    read = np.concatenate([state[:0], *(each.ravel() for step in readout for each in step.operands)])
    snapshot = copy_of(np.intersect1d(changing, read))
    moved = np.arange(end)
    moved[snapshot.operands[0]] = snapshot.results
    readout = [step._replace(operands=tuple(moved[each] for each in step.operands)) for step in readout]
    values = np.pad(tape.memory, (0, end - len(tape.memory)))
    return Parts(update, [snapshot] if snapshot.size else [], commit, readout, values, publish.start)


def share_memory(steps: Sequence[Step], readers: Sequence[Step], places: IntArray, first: int) -> int:
    """Give each result that has no place in `places` one from `first` on, and return the first left unused.

    A place is used again once the steps, and the `readers` that follow them, are done with it.
    """
    last_read = np.full(len(places), -1)
    for index, step in enumerate([*steps, *readers]):
        for operand in step.operands:
            last_read[operand] = index
    held: list[tuple[int, int, int]] = []  # from, to, and until which step
    end = first
    for index, step in enumerate(steps):
        if places[step.start] >= 0:
            continue
        held, at = sorted(each for each in held if each[2] >= index), first
        for taken_from, taken_to, _ in held:
            if at + step.size <= taken_from:
                break
            at = taken_to
        held.append((at, at + step.size, int(last_read[step.results].max())))
        places[step.results] = at + np.arange(step.size)
        end = max(end, at + step.size)
    return end
