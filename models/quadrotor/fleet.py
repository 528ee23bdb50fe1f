"""Vehicles in flight: their tiles, and the kernel that steps them through control, physics and sensing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray
from ..core.compiled import inlined, kernel
from ..core.lanes import LANES, ONE, ZERO, get4, lanes_in_use, put4
from ..core.references import REFERENCE_RATE_HZ, Reference
from ..core.signals import GRAVITY_M_S2
from . import tile as layout
from .disturbances import Disturbances
from .outer_loop import run_outer_loop, target_rows
from .parameters import Dynamics
from .physics import settle_rotors, step_body, step_gusts, step_rotors
from .rate_loop import run_rate_loop
from .sensing import estimate_state, read_imu
from .settings import OuterGains, RateGains, Sensors

RATE_HZ = 500
STEP_S = 1 / RATE_HZ
OUTER_STEPS = RATE_HZ // REFERENCE_RATE_HZ

_STEP_S, _OUTER_STEP_S = np.float32(STEP_S), np.float32(STEP_S * OUTER_STEPS)
_NO_ROWS = np.zeros(0, np.int64)
_NO_LOG = np.zeros((0, 0, 0), np.float32)


@dataclass(frozen=True)
class Setup:
    """The vehicles and all that surrounds them. Each batch has one row, or one for each vehicle.

    The rate loop believes in `belief`. Left out, it is K_θ given the true θ, through every change.
    """

    dynamics: Dynamics
    outer_gains: OuterGains = field(default_factory=OuterGains)
    belief: Dynamics | None = None
    rate_gains: RateGains | None = None
    sensors: Sensors = field(default_factory=Sensors)
    air: Disturbances = field(default_factory=Disturbances)

    def __getitem__(self, rows: Any) -> "Setup":
        return Setup(**{name: batch.share(rows) for name, batch in vars(self).items() if batch is not None})


@inlined
def move_and_sense(tile: Any, lanes: int, path: Any, step: int, by_outer_loop: Any) -> None:
    """Move under the standing command, sense, and run the outer loop if it is due."""
    if step > 0:
        step_rotors(tile, lanes)
        step_body(tile, lanes, _STEP_S)
    read_imu(tile, lanes, _STEP_S)
    if step % OUTER_STEPS == 0:
        if tile.noisy[0]:
            step_gusts(tile, lanes, ZERO, ONE)
        estimate_state(tile, lanes)
        goal = path[min(step // OUTER_STEPS, len(path) - 1)]
        run_outer_loop(tile, lanes, goal, _OUTER_STEP_S, by_outer_loop)


@inlined
def log_rows(rows: Any, lanes: int, logged_rows: Any, record: Any, first_vehicle: int) -> None:
    for column in range(len(logged_rows)):
        source, target = rows[logged_rows[column]], record[column, first_vehicle:]
        for lane in range(lanes):
            target[lane] = source[lane]


@kernel
def _advance(
    tiles: Any,
    rows: Any,
    vehicles: int,
    targets: Any,
    first_step: int,
    steps: int,
    drive: tuple[bool, bool, bool],
    logged_rows: Any,
    log: Any,
    log_every: int,
) -> None:
    settle, by_outer_loop, by_rate_loop = drive
    for index in range(len(tiles)):
        tile, lanes = tiles[index], lanes_in_use(vehicles, index)
        path = targets[index % len(targets)]
        record, logged_next = 0, (first_step // log_every + 1) * log_every
        if settle:
            settle_rotors(tile, lanes)
        for step in range(first_step + 1, first_step + steps + 1):
            move_and_sense(tile, lanes, path, step, by_outer_loop)
            run_rate_loop(tile, lanes, _STEP_S)
            if by_rate_loop:
                for lane in range(lanes):
                    put4(tile.motor_command, lane, get4(tile.rate_loop_command, lane))
            if len(logged_rows) and step == logged_next:
                log_rows(rows[index], lanes, logged_rows, log[record], index * LANES)
                record, logged_next = record + 1, step + log_every


def channel_rows(channels: Sequence[str]) -> np.ndarray:
    """Where the named channels lie in a tile, as row numbers."""
    fields: Any = layout.TILE.fields
    rows = [
        fields[name][1] // layout.ROW_BYTES + k for name in channels for k in range(layout.CHANNELS[name])
    ]
    return np.array(rows, np.int64)


class Fleet:
    """Vehicles that start in a trimmed hover at their reference's first point, one step before time zero.

    With several references, of one length, the first 64 vehicles follow the first, and so on.
    """

    is_direct = True  # the inner loop gets the outer loop's commands at once

    def __init__(self, setup: Setup, references: Sequence[Reference], seeds: np.ndarray) -> None:
        self.size = len(seeds)
        self.step = -1
        self._setup = setup
        self._tiles = layout.new_tiles(self.size)
        self._rows = self._tiles.view(np.float32).reshape(len(self._tiles), -1, LANES)
        self._targets = np.stack([target_rows(reference) for reference in references])
        self.set_dynamics(setup.dynamics)
        self.set_air(setup.air)
        if setup.belief is not None:
            layout.load_belief(
                self._tiles, setup.belief, setup.rate_gains or RateGains.for_vehicle(setup.belief)
            )
        layout.load_sensors(self._tiles, setup.sensors, STEP_S)
        self.set_outer_gains(setup.outer_gains)
        self.write("random", seeds)

        followed = np.arange(self.size) // LANES % len(references)
        half_heading = np.array([reference.heading[0] for reference in references])[followed] / 2
        self.write("position", np.array([reference.position[0] for reference in references])[followed])
        self.write("velocity", np.array([reference.velocity[0] for reference in references])[followed])
        self.write(
            "attitude",
            np.cos(half_heading)[:, None] * (1, 0, 0, 0) + np.sin(half_heading)[:, None] * (0, 0, 0, 1),
        )
        for name in ("specific_force", "accel"):
            self.write(name, (0.0, 0.0, GRAVITY_M_S2))
        self.settle_motors(np.minimum(setup.dynamics.hover_commands(), 1.0))

    def set_dynamics(self, dynamics: Dynamics) -> None:
        layout.load_plant(self._tiles, dynamics, STEP_S)
        if self._setup.belief is None:
            layout.load_belief(
                self._tiles, dynamics, self._setup.rate_gains or RateGains.for_vehicle(dynamics)
            )

    def set_outer_gains(self, gains: OuterGains) -> None:
        layout.write_batch(self._tiles["outer"], gains)

    def set_air(self, air: Disturbances) -> None:
        layout.load_air(self._tiles, air, STEP_S * OUTER_STEPS)

    def aim_at(
        self, position: FloatArray, velocity: FloatArray, acceleration: FloatArray, heading_rad: float
    ) -> None:
        """Replace the references by one sample, which every vehicle follows until the next call."""
        sample = Reference(
            position[None],
            velocity[None],
            acceleration[None],
            np.zeros((1, 3)),
            np.array([heading_rad]),
            np.zeros(1),
        )
        self._targets = target_rows(sample)[None]

    def settle_motors(self, commands: ArrayLike) -> None:
        """Have the rotors turn as if `commands` had always been held."""
        self.write("motor_command", commands)
        self.run_kernel(_advance, 0, 0, (True, False, False), _NO_ROWS, _NO_LOG, 1)

    def read(self, name: str) -> FloatArray:
        return layout.read(self._tiles[name], self.size)

    def write(self, name: str, values: ArrayLike) -> None:
        layout.write(self._tiles[name], values)

    def advance(
        self,
        steps: int,
        logged_rows: np.ndarray = _NO_ROWS,
        log_every: int = 1,
        *,
        by_outer_loop: bool = True,
        by_rate_loop: bool = True,
    ) -> FloatArray:
        """Run some steps. Returns `logged_rows` at each multiple of `log_every`, as (record, row, vehicle).

        A loop that is switched off leaves its commands as they were last written.
        """
        records = (self.step + steps) // log_every - self.step // log_every if len(logged_rows) else 0
        log = np.empty((records, len(logged_rows), self.size), np.float32)
        self.run_kernel(
            _advance, steps, steps, (False, by_outer_loop, by_rate_loop), logged_rows, log, log_every
        )
        return log

    def run_kernel(self, stepping: Callable[..., None], steps: int, *arguments: Any) -> None:
        """`stepping(tiles, their rows, vehicles, targets, the last step, *arguments)` does that many more."""
        stepping(self._tiles, self._rows, self.size, self._targets, self.step, *arguments)
        self.step += steps
