"""An emulated thrust stand: a load cell under the airframe, which sends its lines on a pty."""

import contextlib
import os
import tty
from typing import Any

import numpy as np

from ...models.core.signals import GRAVITY_M_S2
from .airframe import Airframe

TICKS_A_LINE = 2
# As shares of the vehicle's full thrust or torque.
NOISE, DRIFT_PER_S = 0.001, 1e-4
VIBRATION = 0.01  # of what it reads
FAULTY_LINES = 0.02


class Stand:
    """Like a cheap real one, it is not tared, drifts, reads thrust as negative, and spoils some lines."""

    def __init__(self, airframe: Airframe, rng: np.random.Generator) -> None:
        self.silent = False
        self._airframe, self._rng, self._ticks = airframe, rng, 0
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self._zero = rng.uniform(0.05, 0.3, 2)

    @property
    def settings(self) -> dict[str, Any]:
        """As a lab file's `[stand]` would describe it."""
        return {
            "port": os.ttyname(self._theirs),
            "columns": ["time", "thrust", "torque"],
            "units": {"thrust": "gf", "torque": "N mm"},
        }

    def tick(self) -> None:
        self._ticks += 1
        if self._ticks % TICKS_A_LINE or self.silent:
            return
        airframe, rng = self._airframe, self._rng
        error = self._zero + DRIFT_PER_S * airframe.time_s + rng.normal(0, NOISE, 2)
        thrust_n, torque_n_m = airframe.load * rng.normal(1, VIBRATION, 2) + airframe.full_load * error
        line = f"{1e3 * airframe.time_s:.0f},{-1e3 * thrust_n / GRAVITY_M_S2:.3f},{1e3 * torque_n_m:.4f}"
        if rng.random() < FAULTY_LINES:
            cut = rng.integers(1, len(line))
            line = line[:cut] + rng.choice(["", "\xfe" + line[cut:]])
        with contextlib.suppress(BlockingIOError):  # nobody reads it
            os.write(self._ours, line.encode("latin-1") + b"\r\n")

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._theirs)
