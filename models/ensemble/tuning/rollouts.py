"""Quick closed-loop rollouts: many pairs of a model and a gain set, along stretches of a reference.

They run the simulator's own loops, but step the body at 100 or 200 Hz, and only under a rate loop:
`policy_stand_in` gives the one that answers as a policy does.
"""

import math
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compiled import kernel, stage
from ...core.frames import attitude_from_euler
from ...core.lanes import (
    LANES,
    ONE,
    TINY,
    TWO,
    ZERO,
    dot,
    get3,
    get4,
    lanes_in_use,
    larger,
    put3,
    put4,
    subtract,
    world_from_body,
)
from ...core.references import REFERENCE_RATE_HZ, Reference
from ...core.rotations import turn_between
from ...core.seeds import generator, member_seeds
from ...core.signals import GRAVITY_M_S2
from ...quadrotor import tile as layout
from ...quadrotor.disturbances import Disturbances
from ...quadrotor.fleet import OUTER_STEPS
from ...quadrotor.outer_loop import run_outer_loop, target_rows
from ...quadrotor.parameters import Dynamics, command_for_thrust
from ...quadrotor.physics import settle_rotors, step_body, step_gusts, step_rotors
from ...quadrotor.population import INDOOR_SENSORS
from ...quadrotor.rate_loop import run_rate_loop
from ...quadrotor.sensing import estimate_state
from ...quadrotor.settings import RateGains
from ..flying_models import FlyingModels

TICK_S = 1 / REFERENCE_RATE_HZ
FLIES_WITHIN_M = 0.5
STIFF_RATE_GAIN = 45.0  # 1/s

# A rollout's columns: three root mean squares, then the largest position error beyond the reference's jumps.
POSITION, HEADING, SHAKE, PEAK = range(4)  # m, rad, rad/s asked of the inner loop and not given, m

# Every model meets these, so that gains must also reject what the reference does not ask for.
START_OFFSET_M = 0.02
PUSH_M_S2 = 0.1
GUST_M_S2 = 0.05

_RATE_PER_LIFT = np.float32(0.5)  # rad/s of shake for each m/s² of thrust that is asked for and not felt
_UP_M_S2 = np.array([0.0, 0.0, GRAVITY_M_S2])
_TICK_S = np.float32(TICK_S)
_GAINS_ROW = layout.TILE.fields["outer"][1] // layout.ROW_BYTES  # pyright: ignore[reportOptionalSubscript]


@stage
def _score(tile: Any, lanes: int, target: Any, sums: Any) -> None:
    for lane in range(lanes):
        offset = get3(tile.position_error, lane)
        nose = world_from_body(get4(tile.attitude, lane), (ONE, ZERO, ZERO))
        along = (nose[0] * target[12] + nose[1] * target[13]) / np.sqrt(
            nose[0] * nose[0] + nose[1] * nose[1] + TINY
        )
        unmet = subtract(get3(tile.rate_command, lane), get3(tile.rate, lane))
        unmet_lift = _RATE_PER_LIFT * (tile.thrust_command[lane] - tile.specific_force[2, lane])
        sums[POSITION, lane] += dot(offset, offset)
        sums[HEADING, lane] += larger(TWO - TWO * along, ZERO)  # the angle squared, while it is small
        sums[SHAKE, lane] += dot(unmet, unmet) + unmet_lift * unmet_lift
        sums[PEAK, lane] = larger(sums[PEAK, lane], dot(offset, offset))


@stage
def _hold_up(tile: Any, lanes: int, sent: Any, tick: int, late_ticks: Any) -> None:
    """Swap the outer loop's commands for those that are arriving only now."""
    for lane in range(lanes):
        rates = get3(tile.rate_command, lane)
        put4(sent[tick], lane, (tile.thrust_command[lane], rates[0], rates[1], rates[2]))
    for lane in range(lanes):
        then = max(tick - late_ticks[lane], 0)
        tile.thrust_command[lane] = sent[then, 0, lane]
        put3(tile.rate_command, lane, (sent[then, 1, lane], sent[then, 2, lane], sent[then, 3, lane]))


@stage
def _step_inner_loop(tile: Any, lanes: int, step_s: Any) -> None:
    for lane in range(lanes):
        put3(tile.gyro, lane, get3(tile.rate, lane))
        tile.accel[2, lane] = tile.specific_force[2, lane]
    run_rate_loop(tile, lanes, step_s)
    for lane in range(lanes):
        put4(tile.motor_command, lane, get4(tile.rate_loop_command, lane))
    step_rotors(tile, lanes)
    step_body(tile, lanes, step_s)


@kernel
def _roll_out(
    scratch: tuple[Any, Any, Any, Any],
    models: Any,
    pairs: tuple[Any, Any, Any, Any],
    targets: Any,
    steps: int,
    sums: Any,
) -> None:
    (tiles, rows, gain_rows, sent), (chosen, gains, late_ticks, offsets) = scratch, pairs
    tile, lanes, step_s = tiles[0], lanes_in_use(LANES, 0), np.float32(TICK_S / steps)
    for index in range(len(chosen)):
        for lane in range(lanes):
            for row in range(len(rows)):
                rows[row, lane] = models[chosen[index, lane], row]
            for row in range(len(gain_rows)):
                gain_rows[row, lane] = gains[index, lane, row]
            for axis in range(3):
                tile.position[axis, lane] += offsets[index, lane, axis]
        settle_rotors(tile, lanes)
        over_a_link = late_ticks[index].max() > 0
        for tick in range(len(targets)):
            step_gusts(tile, lanes, ZERO, ONE)
            estimate_state(tile, lanes)
            run_outer_loop(tile, lanes, targets[tick], _TICK_S, True)
            _score(tile, lanes, targets[tick], sums[index])
            if over_a_link:
                _hold_up(tile, lanes, sent, tick, late_ticks[index])
            for _ in range(steps):
                _step_inner_loop(tile, lanes, step_s)


