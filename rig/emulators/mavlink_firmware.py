"""What the emulated PX4 and ArduCopter share: the land detector, the motor test and most telemetry."""

import math
from abc import abstractmethod
from collections.abc import Mapping

from ..links.mavlink_messages import RAD_S_PER_RPM, flipped, flipped_attitude, mavlink
from .airframe import TICK_S
from .emulator import Board
from .mavlink_base import MavlinkBase
from .mavlink_flight import Flight, PositionTarget, ThrustTarget

LAND_DETECTOR_S = 1.0
MOTOR_ROTORS = (0, 2, 3, 1)  # motors 1 to 4 of their quad X, as places in our order


class MavlinkFirmware(MavlinkBase):
    """`tested` holds the commands of a motor test, by our rotors. A rotor that it lacks is off."""

    vehicle_type = mavlink.MAV_TYPE_QUADROTOR

    def __init__(
        self, board: Board, factory: Mapping[int, Mapping[str, float]], bytewise: bool, mode: int
    ) -> None:
        super().__init__(board.airframe, board.wire, board.emulator_port, factory, bytewise, mode)
        self.airframe, self.flight = board.airframe, Flight(board)
        self.safety_switch_pressed = True
        self.tested: dict[int, float] = {}
        self.test_ends_s = -math.inf
        self.landed = True  # the land detector's opinion
        self.target: PositionTarget | ThrustTarget | None = None
        self.target_s = self.landed_s = -math.inf
        self._resting_s = 0.0
        self.endpoint.senders |= {
            mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED: self.send_position,
            mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION: self._send_attitude,
            mavlink.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW: self._send_outputs,
            mavlink.MAVLINK_MSG_ID_ATTITUDE_TARGET: self._send_thrust,
            mavlink.MAVLINK_MSG_ID_SYS_STATUS: self.send_health,
            mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: self._send_landed_state,
        }

    def tick(self) -> None:
        self.check_failsafes()
        if self.armed:
            self._detect_landing(self.fly())
        if self.now_s >= self.test_ends_s:
            self.tested.clear()
        if not self.armed:
            self.airframe.drive_motors([self.tested.get(rotor, 0.0) for rotor in range(4)])
        self.endpoint.tick()

    def disarm(self) -> None:
        self.armed, self.landed = False, True

    def lift_off(self) -> None:
        self.landed, self._resting_s = False, 0.0

    @abstractmethod
    def check_failsafes(self) -> None: ...

    @abstractmethod
    def fly(self) -> bool:
        """Command the airframe for a tick. True if it is asking to go down."""

    @abstractmethod
    def thrust(self) -> float:
        """As it reports it in ATTITUDE_TARGET."""

    @abstractmethod
    def output(self, pin: int) -> float: ...

    def _detect_landing(self, going_down: bool) -> None:
        self._resting_s = self._resting_s + TICK_S if going_down and self.airframe.landed else 0.0
        if not self.landed and self._resting_s >= LAND_DETECTOR_S:
            self.landed, self.landed_s = True, self.now_s

    def may_disarm(self) -> bool:
        return self.landed

    def use_pose(self, position: list[float]) -> None:
        self.airframe.estimator.give_pose(position)

    def rpm(self, rotor: int | None) -> int:
        return 0 if rotor is None else round(self.airframe.rotor_speed_rad_s.item(rotor) / RAD_S_PER_RPM)

    def send_position(self) -> None:
        position, velocity = (
            flipped(self.airframe.estimated_position),
            flipped(self.airframe.estimated_velocity),
        )
        self.mav.local_position_ned_send(self.now_us // 1000, *position, *velocity)

    def _send_attitude(self) -> None:
        attitude, rates = flipped_attitude(self.airframe.attitude), flipped(self.airframe.gyro)
        self.mav.attitude_quaternion_send(self.now_us // 1000, *attitude, *rates)

    def _send_outputs(self) -> None:
        outputs = [min(max(round(self.output(pin)), 0), 65535) for pin in range(1, 9)]
        self.mav.servo_output_raw_send(self.now_us % 2**32, 0, *outputs)

    def _send_thrust(self) -> None:
        attitude = flipped_attitude(self.airframe.attitude)
        self.mav.attitude_target_send(self.now_us // 1000, 0, attitude, 0, 0, 0, self.thrust())

    def battery_remaining(self) -> float:
        return self.airframe.battery_fraction

    def _send_landed_state(self) -> None:
        state = mavlink.MAV_LANDED_STATE_ON_GROUND if self.landed else mavlink.MAV_LANDED_STATE_IN_AIR
        self.mav.extended_sys_state_send(0, state)
