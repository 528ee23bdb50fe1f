"""The Crazyflie parameters that flight depends on, and the two that the link works by itself."""

from ...models.core.errors import InputError
from .crazyflie_policy import MODE
from .crazyflie_setup import Parameters, Questions
from .crazyflie_status import CONTROLLER, ESTIMATOR, KALMAN, LEARNED, PID, Reports
from .link import Setting

OVERRIDE, RESET_ESTIMATOR = "motorPowerSet.enable", "kalman.resetEstimation"
TUMBLE_CHECK = "supervisor.tmblChckEn"
POSES_BEFORE_RESET = 10


class Settings:
    def __init__(self, questions: Questions, parameters: Parameters, reports: Reports) -> None:
        self._parameters, self._values, self._reports = parameters, parameters.values, reports
        needed = (CONTROLLER, ESTIMATOR, RESET_ESTIMATOR, OVERRIDE)
        if missing := [name for name in needed if name not in self._values]:
            raise InputError(
                f"{questions.transport.uri}: the firmware lacks the parameter {', '.join(missing)}. "
                "Flash a stock release."
            )
        if self._values[OVERRIDE]:  # left by a killed process
            parameters.write_now(questions, OVERRIDE, 0)
        self._wraps_pid = MODE in self._values  # then controller 6 is ours, and the vehicle starts with it
        foreign = self._values[CONTROLLER] == LEARNED and not self._wraps_pid
        self._stock = PID if foreign else self._values[CONTROLLER]
        self._chosen: float | None = None  # the controller that we last asked for
        self._resetting = False

    def wrong(self) -> list[Setting]:
        needs = {
            CONTROLLER: (PID, "our rates, thrust and landings are meant for the PID controller"),
            TUMBLE_CHECK: (1, "without it the motors keep running after a crash"),
            OVERRIDE: (0, "it overrides the emergency stop and every time-out"),
        }
        if self._reports.needs_kalman:
            needs[ESTIMATOR] = (KALMAN, "the Kalman estimator is the one that uses positions")
        values = self._values if self._chosen is None else self._values | {CONTROLLER: self._stock}
        if self._wraps_pid and values[CONTROLLER] == LEARNED:
            del needs[CONTROLLER]
        return [
            Setting(name, values[name], needed, why)
            for name, (needed, why) in needs.items()
            if values.get(name, needed) != needed
        ]

    def note_applied(self, setting: Setting) -> None:
        if setting.name == CONTROLLER and setting.needed != LEARNED:
            self._stock, self._chosen = setting.needed, None

    def choose_controller(self, learned: bool) -> None:
        wanted = LEARNED if learned else self._stock
        if self._values[CONTROLLER] != wanted or self._chosen not in (None, wanted):
            self._parameters.write(CONTROLLER, wanted)
        self._chosen = wanted

    def restore_controller(self) -> None:
        if self._chosen is not None:
            self.choose_controller(learned=False)

    def reset_estimator_once(self, poses: int, motors_stopped: bool) -> None:
        """Without poses the filter has drifted since boot. It is never reset with the motors live."""
        parameters, reports = self._parameters, self._reports
        if reports.wants_armed or not motors_stopped:
            parameters.unconfirmed.pop(RESET_ESTIMATOR, None)
            self._resetting = False
        elif self._resetting and RESET_ESTIMATOR not in parameters.unconfirmed:
            self._resetting = False
            reports.estimator_was_reset()
        elif reports.awaits_reset and poses >= POSES_BEFORE_RESET and self._values[ESTIMATOR] == KALMAN:
            self._resetting = True
            parameters.write(RESET_ESTIMATOR, 1)
