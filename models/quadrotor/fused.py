"""A policy inside the simulator's kernel, for the steps between two changes of its latent."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.compiled import kernel
from ..core.lanes import LANES, ONE, ZERO, clamp, lanes_in_use
from ..networks.running import Running
from ..networks.tile_tape import TileTape, play_tile
from .fleet import RATE_HZ, Fleet, channel_rows, log_rows, move_and_sense

SENSED = (
    "gyro",
    "accel",
    "thrust_command",
    "rate_command",
    "position_error",
    "velocity_error",
    "motor_command",
)
_HELD = -1


@kernel
def _fly(
    tiles: Any,
    rows: Any,
    vehicles: int,
    targets: Any,
    first_step: int,
    program: Any,
    memory: Any,
    sources: Any,
    held: Any,
    logged_rows: Any,
    log: Any,
) -> None:
    """Each input is a tile's row or, where `sources` has none, the next column of `held`."""
    steps, operands, weights, results, _, steady_steps = program
    for index in range(len(tiles)):
        tile, lanes, column = tiles[index], lanes_in_use(vehicles, index), 0
        for k in range(len(sources)):
            if sources[k] == _HELD:
                for lane in range(lanes):
                    memory[k, lane] = held[index * LANES + np.int64(lane), column]
                column += 1
        play_tile(steps[:steady_steps], operands, weights, memory)
        for record in range(len(log)):
            move_and_sense(
                tile, lanes, targets[index % len(targets)], first_step + 1 + record, np.bool_(True)
            )
            for k in range(len(sources)):
                if sources[k] != _HELD:
                    source, target = rows[index, sources[k]], memory[k]
                    for lane in range(lanes):
                        target[lane] = source[lane]
            play_tile(steps[steady_steps:], operands, weights, memory)
            for rotor in range(4):
                wanted = memory[results[rotor]]
                for lane in range(lanes):
                    tile.motor_command[rotor, lane] = clamp(wanted[lane], ZERO, ONE)
            log_rows(rows[index], lanes, logged_rows, log[record], index * LANES)


class Fused:
    """K_θ does not watch meanwhile, so `rate_loop_command` goes stale."""

    def __init__(self, tape: TileTape, inputs: Mapping[str, int]) -> None:
        self._tape, self._held = tape, [name for name in inputs if name not in SENSED]
        self._sources = np.concatenate(
            [
                channel_rows([name]) if name in SENSED else np.full(size, _HELD)
                for name, size in inputs.items()
            ]
        )

    @classmethod
    def of(cls, policy: Running, held: Mapping[str, int]) -> "Fused | None":
        """For a policy with no state, which sets our motors at every step from sensed and `held` signals."""
        card, step = policy.network.card, policy.network.step
        plain = card.outputs == {"motor_command": 4} and card.rate_hz == RATE_HZ and not policy.converts
        fits = plain and not card.state_size and all(name in SENSED or name in held for name in card.inputs)
        return cls(step, card.inputs) if fits and isinstance(step, TileTape) else None

    def fly(
        self, fleet: Fleet, steps: int, signals: Mapping[str, FloatArray], logged: np.ndarray
    ) -> FloatArray:
        """Returns the `logged` rows after each step's command, as (step, row, vehicle)."""
        held = np.hstack(
            [np.empty((fleet.size, 0)), *(signals[name] for name in self._held)], dtype=np.float32
        )
        log = np.empty((steps, len(logged), fleet.size), np.float32)
        network = tuple(self._tape.program), self._tape.memory, self._sources, held
        fleet.run_kernel(_fly, steps, *network, logged, log)
        return log
