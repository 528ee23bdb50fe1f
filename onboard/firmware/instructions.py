"""Steps as the instructions that mirrorrig_machine.c plays, and what each costs a Cortex-M4F."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray, IntArray
from ...models.networks.rounding import in_sixteen_bits
from ...models.networks.tape import ARITHMETIC, COPY, PRODUCT, WHERE
from .steps import Step

DENSE = PRODUCT + 1
OPERATIONS = (*ARITHMETIC, "Product", "Dense")
CONSTANTS_AT = 8192  # addresses from here on are in flash
INSTRUCTION_BYTES = 16
MOST_ROWS, LONGEST_STEP = 252, 127
ROWS_TOGETHER = 4  # a dense layer's weights are interleaved, so that flash is read straight through
LEAST_DENSE_WEIGHTS = 256

# Bounds on what cortex.py counts, so that a model can be judged without a cross-compiler.
_CYCLES_EACH = dict.fromkeys(OPERATIONS, 20) | {
    "Identity": 10,
    **dict.fromkeys(("Add", "Sub", "Mul", "Abs"), 14.5),
    **dict.fromkeys(("Div", "Sqrt", "Sign"), 28),
    **dict.fromkeys(("Exp", "Sigmoid", "Tanh"), 79),
    "Log": 59,
    "Product": 13,
}
_INSTRUCTION_CYCLES, _ROW_CYCLES = 50, 80
_DENSE_CYCLES, _DENSE_ROW_CYCLES, _DENSE_INPUT_CYCLES = 4.1, 62, 33


class Instruction(NamedTuple):
    """As `mirrorrig_instruction`, whose header says what each field means."""

    operation: int
    rows: int
    a_step: int
    b_step: int
    columns: int
    out: int
    a: int
    b: int
    a_jump: int
    b_jump: int
    is_listed: bool = False

    @property
    def cycles(self) -> int:
        if self.operation == DENSE:
            rows = self.rows + -self.rows % ROWS_TOGETHER
            work = (
                rows * (self.columns * _DENSE_CYCLES + _DENSE_ROW_CYCLES) + self.columns * _DENSE_INPUT_CYCLES
            )
        else:
            work = self.rows * (self.columns * _CYCLES_EACH[OPERATIONS[self.operation]] + _ROW_CYCLES)
        return round(_INSTRUCTION_CYCLES + work)

    def cut(self, rows: int) -> tuple["Instruction", "Instruction"]:
        """A product's first rows, and the rest. A dense layer is cut at a multiple of `ROWS_TOGETHER`."""
        if self.operation == DENSE:
            moved = {"b": self.b + rows // ROWS_TOGETHER * self.columns, "b_jump": self.b_jump + rows}
        else:
            moved = {"a": self.a + rows * self.a_jump, "b": self.b + rows * self.b_jump}
        return self._replace(rows=rows), self._replace(rows=self.rows - rows, out=self.out + rows, **moved)


class Flash:
    """The constants of all networks. With `rounds`, large layers take 16 bits a weight."""

    def __init__(self, rounds: bool) -> None:
        self._rounds = rounds
        self.constants = np.zeros(0, np.float32)
        self.weights = np.zeros(0, np.int16)
        self.row_starts = np.zeros(0, np.uint16)
        self.changed_layers = 0  # by rounding

    @property
    def size_bytes(self) -> int:
        return self.constants.nbytes + self.weights.nbytes + self.row_starts.nbytes

    @property
    def weight_pairs(self) -> IntArray:
        """Two to a word, as `sum_four_rows` reads them."""
        lower, upper = self.weights.astype(np.int64).reshape(-1, 2).T
        return 2**16 * upper + lower + 2**15

    def instructions(self, step: Step, places: IntArray, values: FloatArray) -> list[Instruction]:
        """`places` are in RAM, for each of the tape's addresses. A constant has none."""
        out = int(places[step.start])
        if step.operation == PRODUCT:
            left, right = step.operands
            return list(self._product(out, left, right, places, values))
        a, *others = (self._placed(each, places, values) for each in step.operands)
        if step.operation == WHERE:
            return [*self._mapping(COPY, out, others[1], others[1]), *self._mapping(WHERE, out, a, others[0])]
        return list(self._mapping(step.operation, out, a, others[0] if others else a))

    def _mapping(self, operation: int, out: int, a: IntArray, b: IntArray) -> Iterator[Instruction]:
        for rows in _rectangles(np.column_stack([a, b])):
            count, columns, _ = rows.shape
            starts, is_listed = (rows[:, 0] - rows[0, 0]) % 2**16, _run_length(rows[:, 0]) < count
            jumps = [self._list(each) for each in starts.T] if is_listed else starts[min(1, count - 1)]
            steps = rows[0, min(1, columns - 1)] - rows[0, 0]
            fields = (count, *steps, columns, out, *rows[0, 0], *jumps)
            yield Instruction._make((operation, *map(int, fields), is_listed))
            out += count * columns

    def _list(self, starts: IntArray) -> int:
        self.row_starts, at = _with_run(self.row_starts, starts.astype(np.uint16))
        return at

    def _keep(self, values: FloatArray) -> int:
        self.constants, at = _with_run(self.constants, values)
        return CONSTANTS_AT + at

    def _placed(self, addresses: IntArray, places: IntArray, values: FloatArray) -> IntArray:
        placed = places[addresses]
        if (constant := placed < 0).any():
            distinct, which = np.unique(addresses[constant], return_inverse=True)
            placed[constant] = self._keep(values[distinct]) + which
        return placed

    def _product(
        self, out: int, left: IntArray, right: IntArray, places: IntArray, values: FloatArray
    ) -> Iterator[Instruction]:
        (rows, inner), columns = left.shape, right.shape[1]
        a = int(self._placed(left.ravel(), places, values)[0])
        weights = np.ascontiguousarray(values[right].T)
        if rows == 1 and places[right[0, 0]] < 0:
            dense = self._rounds and weights.size >= LEAST_DENSE_WEIGHTS and np.isfinite(weights).all()
            yield from _in_short_pieces(
                self._dense(out, a, weights)
                if dense
                else Instruction(PRODUCT, columns, 1, 0, inner, out, a, self._keep(weights), 0, inner)
            )
            return
        b = int(self._placed(right.ravel(), places, values)[0])
        if columns == 1:
            yield from _in_short_pieces(Instruction(PRODUCT, rows, 1, 0, inner, out, a, b, inner, 0))
            return
        if columns > LONGEST_STEP:
            raise NotImplementedError(f"MatMul with {columns} columns")
        for row in range(rows):  # the stepped operand comes first
            yield Instruction(
                PRODUCT, columns, columns, 0, inner, out + row * columns, b, a + row * inner, 1, 0
            )

    def _dense(self, out: int, a: int, weights: FloatArray) -> Instruction:
        (rows, inner), (counts, steps) = weights.shape, in_sixteen_bits(weights)
        self.changed_layers += not np.allclose(counts * steps[:, None], weights, rtol=3e-7, atol=0)
        groups = np.pad(counts, ((0, -rows % ROWS_TOGETHER), (0, 0))).reshape(-1, ROWS_TOGETHER, inner)
        first = len(self.weights) // ROWS_TOGETHER
        self.weights = np.append(self.weights, groups.swapaxes(1, 2))
        return Instruction(DENSE, rows, 0, 0, inner, out, a, first, 0, self._keep(steps))


def _with_run(table: np.ndarray, run: np.ndarray) -> tuple[np.ndarray, int]:
    """The table with these numbers side by side, and where. What it already holds is used again."""
    at, misaligned = divmod(table.tobytes().find(run.tobytes()), table.itemsize)
    return (np.append(table, run), len(table)) if misaligned or at < 0 else (table, at)


def _in_short_pieces(product: Instruction) -> Iterator[Instruction]:
    while product.rows > MOST_ROWS:
        piece, product = product.cut(MOST_ROWS)
        yield piece
    yield product


def _run_length(points: IntArray) -> int:
    """How many of these points, a row each, follow the first at an even pace."""
    paces = np.diff(points, axis=0)
    uneven = np.flatnonzero((paces != paces[:1]).any(axis=1))
    return int(uneven[0]) + 1 if len(uneven) else len(points)


def _alike_rows(pairs: IntArray, columns: int) -> IntArray:
    """The first of these pairs of addresses as (row, column, operand), while each row has the same pace."""
    rows = pairs[: min(len(pairs) // columns, MOST_ROWS) * columns].reshape(-1, columns, 2)
    alike = (np.diff(rows, axis=1) == np.diff(rows[0, :2], axis=0)).all(axis=(1, 2))
    return rows if alike.all() else rows[: alike.argmin()]


def _rectangles(pairs: IntArray) -> list[IntArray]:
    """Cover any addresses: with evenly spaced rows or, if those take more flash, with listed ones."""
    even, left = [], pairs
    while len(left):
        fits = len(left) > 1 and np.abs(left[1] - left[0]).max() <= LONGEST_STEP
        rows = _alike_rows(left, _run_length(left) if fits else 1)
        even.append(rows[: _run_length(rows[:, 0])])
        left = left[even[-1][..., 0].size :]
    for columns in range(even[0].shape[1], 0, -1):
        rows = _alike_rows(pairs, columns)
        if rows.size == pairs.size and 4 * len(rows) < INSTRUCTION_BYTES * (len(even) - 1):
            return [rows]
    return even


def cycles_of(instructions: Sequence[Instruction]) -> int:
    return sum(each.cycles for each in instructions)
