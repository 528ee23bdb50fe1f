"""A quadrotor whose motors are wired to an autopilot's first four outputs."""

import math
from collections.abc import Sequence

import numpy as np

from ...logs.motor_numbers import USUAL_NUMBERS
from ...models.core import rotations
from ...models.quadrotor.fleet import STEP_S
from ...models.quadrotor.parameters import Parameters
from ..emulators.airframe import ENDURANCE_S, LOGGED_ROWS, Airframe

LEGS_S = 0.02  # how long its legs take to stop it


class Copter(Airframe):
    """The emulators' airframe, with its own control loops off, stepped at the physics' own rate."""

    def __init__(self, vehicle: Parameters, seed: int) -> None:
        super().__init__(vehicle, seed)
        self._outputs: Sequence[float] = ()
        self._unfelt_m_s: np.ndarray | None = None

    @property
    def rate(self) -> np.ndarray:
        return self._fleet.read("rate")[0]

    def drive(self, outputs: Sequence[float]) -> None:
        """Each output's share of its range, or NaN if it is off. They are numbered as in a quad X."""
        if outputs != self._outputs:
            self._outputs = outputs
            shares = (outputs[number - 1] for number in USUAL_NUMBERS)
            self._fleet.write("motor_command", [min(share, 1.0) if share > 0 else 0.0 for share in shares])

    def step(self) -> None:
        was_landed, velocity = self.landed, self.velocity
        self._take(self._fleet.advance(1, LOGGED_ROWS, by_outer_loop=False, by_rate_loop=False))
        self.time_s += STEP_S
        if not was_landed and self.landed:
            self._unfelt_m_s = -velocity
        if self._unfelt_m_s is not None:
            self._feel_floor(self._unfelt_m_s)
        if not self.landed:
            self._charge = max(self._charge - STEP_S / ENDURANCE_S, 0.0)

    def _feel_floor(self, unfelt_m_s: np.ndarray) -> None:
        """The floor stops it within a step, unfelt. A real estimator would believe that it sank on."""
        felt_m_s = unfelt_m_s * STEP_S / LEGS_S
        self.accel = self.accel + rotations.body_from_world(self.attitude, felt_m_s) / STEP_S
        self._unfelt_m_s = unfelt_m_s - felt_m_s if math.hypot(*unfelt_m_s) > 1e-4 else None

    def put_back(self) -> None:
        for name in ("position", "velocity", "rate"):
            self._fleet.write(name, 0.0)
        self._fleet.write("attitude", (1.0, 0.0, 0.0, 0.0))
        self._fleet.settle_motors(np.zeros(4))
        self._outputs, self._unfelt_m_s = (), None
        # Until the IMU's filters have forgotten the flight.
        self._take(self._fleet.advance(25, LOGGED_ROWS, by_outer_loop=False, by_rate_loop=False)[-1])
