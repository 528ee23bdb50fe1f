"""Between the tuner's advice and the control loop: gains move smoothly, and go back if tracking suffers."""

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...core.rotations import world_from_body
from ...quadrotor.settings import OuterGains
from .search import logarithms, within_bounds
from .tuner import TRUSTED, Advice, Verdict

DOUBLING_S = 0.8  # no gain doubles or halves more quickly
FALLING_BACK_DOUBLING_S = 0.3
ADVICE_LASTS_S = 1.0
WATCH_S = 1.5  # the memory of the real errors
EXPECTATION_KEPT = 0.9  # from one advice to the next
WORSE_FACTOR = 1.5
MEASURES = ("position error", "heading error", "rate error")
NEVER_WORSE = np.array([0.04, 0.15, 0.5])  # m, rad and rad/s: too small to tell from noise


def tracking_errors(
    position_error: FloatArray, attitude: FloatArray, heading_rad: float | FloatArray, rate_error: FloatArray
) -> FloatArray:
    """The sizes of `MEASURES`, along the last axis."""
    nose = world_from_body(attitude, np.array([1.0, 0.0, 0.0]))
    turned_rad = (np.arctan2(nose[..., 1], nose[..., 0]) - heading_rad + np.pi) % (2 * np.pi) - np.pi
    sizes = [np.linalg.norm(position_error, axis=-1), np.abs(turned_rad), np.linalg.norm(rate_error, axis=-1)]
    return np.stack(sizes, axis=-1)


class Governor:
    """For any number of vehicles at once, each from its row of `first`.

    Errors rise and fall with the reference, so "worse" is judged against what the first gains would give
    there: the most that they really gave, or that the ensemble expects. So a vehicle is never sent back to
    gains that are expected to lose it. Falling back lasts for the flight.
    """

    def __init__(self, first: OuterGains) -> None:
        self._first = self._present = self._goal = logarithms(first)
        vehicles = len(self._first)
        self.worsened = np.zeros((vehicles, len(MEASURES)), bool)  # what made each fall back
        self._expires_s = np.full(vehicles, -np.inf)
        self._mean_squares, self._before, self._expected = np.zeros((3, vehicles, len(MEASURES)))

    @property
    def gains(self) -> FloatArray:
        """As rows of `OuterGains.matrix`."""
        return np.exp(self._present)

    @property
    def fallen_back(self) -> BoolArray:
        return self.worsened.sum(axis=1) > 0

    def advised(self, now_s: float) -> BoolArray:
        return now_s <= self._expires_s

    def hold(self) -> None:
        """Stop the gains where they are, until the next advice."""
        self._expires_s[:] = -np.inf

    def take(self, advice: Advice, asked_s: float) -> None:
        """Advice that cannot be trusted stops the gains where they are."""
        sound = np.array([each in TRUSTED for each in advice.verdicts]) & (advice.gains > 0).all(axis=1)
        sound = np.broadcast_to(sound & ~np.isnan(advice.expected).any(axis=1), self._expires_s.shape)
        self._expires_s = np.where(sound, asked_s + ADVICE_LASTS_S, -np.inf)
        goal = np.log(np.where(sound[:, None], advice.gains, 1.0))
        # The trial's own gains may lie outside the bounds, and may stay there.
        goal = np.where(np.isclose(goal, self._first), self._first, within_bounds(goal))
        self._goal = np.where(sound[:, None], goal, self._goal)
        # Advice looks ahead and the watch looks back, so an expectation fades and does not vanish.
        informed = np.array([each in (*TRUSTED, Verdict.DIVERGES) for each in advice.verdicts])[:, None]
        fresh = np.maximum(advice.expected, EXPECTATION_KEPT * self._expected)
        self._expected = np.where(informed & np.isfinite(fresh), fresh, self._expected)

    def step(self, now_s: float, step_s: float, errors: FloatArray) -> None:
        """Given the present `tracking_errors`. One that is not known counts as unchanged."""
        squares = np.where(np.isnan(errors), self._mean_squares, errors**2)
        self._mean_squares = self._mean_squares + (squares - self._mean_squares) * min(step_s / WATCH_S, 1.0)
        recent = np.sqrt(self._mean_squares)
        untouched = (self._present == self._first).all(axis=1, keepdims=True)
        self._before = np.where(untouched, np.maximum(self._before, recent), self._before)
        limit = np.maximum(WORSE_FACTOR * np.maximum(self._before, self._expected), NEVER_WORSE)
        self.worsened |= (recent > limit) & ~self.fallen_back[:, None]

        fallen_back = self.fallen_back[:, None]
        goal = np.where(
            fallen_back, self._first, np.where(self.advised(now_s)[:, None], self._goal, self._present)
        )
        reach = np.log(2) * step_s / np.where(fallen_back, FALLING_BACK_DOUBLING_S, DOUBLING_S)
        # All gains arrive together, so that they pass only through sets that lie between two sound ones.
        furthest = np.abs(goal - self._present).max(axis=1, keepdims=True)
        moved = self._present + (goal - self._present) * reach / np.maximum(furthest, reach)
        self._present = np.where(furthest <= reach, goal, moved)
