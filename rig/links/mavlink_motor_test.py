"""The motor tests of PX4 and ArduCopter. A disarm ends neither, so each command carries a short time-out."""

import math
from collections.abc import Sequence

from .mavlink_autopilot import Autopilot
from .mavlink_messages import Message, mavlink

TEST_TIMEOUT_S = 0.4
# ArduCopter takes one motor a loop, and holds the others. Both autopilots keep one timer for all four.
NEXT_MOTOR_S = 0.015
RELEASE_RETRY_S = 0.035
REFUSALS = (mavlink.MAV_RESULT_DENIED, mavlink.MAV_RESULT_UNSUPPORTED, mavlink.MAV_RESULT_FAILED)


class TimedMotorTest:
    """A `MotorTest` that gives the four motors their commands in turn."""

    clearing_request: bytes | None = None

    def __init__(self, autopilot: Autopilot) -> None:
        self.refusal = ""
        self._autopilot, self._channel = autopilot, autopilot.channel
        self._rotor, self._ends_s, self._said = 0, -math.inf, ""

    def drive(self, commands: Sequence[float]) -> None:
        if self._channel.due("motor test", NEXT_MOTOR_S):
            command = commands[self._rotor]
            self._autopilot.test_motor(self._rotor, command if 0 < command <= 1 else 0.0, TEST_TIMEOUT_S)
            self._rotor, self._ends_s = (self._rotor + 1) % 4, self._channel.clock.now_s() + TEST_TIMEOUT_S

    def release(self) -> bool:
        # Never after the time-out: to ArduCopter, the order that ends a test also starts one.
        if self._channel.clock.now_s() < self._ends_s and self._channel.due("release", RELEASE_RETRY_S):
            self._autopilot.end_motor_test()
        return True

    def take(self, message: Message) -> None:
        kind, autopilot = message.get_type(), self._autopilot
        if kind == "STATUSTEXT" and message.text.startswith("Motor Test:"):
            self._said = f" ('{''.join(filter(str.isprintable, message.text))}')"
        elif (
            kind == "COMMAND_ACK"
            and message.command == autopilot.motor_test_command
            and message.result in REFUSALS
        ):
            self.refusal = f"it refuses the motor test{self._said}. {autopilot.motor_test_fix}"
