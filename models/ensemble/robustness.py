"""An ensemble in hover under forces that it does not expect: steps, and random ones."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..core.compiled import spread
from ..core.references import HOVER_HEIGHT_M, REFERENCE_RATE_HZ, hover
from ..quadrotor.parameters import Dynamics
from ..quadrotor.settings import OuterGains
from ..quadrotor.simulator import Change, groups_of
from .flying_models import FlyingModels
from .linked_flight import fly_linked
from .sharing import Share, in_one_part

REDRAWN_S = 0.25  # a random force holds for this long
UNSETTLED_TRIM = 0.5  # in the flight study, vertical bands cover 0.87 with none and 0.97 with all
WORTH_SPLITTING = 256  # members; with fewer, a step's time goes to Python, which cores cannot share
KEPT_EVERY_TICKS = 5
KEPT_S = KEPT_EVERY_TICKS / REFERENCE_RATE_HZ


@dataclass(frozen=True, eq=False)
class Pushes:
    """Forces per mass in the world frame, as (stretch, member, axis). Each stretch lasts `REDRAWN_S`."""

    values: FloatArray

    @classmethod
    def steady(cls, push_m_s2: FloatArray, duration_s: float) -> "Pushes":
        return cls(np.repeat(push_m_s2[None], round(duration_s / REDRAWN_S), axis=0))

    @classmethod
    def gaussian(cls, sigma_m_s2: FloatArray, duration_s: float, rng: np.random.Generator) -> "Pushes":
        """On each axis, with a standard deviation for each member."""
        return cls(sigma_m_s2[:, None] * rng.normal(size=(round(duration_s / REDRAWN_S), len(sigma_m_s2), 3)))

    @property
    def duration_s(self) -> float:
        return len(self.values) * REDRAWN_S


def with_settled_trim(members: Dynamics) -> Dynamics:
    """With their hover commands drawn together, for starting from the real flight's adapter state.

    That adapter has nearly settled on the real trim, whatever it is. A member with another trim must first be
    learned anew, and widens the band by a transient that the real vehicle does not have.
    """
    commands = members.hover_commands()
    centre = np.median(commands, axis=0)
    return members.trimmed(centre + UNSETTLED_TRIM * (commands - centre))


def pushed(
    models: FlyingModels, gains: OuterGains, pushes: Pushes, seed: int, share: Share = in_one_part
) -> FloatArray:
    """Each member's position less the hover point, as (member, time, axis), every `KEPT_S` from the start."""

    def fly_group(group: slice) -> FloatArray:
        some = models[group]
        changes = [
            Change(index * REDRAWN_S, air=some.air.replace(push=some.air.push + push[group]))
            for index, push in enumerate(pushes.values)
        ]
        flown = fly_linked(
            some,
            gains,
            [hover(pushes.duration_s)],
            ["position"],
            changes,
            seed,
            first_member=group.start,
            same_start=True,
        )
        return np.concatenate([each["position"][::KEPT_EVERY_TICKS] for _, each in flown])

    def fly_part(part: slice) -> FloatArray:
        size = part.stop - part.start
        groups = groups_of(size) if size > WORTH_SPLITTING else [slice(0, size)]
        moved = [slice(part.start + group.start, part.start + group.stop) for group in groups]
        return np.concatenate(spread(fly_group, moved), axis=2)

    position = np.concatenate(share(fly_part, len(models)), axis=2)
    return position.transpose(2, 0, 1) - (0.0, 0.0, HOVER_HEIGHT_M)


def largest_inside(pushes_m_s2: FloatArray, peak_errors_m: FloatArray, tolerance_m: float) -> FloatArray:
    """For each member, the push at which its peak error first reaches the tolerance.

    `pushes_m_s2` rises from 0, and `peak_errors_m` is (push, member). Between two pushes the error
    grows in a straight line. One that never leaves gets the largest push that was tried.
    """
    worst = np.maximum.accumulate(peak_errors_m, axis=0)
    return np.array([np.interp(tolerance_m, each, pushes_m_s2) for each in worst.T])
