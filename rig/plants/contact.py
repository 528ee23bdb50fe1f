"""A plant's MAVLink connection to its autopilot."""

import math
from typing import Protocol

from ...models.core.clock import Clock
from ..emulators.wire import Address
from ..links.mavlink_channel import Channel
from ..links.mavlink_messages import Message, parameter_value
from .pace import Slips
from .sockets import OneSenderPort

ASK_EVERY_S = 0.25
FORGOTTEN_AFTER_S = 3.0
TRIES = 3  # before a sender is reported, since one that is starting up does not answer either


class Contact(Protocol):
    channel: Channel
    trusted: bool  # that arming this autopilot turns no real motor

    def receive(self) -> list[Message]: ...


def ask_for(channel: Channel, parameter: str) -> None:
    channel.mav.param_request_read_send(*channel.target, parameter.encode(), -1)


def reading_of(message: Message, parameter: str) -> float | None:
    """As PX4 sends it."""
    is_it = message.get_type() == "PARAM_VALUE" and message.param_id == parameter
    return parameter_value(message, bytewise=True) if is_it else None


class SitlContact:
    """Trusts only a sender with a parameter that simulator builds alone have.

    A router could bring a real vehicle to this port, and through us it would pass for an emulated one.
    """

    def __init__(self, address: Address, marker: str, clock: Clock, slips: Slips) -> None:
        self.port, self._marker, self._clock = OneSenderPort(address), marker, clock
        self._slips, self._unproven = slips, 0
        self._forget()

    def _forget(self) -> None:
        self.port.forget()
        self.channel, self.trusted = Channel(self.port, self._clock), False
        self._hopeful_until_s = math.inf

    def receive(self) -> list[Message]:
        channel, now_s = self.channel, self._clock.now_s()
        messages = channel.receive()
        if messages and not self.trusted:
            self.trusted = any(reading_of(each, self._marker) is not None for each in messages)
        if messages and (self.trusted or math.isinf(self._hopeful_until_s)):
            self._hopeful_until_s = now_s + FORGOTTEN_AFTER_S
        if now_s > self._hopeful_until_s:
            self._unproven = 0 if self.trusted else self._unproven + 1
            if self._unproven == TRIES:
                self._slips.note("no_simulator")
            self._forget()
        elif channel.latest and not self.trusted and channel.due("marker", ASK_EVERY_S):
            ask_for(channel, self._marker)
        return messages if self.trusted else []

    def close(self) -> None:
        self.port.close()
