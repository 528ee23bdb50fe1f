"""The simulator's outer loop, run on one real vehicle's measured state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.compiled import kernel
from ..core.lanes import lanes_in_use, put3, put4
from ..core.references import REFERENCE_RATE_HZ, Reference
from . import tile as layout
from .outer_loop import run_outer_loop, target_rows
from .settings import OuterGains

_STEP_S = np.float32(1 / REFERENCE_RATE_HZ)


@kernel
def _track(tiles: Any, target: Any, state: Any) -> tuple[float, float, float, float]:
    tile = tiles[0]
    put3(tile.estimated_position, 0, (state[0], state[1], state[2]))
    put3(tile.estimated_velocity, 0, (state[3], state[4], state[5]))
    put4(tile.estimated_attitude, 0, (state[6], state[7], state[8], state[9]))
    run_outer_loop(tile, lanes_in_use(1, 0), target, _STEP_S, True)
    return tile.thrust_command[0], tile.rate_command[0, 0], tile.rate_command[1, 0], tile.rate_command[2, 0]


class Tracker:
    """Call `command` at `REFERENCE_RATE_HZ`."""

    def __init__(self, gains: OuterGains, reference: Reference) -> None:
        self._tiles, self._targets = layout.new_tiles(1), target_rows(reference)
        self.set_gains(gains)
        _track(
            self._tiles.copy(), self._targets[0], np.eye(10, dtype=np.float32)[6]
        )  # compiled now, not in flight

    def set_gains(self, gains: OuterGains) -> None:
        """The integrator holds an acceleration, so a change of its gain brings no jump."""
        layout.write_batch(self._tiles["outer"], gains)

    def command(self, sample: int, state: Sequence[float]) -> tuple[float, float, float, float]:
        """From position, velocity and attitude to thrust per mass and the three body rates."""
        return _track(self._tiles, self._targets[sample], np.array(state, np.float32))
