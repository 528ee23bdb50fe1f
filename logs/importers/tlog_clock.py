"""One timeline for a tlog, from the vehicle's own stamps. Arrival times only span its restarts."""

import numpy as np

from ...models.core.arrays import FloatArray
from .records import OFFSET, Table
from .tlog_records import ARRIVAL

WRAP_S = 2**32 / 1e6  # some stamps have 32 bits
RESTART_S = 3.0  # a radio delays a message by less


def stamps_s(table: Table) -> FloatArray | None:
    if "time_boot_ms" in table:
        return table["time_boot_ms"] / 1e3
    return table["time_usec"] / 1e6 if "time_usec" in table else None


class TlogClock:
    def __init__(self, lead: Table) -> None:
        """`lead` is a frequent message that has the vehicle's stamps."""
        own_s = stamps_s(lead)
        self._offsets, self._arrival_s = lead[OFFSET], lead[ARRIVAL]
        self._stamps_s = self._arrival_s if own_s is None or not own_s.any() else own_s
        steps_s, waits_s = _unwrapped(np.diff(self._stamps_s)), np.diff(self._arrival_s).clip(0)
        # After a long silence, a restarted clock may have passed its old reading.
        restarts = (steps_s < -RESTART_S) | (np.abs(waits_s - steps_s) > np.maximum(10, waits_s / 2))
        steps_s[restarts] = waits_s[restarts]
        time_s = self._stamps_s[0] + np.append(0, np.cumsum(steps_s))
        # Each part is placed by its least delayed message, but never over the part before it.
        firsts = np.flatnonzero(np.append(True, restarts))
        delays_s = np.minimum.reduceat(self._arrival_s - time_s, firsts)
        steps_s[restarts] = (steps_s[restarts] + np.diff(delays_s)).clip(RESTART_S)
        self._time_s = self._stamps_s[0] + np.append(0, np.cumsum(steps_s))
        self.restarts = int(restarts.sum())

    def time_s(self, table: Table) -> FloatArray:
        """A message without a stamp, or with one from another clock, is placed by its arrival."""
        after = np.searchsorted(self._offsets, table[OFFSET], side="right")
        before, after = (after - 1).clip(0), after.clip(max=len(self._offsets) - 1)
        time_s = self._time_s[before] + table[ARRIVAL] - self._arrival_s[before]
        if (own_s := stamps_s(table)) is not None and own_s.any():
            for lead in (after, before):  # a restart may lie between it and either
                since_s = _unwrapped(own_s - self._stamps_s[lead])
                agrees = np.abs(since_s - (table[ARRIVAL] - self._arrival_s[lead])) < RESTART_S
                time_s = np.where(agrees, self._time_s[lead] + since_s, time_s)
        return np.round(time_s, 6)


def _unwrapped(steps_s: FloatArray) -> FloatArray:
    return steps_s - WRAP_S * np.round(steps_s / WRAP_S)
