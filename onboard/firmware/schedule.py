"""Spreading an adapter over the ticks that the policy leaves free.

Its state must take in every period. Its outputs change slowly and cost far more, so they are read out from
a snapshot, over as many periods as it takes: a frame.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from ...models.networks.tape import PRODUCT
from .instructions import ROWS_TOGETHER, Instruction, cycles_of

Piece = list[Instruction]  # done within one tick, unless it is a product that can be cut


class Schedule(NamedTuple):
    instructions: list[Instruction]  # in this order, they make one whole step
    ticks: list[list[range]]  # which of them each free tick of a frame plays

    @property
    def longest_cycles(self) -> int:
        return max(
            sum(cycles_of(self.instructions[at.start : at.stop]) for at in tick) for tick in self.ticks
        )


def _take(waiting: deque[Piece], cycles: int, is_idle: bool) -> list[Instruction]:
    """As much as fits. An idle tick takes something in any case."""
    taken: list[Instruction] = []
    while waiting:
        piece, left = waiting[0], cycles - cycles_of(taken)
        must = is_idle and not taken
        if cycles_of(piece) > left and piece[0].operation >= PRODUCT:
            cuts = [piece[0].cut(rows) for rows in range(ROWS_TOGETHER, piece[0].rows, ROWS_TOGETHER)]
            if fitting := [cut for cut in cuts if cut[0].cycles <= left] or cuts[:must]:
                waiting[0] = [fitting[-1][1]]
                return [*taken, fitting[-1][0]]
        if cycles_of(piece) > left and not must:
            break
        taken += waiting.popleft()
    return taken


def spread(
    update: Sequence[Piece],
    snapshot: Sequence[Piece],
    commit: Sequence[Piece],
    readout: Sequence[Piece],
    period_ticks: int,
    cycles: int,
    most_periods: int,
) -> Schedule | None:
    """None if it cannot be done with about that many cycles in a tick."""
    waiting, instructions, upkeep = deque([*update, *snapshot, *commit]), [], []
    for _ in range(period_ticks):
        taken = _take(waiting, cycles, is_idle=True)
        upkeep.append(range(len(instructions), len(instructions) + len(taken)))
        instructions += taken
    if waiting:
        return None
    snapshot_to = len(instructions) - sum(map(len, commit))
    snapshot_from = snapshot_to - sum(map(len, snapshot))

    waiting, ticks = deque(readout), []
    for period in range(most_periods):
        for due in upkeep:
            before = range(due.start, min(due.stop, snapshot_from))
            after = range(max(due.start, snapshot_to), due.stop)
            ranges = [before, after] if period else [due]
            used = sum(cycles_of(instructions[at.start : at.stop]) for at in ranges)
            has_snapshot = period > 0 or due.stop >= snapshot_to
            taken = _take(waiting, cycles - used, is_idle=not used) if has_snapshot else []
            ranges.append(range(len(instructions), len(instructions) + len(taken)))
            instructions += taken
            ticks.append([at for at in ranges if at])
        if not waiting:
            return Schedule(instructions, ticks)
    return None
