"""Bringing a vehicle that left the ground late up to its setpoints."""

from .link import PositionSetpoint, Setpoint

FASTEST_CLIMB_M_S = 0.6
EASING_S = 0.7  # so that it slows by less than the 1 m/s² that ArduCopter allows itself
CAUGHT_UP_M = 0.02


class CatchUp:
    """ArduCopter lifts off over a second after it is told to. Sent the whole gap, it overshoots by half."""

    def __init__(self, height_m: float, now_s: float) -> None:
        self._height_m, self._at_s, self._done = height_m, now_s, False

    def eased(self, setpoint: Setpoint, now_s: float) -> Setpoint:
        """Only ever lower than asked, and only until it has first caught up."""
        if self._done or not isinstance(setpoint, PositionSetpoint):
            self._done = True
            return setpoint
        x, y, z = setpoint.position
        climb_m_s = min((z - self._height_m) / EASING_S, FASTEST_CLIMB_M_S)
        self._height_m, self._at_s = self._height_m + climb_m_s * min(now_s - self._at_s, EASING_S), now_s
        self._done = z - self._height_m < CAUGHT_UP_M
        if self._done:
            return setpoint
        return setpoint._replace(
            position=(x, y, self._height_m), velocity=(*setpoint.velocity[:2], climb_m_s)
        )
