"""ArduRover's modes and parameters, and driving it in Guided."""

import io
import math
import struct
from collections.abc import Callable
from typing import Any

from ...models.core.errors import InputError
from ...models.rover.vehicle_file import Rover
from .ardupilot import EXTERNAL_NAVIGATION, MOCAP_NEEDS, give_origin
from .link import Abilities, DriveSetpoint, Status
from .mavlink_autopilot import MavlinkVehicle, Need, one_of
from .mavlink_channel import OUR_SYSTEM
from .mavlink_control import Control
from .mavlink_messages import FORCE, Codec, Message, codec, mavlink
from .stop_order import StopOrder
from .wheel_odometry import STANDSTILL, within_limits

MANUAL, HOLD, LOITER, RTL, SMART_RTL, GUIDED = 0, 4, 5, 11, 12, 15
SPEED_AND_YAW_RATE = 1511  # a mask's bits name what to ignore
GUIDED_TIMEOUT_S = 3.0  # no parameter changes it
SPEED_LOOP_LAG_S = 0.35  # with a wheel's, this covers the 0.3 to 0.45 s that its own simulator shows
THROTTLE_LEFT, THROTTLE_RIGHT = 73, 74  # as functions of an output
WHEEL_ENCODERS = 7  # as a source of the estimator
ENCODERS = ("WENC", "WENC2")
SETPOINT_GAP_S = 0.018  # its loop runs at 50 Hz

_NOTHING, _HOLD, _DISARM = 0, 2, 5  # as a failsafe's action
_NOT_HOME = "instead of driving home, out of our fence"
_STOPS = one_of(_HOLD, _NOTHING, _DISARM)

NEEDS = (
    Need("FS_ACTION", _STOPS, f"hold if the transmitter or a ground station is lost, {_NOT_HOME}"),
    Need("FS_EKF_ACTION", one_of(1), "hold when it has lost its position, by which it judges its speed"),
    Need("BATT_FS_LOW_ACT", _STOPS, f"hold on a low battery, {_NOT_HOME}"),
    Need("BATT_FS_CRT_ACT", _STOPS, f"hold on a critical battery, {_NOT_HOME}"),
)
NEEDS_IF_PRESENT = (
    Need("FENCE_ACTION", _STOPS, f"hold at its own fence, {_NOT_HOME}", ("FENCE_ENABLE",)),
    Need("BATT2_FS_LOW_ACT", _STOPS, f"hold on a low second battery, {_NOT_HOME}"),
    Need("BATT2_FS_CRT_ACT", _STOPS, f"hold on a critical second battery, {_NOT_HOME}"),
)
ROVER_MOCAP_NEEDS = tuple(
    need._replace(corrected=one_of(0, EXTERNAL_NAVIGATION, WHEEL_ENCODERS))
    if need.name == "EK3_SRC1_VELXY"
    else need
    for need in MOCAP_NEEDS
)


class ArduRover(MavlinkVehicle):
    kind, name, oldest_version = "ardurover", "ArduRover", (4, 5)
    platform, bundled_vehicle = "rover", "rover"
    bytewise_integers = False
    estimator_message = mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT
    our_mode, our_mode_arguments = GUIDED, (GUIDED,)
    land_mode, land_mode_arguments = HOLD, (HOLD,)
    needs_take_off_command = False
    checks_hold_for_any_mode = True
    encoders: tuple[int, ...] = ()  # the left one's and the right one's places in WHEEL_DISTANCE

    def inspect(self, with_mocap: bool) -> None:
        values = self.values
        self.optional_names = ["FENCE_ENABLE", *(need.name for need in NEEDS_IF_PRESENT)]
        self.needs = [*NEEDS, *(ROVER_MOCAP_NEEDS if with_mocap else ())]
        self.parameters.read(
            [
                *("FRAME_CLASS", "ARMING_REQUIRE", "WP_SPEED", "ATC_ACCEL_MAX", "ATC_DECEL_MAX"),
                *(f"{each}_{key}" for each in ENCODERS for key in ("TYPE", "CPR", "RADIUS", "POS_Y")),
                *(need.name for need in self.needs),
            ]
        )
        self.needs += NEEDS_IF_PRESENT
        if values["FRAME_CLASS"] != 1 or not self._steers_by_its_wheels():
            raise InputError(
                "only a rover that steers by its two wheels is supported. Set FRAME_CLASS to 1, and the "
                f"motors' SERVOn_FUNCTION to {THROTTLE_LEFT} and {THROTTLE_RIGHT}, in a ground station."
            )
        for name in (f"{each}_{key}" for each in ENCODERS for key in ("TYPE", "CPR", "RADIUS")):
            if not values[name] > 0:
                raise InputError(
                    f"{name} is {values[name]:g}, and odometry needs an encoder on each wheel. "
                    "Set both up in a ground station, and reboot."
                )
        if not values["ARMING_REQUIRE"]:
            raise InputError("ARMING_REQUIRE is 0, so a disarm would not stop it. Set it to 1, and reboot.")
        if not values["WP_SPEED"] > 0:
            raise InputError("WP_SPEED, which caps its speed, is not positive. Set it in a ground station.")
        self.encoders = (1, 0) if values["WENC_POS_Y"] > values["WENC2_POS_Y"] else (0, 1)  # y points right

    def _steers_by_its_wheels(self) -> bool:
        outputs = [f"SERVO{pin}_FUNCTION" for pin in range(1, 17)]

        def has_both() -> bool:
            return {THROTTLE_LEFT, THROTTLE_RIGHT} <= {self.values.get(name) for name in outputs}

        self.parameters.search(outputs, lambda: has_both() or self.values.keys() >= set(outputs))
        return has_both()

    @property
    def abilities(self) -> Abilities:
        values = self.values
        # With no limit on acceleration, that on deceleration is ignored too.
        braking_m_s2 = values["ATC_DECEL_MAX"] if values["ATC_DECEL_MAX"] > 0 else values["ATC_ACCEL_MAX"]
        return Abilities(
            position=False,
            thrust_and_rates=False,
            external_attitude=True,
            needs_external_attitude=True,
            run_on_s=GUIDED_TIMEOUT_S,
            run_on_lag_s=SPEED_LOOP_LAG_S,
            top_speed_m_s=values["WP_SPEED"],
            braking_m_s2=braking_m_s2 if values["ATC_ACCEL_MAX"] > 0 else math.inf,
        )

    @property
    def spool_up_s(self) -> float:
        return 0.0

    @property
    def battery_cells(self) -> None:
        return None

    def is_failsafe(self, heartbeat: Message) -> bool:
        its_choice = heartbeat.custom_mode in (HOLD, LOITER, RTL, SMART_RTL)
        return heartbeat.system_status == mavlink.MAV_STATE_CRITICAL and its_choice

    def prepare_for_poses(self) -> None:
        if self.values.get("EK3_SRC1_POSXY") == EXTERNAL_NAVIGATION:
            give_origin(self.channel)


