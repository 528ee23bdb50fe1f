"""The Crazyflie firmware's supervisor: when its motors may run."""

import math
from collections.abc import Mapping, Sequence
from enum import Enum

State = Enum(
    "State", "NOT_CHECKED CHECKED ARMING READY FLYING LANDED RESET LEVEL_OUT FREE_FALL LOCKED CRASHED"
)
CAN_FLY = (State.READY, State.FLYING, State.LEVEL_OUT, State.LANDED)
MOTORS_MAY_RUN = (State.ARMING, *CAN_FLY)

PERIOD_S = 0.04
LEVEL_OUT_AFTER_S, CUT_AFTER_S = 0.5, 2.0
FLYING_OUTLASTS_THRUST_S = 2.0
WATCHDOG_S = 1.0
SPIN_UP_S = 0.2  # stands for the brushless model's check of its motor speeds


class Supervisor:
    def __init__(self, arms_itself: bool, parameters: Mapping[str, float]) -> None:
        self.state = State.READY if arms_itself else State.CHECKED
        self.armed = self._arms_itself = arms_itself
        self.stop_requested = self.crashed = self._tumbled = False
        self.watchdog_s = math.inf  # when it was last fed. It sleeps until the first time.
        self.info = self._bits()
        self._parameters = parameters
        self._entered_s, self._thrust_s = 0.0, -math.inf
        self._upright_s = 0.0

    def is_flying(self, now_s: float) -> bool:
        return now_s - self._thrust_s < FLYING_OUTLASTS_THRUST_S

    def request_arming(self, arm: bool) -> bool:
        if arm and not self.armed and self.state != State.CHECKED:
            return False
        self.armed = arm
        return True

    def request_recovery(self) -> bool:
        self.crashed = self.crashed and self._tumbled
        return not self.crashed

    def update(self, now_s: float, setpoint_age_s: float, has_thrust: bool, accel_g: Sequence[float]) -> None:
        if has_thrust:
            self._thrust_s = now_s
        if accel_g[2] >= 0.5 or max(map(abs, accel_g)) < 0.1:  # free fall is no tumble
            self._upright_s = now_s
        patience_s = 0.1 if accel_g[2] < -0.2 else 1.0
        self._tumbled = now_s - self._upright_s > patience_s and bool(
            self._parameters["supervisor.tmblChckEn"]
        )

        state = next((state for state, due in self._exits(now_s, setpoint_age_s) if due), self.state)
        if state != self.state:
            self.state, self._entered_s = state, now_s
            self.crashed = self.crashed or state == State.CRASHED
            if state not in MOTORS_MAY_RUN:
                self.armed = self._arms_itself and state == State.CHECKED
        self.info = self._bits()

    def _exits(self, now_s: float, setpoint_age_s: float) -> list[tuple[State, object]]:
        """From the present state, first match first."""
        parameters, armed, tumbled = self._parameters, self.armed, self._tumbled
        stop = self.stop_requested or parameters["stabilizer.stop"] or now_s - self.watchdog_s >= WATCHDOG_S
        flying = self.is_flying(now_s)
        late, lost = setpoint_age_s > LEVEL_OUT_AFTER_S, setpoint_age_s > CUT_AFTER_S
        here_ms = 1000 * (now_s - self._entered_s)
        match self.state:
            case State.NOT_CHECKED:
                return [(State.FREE_FALL, stop), (State.CHECKED, not tumbled)]
            case State.CHECKED:
                return [(State.FREE_FALL, stop), (State.NOT_CHECKED, tumbled), (State.ARMING, armed)]
            case State.ARMING:
                spun_up = self._arms_itself or here_ms >= 1000 * SPIN_UP_S
                return [
                    (State.FREE_FALL, stop),
                    (State.NOT_CHECKED, tumbled or not armed),
                    (State.READY, spun_up),
                ]
            case State.READY:
                give_up = tumbled or not armed or here_ms > parameters["supervisor.prefltTimeout"]
                return [(State.FREE_FALL, stop), (State.NOT_CHECKED, give_up), (State.FLYING, flying)]
            case State.FLYING:
                return [
                    (State.FREE_FALL, stop or lost),
                    (State.CRASHED, tumbled),
                    (State.RESET, not armed),
                    (State.LEVEL_OUT, late),
                    (State.LANDED, not flying),
                ]
            case State.LANDED:  # the firmware does not look at the emergency stop here
                done = not armed or here_ms > parameters["supervisor.landedTimeout"]
                return [(State.RESET, done), (State.FLYING, flying)]
            case State.LEVEL_OUT:  # nor at a disarm or a landing here
                return [(State.FREE_FALL, stop or lost or tumbled), (State.FLYING, not late)]
            case State.RESET:
                return [(State.NOT_CHECKED, True)]
            case State.CRASHED:
                return [(State.NOT_CHECKED, not (self.crashed or tumbled)), (State.LOCKED, stop)]
            case _:
                return [(State.LOCKED, True)]

    def _bits(self) -> int:
        state = self.state
        flags = (
            state == State.CHECKED,
            self.armed,
            self._arms_itself,
            state in CAN_FLY,
            state in (State.FLYING, State.LEVEL_OUT),
            self._tumbled,
            state == State.LOCKED,
            self.crashed,
        )
        return sum(flag << bit for bit, flag in enumerate(flags))
