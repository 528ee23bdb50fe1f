"""A weak rotor, or a load, from how the rotors share the work and from steps in that.

A weak rotor alone works harder, which shows in thrust, roll, pitch and yaw alike. A load never shows in yaw.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray, intact
from ...models.core.signals import MOTOR_ORDER
from ...models.quadrotor.flight_log import FlightLog
from ...models.quadrotor.parameters import MIXER, Dynamics
from ...models.quadrotor.vehicle_file import Vehicle
from .effort import Effort, efforts_of
from .findings import SLOWEST_JUDGED_HZ, Finding, figure, mass_in_words
from .steps import Step, find_steps

WEAK_LOSS = 0.055  # about midway between sound rotors and one that is 10% weak
NOTABLE_LOAD = 0.045  # of the mass
NOTABLE_OFFSET = 0.04  # of the lever arm
NOTABLE_TWIST = 0.08  # of the thrust, as yaw effort
LEAST_PART = 0.35  # of an even share, which each axis must show of a weak rotor
SURE = 5.0  # standard errors. Every moment of a flight is tried, so 3 would not do.
PATTERN_SLACK = 0.15  # of a step's size: the thrust curve is known only roughly

# In standard deviations of the flight's own one-second means. Wind moves the balance most.
ABOVE_WANDER = {"weak_rotor": 1.7, "load_change": 1.7, "off_centre_load": 3.0}

MARGIN_S, FEWEST_MARGIN_BLOCKS = 1.2, 10
LEVEL_S = 15.0
SHORTEST_SPELL_S = 2.5  # between two changes
SEARCHED_BLOCKS = 300  # at a time, as wind and battery change over longer
SHORTEST_TRIM_S = 1.0
HOP_S = 5.0  # beside a longer flight, anything shorter is a bounce, or part of a landing
HEALED = 0.25  # of the step in yaw
CHECK_ROTOR = "Check its propeller, its motor and its mount."
SIDES = ("front", "front left", "left", "rear left", "rear", "rear right", "right", "front right")


def balance_findings(log: FlightLog, model: Dynamics, vehicle: Vehicle | None) -> list[Finding]:
    """`model` is one rough vehicle. The vehicle file gives the balance that is normal, and the scales."""
    from_start, changes = {}, []
    efforts = efforts_of(log, model)
    efforts = [each for each in efforts if np.ptp(each.time_s) >= HOP_S] or efforts
    for effort in efforts:
        found = _changes(effort, vehicle) if log.slowest_rate_hz >= SLOWEST_JUDGED_HZ else []
        since = f"in the flight from {effort.time_s[0]:.0f} s" if efforts[1:] else "from take-off on"
        until_s = min((each.details["time_s"] for each in found), default=np.inf)
        for each in _trim(effort, until_s, since, vehicle):
            from_start.setdefault((each.kind, each.details.get("rotor")), each)
        changes += found
    return [*from_start.values(), *changes]


def _trim(effort: Effort, until_s: float, since: str, vehicle: Vehicle | None) -> Iterator[Finding]:
    """What is uneven from take-off on."""
    rows = intact(effort.surplus) & (effort.time_s < until_s)
    if rows.sum() * effort.block_s < SHORTEST_TRIM_S:
        return
    # Turning takes torque too, but only for a moment: over seconds it averages out.
    shares = (effort.thrusts[rows] - effort.needed[rows, 1:] @ MIXER[1:] / 4).mean(axis=0)
    if not (shares > 0).all():
        return
    normal = vehicle.parameters().dynamics().hover_speeds()[0] ** 2 if vehicle else np.ones(4)
    excess = np.log(shares / normal)
    roll, pitch, yaw = MIXER[1:] @ excess / 4
    rotor = int(excess.argmax())
    others = np.delete(excess, rotor)
    loss = float(-np.expm1(others.mean() - excess[rotor]))
    parts = MIXER[1:, rotor] * (roll, pitch, yaw)
    on_every_axis = parts[2] > LEAST_PART * parts[:2].mean() and parts.min() > LEAST_PART * parts.mean() / 2
    when = {"time_s": None, "flight_start_s": float(effort.time_s[0])}
    if loss > WEAK_LOSS and on_every_axis:
        yield Finding(
            "weak_rotor",
            f"The {MOTOR_ORDER[rotor]} rotor is {loss:.0%} weaker than the others, {since}. {CHECK_ROTOR}",
            {"rotor": MOTOR_ORDER[rotor], "loss": loss} | when,
        )
        return
    if np.hypot(roll, pitch) > NOTABLE_OFFSET:
        words, details = _offset(roll, pitch, vehicle)
        yield Finding(
            "off_centre_load",
            f"Its centre of mass sits {words}, {since}. A steady wind, or steady flight one way, "
            "looks the same.",
            details | when,
        )
    if abs(yaw) > NOTABLE_TWIST:
        pair = " and ".join(name for name, sign in zip(MOTOR_ORDER, MIXER[3], strict=True) if sign * yaw > 0)
        yield Finding(
            "yaw_imbalance",
            f"The {pair} rotors work {np.expm1(2 * abs(yaw)):.0%} harder than the other two, to hold the "
            "heading. Look for a twisted arm, a tilted motor or unlike propellers.",
            {"excess": float(np.expm1(2 * abs(yaw)))} | when,
        )


def _offset(roll: float, pitch: float, vehicle: Vehicle | None) -> tuple[str, dict]:
    """Roll and pitch effort, over the thrust, are the centre of mass's offset over the lever arm."""
    in_arms = np.array([-pitch, roll]) / np.sqrt(2)
    side, size = SIDES[round(np.arctan2(roll, -pitch) / (np.pi / 4)) % 8], float(np.hypot(*in_arms))
    far = f"{figure(1000 * size * vehicle.arm_length_m)} mm" if vehicle else f"{size:.0%} of an arm"
    offset_m = (in_arms * vehicle.arm_length_m).tolist() if vehicle else None
    return f"{far} towards the {side}", {"towards": side, "offset_arms": size, "offset_m": offset_m}


