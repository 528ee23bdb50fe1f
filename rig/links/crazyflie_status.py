"""What a Crazyflie's own messages say of its arming, its motors and its estimate."""

import math
from collections.abc import Mapping, Sequence

from .crazyflie_streams import FULL_SCALE
from .link import Status

ARMED, ARMS_ITSELF, CAN_FLY, TUMBLED, LOCKED, CRASHED, DECK_FAULT = (
    1 << bit for bit in (1, 2, 3, 5, 6, 7, 11)
)
OBSTACLES = {
    LOCKED: "It is locked, after an emergency stop or a lost link in flight. Switch it off and on.",
    CRASHED: "It has crashed. Check the propellers, then switch it off and on.",
    TUMBLED: "It is not upright. Put it on a level floor.",
    DECK_FAULT: "A deck reports a fault. Check that the decks are seated, then switch it off and on.",
}
LOW_POWER = 3

CONTROLLER, PID, LEARNED = "stabilizer.controller", 1, 6
ESTIMATOR, KALMAN = "stabilizer.estimator", 2
FLOW_DECKS = ("deck.bcFlow", "deck.bcFlow2")
POSITIONING_DECKS = ("deck.bcLighthouse4", "deck.bcLoco")

SETTLED_VARIANCE = 0.05  # m², or (m/s)²
SETTLES_IN_S = 0.3


class Reports:
    """Keeps a `Status`. Being armed takes an answer to our own request, since brushed models arm unasked."""

    def __init__(self, status: Status, parameters: Mapping[str, float], with_mocap: bool) -> None:
        self.wants_armed = False
        self.granted = False
        self.info = 0  # the supervisor's bits
        self.awaits_reset = with_mocap
        self._status, self._parameters = status, parameters
        absolute = with_mocap or any(map(parameters.get, POSITIONING_DECKS))
        self._by_flow = not absolute and any(map(parameters.get, FLOW_DECKS))
        self.needs_kalman = absolute or self._by_flow
        self._motors_off = True
        self._unsettled_s: float | None = None

    def take_arming_reply(self, armed: bool) -> None:
        if armed == self.wants_armed and armed != self.granted:
            self.granted = armed
            if not armed:
                self._status.armed = self._motors_off = False  # only a later report can confirm them off

    def take_motors(self, raw: Sequence, wraps_pid: bool) -> None:
        self._motors_off = not any(raw[1:5])
        # Other controllers keep something else in this variable, and the policy a force of up to 1.
        controller = self._parameters[CONTROLLER]
        by_pid = controller == PID or (controller == LEARNED and wraps_pid and not 0 < raw[0] <= 1)
        self._status.thrust = raw[0] / FULL_SCALE if by_pid else math.nan
        self._judge_motors()

    def take_health(self, raw: Sequence, time_s: float) -> None:
        status, (_, power_state, self.info, *variances) = self._status, raw
        armed = self.granted and self.info & (ARMED | CAN_FLY) == ARMED | CAN_FLY
        if status.armed and not armed:
            if self.wants_armed:
                status.in_control = "failsafe"
            self.granted = self.wants_armed = False
        status.armed = armed
        self._judge_motors()
        self._judge_estimate(variances, time_s)

        status.obstacles = [why for bit, why in OBSTACLES.items() if self.info & bit]
        if power_state == LOW_POWER:
            status.obstacles.append("It reports a low battery. Charge or change it.")
        if not self._parameters.get("system.selftestPassed", 1):
            status.obstacles.append("It failed its self-test. Read its console in cfclient.")
        if not (self._motors_off or self.wants_armed or armed):
            status.obstacles.append("Its motors are running. Wait for them to stop, or switch it off and on.")

    def estimator_was_reset(self) -> None:
        self.awaits_reset, self._unsettled_s = False, None

    def _judge_motors(self) -> None:
        # Locked or disarmed is not enough, as `motorPowerSet` overrides both.
        idling = self.info & (ARMED | ARMS_ITSELF) == ARMED
        self._status.motors_stopped = self._motors_off and not (self._status.armed or idling)

    def _judge_estimate(self, variances: Sequence[float], time_s: float) -> None:
        # Optical flow measures height and velocity, so its horizontal position never settles.
        judged = variances[2:] if self._by_flow else variances[:3]
        usable = self._parameters[ESTIMATOR] == KALMAN and not self.awaits_reset
        if self._unsettled_s is None or not (usable and all(each < SETTLED_VARIANCE for each in judged)):
            self._unsettled_s = time_s
        self._status.position_valid = time_s - self._unsettled_s >= SETTLES_IN_S
