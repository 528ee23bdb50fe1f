"""PX4 1.15 on a quad X, as far as MAVLink shows it."""

import math

from ..links.mavlink_messages import EscStatus, Message, flipped, mavlink
from ..links.px4 import (
    DSHOT_TOP,
    FIRST_MOTOR_FUNCTION,
    HOLD,
    LAND,
    OFFBOARD,
    POSITION,
    RETURN,
    TERMINATION,
    WAKE_COMMANDER,
)
from .airframe import TICK_S
from .emulator import Board
from .mavlink_endpoint import ACCEPTED
from .mavlink_firmware import MOTOR_ROTORS, MavlinkFirmware
from .mavlink_flight import (
    PositionTarget,
    ThrustTarget,
    position_target,
    signal_for_thrust,
    thrust_for_signal,
    thrust_target,
)
from .px4_factory import FACTORY, PINS

POSES_LOST_S = 0.4
LONGEST_TEST_S = 3.0
CHECKS_EVERY_S, CONTROL_MODE_EVERY_S = 0.1, 0.5
RAMP_SHARE_TO_HOVER = 0.45  # of MPC_TKO_RAMP_T, at the factory's gains and limits
_ON_OFFBOARD_LOSS = {3: RETURN, 4: LAND, 5: HOLD, 6: TERMINATION}  # the rest need a pilot