def _attitudes_along(reference: Reference) -> FloatArray:
    """Those that give the reference's acceleration and heading."""
    (x, y, z), heading = (reference.acceleration + _UP_M_S2).T, reference.heading
    forward, left = x * np.cos(heading) + y * np.sin(heading), y * np.cos(heading) - x * np.sin(heading)
    angles = [np.arctan2(-left, np.hypot(forward, z)), np.arctan2(forward, z), heading]
    return attitude_from_euler(np.column_stack(angles))


def _steps_a_tick(gains: RateGains) -> int:
    """A long step is a delay that a stiff loop cannot bear, and must not outlast a derivative's filter."""
    if np.median(gains.proportional[:, :2]) > STIFF_RATE_GAIN:
        return OUTER_STEPS
    return 2 if gains.derivative.any() else 1


def _start_on(tiles: np.ndarray, stretch: Reference, dynamics: Dynamics) -> None:
    now, next_tick = _attitudes_along(stretch[np.arange(2)])
    lift, rate = np.linalg.norm(stretch.acceleration[0] + _UP_M_S2), turn_between(now, next_tick) / TICK_S
    fractions = np.minimum(dynamics.hover_speeds() ** 2 * lift / GRAVITY_M_S2, 1.0)
    for name, values in {
        "position": stretch.position[0],
        "velocity": stretch.velocity[0],
        "attitude": now,
        "rate": rate,
        "smoothed_gyro": rate,
        "specific_force": (0.0, 0.0, lift),
        "motor_command": command_for_thrust(fractions, dynamics.thrust_linearity[:, None]),
    }.items():
        layout.write(tiles[name], values)


def jumps_m(reference: Reference) -> FloatArray:
    """How far the reference moves on each tick beyond its velocity. No gains can follow that."""
    return np.linalg.norm(np.diff(reference.position, axis=0) - TICK_S * reference.velocity[1:], axis=1)


class Rollouts:
    """Models come in ensembles of `members`, and fly each stretch afresh, in the same gusts for any gains."""

    def __init__(self, models: FlyingModels, members: int, *stretches: Reference) -> None:
        dynamics, tiles = models.dynamics, layout.new_tiles(len(models))
        belief = models.belief or dynamics
        rate_gains = models.rate_gains or RateGains.for_vehicle(belief)
        self._steps = _steps_a_tick(rate_gains)
        member = np.arange(len(dynamics)) % members
        push = generator(0, "pushes").choice([-1.0, 1.0], (members, 3))[member]
        air = Disturbances(
            push=PUSH_M_S2 * push, force_gust=GUST_M_S2, torque_gust=GUST_M_S2 * dynamics.authority
        )
        layout.load_plant(tiles, dynamics, TICK_S / self._steps)
        layout.load_belief(tiles, belief, rate_gains)
        layout.load_air(tiles, air, TICK_S)
        layout.load_sensors(tiles, INDOOR_SENSORS, TICK_S)
        layout.write(tiles["random"], member_seeds(0, "rollouts", members)[member])
        self._members, self._flights = members, []
        for stretch in stretches:
            _start_on(tiles, stretch, dynamics)
            # Moved as whole numbers, since a seed's bits may spell a NaN.
            starts = layout.read(tiles.view(np.uint32).reshape(len(tiles), -1, LANES), len(dynamics))
            self._flights.append((starts, target_rows(stretch)))
        self.jump_m = max(jumps_m(stretch).max() for stretch in stretches)
        self._late_ticks = np.rint(models.handover.repeated(len(models)).latency / TICK_S).astype(np.int64)

    def errors(self, models: IntArray, gains: FloatArray, draw: int = 0) -> FloatArray:
        """Fly these models under these rows of `OuterGains.matrix`; the two broadcast against each other.

        Each `draw` starts the members off in other directions: a search can learn to cancel one start's
        ringing, and so hide an unstable loop. A model that has blown up has infinite errors.
        """
        shape = np.broadcast_shapes(models.shape, gains.shape[:-1])
        count, size = math.prod(shape), gains.shape[-1]
        in_tiles = np.arange(-(-count // LANES) * LANES).reshape(-1, LANES) % count
        chosen = np.broadcast_to(models, shape).ravel()[in_tiles].astype(np.int64)
        gains = np.broadcast_to(gains, (*shape, size)).reshape(count, size)[in_tiles].astype(np.float32)
        tiles, sums = layout.new_tiles(1), np.zeros((len(in_tiles), 4, LANES), np.float32)
        rows = tiles.view(np.uint32).reshape(-1, LANES)
        ticks = [len(targets) for _, targets in self._flights]
        sent = np.zeros((max(ticks), 4, LANES), np.float32)
        scratch = (tiles, rows, rows[_GAINS_ROW : _GAINS_ROW + size].view(np.float32), sent)
        offsets_m = generator(draw, "offsets").choice([-START_OFFSET_M, START_OFFSET_M], (self._members, 3))
        pairs = (chosen, gains, self._late_ticks[chosen], offsets_m[chosen % self._members])
        for starts, targets in self._flights:
            _roll_out(scratch, starts, pairs, targets, self._steps, sums)
        squares = layout.read(sums, count) / (*[sum(ticks)] * PEAK, 1)
        squares[~np.isfinite(squares).all(axis=1)] = np.inf
        return np.sqrt(squares).reshape(*shape, 4) - (0.0, 0.0, 0.0, self.jump_m)
