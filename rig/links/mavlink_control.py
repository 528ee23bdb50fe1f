"""Arming, commanding and stopping an autopilot, and knowing who flies it."""

import math

from .link import LevelSetpoint, PositionSetpoint, RateSetpoint, Setpoint, Status
from .mavlink_autopilot import SETPOINT_TIMEOUT_S, MavlinkVehicle
from .mavlink_lift_off import CatchUp
from .mavlink_messages import ARMED, FORCE, Message, mavlink
from .mavlink_setpoints import can_send, send_setpoint

HEARTBEAT_S = 0.1
IDLE_SETPOINT_S = 0.05
COMMAND_RETRY_S = 0.25
STOP_RETRY_S = 0.015
FRESH_MODE_S = 1.5 * HEARTBEAT_S  # on older news, a change of mode might overrule a pilot
ARMING_ANSWER_S = 3.0  # an arming this soon after our request is ours
DEAF_S = 0.8 * SETPOINT_TIMEOUT_S  # so we fall silent before its failsafe can have started unseen
LIFT_OFF_ABOVE_M = 0.02
TAKE_OFF_HEIGHT_M = 0.3  # never reached: our setpoints take over as soon as it leaves the ground


class Control:
    """Commands only a vehicle that it armed itself, that it can hear, and whose mode has never left ours."""

    def __init__(self, autopilot: MavlinkVehicle, status: Status, least_setpoint_gap_s: float) -> None:
        self._autopilot, self._channel, self._status = autopilot, autopilot.channel, status
        self._least_setpoint_gap_s = least_setpoint_gap_s
        self.armed = False  # by anyone; `status.armed` also waits for our spool-up
        self.ours = False
        self.by_rates = False
        self._wanted = False  # from `arm` until `disarm` or `stop`
        self._mode: int | None = None
        self._mode_is_stale = False  # after a silence, until the next heartbeat
        self._was_cut_off = False  # since we last saw it armed in our mode
        self._asked_to_arm_s = self._ready_s = self._commanded_s = self._mode_s = -math.inf
        self._handed_over = False  # from `land` until the next arming
        self._idling = self._lifted = self._take_off_accepted = False
        self._catch_up: CatchUp | None = None

    def note_silence(self) -> None:
        self._mode_is_stale = self._was_cut_off = True

    def take_heartbeat(self, heartbeat: Message, now_s: float) -> None:
        status, was_armed = self._status, self.armed
        self.armed = bool(heartbeat.base_mode & ARMED)
        killed = heartbeat.system_status == mavlink.MAV_STATE_FLIGHT_TERMINATION
        if self.armed and not was_armed and now_s - self._asked_to_arm_s < ARMING_ANSWER_S:
            self.ours, self._ready_s = True, now_s + self._autopilot.spool_up_s
            self._idling, self._lifted, self._take_off_accepted = True, False, False
            self._handed_over, self._catch_up = False, None
        if self.ours:
            self._judge_who_flies(heartbeat, killed)
        if was_armed and not self.armed:
            self.ours = self._wanted = self.by_rates = False
            self._asked_to_arm_s = -math.inf
        self._mode, self._mode_s, self._mode_is_stale = heartbeat.custom_mode, now_s, False
        status.motors_stopped = killed or not self.armed

    def _judge_who_flies(self, heartbeat: Message, killed: bool) -> None:
        status, mode = self._status, heartbeat.custom_mode
        if status.in_control == "pilot":
            return
        if not self.armed:
            if self._was_cut_off and self._wanted:
                status.in_control = "failsafe"
        elif mode == self._autopilot.our_mode and not killed:
            self._was_cut_off = False
        elif self._autopilot.is_failsafe(heartbeat):
            status.in_control = "failsafe"
        elif mode == self._autopilot.land_mode and (self._was_cut_off or status.in_control == "failsafe"):
            status.in_control = "failsafe"  # ArduCopter drops its flag when it hears us again, but lands on
        elif mode == self._autopilot.land_mode and self._handed_over and not killed:
            status.in_control = "failsafe"
        elif status.in_control == "us" or mode != self._mode or killed:
            status.in_control = "pilot"

    def take_acknowledgement(self, message: Message) -> None:
        if message.command == mavlink.MAV_CMD_NAV_TAKEOFF and message.result == mavlink.MAV_RESULT_ACCEPTED:
            self._take_off_accepted = True

    def keep_alive(self, now_s: float) -> None:
        channel, status = self._channel, self._status
        spooling_up = self.ours and self._wanted and status.in_control == "us" and now_s < self._ready_s
        status.armed = self.armed and not spooling_up
        if self._idling and self._may_command(now_s):
            self._idle(now_s)
        if self.ours and not self._wanted and now_s - self._asked_to_arm_s < ARMING_ANSWER_S:
            self.disarm()  # our request to arm was still on its way when we were told to stop
        if channel.due("heartbeat", HEARTBEAT_S):
            # ArduCopter's failsafe watches heartbeats, so they must not outlive the setpoints.
            in_our_mode = self.armed and self._mode == self._autopilot.our_mode
            if not (in_our_mode and now_s - self._commanded_s > SETPOINT_TIMEOUT_S):
                channel.send_heartbeat()
            if status.in_control == "us":  # its own one a second is too slow to notice a pilot
                channel.request(mavlink.MAVLINK_MSG_ID_HEARTBEAT)

    def _can_hear(self, now_s: float) -> bool:
        return now_s - self._status.heard_s <= DEAF_S and not self._mode_is_stale

    def _may_command(self, now_s: float) -> bool:
        # PX4 would break off its failsafe landing if setpoints came back with the link.
        return self.ours and self._wanted and self._status.in_control == "us" and self._can_hear(now_s)

    def _idle(self, now_s: float) -> None:
        self._commanded_s = now_s
        if self._channel.due("idle", IDLE_SETPOINT_S):
            self._transmit_idle()

    def _transmit_idle(self) -> None:
        self._transmit(LevelSetpoint(0.0))

    def _transmit(self, setpoint: Setpoint) -> None:
        send_setpoint(self._channel, setpoint)
        self._autopilot.after_setpoint(setpoint)

    def arm(self) -> None:
        channel, now_s = self._channel, self._channel.clock.now_s()
        if self.armed or self._status.in_control != "us" or not self._can_hear(now_s):
            return
        self._wanted, self._was_cut_off = True, False
        self._idle(now_s)
        if self._mode != self._autopilot.our_mode:
            if channel.due("mode", COMMAND_RETRY_S):
                self._ask_for_mode(self._autopilot.our_mode_arguments)
        elif self._status.position_valid and channel.due("arm", COMMAND_RETRY_S):
            self._asked_to_arm_s = now_s
            channel.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)

    def _ask_for_mode(self, arguments: tuple[int, ...]) -> None:
        custom = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
        self._channel.command(mavlink.MAV_CMD_DO_SET_MODE, custom, *arguments)

    def land(self) -> None:
        """Setpoints end for good, so its failsafe lands it if the request is lost or refused.

        PX4 does refuse Land without a position.
        """
        now_s = self._channel.clock.now_s()
        self._handed_over, self._idling = True, False
        mode_is_fresh = now_s - self._mode_s <= FRESH_MODE_S
        if self._may_command(now_s) and mode_is_fresh and self._channel.due("land", HEARTBEAT_S):
            self._ask_for_mode(self._autopilot.land_mode_arguments)
            self._channel.request(mavlink.MAVLINK_MSG_ID_HEARTBEAT)

    def send(self, setpoint: Setpoint) -> None:
        now_s = self._channel.clock.now_s()
        if self._handed_over or not (self._may_command(now_s) and self._status.armed and can_send(setpoint)):
            return
        self._idling, self._commanded_s = False, now_s
        self.by_rates = isinstance(setpoint, RateSetpoint)
        if self._awaits_lift_off(setpoint):
            self._catch_up = CatchUp(-self._channel.latest["LOCAL_POSITION_NED"].z, now_s)
            # A setpoint would cancel the take-off, and leave it idling on the ground.
            if not self._take_off_accepted and self._channel.due("take off", HEARTBEAT_S):
                self._channel.command(mavlink.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, TAKE_OFF_HEIGHT_M)
        elif self._channel.due("setpoint", self._least_setpoint_gap_s):
            self._take_off_accepted = False
            self._transmit(self._catch_up.eased(setpoint, now_s) if self._catch_up else setpoint)

    def _awaits_lift_off(self, setpoint: Setpoint) -> bool:
        if self._lifted or not self._autopilot.needs_take_off_command:
            return False
        latest = self._channel.latest
        self._lifted = latest["EXTENDED_SYS_STATE"].landed_state != mavlink.MAV_LANDED_STATE_ON_GROUND
        if self._lifted or not isinstance(setpoint, PositionSetpoint) or "LOCAL_POSITION_NED" not in latest:
            return False
        return setpoint.position[2] > -latest["LOCAL_POSITION_NED"].z + LIFT_OFF_ABOVE_M

    def disarm(self) -> None:
        self._wanted = False
        if self._status.in_control != "pilot" and self._channel.due("disarm", IDLE_SETPOINT_S):
            self._send_disarm(forced=self.ours)  # its land detector may not agree yet

    def stop(self) -> None:
        self._wanted = False
        if self._channel.due("stop", STOP_RETRY_S):
            self._send_disarm(forced=True)

    def leave(self) -> None:
        """Called as the link closes. A quadrotor is left to its failsafe."""

    def _send_disarm(self, forced: bool) -> None:
        self._status.armed = self.armed
        self._channel.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, FORCE if forced else 0)
        self._channel.request(mavlink.MAVLINK_MSG_ID_HEARTBEAT)
