"""A Crazyflie's motor test: `motorPowerSet`, which overrides the emergency stop and every time-out."""

import contextlib
from collections.abc import Mapping, Sequence

from ...models.core.clock import Clock, wait_for
from ...models.core.errors import InputError
from .crazyflie_settings import OVERRIDE
from .crazyflie_setup import Parameters
from .crazyflie_streams import FULL_SCALE
from .crazyflie_transport import PARAM_WRITE, Transport

POWERS = [f"motorPowerSet.m{motor}" for motor in "1234"]
EACH_ITS_OWN = 1  # and with no compensation for the battery, so that a command is the PWM itself
ECHO_WITHIN_S = 0.02
REOPEN_AFTER_S = 1.0


class Override:
    """A `MotorTest`. Its writes are repeated for as long as the link is polled."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._was_driven = False
        self.clearing_request: bytes | None = parameters.request(OVERRIDE, 0)
        missing = [name for name in POWERS if name not in parameters.values]
        self.refusal = f"its firmware lacks {missing[0]}. Flash a stock release." if missing else ""

    def drive(self, commands: Sequence[float]) -> None:
        if self.refusal:
            return
        self._was_driven = True
        powers = [round(FULL_SCALE * command) if 0 < command <= 1 else 0 for command in commands]
        # Powers first: a killed process leaves its last ones behind.
        if self._hold(dict(zip(POWERS, powers, strict=True))):
            self._hold({OVERRIDE: EACH_ITS_OWN})

    def release(self) -> bool:
        return not self._was_driven or self._hold(dict.fromkeys((OVERRIDE, *POWERS), 0))

    def _hold(self, wanted: Mapping[str, int]) -> bool:
        """Whether the vehicle holds these values, with no others still on their way."""
        parameters = self._parameters
        for name, value in wanted.items():
            if name in parameters.unconfirmed or parameters.values[name] != value:
                parameters.write(name, value)
        return parameters.unconfirmed.keys().isdisjoint(wanted)


def clear_override(uri: str, request: bytes, clock: Clock, timeout_s: float) -> bool:
    """Send a `clearing_request` on a connection of its own until it is echoed.

    It downloads no table, which takes seconds over a radio. Opening is retried, since the system needs a
    moment to take the radio from a process that has just died.
    """
    deadline_s = clock.now_s() + timeout_s
    while clock.now_s() < deadline_s:
        with contextlib.suppress(InputError), contextlib.closing(Transport(uri, clock)) as transport:
            if _is_echoed(transport, request):
                return True
        clock.sleep(ECHO_WITHIN_S)
    return False


def _is_echoed(transport: Transport, request: bytes) -> bool:
    def echoed() -> bool:
        return any((packet.route, packet.data) == (PARAM_WRITE, request) for packet in transport.take())

    for _ in range(round(REOPEN_AFTER_S / ECHO_WITHIN_S)):
        transport.send(PARAM_WRITE, request)
        if wait_for(transport.clock, echoed, ECHO_WITHIN_S):
            return True
    return False
