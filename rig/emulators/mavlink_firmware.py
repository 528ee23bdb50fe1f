"""What the emulated PX4 and ArduCopter share: arming, the land detector, poses and most telemetry."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from ..links.mavlink import EMULATOR_PARAMETER
from ..links.mavlink_messages import (
    ARMED,
    FORCE,
    RAD_S_PER_RPM,
    Message,
    are_usable,
    flipped,
    flipped_attitude,
    mavlink,
)
from .airframe import TICK_S
from .emulator import Board
from .mavlink_endpoint import ACCEPTED, Endpoint
from .mavlink_flight import Flight, PositionTarget, ThrustTarget
from .wire import LOOPBACK

BOOTED_FOR_S = 30.0  # so that its clock is not the airframe's
LAND_DETECTOR_S = 1.0
MOTOR_ROTORS = (0, 2, 3, 1)  # motors 1 to 4 of their quad X, as places in our order

_LEVEL_AND_HEIGHT = (
    mavlink.ESTIMATOR_ATTITUDE | mavlink.ESTIMATOR_VELOCITY_VERT | mavlink.ESTIMATOR_POS_VERT_ABS
)
_PLACE = mavlink.ESTIMATOR_VELOCITY_HORIZ | mavlink.ESTIMATOR_POS_HORIZ_REL | mavlink.ESTIMATOR_POS_HORIZ_ABS


class MavlinkFirmware(ABC):
    """`transmitter` says whether a pilot's radio is on, with its sticks centred.

    `tested` holds the commands of a motor test, by our rotors. A rotor that it lacks is off.
    """

    autopilot: ClassVar[int]
    version: ClassVar[tuple[int, int, int]]
    refusal: ClassVar[int]  # its answer to an arming or disarming that it will not do
    pilots_mode: ClassVar[int]

    def __init__(
        self, board: Board, factory: Mapping[int, Mapping[str, float]], bytewise: bool, mode: int
    ) -> None:
        self.airframe, self.flight = board.airframe, Flight(board)
        self._port, board.wire.joins_frames = board.wire.port, True
        integers = {**factory[mavlink.MAV_PARAM_TYPE_INT32], EMULATOR_PARAMETER: board.emulator_port}
        self.endpoint = Endpoint(board.wire, {**factory, mavlink.MAV_PARAM_TYPE_INT32: integers}, bytewise)
        self.parameters, self.mav = self.endpoint.parameters, self.endpoint.mav
        self.transmitter = self.safety_switch_pressed = True
        self.mode, self.armed = mode, False
        self.tested: dict[int, float] = {}
        self.test_ends_s = -math.inf
        self.landed = True  # the land detector's opinion
        self.target: PositionTarget | ThrustTarget | None = None
        self.target_s = self.armed_s = self.landed_s = self.pose_s = -math.inf
        self._resting_s = 0.0
        self.endpoint.handlers["VISION_POSITION_ESTIMATE"] = self._take_pose
        self.endpoint.commands[mavlink.MAV_CMD_COMPONENT_ARM_DISARM] = self._arm_or_disarm
        self.endpoint.senders |= {
            mavlink.MAVLINK_MSG_ID_HEARTBEAT: self.send_heartbeat,
            mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION: self._send_version,
            mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED: self.send_position,
            mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION: self._send_attitude,
            mavlink.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW: self._send_outputs,
            mavlink.MAVLINK_MSG_ID_ATTITUDE_TARGET: self._send_thrust,
            mavlink.MAVLINK_MSG_ID_SYS_STATUS: self._send_health,
            mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: self._send_landed_state,
        }

    @property
    def uri(self) -> str:
        return f"udpout:{LOOPBACK}:{self._port}"

    @property
    def now_s(self) -> float:
        return self.airframe.time_s + BOOTED_FOR_S

    @property
    def now_us(self) -> int:
        return round(self.now_s * 1e6)

    def receive(self, datagram: bytes) -> None:
        self.endpoint.receive(datagram)

    def tick(self) -> None:
        self.check_failsafes()
        if self.armed:
            self._detect_landing(self.fly())
        if self.now_s >= self.test_ends_s:
            self.tested.clear()
        if not self.armed:
            self.airframe.drive_motors([self.tested.get(rotor, 0.0) for rotor in range(4)])
        self.endpoint.tick()

    def take_over(self) -> None:
        """A pilot flips to a mode that holds position."""
        self.transmitter = True
        self.choose_mode(self.pilots_mode)

    def disarm(self) -> None:
        self.armed, self.landed = False, True

    def lift_off(self) -> None:
        self.landed, self._resting_s = False, 0.0

    @abstractmethod
    def choose_mode(self, mode: int) -> bool: ...

    @abstractmethod
    def check_failsafes(self) -> None: ...

    @abstractmethod
    def fly(self) -> bool:
        """Command the airframe for a tick. True if it is asking to go down."""

    @abstractmethod
    def arming_faults(self) -> list[str]: ...

    @abstractmethod
    def uses_poses(self) -> bool: ...

    @abstractmethod
    def system_status(self) -> int: ...

    @abstractmethod
    def thrust(self) -> float:
        """As it reports it in ATTITUDE_TARGET."""

    @abstractmethod
    def output(self, pin: int) -> float: ...

    def arm(self) -> None:
        self.armed, self.armed_s = True, self.now_s

    def _arm_or_disarm(self, message: Message) -> int:
        if message.param1 == 1 and not self.armed:
            if faults := self.arming_faults():
                for fault in faults:
                    self.endpoint.say(fault)
                return self.refusal
            self.arm()
        elif message.param1 == 0 and self.armed:
            if not self.landed and message.param2 != FORCE:
                return self.refusal
            self.disarm()
        return ACCEPTED if message.param1 in (0, 1) else mavlink.MAV_RESULT_UNSUPPORTED

    def _detect_landing(self, going_down: bool) -> None:
        self._resting_s = self._resting_s + TICK_S if going_down and self.airframe.landed else 0.0
        if not self.landed and self._resting_s >= LAND_DETECTOR_S:
            self.landed, self.landed_s = True, self.now_s

    def _take_pose(self, message: Message) -> None:
        pose = (message.x, message.y, message.z, message.roll, message.pitch, message.yaw)
        if self.uses_poses() and are_usable(*pose):
            self.pose_s = self.now_s
            self.airframe.estimator.give_pose(flipped(pose[:3]))

    def estimator_flags(self, has_place: bool) -> int:
        return _LEVEL_AND_HEIGHT | (_PLACE if has_place else mavlink.ESTIMATOR_CONST_POS_MODE)

    def rpm(self, rotor: int | None) -> int:
        return 0 if rotor is None else round(self.airframe.rotor_speed_rad_s.item(rotor) / RAD_S_PER_RPM)

    def shows_armed(self) -> bool:
        return self.armed

    def send_heartbeat(self) -> None:
        flags = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | (ARMED if self.shows_armed() else 0)
        self.mav.heartbeat_send(
            mavlink.MAV_TYPE_QUADROTOR, self.autopilot, flags, self.mode, self.system_status()
        )

    def send_position(self) -> None:
        position, velocity = (
            flipped(self.airframe.estimated_position),
            flipped(self.airframe.estimated_velocity),
        )
        self.mav.local_position_ned_send(self.now_us // 1000, *position, *velocity)

    def _send_version(self) -> None:
        number = int.from_bytes([*self.version, mavlink.FIRMWARE_VERSION_TYPE_OFFICIAL], "big")
        no_hash, serial = [0] * 8, list(f"emulated{self.autopilot}".encode().ljust(18, b"\0"))
        capabilities = mavlink.MAV_PROTOCOL_CAPABILITY_MAVLINK2
        self.mav.autopilot_version_send(
            capabilities, number, 0, 0, 0, no_hash, no_hash, no_hash, 0, 0, 0, serial
        )

    def _send_attitude(self) -> None:
        attitude, rates = flipped_attitude(self.airframe.attitude), flipped(self.airframe.gyro)
        self.mav.attitude_quaternion_send(self.now_us // 1000, *attitude, *rates)

    def _send_outputs(self) -> None:
        outputs = [min(max(round(self.output(pin)), 0), 65535) for pin in range(1, 9)]
        self.mav.servo_output_raw_send(self.now_us % 2**32, 0, *outputs)

    def _send_thrust(self) -> None:
        attitude = flipped_attitude(self.airframe.attitude)
        self.mav.attitude_target_send(self.now_us // 1000, 0, attitude, 0, 0, 0, self.thrust())

    def passes_checks(self) -> bool:
        return self.armed or not self.arming_faults()

    def battery_remaining(self) -> float:
        return self.airframe.battery_fraction

    def _send_health(self) -> None:
        checks = mavlink.MAV_SYS_STATUS_PREARM_CHECK
        battery = (round(self.airframe.battery_v * 1e3), -1, round(self.battery_remaining() * 100))
        self.mav.sys_status_send(checks, checks, checks * self.passes_checks(), 0, *battery, 0, 0, 0, 0, 0, 0)

    def _send_landed_state(self) -> None:
        state = mavlink.MAV_LANDED_STATE_ON_GROUND if self.landed else mavlink.MAV_LANDED_STATE_IN_AIR
        self.mav.extended_sys_state_send(0, state)
