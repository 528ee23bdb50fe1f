"""What a quadrotor says of its state and its battery."""

import math

from ....models.core.clock import Clock
from ....rig.links.link import Link, Sample
from ....rig.links.mocap import Mocap
from ....rig.safety.view import View
from ..senses import Senses

BATTERY_SMOOTHING_S = 1.0  # a burst of thrust sags the voltage
EMPTY_CELL_V, FULL_CELL_V = 3.6, 4.2  # at rest
HIGHEST_CELL_V = 4.25  # for counting cells where the autopilot does not; in doubt, a pack reads emptier
FLIGHT_SAG_V = 0.45  # so that it lands at 3.24 V under load, just before a Crazyflie calls its battery low


class FlightSenses(Senses[View]):
    def __init__(self, link: Link, mocap: Mocap | None, clock: Clock) -> None:
        super().__init__(View(link.status, lands_itself=link.abilities.lands_itself), link, mocap, clock)
        self._polled_s = clock.now_s()
        self._cells = link.identity.battery_cells

    def _take_in(self, now_s: float, samples: list[Sample]) -> None:
        view = self.view
        view.state_age_s, view.imu_age_s = self.age_s("state", now_s), self.age_s("imu", now_s)
        state, imu = self._values("state", 10), self._values("imu", 6)
        view.position, view.velocity, view.attitude, view.accel = state[:3], state[3:6], state[6:], imu[3:]
        blend = min((now_s - self._polled_s) / BATTERY_SMOOTHING_S, 1.0)
        fraction = self._battery_fraction()
        smoothed = view.battery_fraction + blend * (fraction - view.battery_fraction)
        view.battery_fraction = smoothed if math.isfinite(smoothed) else fraction
        self._polled_s = now_s

    def _battery_fraction(self) -> float:
        """The lower of the autopilot's figure and a lithium cell's. Some count from full at every plug-in."""
        status, volts = self._link.status, self._values("battery", 1)[0]
        if not volts > 0:
            return status.battery_fraction if "battery" in self.newest else math.nan
        self._cells = self._cells or math.ceil(volts / HIGHEST_CELL_V)
        resting_v = volts / self._cells + (0.0 if status.motors_stopped else FLIGHT_SAG_V)
        by_voltage = min(max((resting_v - EMPTY_CELL_V) / (FULL_CELL_V - EMPTY_CELL_V), 0.0), 1.0)
        return status.battery_fraction if status.battery_fraction < by_voltage else by_voltage