class Px4Firmware(MavlinkFirmware):
    """It remembers the mode that was chosen, and goes back to it as soon as a failsafe's cause has gone.

    In Offboard it follows one `level` of setpoint: "position", "attitude", "rates" or "motors". That changes
    to the level on offer only with the mode, after a command, or twice a second.
    """

    autopilot, version = mavlink.MAV_AUTOPILOT_PX4, (1, 15, 2)
    refusal, pilots_mode = mavlink.MAV_RESULT_TEMPORARILY_REJECTED, POSITION

    def __init__(self, board: Board) -> None:
        super().__init__(board, FACTORY, bytewise=True, mode=POSITION)
        self.parameters["BAT1_N_CELLS"] = self.airframe.cells  # as its owner would
        self._chosen = self._mode_after_disarming = POSITION
        self.level = self._offered_level = ""
        self._offers_are_recent = self._is_woken = False
        self._checked_s = self._control_mode_s = -math.inf
        self._has_flown = False
        self._ramp_s = self._attitude_thrust = 0.0
        endpoint = self.endpoint
        endpoint.handlers |= {
            "SET_POSITION_TARGET_LOCAL_NED": lambda message: self._take_target(position_target(message)),
            "SET_ATTITUDE_TARGET": lambda message: self._take_target(thrust_target(message)),
        }
        endpoint.commands |= {
            mavlink.MAV_CMD_DO_SET_MODE: self._set_mode,
            mavlink.MAV_CMD_DO_FLIGHTTERMINATION: self._terminate,
            mavlink.MAV_CMD_ACTUATOR_TEST: self._test_actuator,
            WAKE_COMMANDER: lambda _: self.wake_commander() or ACCEPTED,  # a real one does not answer
        }
        endpoint.senders = {
            mavlink.MAVLINK_MSG_ID_HIGHRES_IMU: self._send_imu,
            EscStatus.id: self._send_speeds,
            **endpoint.senders,
            mavlink.MAVLINK_MSG_ID_ESTIMATOR_STATUS: self._send_estimator,
        }
        endpoint.factory_hz |= {
            mavlink.MAVLINK_MSG_ID_SYS_STATUS: 1.0,
            mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED: 1.0,
            mavlink.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW: 1.0,
        }
        endpoint.fixed_rate.add(mavlink.MAVLINK_MSG_ID_HEARTBEAT)

    def uses_poses(self) -> bool:
        return int(self.parameters["EKF2_EV_CTRL"]) & 3 == 3 and not self._uses_gps

    @property
    def _uses_gps(self) -> bool:
        return bool(int(self.parameters["EKF2_GPS_CTRL"]) & 1)

    @property
    def _has_position(self) -> bool:
        return (
            self._uses_gps
            or self.now_s - self.pose_s < POSES_LOST_S + self.parameters["EKF2_NOAID_TOUT"] / 1e6
        )

    def _can_run(self, mode: int) -> bool:
        if mode == OFFBOARD:
            return self._offers_are_recent and (self._has_position or self._offered_level != "position")
        if mode == POSITION:
            return self.transmitter  # with no position, it holds height alone
        return self._uses_gps or mode not in (HOLD, RETURN)

    def choose_mode(self, mode: int) -> bool:
        # With no position only a failsafe gets it into Descend, which shows as Land.
        allowed = self._has_position if mode == LAND else self._can_run(mode)
        if self._chosen == TERMINATION or (self.armed and not allowed):
            return False
        self._chosen = mode
        self._mode_after_disarming = self._mode_after_disarming if mode in (LAND, RETURN) else mode
        self.check_failsafes()
        return True

    def _set_mode(self, message: Message) -> int:
        sub_mode = round(message.param3) if 0 <= message.param3 < 256 else 0
        mode = round(message.param2) << 16 | sub_mode << 24
        known = int(message.param1) & 1 and mode in (POSITION, OFFBOARD, HOLD, RETURN, LAND)
        return ACCEPTED if known and self.choose_mode(mode) else self.refusal

    def _terminate(self, message: Message) -> int:
        accepted = self.armed and message.param1 > 0.5 and self.choose_mode(TERMINATION)
        return ACCEPTED if accepted else mavlink.MAV_RESULT_DENIED

    def _test_actuator(self, message: Message) -> int:
        """One timer serves all motors, and a disarm does not touch it."""
        if self.armed or not self.safety_switch_pressed or self.parameters["COM_MOT_TEST_EN"] != 1:
            return mavlink.MAV_RESULT_DENIED
        if message.param5 not in (1, 2, 3, 4):
            return mavlink.MAV_RESULT_UNSUPPORTED
        rotor = MOTOR_ROTORS[int(message.param5) - 1]
        if message.param2 > 0:
            self.test_ends_s = self.now_s + min(message.param2, LONGEST_TEST_S)
        if message.param2 > 0 and message.param1 >= 0:
            self.tested[rotor] = signal_for_thrust(min(message.param1, 1.0), self.parameters["THR_MDL_FAC"])
        else:
            self.tested.pop(rotor, None)
        return ACCEPTED

    def _take_target(self, target: PositionTarget | ThrustTarget | None) -> None:
        if target is None or not self.parameters["MAV_FWDEXTSP"]:
            return
        if isinstance(target, PositionTarget):
            self.offer("position")
        else:
            self.offer("attitude" if target.rates_rad_s is None else "rates")
        if self.level == self._offered_level:
            self.target = target

    def offer(self, level: str) -> None:
        """An `offboard_control_mode` message, in any mode."""
        self._is_woken |= not self._offers_are_recent
        self._offered_level, self.target_s, self._offers_are_recent = level, self.now_s, True

    def wake_commander(self) -> None:
        self._is_woken = True

    def update_control_mode(self) -> None:
        self._is_woken, self._control_mode_s = False, self.now_s
        level = self._offered_level if self.mode == OFFBOARD else ""
        if level != self.level:
            self.level, self.target = level, None
            self.flight.stay_here()

    def check_failsafes(self) -> None:
        if self.now_s - self._checked_s >= CHECKS_EVERY_S:
            self._checked_s = self.now_s
            self._offers_are_recent = self.now_s - self.target_s < self.parameters["COM_OF_LOSS_T"]
        mode = self._chosen
        if self.armed and not self._can_run(mode):
            action = int(self.parameters["COM_OBL_RC_ACT"]) if mode == OFFBOARD else 3
            if action == 7:
                self.disarm()
                return
            wanted = _ON_OFFBOARD_LOSS.get(action, POSITION)
            mode = next(each for each in (wanted, RETURN, LAND) if self._can_run(each))
            self._chosen = TERMINATION if mode == TERMINATION else self._chosen
        if mode != self.mode:
            self.mode, self.target, self._is_woken = mode, None, True
            self.flight.stay_here()
        if self._is_woken or self.now_s - self._control_mode_s >= CONTROL_MODE_EVERY_S:
            self.update_control_mode()

    def arming_faults(self) -> list[str]:
        healthy = {
            "Preflight Fail: No offboard signal": self.mode != OFFBOARD or self._can_run(OFFBOARD),
            "Preflight Fail: No manual control input": self.mode != POSITION or self.transmitter,
            "Preflight Fail: No valid position estimate": self.mode == OFFBOARD or self._has_position,
            "Preflight Fail: Mode not suitable for arming": self.mode not in (LAND, RETURN, TERMINATION),
            "Preflight Fail: Low battery": self.airframe.battery_fraction > 0.07,
        }
        return [fault for fault, ok in healthy.items() if not ok]

    def arm(self) -> None:
        super().arm()
        self.wake_commander()
        self._has_flown, self._ramp_s = False, 0.0

    def disarm(self) -> None:
        super().disarm()
        self.wake_commander()
        self.mode = self._chosen = self._mode_after_disarming

    def lift_off(self) -> None:
        super().lift_off()
        self._has_flown, self._ramp_s = True, 0.0

    def fly(self) -> bool:
        target, values = self.target, self.parameters
        limit_s = values["COM_DISARM_LAND" if self._has_flown else "COM_DISARM_PRFLT"]
        if self.landed and 0 < limit_s < self.now_s - max(self.landed_s, self.armed_s):
            self.disarm()
        elif self.mode == TERMINATION or self.now_s - self.armed_s < values["COM_SPOOLUP_TIME"]:
            self.airframe.drive_motors(0.0)
        elif isinstance(target, ThrustTarget):
            low = target.thrust <= values["MPC_MANTHR_MIN"] + 0.01
            if self.landed and not low:
                self.lift_off()
            if target.thrust:
                self.flight.steer(target, signal_for_thrust(target.thrust, values["THR_MDL_FAC"]))
            else:
                self.airframe.drive_motors(0.0)
            return low
        elif self.landed:
            self._ramp_up(target)
        elif target is not None:
            self.flight.catch_up_with(target)
            return (
                -target.velocity[2] >= 1.1 * values["LNDMC_Z_VEL_MAX"]
            )  # a low position alone is not enough
        else:
            landing = self.mode in (LAND, RETURN)
            self.flight.hold(self._has_position, -min(abs(values["MPC_LAND_SPEED"]), 5) * landing)
            return landing
        return False

    def _ramp_up(self, target: PositionTarget | None) -> None:
        wanted = target is not None and (
            target.position[2] > self.airframe.estimated_position[2] or target.velocity[2] > 0
        )
        self._ramp_s = self._ramp_s + TICK_S if wanted else 0.0
        share = self._ramp_s / max(RAMP_SHARE_TO_HOVER * self.parameters["MPC_TKO_RAMP_T"], TICK_S)
        self.airframe.drive_motors(self.flight.hover_command * math.sqrt(min(share, 0.95)))
        if share >= 1:
            self.flight.fall_behind()
            self.lift_off()

    def system_status(self) -> int:
        if self.mode == TERMINATION:
            return mavlink.MAV_STATE_FLIGHT_TERMINATION
        if self.armed:
            return mavlink.MAV_STATE_ACTIVE if self.mode == self._chosen else mavlink.MAV_STATE_CRITICAL
        return mavlink.MAV_STATE_STANDBY if self.passes_checks() else mavlink.MAV_STATE_UNINIT

    def thrust(self) -> float:
        """That of its attitude setpoint, which goes stale under rate control."""
        if not (isinstance(self.target, ThrustTarget) and self.target.rates_rad_s is not None):
            self._attitude_thrust = thrust_for_signal(self.flight.collective, self.parameters["THR_MDL_FAC"])
        return self._attitude_thrust

    def _rotor_on(self, pin: int) -> int | None:
        motor = int(self.parameters[f"PWM_MAIN_FUNC{pin}"]) - FIRST_MOTOR_FUNCTION
        return MOTOR_ROTORS[motor] if 0 <= motor < 4 else None

    def output(self, pin: int) -> float:
        values, rotor = self.parameters, self._rotor_on(pin)
        if rotor is None:
            return 0
        if values["PWM_MAIN_TIM0"] < -1:
            off, low, high = 0, int(values["DSHOT_MIN"] * DSHOT_TOP), DSHOT_TOP
        else:
            off, low, high = (values[f"PWM_MAIN_{part}{pin}"] for part in ("DIS", "MIN", "MAX"))
        live = self.armed or rotor in self.tested
        return low + (high - low) * self.airframe.motor_command.item(rotor) if live else off

    def _send_imu(self) -> None:
        accel, gyro = flipped(self.airframe.accel), flipped(self.airframe.gyro)
        self.mav.highres_imu_send(self.now_us, *accel, *gyro, *[0.0] * 7, fields_updated=0x3F)

    def _send_speeds(self) -> None:
        rpm = [self.rpm(rotor) for pin in PINS if (rotor := self._rotor_on(pin)) is not None]
        self.mav.send(
            EscStatus(self.now_us, [*rpm, 0, 0, 0, 0][:4], [self.airframe.battery_v] * 4, [0] * 4, 0)
        )

    def _send_estimator(self) -> None:
        aided = self._uses_gps or self.now_s - self.pose_s < POSES_LOST_S
        self.mav.estimator_status_send(self.now_us, self.estimator_flags(aided), *[0.0] * 8)