def send_drive(mav: Codec, target: tuple[int, int], setpoint: DriveSetpoint) -> None:
    """Its yaw rate is clockwise."""
    velocity, unused = (setpoint.speed_m_s, 0, 0), (0, 0, 0)
    head = (0, *target, mavlink.MAV_FRAME_BODY_NED, SPEED_AND_YAW_RATE)
    mav.set_position_target_local_ned_send(*head, *unused, *velocity, *unused, 0, -setpoint.turn_rate_rad_s)


class RoverControl(Control):
    """Guided keeps its target through a disarm, so each drive ends with a standstill, and in Hold."""

    def __init__(
        self, autopilot: ArduRover, status: Status, rover: Rover, are_wheels_still: Callable[[], bool]
    ) -> None:
        super().__init__(autopilot, status, SETPOINT_GAP_S)
        self._rover, self._are_wheels_still = rover, are_wheels_still

    def take_heartbeat(self, heartbeat: Message, now_s: float) -> None:
        super().take_heartbeat(heartbeat, now_s)
        self._status.motors_stopped &= self._are_wheels_still()

    def _judge_who_flies(self, heartbeat: Message, killed: bool) -> None:
        if self._wanted or heartbeat.custom_mode != HOLD:  # else that Hold is our own
            super()._judge_who_flies(heartbeat, killed)

    def _may_command(self, now_s: float) -> bool:
        """Even unheard, since it ignores setpoints outside Guided. It then gets only standstills."""
        return self.ours and self._wanted and self._status.in_control == "us"

    def _transmit_idle(self) -> None:
        send_drive(self._channel.mav, self._channel.target, STANDSTILL)

    def send(self, setpoint: Any) -> None:
        channel, now_s = self._channel, self._channel.clock.now_s()
        if self._handed_over or not (self._may_command(now_s) and self._status.armed):
            return
        self._idling, self._commanded_s = False, now_s
        if channel.due("setpoint", self._least_setpoint_gap_s):
            allowed = within_limits(setpoint, self._rover, self._autopilot.values["WP_SPEED"])
            send_drive(channel.mav, channel.target, allowed if self._can_hear(now_s) else STANDSTILL)

    def land(self) -> None:
        self._handed_over = self._idling = True
        if self._may_command(now_s := self._channel.clock.now_s()):
            self._idle(now_s)

    def leave(self) -> None:
        if self.ours and self._status.in_control != "pilot":
            self._send_disarm(forced=True)

    def _send_disarm(self, forced: bool) -> None:
        if self.ours and self._status.in_control != "pilot":
            self._transmit_idle()
            self._ask_for_mode((HOLD,))
        super()._send_disarm(forced)

    def stop_order(self) -> StopOrder:
        frames, target = io.BytesIO(), self._channel.target
        mav = codec(frames, OUR_SYSTEM, mavlink.MAV_COMP_ID_MISSIONPLANNER)
        arming, custom = mavlink.MAV_CMD_COMPONENT_ARM_DISARM, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
        send_drive(mav, target, STANDSTILL)
        for command, *arguments in ((arming, 0, FORCE), (mavlink.MAV_CMD_DO_SET_MODE, custom, HOLD)):
            mav.command_long_send(*target, command, 0, *arguments, 0, 0, 0, 0, 0)
        # In a MAVLink 2 frame, the sender and the message's id come just before the payload.
        sender_and_id = bytes(target) + mavlink.MAVLINK_MSG_ID_COMMAND_ACK.to_bytes(3, "little")
        accepted = sender_and_id + struct.pack("<HB", arming, mavlink.MAV_RESULT_ACCEPTED)
        descriptor, peer = self._channel.port.shared()
        return StopOrder(descriptor, frames.getvalue(), accepted, peer)
