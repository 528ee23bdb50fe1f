"""Finding the steps in a command, and fitting each one's response."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import least_squares

from ...models.core.arrays import BoolArray, FloatArray
from .intervals import half_widths
from .outliers import in_bulk, spread

SMALLEST_JUMP = 0.03  # of the command's range
STEADY_COMMAND = 0.2  # of the jump
FEWEST_ROWS = 8
MOST_STEPS = 200
LEAST_RESPONSE = 6.0  # times the noise
SETTLED_CONSTANTS = 3.0
FITTED_CONSTANTS = 8.0  # later, the speed only creeps with the supply and the motor's warmth
STOPPED = 0.02  # of the higher speed
PAUSE_INTERVALS = 5.0


@dataclass(frozen=True)
class Step:
    SERIES: ClassVar = ("time_s", "speed", "fitted", "used")

    before: float
    after: float
    time_constant_s: float
    dead_time_s: float
    time_s: FloatArray  # since the command's change
    speed: FloatArray
    fitted: FloatArray
    used: BoolArray
    jacobian: FloatArray  # of the used rows

    @property
    def is_up(self) -> bool:
        return self.after > self.before

    @property
    def touches_rest(self) -> bool:
        return min(self.before, self.after) < STOPPED * max(self.before, self.after)

    @property
    def interval_s(self) -> float:
        return float(np.median(np.diff(self.time_s)))

    @property
    def has_pause(self) -> bool:
        is_during = (self.time_s[1:] > 0) & (self.time_s[:-1] < self.dead_time_s + 2 * self.time_constant_s)
        longest_s = np.diff(self.time_s)[is_during].max(initial=0)
        return bool(longest_s > max(PAUSE_INTERVALS * self.interval_s, self.time_constant_s))

    @property
    def miss(self) -> float:
        residual = (self.speed - self.fitted)[self.used]
        return float(np.sqrt(np.mean(residual**2)) / abs(self.after - self.before))

    def half_widths(self) -> FloatArray:
        """Of the time constant's logarithm, and of the dead time."""
        return half_widths(self.jacobian, (self.speed - self.fitted)[self.used], np.eye(4)[2:])


def fit_steps(time_s: FloatArray, command: FloatArray, speed: FloatArray) -> tuple[list[Step], list[str]]:
    """The steps that could be fitted, and for each of the others the cause."""
    is_commanded, has_speed = np.isfinite(command), np.isfinite(speed)
    command_s, command = time_s[is_commanded], command[is_commanded]
    time_s, speed = time_s[has_speed], speed[has_speed]
    if len(command) < 2:
        return [], []
    jumps = np.flatnonzero(np.abs(np.diff(command)) > SMALLEST_JUMP * np.ptp(command)) + 1
    levels = np.split(command, jumps)
    edges_s = np.concatenate([[-np.inf], command_s[jumps], [np.inf]])
    rows = np.searchsorted(time_s, edges_s)
    steps, declined = [], []
    for index, jump in enumerate(jumps):
        start, middle, end = rows[index : index + 3]
        size, earlier = command[jump] - command[jump - 1], levels[index][len(levels[index]) // 2 :]
        is_held = max(np.ptp(earlier), np.ptp(levels[index + 1])) <= STEADY_COMMAND * abs(size)
        if not is_held or middle - start < FEWEST_ROWS // 2 or end - middle < FEWEST_ROWS:
            continue  # part of a ramp, or a glitch
        if len(steps) == MOST_STEPS:
            declined.append(f"after the first {MOST_STEPS}")
            continue
        held_s = edges_s[index + 1] - edges_s[index]
        start = (start + middle) // 2
        step = _fit_step(time_s[start:end] - edges_s[index + 1], speed[start:end], held_s)
        if isinstance(step, str):
            declined.append(step)
        elif step.is_up != (size > 0):
            declined.append("where the speed went against the command")
        else:
            steps.append(step)
    return steps, declined


def _response(guess: FloatArray, time_s: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The speed, and its Jacobian in the two levels, the time constant's logarithm and the dead time."""
    before, after, log_constant, dead_time_s = guess
    elapsed = np.maximum(time_s - dead_time_s, 0) / np.exp(log_constant)
    left = np.exp(-elapsed)
    slope = (before - after) * left
    by_delay = slope * (elapsed > 0) / np.exp(log_constant)
    return after + slope, np.column_stack([left, 1 - left, slope * elapsed, by_delay])


def _fit_step(time_s: FloatArray, speed: FloatArray, held_before_s: float) -> Step | str:
    is_early, hold_s = time_s < 0, time_s[-1]
    late = speed[time_s >= 0.7 * hold_s]
    before, after = float(np.median(speed[is_early])), float(np.median(late))
    noise = max(spread(late - after), spread(speed[is_early] - before))
    if abs(after - before) <= LEAST_RESPONSE * noise:
        return "with too little change in speed, or too short a hold to show one"

    # A first-order lag is 25% and 75% done at 0.29 and 1.39 time constants.
    progress = (median_filter(speed, 5, mode="nearest") - before)[~is_early] / (after - before)
    quarter_s, most_s = (time_s[~is_early][np.argmax(progress >= share)] for share in (0.25, 0.75))
    interval_s = float(np.median(np.diff(time_s)))
    constant_s = max((most_s - quarter_s) / 1.1, interval_s)
    reach_s = max(most_s + FITTED_CONSTANTS * constant_s, time_s[~is_early][FEWEST_ROWS - 1])
    is_near = (time_s <= reach_s) & (time_s >= min(-reach_s / 2, time_s[is_early][-2]))
    time_s, speed = time_s[is_near], speed[is_near]

    size = abs(after - before)
    guess = np.array([before, after, np.log(constant_s), max(quarter_s - 0.5 * constant_s, 0.1 * interval_s)])
    # The command may have changed at any time since the row before the one that shows it.
    bounds = (
        [-np.inf, -np.inf, np.log(interval_s / 20), -2 * interval_s],
        [np.inf, np.inf, np.log(10 * hold_s), hold_s],
    )
    used = np.ones(len(speed), bool)
    for loss in ("cauchy", "linear"):
        guess = least_squares(
            lambda trial, rows=used: (_response(trial, time_s[rows])[0] - speed[rows]) / size,
            np.clip(guess, *bounds),
            lambda trial, rows=used: _response(trial, time_s[rows])[1] / size,  # type: ignore[arg-type]
            bounds,
            x_scale=np.array([size, size, 1, constant_s]),  # type: ignore[arg-type]
            loss=loss,
            f_scale=max(3 * noise / size, 0.05),
        ).x
        if loss == "cauchy":
            used = ~_spikes(speed - _response(guess, time_s)[0], size)
    constant_s, dead_time_s = float(np.exp(guess[2])), float(guess[3])
    if min(hold_s, held_before_s / 2) < dead_time_s + SETTLED_CONSTANTS * constant_s:
        return "with too short a hold for the speed to settle"
    fitted, jacobian = _response(guess, time_s)
    if np.sum(used & (jacobian[:, 0] < 0.99) & (jacobian[:, 0] > 0.05)) < 2:
        return "with fewer than two samples during the change"
    return Step(guess[0], guess[1], constant_s, dead_time_s, time_s, speed, fitted, used, jacobian[used])


def _spikes(residual: FloatArray, size: float) -> BoolArray:
    """Wild points that stand alone. A run of large residuals is the model's fault, and must show."""
    return ~in_bulk(residual, 100 * size, 4) & ~in_bulk(
        residual - median_filter(residual, 5, mode="mirror"), 100 * size, 4
    )
