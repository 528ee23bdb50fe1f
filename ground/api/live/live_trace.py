"""The last half minute of a live flight, to be drawn."""

import math
from collections import deque

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.quadrotor.vehicle_file import Vehicle
from ....onboard.advisor.readings import readings
from ..arguments import Json
from .drive_view import DriveView

KEPT_MESSAGES = 300
TRACKING = ("hovering", "trial", "holding")  # a landing aims below the ground, which is no error
TIME, POSITION, ERROR, MOTORS, LATENESS = 0, slice(1, 4), 4, slice(5, 9), 9


def nominal_readings(vehicle: Vehicle | None) -> dict[str, float]:
    """What the advisor would say if the vehicle were just as its file has it."""
    told = readings(vehicle.parameters().dynamics(), None) if vehicle else {}
    return {name: float(values[0]) for name, values in told.items()}


class LiveTrace:
    def __init__(self) -> None:
        self.path, self.fence = np.empty((0, 3)), None
        self.advice: Json | None = None
        self.tuning: Json | None = None
        self.alarms: list[str] = []  # the envelope watch's
        self._rehearsed: Json | None = None
        self._trial_from_s: float | None = None
        self._rows: deque[tuple[tuple[float, ...], Json]] = deque(maxlen=KEPT_MESSAGES)
        self._start_s: float | None = None
        self._advised_s = self._now_s = 0.0
        self.nominal: dict[str, float] = {}
        self._placed: Json = {}

    def describe(self, vehicle: Vehicle | None) -> None:
        self.nominal = nominal_readings(vehicle)

    def start(self, placed: Json, rehearsed: Json | None) -> None:
        self._rehearsed, self._trial_from_s, self.alarms, self.tuning = rehearsed, None, [], None
        self.path, self.fence, self._placed = np.array(placed["path"]), placed["fence"], placed
        self.advice = self._start_s = None
        self._rows.clear()

    def add(self, telemetry: Json) -> None:
        self._now_s, wanted = telemetry["time_s"], telemetry["wanted"]
        self._start_s = self._now_s if self._start_s is None else self._start_s
        position = telemetry["mocap_position"] or telemetry["position"]
        error_m = math.dist(wanted, position) if wanted and telemetry["state"] in TRACKING else math.nan
        motors = telemetry["motors"] or [math.nan] * 4
        row = (self._now_s - self._start_s, *position, error_m, *motors, telemetry["lateness_s"])
        self._rows.append((row, telemetry))
        self.tuning = telemetry["tuning"]
        if telemetry["trial_s"] is not None:
            self._trial_from_s = self.elapsed_s - telemetry["trial_s"]
        if telemetry["advice"] and telemetry["state"] in TRACKING:
            self.advice, self._advised_s = telemetry["advice"], self._now_s

    @property
    def elapsed_s(self) -> float:
        return 0.0 if self._start_s is None else self._now_s - self._start_s

    @property
    def advice_age_s(self) -> float:
        return self._now_s - self._advised_s

    def predicted_error(self) -> tuple[FloatArray, FloatArray, FloatArray] | None:
        """Once the trial has begun: times on the rows' clock, and the rehearsal's 90% band there, in m."""
        rehearsed, from_s = self._rehearsed, self._trial_from_s
        if rehearsed is None or from_s is None:
            return None
        band = rehearsed["curves"]["distance_m"]
        return np.add(rehearsed["curves"]["time_s"], from_s), np.array(band["low"]), np.array(band["high"])

    def rows(self) -> FloatArray:
        """A row a message, with the columns named above."""
        return np.array([row for row, _ in self._rows.copy()]).reshape(-1, LATENESS + 1)

    def drive(self, moments: int) -> DriveView | None:
        """A rover's last messages, as many as `rows` gave."""
        placed, told = self._placed, [each for _, each in self._rows.copy()][-moments:]
        if "landmarks" not in placed or len(told) != moments:
            return None
        return DriveView(
            told[-1]["observer"],
            np.array([each["position"][:2] for each in told]),
            np.array([each.get("estimate_error_m") for each in told], float),
            np.array([each["drive"] for each in told], float),
            np.array([each["odometry"] for each in told], float),
            np.array([[name in each["seen"] for name in placed["landmark_ids"]] for each in told], bool),
            np.reshape(placed["landmarks"], (-1, 2)),
        )
