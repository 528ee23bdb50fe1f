"""ArduRover 4.5 on two driven wheels with encoders, as far as MAVLink shows it."""

import math

import numpy as np

from ...models.core.signals import GRAVITY_M_S2
from ..links.ardurover import (
    ENCODERS,
    GUIDED,
    GUIDED_TIMEOUT_S,
    HOLD,
    MANUAL,
    THROTTLE_LEFT,
    THROTTLE_RIGHT,
)
from ..links.mavlink_messages import Message, are_usable, flipped, mavlink
from .ardupilot_base import ESTIMATOR_FAILSAFE_S, ArduPilotBase
from .ardupilot_factory import ESTIMATOR_SOURCES
from .chassis import FULL_BATTERY_V, TICK_S
from .rover import RoverBoard
from .wire import Wire

BOOT_S = 3.0
EMPTY_BATTERY_V = 9.6
LOOP_TICKS = 2  # its loop runs at 50 Hz
_FRAMES = (1, 7, 8, 9)  # local and body, plain and offset
_POSITION, _VELOCITY, _ACCELERATION, _YAW, _YAW_RATE = 3, 24, 192, 1024, 2048  # in a mask
_WHEELS, _ESTIMATOR = mavlink.MAVLINK_MSG_ID_WHEEL_DISTANCE, mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT


def _factory(board: RoverBoard[Wire]) -> dict[int, dict[str, float]]:
    """Its factory parameters by type, with the outputs and encoders that an owner sets up."""
    outputs, half_track_m = {1: THROTTLE_LEFT, 3: THROTTLE_RIGHT}, board.rover.track_width_m / 2
    return {
        mavlink.MAV_PARAM_TYPE_INT8: {
            **dict.fromkeys(("FRAME_CLASS", "ARMING_REQUIRE", "FS_THR_ENABLE", "FS_EKF_ACTION"), 1),
            **dict.fromkeys(("BATT_FS_LOW_ACT", "BATT_FS_CRT_ACT", "FENCE_ENABLE"), 0),
            **{"FS_ACTION": 2, "FENCE_ACTION": 1, "WENC_TYPE": 1, "WENC2_TYPE": 1},
            **ESTIMATOR_SOURCES,
        },
        mavlink.MAV_PARAM_TYPE_INT16: {f"SERVO{pin}_FUNCTION": outputs.get(pin, 0) for pin in range(1, 17)},
        mavlink.MAV_PARAM_TYPE_INT32: {f"{each}_CPR": round(math.tau / board.tick_rad) for each in ENCODERS},
        mavlink.MAV_PARAM_TYPE_REAL32: {
            **{"WP_SPEED": 2.0, "ATC_ACCEL_MAX": 1.0, "ATC_DECEL_MAX": 0.0},
            **{"ATC_STR_RAT_MAX": 120.0, "ATC_STR_ACC_MAX": 120.0},  # degrees
            **{"WENC_RADIUS": 0.05, "WENC2_RADIUS": 0.05},
            **{"WENC_POS_Y": -half_track_m, "WENC2_POS_Y": half_track_m},
        },
    }


