"""ArduCopter 4.5 on a quad X, as far as MAVLink shows it."""

import math

import numpy as np

from ..links.ardupilot import (
    ARMING_DELAY_S,
    FIRST_MOTOR_FUNCTION,
    GUIDED,
    LAND,
    LOITER,
    RTL,
    STABILIZE,
)
from ..links.mavlink_messages import Message, mavlink
from .airframe import ENDURANCE_S, TICK_S
from .ardupilot_base import ESTIMATOR_FAILSAFE_S, ArduPilotBase
from .ardupilot_factory import FACTORY
from .ardupilot_thrust import TIMED_OUT, command_for, guided_collective, reads_thrust_as_thrust, thrust_for
from .emulator import Board
from .mavlink_endpoint import ACCEPTED, FAILED
from .mavlink_firmware import MOTOR_ROTORS, MavlinkFirmware
from .mavlink_flight import PositionTarget, ThrustTarget, position_target, thrust_target

LAND_PAUSE_S = 4.0
LONGEST_TEST_S = 600.0
CONTINUE_UNDER_PILOT = 16  # in FS_OPTIONS


class ArduCopterFirmware(MavlinkFirmware, ArduPilotBase):
    pilots_mode = LOITER

    def __init__(self, board: Board) -> None:
        super().__init__(board, FACTORY, bytewise=False, mode=STABILIZE)
        self._ground_station_s: float | None = None
        self._ground_station_lost = self._estimator_lost = False
        self._home_height_m = self._spooled_s = self._running_s = 0.0
        self._pause_until_s = -math.inf
        self._taking_off = False
        self._test_order: tuple[int, float] | None = None  # a rotor, and its command
        endpoint = self.endpoint
        endpoint.handlers |= {
            "HEARTBEAT": self._take_heartbeat,
            "SET_POSITION_TARGET_LOCAL_NED": lambda message: self._take_target(position_target(message)),
            "SET_ATTITUDE_TARGET": lambda message: self._take_target(thrust_target(message)),
        }
        endpoint.commands |= {
            mavlink.MAV_CMD_NAV_TAKEOFF: self._take_off,
            mavlink.MAV_CMD_DO_FLIGHTTERMINATION: self._terminate,
            mavlink.MAV_CMD_DO_MOTOR_TEST: self._test_motor,
        }
        endpoint.senders = {
            mavlink.MAVLINK_MSG_ID_RAW_IMU: self._send_imu,
            mavlink.MAVLINK_MSG_ID_ESC_TELEMETRY_1_TO_4: self._send_speeds,
            **endpoint.senders,
        }
        self.serve_as_ardupilot()

    def choose_mode(self, mode: int) -> bool:
        needs_position = mode in (GUIDED, LOITER, RTL)
        if not (needs_position or mode in (STABILIZE, LAND)):
            return False
        if self.armed and needs_position and not self.has_position():
            return False
        if mode != self.mode:
            self.mode, self._pause_until_s = mode, -math.inf
            self._forget_target()
            self.send_heartbeat()
        return True

    def _forget_target(self) -> None:
        self.target, self._taking_off = None, False
        self.flight.stay_here()

    def _take_heartbeat(self, message: Message) -> None:
        if message.get_srcSystem() == self.parameters["SYSID_MYGCS"]:
            self._ground_station_s = self.now_s

    def _take_target(self, target: PositionTarget | ThrustTarget | None) -> None:
        if self.mode == GUIDED and target is None:
            self._forget_target()
        elif self.mode == GUIDED:
            if self._taking_off:
                self.flight.fall_behind()
            self.target, self.target_s, self._taking_off = target, self.now_s, False

    def _take_off(self, message: Message) -> int:
        rise_m = self._home_height_m + message.param7 - self.airframe.estimated_position[2]
        if not (self.armed and self.landed and self.mode == GUIDED and rise_m > 0):
            return FAILED
        aim = self.airframe.estimated_position + np.array([0, 0, rise_m])
        self.target, self._taking_off = PositionTarget(aim, np.zeros(3), np.zeros(3), None), True
        return ACCEPTED

    def _terminate(self, message: Message) -> int:
        if message.param1 <= 0.5:
            return FAILED
        self.disarm()
        return ACCEPTED

    def _test_motor(self, message: Message) -> int:
        """Each order replaces the last. A motor keeps what it was given until the whole test ends."""
        if not (self.landed and self.safety_switch_pressed):
            self.endpoint.say(f"Motor Test: {'Safety switch' if self.landed else 'vehicle not landed'}")
            return FAILED
        low, high = self.parameters["MOT_PWM_MIN"], self.parameters["MOT_PWM_MAX"]
        by_pulse = message.param2 == mavlink.MOTOR_TEST_THROTTLE_PWM
        pulse_us = message.param3 if by_pulse else low + (high - low) * message.param3 / 100
        usable = message.param2 in (0, 1) and 800 <= pulse_us <= 2200 and message.param4 > 0
        self.test_ends_s = self.now_s + (min(message.param4, LONGEST_TEST_S) if usable else 0.0)
        self._test_order = (int(message.param1) - 1, min(max((pulse_us - low) / max(high - low, 1), 0), 1))
        return ACCEPTED

    def tick(self) -> None:
        if self._test_order:
            (rotor, self.tested[rotor]), self._test_order = self._test_order, None
        super().tick()

    def shows_armed(self) -> bool:
        """A motor test arms the motors alone, so a disarm finds nothing to do."""
        return self.armed or bool(self.tested)

    def check_failsafes(self) -> None:
        values = self.parameters
        if values["FS_GCS_ENABLE"] and self._ground_station_s is not None:
            was_lost = self._ground_station_lost
            self._ground_station_lost = self.now_s - self._ground_station_s > values["FS_GCS_TIMEOUT"]
            piloted = self.mode in (STABILIZE, LOITER) and int(values["FS_OPTIONS"]) & CONTINUE_UNDER_PILOT
            if self._ground_station_lost and not was_lost and self.armed:
                if self.landed:
                    self.disarm()
                elif not piloted:
                    self._fail_to(LAND if values["FS_GCS_ENABLE"] in (4, 5, 7) else RTL, "GCS Failsafe")
        self._estimator_lost = self.armed and not self.has_position(ESTIMATOR_FAILSAFE_S)
        if self._estimator_lost and self.mode in (GUIDED, LOITER, RTL):
            self._fail_to(LAND, "EKF Failsafe")

    def _fail_to(self, mode: int, reason: str) -> None:
        self.endpoint.say(reason)
        if not self.choose_mode(mode):
            self.choose_mode(LAND)
        self._pause_until_s = self.now_s + LAND_PAUSE_S

    def prearm_faults(self) -> list[str]:
        lost = ["PreArm: GCS failsafe on"] * self._ground_station_lost
        return super().prearm_faults() + lost

    def needs_position(self) -> bool:
        return self.mode != STABILIZE

    def arming_faults(self) -> list[str]:
        return self.prearm_faults() + ["Arm: Mode not armable"] * (self.mode in (LAND, RTL))

    def arm(self) -> None:
        super().arm()
        self._home_height_m = float(self.airframe.estimated_position[2])
        self._spooled_s = 0.0
        self._forget_target()

    def battery_remaining(self) -> float:
        """It counts what it has drawn since boot, whatever the pack held."""
        return max(1 - self._running_s / ENDURANCE_S, 0.0)

    def fly(self) -> bool:
        self._running_s += TICK_S
        if self.target is not None and not self._taking_off:
            self._age_target(self.target)
        target, values = self.target, self.parameters
        if self.landed:
            self._wait_on_ground()
        elif isinstance(target, PositionTarget):
            self.flight.catch_up_with(target)
            return target.position[2] < self.airframe.estimated_position[2] - 0.05
        elif isinstance(target, ThrustTarget):
            collective = guided_collective(target.thrust, self.airframe.attitude, self.flight, values)
            self.flight.steer(target, collective)
            return target.thrust < 0.05
        else:
            landing = self.mode in (LAND, RTL) and self.now_s >= self._pause_until_s
            self.flight.hold(self.has_position(), -min(abs(values["LAND_SPEED"]) / 100, 5) * landing)
            return landing
        return False

    def _age_target(self, target: PositionTarget | ThrustTarget) -> None:
        timed_out = self.now_s - self.target_s > max(self.parameters["GUID_TIMEOUT"], 0.1)
        if isinstance(target, ThrustTarget):
            if timed_out and not math.isnan(target.thrust):
                self.target = ThrustTarget(TIMED_OUT, angles_rad=np.array([0, 0, self.flight.heading_rad]))
        elif timed_out:
            self.target = target._replace(velocity=np.zeros(3), acceleration=np.zeros(3))
        elif self.now_s - self.target_s > TICK_S:
            self.target = target._replace(position=target.position + TICK_S * target.velocity)

    def _wait_on_ground(self) -> None:
        """Only a take-off command, or thrust, gets it off the ground. A position never does."""
        values, target = self.parameters, self.target
        neutral = 0.0 if reads_thrust_as_thrust(values) else 0.5
        pushed = isinstance(target, ThrustTarget) and target.thrust > neutral
        started = self.now_s - self.armed_s > ARMING_DELAY_S
        self._spooled_s = self._spooled_s + TICK_S if started and (pushed or self._taking_off) else 0.0
        command = min(max(values["MOT_SPIN_ARM"], 0.0), 1.0) if started else 0.0
        if self._spooled_s > max(values["MOT_SPOOL_TIME"], 0.0):
            ramp = (self._spooled_s - values["MOT_SPOOL_TIME"]) / max(values["TKOFF_SLEW_TIME"], TICK_S)
            command = command_for(ramp, values)
            if pushed or command >= self.flight.hover_command or ramp >= 0.9:
                self.lift_off()
        self.airframe.drive_motors(command)
        idle_s = self.now_s - max(self.armed_s, self.landed_s)
        if self.mode in (LAND, RTL) or (not self._spooled_s and 0 < values["DISARM_DELAY"] < idle_s):
            self.disarm()

    def system_status(self) -> int:
        if self._ground_station_lost or self._estimator_lost:
            return mavlink.MAV_STATE_CRITICAL
        return mavlink.MAV_STATE_STANDBY if self.landed else mavlink.MAV_STATE_ACTIVE

    def thrust(self) -> float:
        return thrust_for(self.flight.collective, self.parameters)

    def _rotor_on(self, pin: int) -> int | None:
        motor = int(self.parameters[f"SERVO{pin}_FUNCTION"]) - FIRST_MOTOR_FUNCTION
        return MOTOR_ROTORS[motor] if 0 <= motor < 4 else None

    def output(self, pin: int) -> float:
        low, high, rotor = self.parameters["MOT_PWM_MIN"], self.parameters["MOT_PWM_MAX"], self._rotor_on(pin)
        return 0 if rotor is None else low + (high - low) * self.airframe.motor_command.item(rotor)

    def send_position(self) -> None:
        if self.has_position():
            super().send_position()

    def _send_imu(self) -> None:
        self.send_raw_imu(self.airframe.accel, self.airframe.gyro)

    def _send_speeds(self) -> None:
        rpm = [min(max(self.rpm(self._rotor_on(pin)), 0), 65535) for pin in range(1, 5)]
        unknown, count = [0] * 4, [self.now_us // 10_000 % 65536] * 4
        self.mav.esc_telemetry_1_to_4_send(unknown, unknown, unknown, unknown, rpm, count)
