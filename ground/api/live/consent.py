"""What an operator's yes covers."""

import math
import threading

CARRIES_FOR_S = 15.0  # between flights: an estimator settles


class Consent:
    """One prepared flight, now. For an emulator also those after it, while they follow without a hitch."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._run: str | None = None
        self._further_flights, self._until_s = 0, math.inf

    def give(self, run: str, further_flights: int) -> None:
        with self._lock:
            self._run, self._further_flights, self._until_s = run, further_flights, math.inf

    def withdraw(self) -> None:
        with self._lock:
            self._run, self._further_flights = None, 0

    def hold(self, now_s: float) -> None:
        """Count the wait from now: it has just landed, or is still being rehearsed."""
        self._until_s = now_s + CARRIES_FOR_S

    def use(self, ready_run: str | None, now_s: float) -> bool | None:
        """True to arm that run, False if a yes has just lapsed, and None if there is nothing to do."""
        with self._lock:
            if self._run is not None:
                agreed, self._run = self._run == ready_run, None
            elif self._further_flights and (ready_run or now_s > self._until_s):
                agreed, self._further_flights = now_s <= self._until_s, self._further_flights - 1
            else:
                return None
            self._further_flights *= agreed
            return agreed
