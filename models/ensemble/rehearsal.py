"""Flying a trial on an ensemble before it is flown for real."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.events import Event, link_impairment
from ..core.progress import Progress, quietly
from ..core.references import REFERENCE_RATE_HZ, Reference
from ..quadrotor.events import under_events
from ..quadrotor.parameters import Parameters
from ..quadrotor.settings import OuterGains
from ..quadrotor.simulator import Change
from .flying_models import FlyingModels
from .linked_flight import LinkChange, fly_linked

MOST_POINTS = 400
SATURATED_COMMAND = 0.99
NO_GO_CHANCE = 0.2  # at 0.1, the flight study stops over a tenth of the trials that would have stayed inside
EXTRAPOLATED_S = 0.05  # the live outer loop carries a late position forward by up to this


@dataclass(frozen=True, eq=False)
class Rehearsed:
    """Curves are kept at `ticks` only. The extremes and totals are over every tick."""

    ticks: IntArray
    error: FloatArray  # (member, tick, axis): position less the reference
    saturated: FloatArray  # (member, tick): whether a motor is at full command
    lowest: FloatArray  # (member, axis)
    highest: FloatArray
    lowest_ahead: FloatArray  # of where the velocity leads in the look-ahead time
    highest_ahead: FloatArray
    rmse_m: FloatArray  # (member,)
    peak_error_m: FloatArray
    saturated_share: FloatArray


def rehearse_on(
    models: FlyingModels,
    vehicles: Parameters,
    gains: OuterGains,
    reference: Reference,
    events: Sequence[Event] = (),
    *,
    followed: Sequence[Reference] = (),
    look_ahead_s: float = 0.0,
    most_points: int = MOST_POINTS,
    seed: int = 0,
    progress: Progress = quietly,
) -> Rehearsed:
    """`vehicles` are the members with their masses. They aim at `followed`, if that is not the reference."""
    changes = _changes(events, vehicles, models)
    aims = [_seen_late(each, changes) for each in followed or [reference]]
    count = len(reference.heading)
    kept = np.arange(0, count, -(-count // most_points))
    errors, saturations, extremes, totals = [], [], [], np.zeros((2, len(models)))
    for ticks, flown in fly_linked(
        models, gains, aims, ("position", "velocity", "motor_command"), changes, seed
    ):
        position = flown["position"]
        error = position - reference.position[ticks, :, None].astype(np.float32)
        saturated = flown["motor_command"].max(axis=1) >= SATURATED_COMMAND
        squared = (error**2).sum(axis=1)
        totals += squared.sum(axis=0), saturated.sum(axis=0)
        ahead = position + np.float32(look_ahead_s) * flown["velocity"]
        extremes.append(np.hstack([-position, position, -ahead, ahead, squared[:, None]]).max(axis=0))
        wanted = kept[(kept >= ticks.start) & (kept < ticks.stop)] - ticks.start
        errors.append(error[wanted])
        saturations.append(saturated[wanted])
        progress("Rehearsing", ticks.stop / count)
    most = np.max(extremes, axis=0).T.astype(np.float64)
    return Rehearsed(
        kept,
        np.concatenate(errors).transpose(2, 0, 1),
        np.concatenate(saturations).T,
        -most[:, 0:3],
        most[:, 3:6],
        -most[:, 6:9],
        most[:, 9:12],
        np.sqrt(totals[0] / count),
        np.sqrt(most[:, 12]),
        totals[1] / count,
    )


def clearance_m(
    lowest: FloatArray, highest: FloatArray, low_sides: FloatArray, high_sides: FloatArray
) -> FloatArray:
    """How near paths with these extremes come to the sides of a box. Negative if they leave it."""
    return np.minimum(lowest - low_sides, high_sides - highest).min(axis=-1)


def trailing(reference: Reference, lag_s: float, fastest_m_s: float) -> Reference:
    """The path of an autopilot without feed-forward, which asks for speed in proportion to its error.

    The link makes up for that by aiming ahead, so it trails only where the path bends or jumps.
    """
    if not lag_s:
        return reference
    position, velocity = reference.position + lag_s * reference.velocity, np.zeros_like(reference.velocity)
    for tick in range(1, len(position)):
        velocity[tick] = ((position[tick] - position[tick - 1]) / lag_s).clip(-fastest_m_s, fastest_m_s)
        position[tick] = position[tick - 1] + velocity[tick] / REFERENCE_RATE_HZ
    still = np.zeros_like(velocity)
    return replace(reference, position=position, velocity=velocity, acceleration=still, jerk=still)


def _changes(
    events: Sequence[Event], vehicles: Parameters, models: FlyingModels
) -> list[Change | LinkChange]:
    spans = [
        (each.at_s, each.at_s + (each.duration_s or np.inf), each) for each in events if each.kind != "note"
    ]
    changes: list[Change | LinkChange] = []
    for time_s in sorted({edge for start, end, _ in spans for edge in (start, end)} - {np.inf}):
        active = [each for start, end, each in spans if start <= time_s < end]
        changed, air = under_events(vehicles, models.air, active)
        changes += [Change(time_s, changed.dynamics(), air), LinkChange(time_s, *link_impairment(active))]
    return changes


def _seen_late(reference: Reference, changes: Sequence[Change | LinkChange]) -> Reference:
    """A `LinkedFleet` delays commands by the whole round trip, though the reference makes only half of it."""
    ticks = np.arange(len(reference.heading))
    early = np.zeros(len(ticks))
    for change in changes:
        if isinstance(change, LinkChange):
            early[ticks >= change.time_s * REFERENCE_RATE_HZ] = change.delay_s

    def ahead_by(seconds: FloatArray) -> Reference:
        return reference[(ticks + np.round(seconds * REFERENCE_RATE_HZ).astype(int)).clip(0, ticks[-1])]

    return replace(ahead_by(early), position=ahead_by(np.maximum(early - EXTRAPOLATED_S, 0)).position)
