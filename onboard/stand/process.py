"""`mirrorrig onboard-stand`: one sweep, in real time, ordered on standard input and output."""

import contextlib
import functools
import os
import signal

from pydantic import ValidationError

from ...models.core.clock import Clock, RealClock
from ...models.core.errors import InputError
from ..channel import OTHER_RELEASE, PROTOCOL_VERSION, Channel, standard_channel
from ..control.session import TICK_S
from ..guard import Guard
from ..wakeful import WakefulChannel
from .session import StandOrders, StandSession


def serve() -> None:
    ground_fd = os.dup(1)
    channel = standard_channel(WakefulChannel)
    try:
        if orders := _await_orders(channel):
            clock = RealClock()
            session = StandSession(orders, channel, clock, functools.partial(_start_guard, ground_fd))
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                reason = f"the control process got {number.name}"
                signal.signal(number, lambda *_, reason=reason: session.interrupt(reason))
            _run(session, clock, channel)
    except InputError as error:
        channel.send("error", message=str(error))
    finally:
        channel.close()


def _run(session: StandSession, clock: Clock, ground: Channel) -> None:
    with contextlib.closing(session):
        try:
            while session.tick():
                clock.sleep(TICK_S - clock.now_s() % TICK_S)
        except InputError as error:
            ground.send("error", message=str(error))


def _await_orders(channel: Channel) -> StandOrders | None:
    while True:
        ended = channel.ended
        for message in channel.receive():
            if message.get("version") != PROTOCOL_VERSION:
                raise InputError(OTHER_RELEASE)
            if message["type"] == "connect":
                try:
                    return StandOrders.model_validate(message.get("orders"))
                except ValidationError:
                    raise InputError(OTHER_RELEASE) from None
        if ended:
            return None
        channel.arrived.wait()


def _start_guard(ground_fd: int, uri: str, request: bytes) -> Guard:
    from . import guard  # it brings cflib

    return guard.guard_override(uri, request, ground_fd)
