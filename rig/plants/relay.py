"""Passing MAVLink between a link and an autopilot, so that the plant looks like any emulator."""

import math
from collections.abc import Mapping

from ..emulators.airframe import FULL_CELL_V
from ..emulators.mavlink_firmware import MOTOR_ROTORS
from ..emulators.wire import Wire
from ..links.mavlink_messages import RAD_S_PER_RPM, Message, codec, mavlink, parameter_field
from .body import Body
from .contact import Contact
from .copter import Copter

# PX4's simulated outputs have no such parameters in SITL, and other names on a board.
PX4_WIRING = {
    **{f"PWM_MAIN_FUNC{pin}": 100 + pin if pin <= 4 else 0 for pin in range(1, 9)},
    **{f"PWM_AUX_FUNC{pin}": 0 for pin in range(1, 9)},
    **{f"PWM_MAIN_MIN{pin}": 1000 for pin in range(1, 5)},
    **{f"PWM_MAIN_MAX{pin}": 2000 for pin in range(1, 5)},
    "PWM_MAIN_TIM0": 400,
}


class Relay:
    """It answers for `parameters` itself, and puts the body's battery in place of a made-up one.

    Nothing passes either way unless the contact is trusted.
    """

    def __init__(
        self, contact: Contact, wire: Wire, body: Body, parameters: Mapping[str, int], takes_poses: bool
    ) -> None:
        self._contact, self._wire, self._body = contact, wire, body
        self._parameters, self._takes_poses = parameters, takes_poses
        # Each message is packed again, so that what we add or leave out does not count as lost.
        self._mav = codec(self, 0, 0)
        self._cells: int | None = None
        wire.joins_frames = True

    def write(self, frame: bytes) -> None:
        self._wire.send(frame)

    def carry(self) -> None:
        contact = self._contact
        heard, said = contact.receive(), self._wire.receive(self._body.time_s)
        if contact.trusted:
            self._mav.srcSystem, self._mav.srcComponent = contact.channel.target
            for message in heard:
                self._mav.send(self._corrected(message))
            for datagram in said:
                for message in self._mav.parse_buffer(datagram) or ():
                    self._pass_down(message)
        self._wire.flush()

    def _pass_down(self, message: Message) -> None:
        kind, channel = message.get_type(), self._contact.channel
        if kind == "PARAM_REQUEST_READ" and message.param_id in self._parameters:
            bytewise = channel.latest["HEARTBEAT"].autopilot == mavlink.MAV_AUTOPILOT_PX4
            integer = mavlink.MAV_PARAM_TYPE_INT32
            field = parameter_field(self._parameters[message.param_id], integer, bytewise)
            self._mav.param_value_send(message.param_id.encode(), field, integer, 0, 65535)
        elif message.get_msgId() >= 0 and (self._takes_poses or kind != "VISION_POSITION_ESTIMATE"):
            channel.port.write(bytes(message.get_msgbuf()))

    def _corrected(self, message: Message) -> Message:
        if message.get_type() == "SYS_STATUS":
            cell_v = self._body.battery_v / self._body.cells
            if self._cells is None and 0 < message.voltage_battery < 65535:  # as many as it believes in
                self._cells = math.ceil(message.voltage_battery / 1e3 / (FULL_CELL_V + 0.1))
            message.voltage_battery = min(round(1e3 * cell_v * (self._cells or self._body.cells)), 65534)
            message.battery_remaining = -1  # unknown, so the link judges by the voltage
        return message


class Px4Relay(Relay):
    """PX4 makes up its rotors' speeds, and on a board it may report the idle real outputs."""

    _body: Copter

    def _corrected(self, message: Message) -> Message:
        if message.get_type() == "ESC_STATUS" and message.index == 0:
            speeds_rad_s = self._body.rotor_speed_rad_s
            message.rpm = [round(speeds_rad_s.item(rotor) / RAD_S_PER_RPM) for rotor in MOTOR_ROTORS]
        elif message.get_type() == "SERVO_OUTPUT_RAW" and message.port == 0:
            for pin, rotor in enumerate(MOTOR_ROTORS, 1):
                setattr(message, f"servo{pin}_raw", round(1000 + 1000 * self._body.motor_command.item(rotor)))
        return super()._corrected(message)
