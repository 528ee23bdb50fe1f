"""What must hold before and while a clamped vehicle turns its motors."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import median, pstdev

from ...rig.links.link import Sample
from ...rig.links.load_cell import LoadCell
from ...rig.safety.checks import Check, check, vehicle_checks
from ...rig.safety.view import View

SILENT_S = 0.5  # of the load cell, or of the vehicle. Five readings of a slow cell.
GROUND_SILENT_S = 1.0
FOLLOWS_WITHIN, FOLLOWS_IN_S = 0.03, 1.0  # PX4 ramps its outputs up for 0.5 s
SMOOTHING_S = 0.2  # vibration averages out, and motion does not
MOVES_RAD_S, MOVES_M_S2 = 1.0, 2.5
FELT_FROM_COMMAND, FELT_NOISES, LEAST_FELT_N = 0.25, 5.0, 0.003
EMPTY_BATTERY_SHARE = 0.7  # of its voltage at rest: 2.9 V from a full cell
RECENT_READINGS = 5  # their median passes over a line that lost a digit


def stand_checks(view: View, cell: LoadCell, now_s: float) -> list[Check]:
    """It needs no position, no flight settings and no battery monitor, and may hang any way up."""
    usual = {each.name: each for each in vehicle_checks(view, [])}
    counts, bad = cell.lines.counts, cell.lines.last_bad
    port, columns = cell.settings.port, ", ".join(cell.settings.columns)
    return [
        usual["link"],
        check(
            "autopilot",
            (view.status.motors_stopped, "it is armed, or its motors are turning. Disarm it first."),
        ),
        *([usual["battery"]] if math.isfinite(view.battery_fraction) else []),
        check(
            "load cell",
            (
                counts["good"] > counts["half"] + counts["garbled"] or not bad,
                f"{port} sends lines such as {bad!r}, which are not {columns}. "
                "Check baud, delimiter and columns in the lab file's [stand].",
            ),
            (
                now_s - cell.heard_s <= SILENT_S and counts["good"] >= RECENT_READINGS,
                f"{port} sends no readings, or under two a second. Check its port, its power and its rate.",
            ),
        ),
    ]


class StandWatch:
    """Follows the samples. What it sees until `start` is how the stand reads at rest."""

    def __init__(self, cell: LoadCell) -> None:
        self.outputs: Sample | None = None  # the newest of the `motors` stream
        self._cell = cell
        self._thrusts_n: deque[float] = deque(maxlen=50)
        self._imu, self._imu_s = [0.0] * 6, -math.inf
        self._volts = self._resting_v = self._zero_n = self._noise_n = math.nan
        self._resting_imu = self._imu
        self._followed_s = math.inf

    def take(self, sample: Sample) -> None:
        if sample.stream == "motors":
            self.outputs = sample
        elif sample.stream == "load_cell":
            self._thrusts_n.append(sample.values[0])
        elif sample.stream == "battery":
            self._volts = sample.values[0]
        elif sample.stream == "imu" and math.isfinite(sum(sample.values)):
            blend, self._imu_s = min((sample.time_s - self._imu_s) / SMOOTHING_S, 1.0), sample.time_s
            self._imu = [old + blend * (new - old) for old, new in zip(self._imu, sample.values, strict=True)]

    def start(self, now_s: float) -> None:
        """Just before the first motor turns."""
        self._zero_n = median(self._thrusts_n)
        middle = sorted(self._thrusts_n)[1:-1]
        self._noise_n, self._resting_v, self._resting_imu = pstdev(middle), self._volts, self._imu
        self._followed_s = now_s

    @property
    def thrust_n(self) -> float:
        return abs(median(list(self._thrusts_n)[-RECENT_READINGS:]) - self._zero_n)

    def faults(self, now_s: float, commands: Sequence[float], ground_age_s: float) -> list[str]:
        outputs, capacity_n = self.outputs, self._cell.settings.capacity_n or math.inf
        heard = outputs is not None and now_s - min(outputs.time_s, outputs.arrival_s) <= SILENT_S
        if outputs and all(
            abs(a - b) <= FOLLOWS_WITHIN for a, b in zip(outputs.values, commands, strict=False)
        ):
            self._followed_s = now_s
        found = {
            "the ground station fell silent": ground_age_s > GROUND_SILENT_S,
            "the load cell fell silent": now_s - self._cell.heard_s > SILENT_S,
            "the vehicle fell silent": not heard,
        }
        if not math.isnan(self._zero_n):
            found |= {
                "the motor outputs do not follow the commands": now_s - self._followed_s > FOLLOWS_IN_S,
                "the vehicle moves; clamp it firmly": math.hypot(*self._imu[:3]) > MOVES_RAD_S
                or math.dist(self._imu[3:], self._resting_imu[3:]) > MOVES_M_S2,
                "the load cell reached its capacity_n; lower --top": self.thrust_n > capacity_n,
                "the battery is empty": self._volts < EMPTY_BATTERY_SHARE * self._resting_v,
            }
        return [fault for fault, is_so in found.items() if is_so]

    def feels(self, commands: Sequence[float]) -> bool:
        """At the end of a step. A vehicle that is not on the stand must not be taken on to lift-off."""
        least_n = max(FELT_NOISES * self._noise_n, LEAST_FELT_N)
        return max(commands) < FELT_FROM_COMMAND or self.thrust_n > least_n
