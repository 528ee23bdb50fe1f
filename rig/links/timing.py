"""Moving a vehicle's timestamps onto our clock, and counting what its streams deliver."""

from collections import deque

from .link import StreamReport

FIT_BLOCK_S = 2.0
FIT_BLOCKS = 30
LARGEST_RATE_ERROR = 0.02
SLEW = 0.05  # the offset moves by at most this much of elapsed time, so that times keep increasing


class VehicleClock:
    """A packet is never early, so the least delayed ones mark the offset, and their drift the rate."""

    def __init__(self) -> None:
        self._least: deque[tuple[float, float]] = deque(
            maxlen=FIT_BLOCKS
        )  # (vehicle time, offset) for each block
        self._block_start_s = float("-inf")
        self._latest_s = float("-inf")
        self._offset_s = float("nan")
        self._drift = 0.0

    def to_ours(self, vehicle_s: float, arrival_s: float) -> float:
        offset_s = arrival_s - vehicle_s
        if vehicle_s < self._latest_s - FIT_BLOCK_S:  # it has rebooted
            self.__init__()
        if vehicle_s - self._block_start_s >= FIT_BLOCK_S:
            if len(self._least) >= 3:
                (first_s, first), (last_s, last) = self._least[0], self._least[-1]
                self._drift = min(
                    max((last - first) / (last_s - first_s), -LARGEST_RATE_ERROR), LARGEST_RATE_ERROR
                )
            self._block_start_s = vehicle_s
            self._least.append((vehicle_s, offset_s))
        elif offset_s < self._least[-1][1]:
            self._least[-1] = (vehicle_s, offset_s)

        if vehicle_s > self._latest_s:
            recent = (self._least[-k] for k in range(1, min(len(self._least), 3) + 1))
            best_s = min(offset + self._drift * (vehicle_s - at_s) for at_s, offset in recent)
            limit_s = SLEW * (vehicle_s - self._latest_s)
            settling = len(self._least) == 1  # the first packets may have waited in a buffer
            self._offset_s = (
                best_s if settling else min(max(best_s, self._offset_s - limit_s), self._offset_s + limit_s)
            )
            self._latest_s = vehicle_s
        return vehicle_s + self._offset_s

    def fit(self) -> dict[str, float]:
        """Our time is about `offset_s + rate × vehicle time`."""
        return {"offset_s": self._offset_s - self._drift * self._latest_s, "rate": 1 + self._drift}


class StreamCount:
    """A stream's achieved rate and losses, from its timestamps."""

    def __init__(self, asked_hz: float) -> None:
        self._asked_hz = asked_hz
        self._first_s = self._last_s = float("nan")
        self._samples = 0

    def add(self, time_s: float) -> None:
        self._first_s = self._first_s if self._samples else time_s
        self._last_s = time_s
        self._samples += 1

    def report(self) -> StreamReport:
        span_s = self._last_s - self._first_s
        if not span_s > 0:
            return StreamReport(self._asked_hz, 0.0, 0)
        return StreamReport(
            self._asked_hz,
            (self._samples - 1) / span_s,
            max(round(span_s * self._asked_hz) + 1 - self._samples, 0),
        )