class ArduRoverFirmware(ArduPilotBase):
    """Its loops hold speed and turn rate against its estimator, so they know the true radii and track."""

    vehicle_type, pilots_mode = mavlink.MAV_TYPE_GROUND_ROVER, MANUAL
    open_wire = staticmethod(Wire)

    def __init__(self, board: RoverBoard[Wire]) -> None:
        super().__init__(board.chassis, board.wire, board.emulator_port, _factory(board), False, MANUAL)
        self._chassis, self._rover, self._tick_rad = board.chassis, board.rover, board.tick_rad
        self._target: tuple[float, float] | None = None  # speed, and turn rate to the left
        self._target_s = -math.inf
        self._shaped = (0.0, 0.0)  # the target, within its limits on acceleration
        self._zero_rad, self._distances_m = [0.0, 0.0], [0.0, 0.0]
        self._ticks, self._estimator_lost = 0, False
        endpoint = self.endpoint
        endpoint.handlers |= {
            "SET_POSITION_TARGET_LOCAL_NED": self._take_target,
            "REQUEST_DATA_STREAM": self._set_group_rate,
        }
        endpoint.senders |= {
            mavlink.MAVLINK_MSG_ID_RAW_IMU: self._send_imu,
            mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED: self._send_position,
            mavlink.MAVLINK_MSG_ID_SYS_STATUS: self.send_health,
            _WHEELS: self._send_wheels,
        }
        self.serve_as_ardupilot()
        endpoint.factory_hz |= {_WHEELS: 1.0, _ESTIMATOR: 1.0}
        endpoint.fixed_rate.add(_WHEELS)

    def reset(self) -> None:
        """It keeps its parameters, and the rates of groups, which are parameters too."""
        self.booted_s, self.mode, self.armed = self._chassis.time_s, MANUAL, False
        self.origin, self.pose_s, self._target = None, -math.inf, None
        self._zero_rad, self._distances_m = list(self._chassis.wheel_angles_rad), [0.0, 0.0]
        self.endpoint.forget_intervals()

    def receive(self, datagram: bytes) -> None:
        if self.now_s >= BOOT_S:
            super().receive(datagram)

    def tick(self) -> None:
        self._estimator_lost = self.armed and not self.has_position(ESTIMATOR_FAILSAFE_S)
        if self._estimator_lost and self.mode == GUIDED and self.parameters["FS_EKF_ACTION"] == 1:
            self.endpoint.say("EKF failsafe")
            self.choose_mode(HOLD)
        if self._target and self.now_s - self._target_s > GUIDED_TIMEOUT_S:
            self.endpoint.say("target not received last 3secs, stopping")
            self._target = None
        self._drive()
        if self._ticks % LOOP_TICKS == 0:
            self._read_encoders()
        self._ticks += 1
        if self.now_s >= BOOT_S:
            self.endpoint.tick()

    def _drive(self) -> None:
        """Outside Guided, with the sticks centred, its motors get no throttle."""
        values, (speed_m_s, turn_rate_rad_s) = self.parameters, self._shaped
        if self.armed and self.mode == GUIDED:
            wanted_m_s, wanted_rad_s = self._target or (0.0, 0.0)
            has_own_limit = min(values["ATC_DECEL_MAX"], values["ATC_ACCEL_MAX"]) > 0
            limit = "ATC_DECEL_MAX" if has_own_limit and abs(wanted_m_s) < abs(speed_m_s) else "ATC_ACCEL_MAX"
            wanted_rad_s = _towards(0.0, wanted_rad_s, math.radians(values["ATC_STR_RAT_MAX"]))
            self._shaped = (
                _towards(speed_m_s, wanted_m_s, values[limit] * TICK_S),
                _towards(turn_rate_rad_s, wanted_rad_s, math.radians(values["ATC_STR_ACC_MAX"]) * TICK_S),
            )
        else:
            self._shaped = (0.0, 0.0)
        self._chassis.drive_wheels(*self._rover.wheel_rates_rad_s(*self._shaped))

    def _read_encoders(self) -> None:
        for side, name in enumerate(ENCODERS):
            count = math.floor((self._chassis.wheel_angles_rad[side] - self._zero_rad[side]) / self._tick_rad)
            per_turn = self.parameters[f"{name}_CPR"]
            turns = count / per_turn if per_turn else 0.0
            self._distances_m[side] = float(np.float32(math.tau * turns * self.parameters[f"{name}_RADIUS"]))

    def _take_target(self, message: Message) -> None:
        """Of its kinds of target, only speed with turn rate is emulated."""
        mask, numbers = message.type_mask, (message.vx, message.vy, message.yaw_rate)
        ignores_the_rest = all(mask & bits for bits in (_POSITION, _ACCELERATION, _YAW))
        is_ours = ignores_the_rest and not mask & _YAW_RATE and message.coordinate_frame in _FRAMES
        if self.mode == GUIDED and is_ours and are_usable(*numbers):
            speed_m_s = min(math.hypot(message.vx, message.vy), self.parameters["WP_SPEED"])
            speed_m_s = 0.0 if mask & _VELOCITY else math.copysign(speed_m_s, message.vx)
            self._target, self._target_s = (speed_m_s, -message.yaw_rate), self.now_s

    def _set_group_rate(self, message: Message) -> None:
        if message.req_stream_id in (mavlink.MAV_DATA_STREAM_ALL, mavlink.MAV_DATA_STREAM_EXTRA3):
            rate_hz = min(message.req_message_rate, 40) if message.start_stop else 0
            self.endpoint.factory_hz |= {_WHEELS: rate_hz, _ESTIMATOR: rate_hz}

    def choose_mode(self, mode: int) -> bool:
        if mode not in (MANUAL, HOLD, GUIDED) or (self.armed and mode == GUIDED and not self.has_position()):
            return False
        if mode != self.mode:
            self.mode, self._target = mode, None
            self.send_heartbeat()
        return True

    def needs_position(self) -> bool:
        return self.mode == GUIDED

    def arming_faults(self) -> list[str]:
        return self.prearm_faults()

    def may_disarm(self) -> bool:
        return True

    def disarm(self) -> None:
        self.armed = False

    def system_status(self) -> int:
        if self._estimator_lost:
            return mavlink.MAV_STATE_CRITICAL
        return mavlink.MAV_STATE_STANDBY if self.mode == HOLD else mavlink.MAV_STATE_ACTIVE

    def battery_remaining(self) -> float:
        return max((self._chassis.battery_v - EMPTY_BATTERY_V) / (FULL_BATTERY_V - EMPTY_BATTERY_V), 0.0)

    def _send_imu(self) -> None:
        chassis = self._chassis
        sideways_m_s2 = chassis.speed_m_s * chassis.turn_rate_rad_s
        self.send_raw_imu((0.0, sideways_m_s2, GRAVITY_M_S2), (0.0, 0.0, chassis.gyro_rad_s))

    def _send_position(self) -> None:
        speed_m_s, heading_rad = self._chassis.speed_m_s, self._chassis.pose[2]
        velocity = (speed_m_s * math.cos(heading_rad), speed_m_s * math.sin(heading_rad), 0.0)
        if self.has_position():
            self.mav.local_position_ned_send(
                self.now_us // 1000, *flipped(self._chassis.position), *flipped(velocity)
            )

    def _send_wheels(self) -> None:
        self.mav.wheel_distance_send(self.now_us // 1000 * 1000, 2, self._distances_m + [0.0] * 14)


def _towards(value: float, wanted: float, largest_change: float) -> float:
    """A limit of 0 is none."""
    return wanted if largest_change <= 0 else min(max(wanted, value - largest_change), value + largest_change)
