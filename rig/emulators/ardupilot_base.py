"""What the emulated ArduCopter and ArduRover share: the estimator's sources, the origin and the checks."""

from abc import abstractmethod
from collections.abc import Iterable

from ...models.core.signals import GRAVITY_M_S2
from ..links.ardupilot import EXTERNAL_NAVIGATION
from ..links.mavlink_messages import Message, flipped, mavlink
from .mavlink_base import MavlinkBase
from .mavlink_endpoint import ACCEPTED, FAILED

GPS = 3  # as a source of the estimator
POSES_UNHEALTHY_S, POSITION_LOST_S, ESTIMATOR_FAILSAFE_S = 0.3, 7.0, 1.0


class ArduPilotBase(MavlinkBase):
    autopilot, version, refusal = mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, (4, 5, 7), FAILED
    origin: tuple[int, int, int] | None = None

    def serve_as_ardupilot(self) -> None:
        endpoint = self.endpoint
        endpoint.handlers |= {"SET_GPS_GLOBAL_ORIGIN": self._set_origin, "SET_MODE": self._take_mode}
        endpoint.commands |= {
            mavlink.MAV_CMD_DO_SET_MODE: lambda message: (
                ACCEPTED if self.choose_mode(round(message.param2)) else FAILED
            ),
            mavlink.MAV_CMD_RUN_PREARM_CHECKS: self._report_checks,
        }
        endpoint.senders |= {
            mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT: self._send_estimator,
            mavlink.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN: self._send_origin,
        }

    @abstractmethod
    def needs_position(self) -> bool:
        """To arm in its present mode."""

    def uses_poses(self) -> bool:
        return self.parameters["VISO_TYPE"] == 1 and self.parameters["EK3_SRC1_POSXY"] == EXTERNAL_NAVIGATION

    @property
    def _uses_gps(self) -> bool:
        return self.parameters["EK3_SRC1_POSXY"] == GPS

    def has_position(self, grace_s: float = 0.0) -> bool:
        return self._uses_gps or self.now_s - self.pose_s < POSITION_LOST_S + grace_s

    def prearm_faults(self) -> list[str]:
        values, by_hand = self.parameters, not self.needs_position()
        healthy = {
            "PreArm: RC not found": self.transmitter or not values["FS_THR_ENABLE"],
            "PreArm: VisOdom: not healthy": not values["VISO_TYPE"]
            or self.now_s - self.pose_s < POSES_UNHEALTHY_S,
            "PreArm: Need Position Estimate": by_hand or self.has_position(),
            "PreArm: AHRS: waiting for home": by_hand or self._uses_gps or self.origin,
        }
        return [fault for fault, ok in healthy.items() if not ok]

    def passes_checks(self) -> bool:
        return self.armed or not self.prearm_faults()

    def send_raw_imu(self, accel_m_s2: Iterable[float], gyro_rad_s: Iterable[float]) -> None:
        milli = [1e3 * each / GRAVITY_M_S2 for each in flipped(accel_m_s2)]
        milli += [1e3 * each for each in flipped(gyro_rad_s)]
        self.mav.raw_imu_send(self.now_us, *[int(min(max(each, -32767), 32767)) for each in milli], 0, 0, 0)

    def _take_mode(self, message: Message) -> None:
        self.choose_mode(message.custom_mode)

    def _report_checks(self, _: Message) -> int:
        for fault in self.prearm_faults():
            self.endpoint.say(fault)
        return ACCEPTED

    def _set_origin(self, message: Message) -> None:
        if self.origin is None and (message.latitude or message.longitude):
            self.origin = (message.latitude, message.longitude, message.altitude)
            self._send_origin()

    def _send_estimator(self) -> None:
        self.mav.ekf_status_report_send(self.estimator_flags(self.has_position()), 0, 0, 0, 0, 0)

    def _send_origin(self) -> None:
        if self.origin is not None:
            self.mav.gps_global_origin_send(*self.origin)
