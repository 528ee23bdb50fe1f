"""A motor's spin-up and spin-down time constants and dead times, from steps of its command."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ..result import Calibration, Residuals, Value
from .findings import Findings, around
from .intervals import mean_and_half_width
from .outliers import without_strays
from .steps import Step, fit_steps

METHOD = "a first-order lag after a dead time, fitted to each step"
LONGEST_MODEL_DELAY_S = 0.014
POOR_MISS = 0.05  # RMS, of the step
UNLIKE_STEPS = 2.0
FEWEST_TO_COMPARE = 3


def fit_lag(
    time_s: FloatArray,
    command: FloatArray,
    speed: FloatArray,
    *,
    speed_label: str = "speed",
    source: str = "arrays",
) -> Calibration:
    """Times rise. The command and the speed may have any scale, and NaN where a reading is missing."""
    steps, declined = fit_steps(time_s, command, speed)
    causes = "; ".join(f"{count} {cause}" for cause, count in Counter(declined).items())
    if not steps:
        raise InputError(
            f"no step of its command can be fitted ({causes or 'it never jumps and then holds'}). "
            "Step between two running speeds, hold each for a second, and log at 100 Hz or more."
        )
    found = Findings(notes=[f"Steps left out: {causes}."] * bool(declined))
    constants, delays = [], []
    for is_up, name in ((True, "spin-up"), (False, "spin-down")):
        if chosen := _best(found, name, [step for step in steps if step.is_up == is_up]):
            constant, delay = _add_direction(found, name, chosen, speed_label)
            constants.append(constant)
            delays.append(delay)
        else:
            found.warnings.append(f"There is no {name} step, so the time constant is for one direction only.")
    # The vehicle model has one lag for both directions.
    found.values.append(_mean_of("motor_time_constant_s", "Motor time constant", constants))
    delay = _mean_of("motor_delay_s", "Motor delay", delays)
    if delay.value <= LONGEST_MODEL_DELAY_S:
        found.values.append(delay)
    else:
        found.notes.append(
            f"motor_delay_s is not set: a dead time of {delay.value * 1000:.0f} ms is beyond the vehicle "
            f"model's {LONGEST_MODEL_DELAY_S * 1000:.0f} ms, and is usually the stand's own."
        )
    return found.calibration("lag", METHOD, source)


def _best(found: Findings, name: str, steps: list[Step]) -> list[Step]:
    """Steps with a flaw only count where there are no others."""
    flaws = (
        (
            lambda step: step.touches_rest,
            "from or to a standstill",
            "An ESC starts and stops a motor differently from how it runs one.",
        ),
        (
            lambda step: step.has_pause,
            "during a pause in the log",
            "A logger that stalls and then catches up makes a motor look faster than it is.",
        ),
    )
    for has_flaw, flaw, why in flaws:
        sound = [step for step in steps if not has_flaw(step)]
        if steps and not sound:
            found.warnings.append(f"Every {name} step is {flaw}. {why}")
        elif len(sound) < len(steps):
            found.notes.append(f"{len(steps) - len(sound)} {name} step(s) {flaw} are left out.")
        steps = sound or steps
    return steps


def _add_direction(found: Findings, name: str, steps: list[Step], speed_label: str) -> tuple[Value, Value]:
    logs = np.log([step.time_constant_s for step in steps])
    if logs.max() - logs.min() > np.log(UNLIKE_STEPS):
        found.warnings.append(
            f"The {name} steps disagree, from {np.exp(logs.min()) * 1000:.3g} to "
            f"{np.exp(logs.max()) * 1000:.3g} ms, so one time constant describes this motor badly."
        )
    is_usual = without_strays(logs, least_deviation=0.02)
    steps = [step for step, usual in zip(steps, is_usual, strict=True) if usual]
    halves = np.array([step.half_widths() for step in steps]) if len(steps) < FEWEST_TO_COMPARE else None
    centre, half = _pooled(logs[is_usual], None if halves is None else halves[:, 0])
    delay_s, delay_half_s = _pooled(
        np.array([step.dead_time_s for step in steps]), None if halves is None else halves[:, 1]
    )
    key, title = name.replace("-", "_"), name.capitalize()
    bounds = np.exp(centre + np.array([0, -1, 1]) * min(half, 5)).tolist()
    constant = Value(f"{key}_time_constant_s", f"{title} time constant", "s", *bounds)
    delay = around(f"{key}_dead_time_s", f"{title} dead time", "s", delay_s, delay_half_s)
    found.values += [constant, delay]
    found.details[f"{key}_steps"] = len(steps)

    points = (np.concatenate([getattr(step, part) for step in steps]) for part in Step.SERIES)
    found.residuals.append(Residuals(f"{title} steps", "time after the step, s", speed_label, *points))
    if (miss := np.median([step.miss for step in steps])) > POOR_MISS:
        found.warnings.append(
            f"A first-order lag fits the {name} badly: it misses by {miss:.1%} of the step, RMS. "
            "Use steps that stand clear of the noise, but not so large that the current limit shapes them."
        )
    if constant.value < (interval_s := np.median([step.interval_s for step in steps])):
        found.warnings.append(
            f"The {name} is faster than the log, with a sample every {interval_s * 1000:.3g} ms. Log faster."
        )
    return constant, delay


def _pooled(values: FloatArray, own_halves: FloatArray | None) -> tuple[float, float]:
    """The scatter between steps gives the interval. One or two steps only have their own fits."""
    if own_halves is None:
        return mean_and_half_width(values)
    return float(values.mean()), float(max(np.linalg.norm(own_halves) / len(values), np.ptp(values) / 2))


def _mean_of(key: str, title: str, parts: Sequence[Value]) -> Value:
    mean = max(float(np.mean([each.value for each in parts])), 0.0)
    below, above = (
        float(np.linalg.norm([getattr(each, end) - each.value for each in parts])) / len(parts)
        for end in ("low", "high")
    )
    return Value(key, title, "s", mean, max(mean - below, 0.0), mean + above)
