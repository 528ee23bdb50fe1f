"""Why an autopilot would not arm, in its own words where it gives any."""

import math

from .mavlink_autopilot import MavlinkVehicle
from .mavlink_messages import Message, mavlink

REMEMBER_S = 3.0
MOST_COMPLAINTS = 8

_COMPLAINTS = ("PreArm:", "Arm:", "Preflight Fail", "Arming denied")
_FIXES = {
    "RC not found": "Switch the transmitter on, or set FS_THR_ENABLE to 0 to fly without one.",
    "VisOdom": "Check that motion capture sees it, and reboot it if VISO_TYPE has just changed.",
    "afety switch": "Press the safety switch.",
}
_GENERAL_FIX = "Put that right in a ground station."


class Obstacles:
    def __init__(self, autopilot: MavlinkVehicle) -> None:
        self._autopilot = autopilot
        self._complaints: dict[str, float] = {}
        self._refused_s = -math.inf

    def take_text(self, text: str, now_s: float) -> None:
        if text.startswith(_COMPLAINTS):
            self._complaints["".join(filter(str.isprintable, text)).strip()] = now_s

    def take_acknowledgement(self, message: Message, now_s: float) -> None:
        if message.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
            self._refused_s = -math.inf if message.result == mavlink.MAV_RESULT_ACCEPTED else now_s

    def while_disarmed(self, position_valid: bool, now_s: float) -> list[str]:
        self._complaints = {
            text: at_s for text, at_s in self._complaints.items() if now_s - at_s < REMEMBER_S
        }
        obstacles = []
        if not position_valid:
            obstacles.append(
                "It has no position estimate. Wait for GPS, or check that motion capture sees it."
            )
        if self._fails_its_checks() or now_s - self._refused_s < REMEMBER_S:
            for text in list(self._complaints)[:MOST_COMPLAINTS]:
                fix = next((fix for words, fix in _FIXES.items() if words in text), _GENERAL_FIX)
                obstacles.append(f"It says '{text}'. {fix}")
            if not self._complaints:
                obstacles.append("It fails its own checks before arming. A ground station shows which.")
        return obstacles

    def _fails_its_checks(self) -> bool:
        channel = self._autopilot.channel
        report = channel.latest.get("SYS_STATUS")
        if report is None or not self._autopilot.checks_hold_for_any_mode:
            return False
        failing = report.onboard_control_sensors_enabled & ~report.onboard_control_sensors_health
        if not failing & mavlink.MAV_SYS_STATUS_PREARM_CHECK:
            return False
        if channel.due("checks", 1.0):  # unasked, it gives its reasons only twice a minute
            channel.command(mavlink.MAV_CMD_RUN_PREARM_CHECKS)
        return True