class _Change(NamedTuple):
    finding: Finding
    row: int
    pattern: FloatArray  # weights on the channels, under which the step has a size of 1


def _changes(effort: Effort, vehicle: Vehicle | None) -> list[Finding]:
    count, surplus, changes = len(effort.time_s), effort.surplus, []
    margin = max(round(MARGIN_S / effort.block_s), FEWEST_MARGIN_BLOCKS)
    # Searches overlap, and each answers for the rows that lie nearest to its middle.
    searches = 1 + max(-(-(count - SEARCHED_BLOCKS) * 3 // (2 * SEARCHED_BLOCKS)), 0)
    starts = np.linspace(0, max(count - SEARCHED_BLOCKS, 0), searches).astype(int)
    for start in starts:
        rows = slice(start, start + SEARCHED_BLOCKS)
        for step in find_steps(surplus[rows], effort.causes[rows], margin):
            row = start + step.row
            if starts[np.abs(starts + SEARCHED_BLOCKS / 2 - row).argmin()] == start:
                before = surplus[:row][intact(surplus[:row])][-4 * margin :].mean(axis=0)
                thrusts = (before + np.eye(4)[0]) @ MIXER / 4
                for finding, signs in _explained(step, thrusts, float(effort.time_s[row]), vehicle):
                    along = signs / step.error**2
                    changes.append(_Change(finding, row, along / (along @ step.size)))
    while changes and min(lasting := [_lasting(each, changes, effort) for each in changes]) < 1:
        del changes[int(np.argmin(lasting))]
    return [each.finding for each in changes]


def _lasting(change: _Change, changes: list[_Change], effort: Effort) -> float:
    """At least 1 if plain levels bear a step out. Outdoors, manoeuvres make sharp steps that soon pass."""
    level, edges = effort.surplus @ change.pattern, [0, *(each.row for each in changes), len(effort.time_s)]
    parts = [part[np.isfinite(part)] for part in np.split(level, edges[1:-1])]
    index, reach = edges.index(change.row), round(LEVEL_S / effort.block_s)
    before, after = parts[index - 1][-reach:], parts[index][:reach]
    between_changes = parts[1:-1][max(index - 2, 0) : index]
    if any(len(part) * effort.block_s < SHORTEST_SPELL_S for part in between_changes):
        return 0.0
    if change.finding.kind == "weak_rotor" and _was_wind(change, effort, edges[index - 1], edges[index + 1]):
        return 0.0
    second = np.full(max(round(1 / effort.block_s), 1), 1.0)
    about_levels = np.concatenate([part - part.mean() for part in parts if len(part)])
    wander = np.convolve(about_levels, second / len(second), "valid").std()
    return float(np.median(after) - np.median(before)) / max(0.5, ABOVE_WANDER[change.finding.kind] * wander)


def _was_wind(change: _Change, effort: Effort, first: int, end: int) -> bool:
    """Whether roll or pitch soon went against this rotor, and yaw later went back to its old level."""
    torques = effort.surplus[:, 1:] * MIXER[1:, MOTOR_ORDER.index(change.finding.details["rotor"])]
    before, after = (part[intact(part)] for part in (torques[first : change.row], torques[change.row : end]))
    reach = round(LEVEL_S / effort.block_s)
    if len(after[reach:]) * effort.block_s < HOP_S:
        return False
    old, soon, later = (np.median(part, axis=0) for part in (before[-reach:], after[:reach], after[reach:]))
    return bool((soon < old)[:2].any() and (later - old)[2] < HEALED * (soon - old)[2])


def _explained(
    step: Step, thrusts: FloatArray, time_s: float, vehicle: Vehicle | None
) -> Iterator[tuple[Finding, FloatArray]]:
    """What a step was, if anything, and its pattern by channel. `thrusts` held a hover before it."""
    # In relative terms, a rotor that was weak all along does not pass for a new fault.
    size = MIXER @ (step.size @ MIXER / 4 / thrusts.clip(0.05)) / 4
    weights = 1 / (step.error**2 + (PATTERN_SLACK * np.abs(size).max()) ** 2)
    gains = (weights * size) @ MIXER / weights.sum()
    misfits = weights @ (size[:, None] - MIXER * gains) ** 2
    rotor, overall = int(misfits.argmin()), step.size / thrusts.sum()
    heavier, tilt = float(overall[0]), size * (0, 1, 1, 0)
    loss = float(1 - 1 / max(1 + 4 * gains[rotor], 0.1))

    def sure(pattern: FloatArray) -> bool:
        along = pattern / step.error**2
        return bool(abs(along @ step.size) > SURE * np.sqrt(along @ pattern))

    words, offset = _offset(size[1] / (1 + heavier), size[2] / (1 + heavier), vehicle)
    moved = np.linalg.norm(tilt) > NOTABLE_OFFSET / 2 and sure(tilt)
    # A load has three numbers to fit with, and a rotor one.
    if misfits[rotor] < weights[3] * size[3] ** 2 + 4 and loss > WEAK_LOSS and sure(MIXER[:, rotor]):
        said = (
            f"The {MOTOR_ORDER[rotor]} rotor lost {loss:.0%} of its thrust at {time_s:.1f} s. {CHECK_ROTOR}"
        )
        details = {"rotor": MOTOR_ORDER[rotor], "loss": loss, "time_s": time_s}
        yield Finding("weak_rotor", said, details), MIXER[:, rotor]
    elif abs(heavier) > NOTABLE_LOAD and sure(np.eye(4)[0]):
        added_kg = heavier * vehicle.mass_kg if vehicle else None
        said = (
            f"At {time_s:.1f} s it became {abs(heavier):.0%} {'heavier' if heavier > 0 else 'lighter'}"
            + (f" ({mass_in_words(abs(added_kg))})" if added_kg else "")
            + (
                f", and its centre of mass moved {words}."
                if moved
                else f", or all four rotors {'lost' if heavier > 0 else 'gained'} as much at once."
            )
        )
        details = {"time_s": time_s, "mass_change": heavier, "mass_change_kg": added_kg}
        yield Finding("load_change", said, details | (offset if moved else {})), np.eye(4)[0]
    elif moved and np.linalg.norm(tilt) > NOTABLE_OFFSET:
        said = f"At {time_s:.1f} s its centre of mass moved {words}, or a steady wind began."
        yield Finding("off_centre_load", said, {"time_s": time_s} | offset), tilt
