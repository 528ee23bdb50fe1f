"""PX4's uXRCE-DDS bridge as a motor loop sees it, in our frames and our motor order."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...models.core.clock import Clock, wait_for
from ...models.core.errors import InputError
from ...models.core.frames import flu_from_frd
from ...models.quadrotor.parameters import command_for_thrust, thrust_for_command
from .dds_bus import Bus  # first, since it says what to install
from .dds_messages import (
    COMMAND,
    CONTROL_MODE,
    FORMAT_PROTOCOL,
    FORMAT_REQUEST,
    FORMAT_RESPONSE,
    IMU,
    MOTOR_SLOTS,
    MOTORS,
    MOTORS_IN_FORCE,
    NAME_BYTES,
    OFFBOARD_MODE,
    RELEASES,
)
from .link import OPEN_TIMEOUT_S
from .px4 import WAKE_COMMANDER

ASK_AGAIN_S = 0.02  # PX4 keeps one request, and makes its writer only for its first answer


class Wiring(NamedTuple):
    domain: int
    motor_slots: Sequence[int]  # where each of our rotors lies in `actuator_motors`
    thrust_curve: float  # THR_MDL_FAC: PX4 reads a motor's value as thrust, and undoes this curve


class ImuSample(NamedTuple):
    vehicle_us: int
    gyro: np.ndarray
    accel: np.ndarray


class Bridge:
    """`listen` brings the attributes up to date."""

    def __init__(self, wiring: Wiring) -> None:
        self.bus = Bus(wiring.domain)
        self.motors_are_ours = False  # PX4 is armed and in Offboard, with its own mixer off
        self.commands_in_force = np.zeros(4)
        self.in_force_for_us = 0  # the time of the IMU sample that they answer
        self.imu_writers: set[int] = set()  # one for each vehicle that was heard
        self._domain, self._slots = wiring.domain, list(wiring.motor_slots)
        self._linearity = np.array(1 - wiring.thrust_curve if 0 < wiring.thrust_curve <= 1 else 1.0)

    def check_messages(self, clock: Clock) -> None:
        """DDS matches types by name alone here, so a changed field would be misread. PX4 can be asked."""
        unchecked = {each.path: each for each in (IMU, CONTROL_MODE, MOTORS, OFFBOARD_MODE, COMMAND)}
        asked_s = -math.inf

        def all_answered() -> bool:
            nonlocal asked_s
            for answer in self.bus.take(FORMAT_RESPONSE):
                path = bytes(answer.topic_name).rstrip(b"\0").decode(errors="replace")
                if topic := unchecked.pop(path, None):
                    asked_s = -math.inf
                    if not answer.success or answer.message_hash != topic.format_hash:
                        raise InputError(
                            f"this firmware's {topic.kind} message is not the one of PX4 {RELEASES}, "
                            "and would be misread. Build one of those releases."
                        )
            if unchecked and clock.now_s() - asked_s >= ASK_AGAIN_S:
                asked_s, name = clock.now_s(), next(iter(unchecked)).encode().ljust(NAME_BYTES, b"\0")
                self.bus.write(FORMAT_REQUEST, protocol_version=FORMAT_PROTOCOL, topic_name=name)
            return not unchecked

        if wait_for(clock, all_answered, OPEN_TIMEOUT_S):
            self.bus.take(IMU)  # these have waited
            return
        if self.bus.take(IMU):
            raise InputError(
                f"PX4 does not say what its messages hold. Build PX4 {RELEASES}, with "
                f"{FORMAT_REQUEST.path} and {FORMAT_RESPONSE.path} in dds_topics.yaml."
            )
        raise InputError(
            f"nothing publishes {IMU.path} in DDS domain {self._domain} on this computer. Start "
            "MicroXRCEAgent here, check UXRCE_DDS_CFG and UXRCE_DDS_DOM_ID, and give the client no namespace."
        )

    def listen(self) -> list[ImuSample]:
        for mode in self.bus.take(CONTROL_MODE):
            in_offboard = mode.flag_armed and mode.flag_control_offboard_enabled
            self.motors_are_ours = in_offboard and not mode.flag_control_allocation_enabled
        for motors in self.bus.take(MOTORS_IN_FORCE)[-1:]:
            thrusts = [value if (value := motors.control[slot]) > 0 else 0.0 for slot in self._slots]
            self.commands_in_force = command_for_thrust(np.minimum(thrusts, 1.0), self._linearity)
            self.in_force_for_us = motors.timestamp_sample
        sensed = self.bus.take(IMU)
        self.imu_writers.update(each.sample_info.publication_handle for each in sensed)
        return [
            ImuSample(each.timestamp, *flu_from_frd(np.array([each.gyro_rad, each.accelerometer_m_s2])))
            for each in sensed
            if math.isfinite(sum(each.gyro_rad) + sum(each.accelerometer_m_s2))
        ]

    def drive(self, commands: np.ndarray, answered: ImuSample) -> None:
        control = [math.nan] * MOTOR_SLOTS  # which stops a motor
        for slot, thrust in zip(self._slots, thrust_for_command(commands, self._linearity), strict=True):
            control[slot] = float(thrust)
        self.bus.write(MOTORS, timestamp_sample=answered.vehicle_us, control=control)

    def ask_for_motors(self, ours: bool) -> None:
        """It also keeps Offboard alive. Given them back with no setpoint, PX4 brakes and hovers."""
        self.bus.write(OFFBOARD_MODE, direct_actuator=ours, position=not ours)
        if ours != self.motors_are_ours:
            self.bus.write(COMMAND, command=WAKE_COMMANDER)
