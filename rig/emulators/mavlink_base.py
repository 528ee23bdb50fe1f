"""What every emulated MAVLink autopilot shares, on any platform: heartbeats, arming, poses and health."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Protocol

from ..links.mavlink import EMULATOR_PARAMETER
from ..links.mavlink_messages import ARMED, FORCE, Message, are_usable, flipped, mavlink
from .mavlink_endpoint import ACCEPTED, Endpoint
from .wire import LOOPBACK, Wire

BOOTED_FOR_S = 30.0  # so that its clock is not the body's

_LEVEL_AND_HEIGHT = (
    mavlink.ESTIMATOR_ATTITUDE | mavlink.ESTIMATOR_VELOCITY_VERT | mavlink.ESTIMATOR_POS_VERT_ABS
)
_PLACE = mavlink.ESTIMATOR_VELOCITY_HORIZ | mavlink.ESTIMATOR_POS_HORIZ_REL | mavlink.ESTIMATOR_POS_HORIZ_ABS


class PoweredBody(Protocol):
    time_s: float

    @property
    def battery_v(self) -> float: ...


class MavlinkBase(ABC):
    """`transmitter` says whether a pilot's radio is on, with its sticks centred."""

    autopilot: ClassVar[int]
    vehicle_type: ClassVar[int]
    version: ClassVar[tuple[int, int, int]]
    refusal: ClassVar[int]  # its answer to an arming or disarming that it will not do
    pilots_mode: ClassVar[int]

    def __init__(
        self,
        body: PoweredBody,
        wire: Wire,
        emulator_port: int,
        factory: Mapping[int, Mapping[str, float]],
        bytewise: bool,
        mode: int,
    ) -> None:
        self._body, self._port, wire.joins_frames = body, wire.port, True
        self.booted_s = -BOOTED_FOR_S  # on the body's clock
        integers = {**factory[mavlink.MAV_PARAM_TYPE_INT32], EMULATOR_PARAMETER: emulator_port}
        self.endpoint = Endpoint(wire, {**factory, mavlink.MAV_PARAM_TYPE_INT32: integers}, bytewise)
        self.parameters, self.mav = self.endpoint.parameters, self.endpoint.mav
        self.transmitter = True
        self.mode, self.armed = mode, False
        self.armed_s = self.pose_s = -math.inf
        self.endpoint.handlers["VISION_POSITION_ESTIMATE"] = self._take_pose
        self.endpoint.commands[mavlink.MAV_CMD_COMPONENT_ARM_DISARM] = self._arm_or_disarm
        self.endpoint.senders |= {
            mavlink.MAVLINK_MSG_ID_HEARTBEAT: self.send_heartbeat,
            mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION: self._send_version,
        }

    @property
    def uri(self) -> str:
        return f"udpout:{LOOPBACK}:{self._port}"

    @property
    def now_s(self) -> float:
        return self._body.time_s - self.booted_s

    @property
    def now_us(self) -> int:
        return round(self.now_s * 1e6)

    def receive(self, datagram: bytes) -> None:
        self.endpoint.receive(datagram)

    def take_over(self) -> None:
        """A pilot flips to a mode that holds position."""
        self.transmitter = True
        self.choose_mode(self.pilots_mode)

    @abstractmethod
    def choose_mode(self, mode: int) -> bool: ...

    @abstractmethod
    def arming_faults(self) -> list[str]: ...

    @abstractmethod
    def may_disarm(self) -> bool:
        """Without being forced."""

    @abstractmethod
    def disarm(self) -> None: ...

    @abstractmethod
    def uses_poses(self) -> bool: ...

    @abstractmethod
    def system_status(self) -> int: ...

    @abstractmethod
    def battery_remaining(self) -> float: ...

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
            if not self.may_disarm() and message.param2 != FORCE:
                return self.refusal
            self.disarm()
        return ACCEPTED if message.param1 in (0, 1) else mavlink.MAV_RESULT_UNSUPPORTED

    def _take_pose(self, message: Message) -> None:
        pose = (message.x, message.y, message.z, message.roll, message.pitch, message.yaw)
        if self.uses_poses() and are_usable(*pose):
            self.pose_s = self.now_s
            self.use_pose(flipped(pose[:3]))

    def use_pose(self, position: list[float]) -> None:  # noqa: B027
        """For an estimator that can be misled."""

    def estimator_flags(self, has_place: bool) -> int:
        return _LEVEL_AND_HEIGHT | (_PLACE if has_place else mavlink.ESTIMATOR_CONST_POS_MODE)

    def shows_armed(self) -> bool:
        return self.armed

    def send_heartbeat(self) -> None:
        flags = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | (ARMED if self.shows_armed() else 0)
        self.mav.heartbeat_send(self.vehicle_type, self.autopilot, flags, self.mode, self.system_status())

    def _send_version(self) -> None:
        number = int.from_bytes([*self.version, mavlink.FIRMWARE_VERSION_TYPE_OFFICIAL], "big")
        no_hash, serial = [0] * 8, list(f"emulated{self.autopilot}".encode().ljust(18, b"\0"))
        capabilities = mavlink.MAV_PROTOCOL_CAPABILITY_MAVLINK2
        self.mav.autopilot_version_send(
            capabilities, number, 0, 0, 0, no_hash, no_hash, no_hash, 0, 0, 0, serial
        )

    def passes_checks(self) -> bool:
        return self.armed or not self.arming_faults()

    def sensors_present(self) -> int:
        return mavlink.MAV_SYS_STATUS_PREARM_CHECK

    def send_health(self) -> None:
        present = self.sensors_present()
        healthy = present if self.passes_checks() else present & ~mavlink.MAV_SYS_STATUS_PREARM_CHECK
        battery = (round(self._body.battery_v * 1e3), -1, round(self.battery_remaining() * 100))
        self.mav.sys_status_send(present, present, healthy, 0, *battery, 0, 0, 0, 0, 0, 0)
