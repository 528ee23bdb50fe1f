"""Keeping simulated time to the clock, and noting where a plant and its autopilot lose step."""

import math
from collections import Counter

from ...models.core.clock import Clock

LONGEST_CATCH_UP_S = 1.0


class Slips:
    """How often each kind has happened: in all, and since it was last told."""

    def __init__(self) -> None:
        self.total: Counter[str] = Counter()
        self._untold: Counter[str] = Counter()

    def note(self, kind: str, count: int = 1) -> None:
        self.total[kind] += count
        self._untold[kind] += count

    def take_untold(self) -> Counter[str]:
        untold, self._untold = self._untold, Counter()
        return untold


class Pace:
    """It hurries after a short stall, since a link takes a lasting lag for stale data."""

    def __init__(self, clock: Clock, speed: float, slips: Slips) -> None:
        self.speed = speed
        self._clock, self._slips = clock, slips
        self.restart(0.0)

    def restart(self, simulated_s: float) -> None:
        """This simulated time is now."""
        self._origin_s = self._clock.now_s() - simulated_s / self.speed

    def clock_s(self, simulated_s: float) -> float:
        return self._clock.now_s() if math.isinf(self.speed) else self._origin_s + simulated_s / self.speed

    def early_s(self, simulated_s: float) -> float:
        """How long until this simulated time is due."""
        if math.isinf(self.speed):
            return 0.0
        early_s = self.clock_s(simulated_s) - self._clock.now_s()
        if early_s < -LONGEST_CATCH_UP_S:
            self._slips.note("fell_behind")
            self.restart(simulated_s)
        return early_s
