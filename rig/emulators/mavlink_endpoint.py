"""The part of an emulated autopilot that any ground station sees: parameters, streams and commands."""

from collections.abc import Callable, Mapping

import numpy as np

from ..links.mavlink_messages import (
    Message,
    are_usable,
    codec,
    mavlink,
    parameter_field,
    parameter_value,
)
from .airframe import TICK_S
from .wire import Wire

SYSTEM, COMPONENT = 1, mavlink.MAV_COMP_ID_AUTOPILOT1
ACCEPTED, FAILED = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_FAILED

_INTEGER_BITS = {
    mavlink.MAV_PARAM_TYPE_INT8: 8,
    mavlink.MAV_PARAM_TYPE_INT16: 16,
    mavlink.MAV_PARAM_TYPE_INT32: 32,
}


class Endpoint:
    """A firmware fills `senders` by message id, `handlers` by message name and `commands` by number."""

    def __init__(self, wire: Wire, factory: Mapping[int, Mapping[str, float]], bytewise: bool) -> None:
        self._wire, self._bytewise = wire, bytewise
        self._kinds = {name: kind for kind, values in factory.items() for name in values}
        self.parameters = {name: value for values in factory.values() for name, value in values.items()}
        self.mav = codec(self, SYSTEM, COMPONENT)
        self.senders: dict[int, Callable[[], None]] = {}
        self.handlers: dict[str, Callable[[Message], None]] = {
            "COMMAND_LONG": self._obey,
            "PARAM_REQUEST_READ": self._read_parameter,
            "PARAM_REQUEST_LIST": self._list_parameters,
            "PARAM_SET": self._set_parameter,
        }
        self.commands: dict[int, Callable[[Message], int]] = {
            mavlink.MAV_CMD_SET_MESSAGE_INTERVAL: self._set_interval,
            mavlink.MAV_CMD_REQUEST_MESSAGE: self._send_once,
        }
        self.factory_hz: dict[int, float] = {mavlink.MAVLINK_MSG_ID_HEARTBEAT: 1.0}
        self.fixed_rate: set[int] = set()
        self._asked_hz: dict[int, float] = {}
        self._ticks = 0

    def write(self, frame: bytes) -> None:
        self._wire.send(frame)

    def say(self, text: str) -> None:
        self.mav.statustext_send(mavlink.MAV_SEVERITY_CRITICAL, text.encode())

    def receive(self, datagram: bytes) -> None:
        for message in self.mav.parse_buffer(datagram) or ():
            for_us = getattr(message, "target_system", 0) in (0, SYSTEM)
            for_us &= getattr(message, "target_component", 0) in (0, COMPONENT)
            if for_us and (handler := self.handlers.get(message.get_type())):
                handler(message)

    def tick(self) -> None:
        """Send the streams that are due. None is faster than the tick."""
        for key, send in self.senders.items():
            hz = self._asked_hz.get(key, self.factory_hz.get(key))
            if hz and self._ticks % max(round(1 / (hz * TICK_S)), 1) == 0:
                send()
        self._ticks += 1

    def forget_intervals(self) -> None:
        """As a reboot does."""
        self._asked_hz.clear()

    def _obey(self, message: Message) -> None:
        command = self.commands.get(message.command)
        if command is None:
            result = mavlink.MAV_RESULT_UNSUPPORTED
        elif not (are_usable(message.param1, message.param7) and abs(message.param2) < 2**31):
            result = mavlink.MAV_RESULT_DENIED
        else:
            result = command(message)
        self.mav.command_ack_send(
            message.command, result, 0, 0, message.get_srcSystem(), message.get_srcComponent()
        )

    def _set_interval(self, message: Message) -> int:
        key, interval_us = round(message.param1), round(message.param2)
        if key not in self.senders or key in self.fixed_rate:
            return FAILED
        self._asked_hz[key] = max(1e6 / interval_us, 0.0) if interval_us else self.factory_hz.get(key, 0.0)
        return ACCEPTED

    def _send_once(self, message: Message) -> int:
        if send := self.senders.get(round(message.param1)):
            send()
        return ACCEPTED if send else FAILED

    def _send_parameter(self, name: str) -> None:
        names, kind = list(self.parameters), self._kinds[name]
        field = parameter_field(self.parameters[name], kind, self._bytewise)
        self.mav.param_value_send(name.encode(), field, kind, len(names), names.index(name))

    def _read_parameter(self, message: Message) -> None:
        if 0 <= message.param_index < len(self.parameters):
            self._send_parameter(list(self.parameters)[message.param_index])
        elif message.param_index == -1 and message.param_id in self.parameters:
            self._send_parameter(message.param_id)

    def _list_parameters(self, _: Message) -> None:
        for name in self.parameters:
            self._send_parameter(name)

    def _set_parameter(self, message: Message) -> None:
        name, value = message.param_id, parameter_value(message, self._bytewise)
        if name not in self.parameters or not abs(value) < 2**31:
            return
        if self._bytewise and message.param_type != self._kinds[name]:
            return
        if bits := _INTEGER_BITS.get(self._kinds[name]):
            value = int(np.clip(value, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1))
        self.parameters[name] = value
        self._send_parameter(name)
