"""The plant's end of ArduPilot's JSON backend: one reply for each frame of servo outputs."""

import contextlib
import math
import socket

from ...models.core.clock import Clock
from ...models.quadrotor.fleet import STEP_S
from ..emulators.wire import Address
from .ardupilot_packets import Servos, parse_servos, reply, shares_of, state_fields
from .body import Body
from .pace import Pace, Slips
from .sockets import READ_BYTES, listening

LEAD_S = 0.002  # a reply may be this early, so that we do not sleep for each of 1200 frames a second
LONGEST_STEP_S = 0.05  # from 0.1 s on, ArduPilot's own clock goes wrong
RIVAL_IGNORED_S = 2.0


class ArduPilotSitl:
    """ArduPilot makes its barometer, magnetometer and GPS from the state in each reply.

    Its frames may be shorter than the physics' step. Those within one step get the same state.
    """

    def __init__(self, body: Body, address: Address, clock: Clock, speed: float) -> None:
        self.slips = Slips()
        self.pace = Pace(clock, speed, self.slips)
        self.socket = listening(socket.SOCK_DGRAM, address, "--port")
        self.sockets = [self.socket]
        self._heard_s = -math.inf
        self._body, self._clock = body, clock
        self._sender: Address | None = None
        self._frame: int | None = None
        self._pulses_us: tuple[int, ...] = ()
        self._time_s = self._unstepped_s = 0.0  # since it started; of that, what the body has yet to do
        self._fields = self._reply = b""
        self._owes_reply = False

    def exchange(self) -> float:
        if not self._owes_reply:
            try:
                datagram, sender = self.socket.recvfrom(READ_BYTES)
            except OSError:
                return math.inf
            self._take(parse_servos(datagram), sender)
        if not self._owes_reply:
            return math.inf
        early_s = self.pace.early_s(self._body.time_s)
        self.sockets = [] if early_s > LEAD_S else [self.socket]
        if early_s > LEAD_S:
            return early_s
        self._owes_reply = False
        with contextlib.suppress(OSError):
            self.socket.sendto(self._reply, self._sender or ())
        return math.inf

    def _take(self, servos: Servos | None, sender: Address) -> None:
        now_s = self._clock.now_s()
        if servos is None:
            self.slips.note("malformed_packets")
            return
        frames = 1 if self._frame is None else servos.frame - self._frame
        if frames > 0 and self._sender not in (None, sender) and now_s - self._heard_s < RIVAL_IGNORED_S:
            self.slips.note("packets_from_another_autopilot")
            return
        self._sender, self._heard_s, self._owes_reply = sender, now_s, True
        if frames == 0:  # it missed our reply
            self.slips.note("repeated_frames")
            return
        if frames < 0:
            self.slips.note("restart")
        if frames < 0 or self._frame is None:
            self._start_again()
        elif frames > 1:
            self.slips.note("skipped_frames", frames - 1)
        self._frame = servos.frame
        self._advance(servos, min(max(frames, 1) / servos.rate_hz, LONGEST_STEP_S))

    def _start_again(self) -> None:
        """It adds our first timestamp to its own clock, so that starts from zero too."""
        self._body.put_back()
        self._time_s = self._unstepped_s = 0.0
        self._pulses_us, self._fields = (), state_fields(self._body)
        self.pace.restart(self._body.time_s)

    def _advance(self, servos: Servos, by_s: float) -> None:
        self._time_s += by_s
        self._unstepped_s += by_s
        if steps := int(self._unstepped_s / STEP_S + 1e-6):
            if servos.pulses_us != self._pulses_us:
                self._pulses_us = servos.pulses_us
                self._body.drive(shares_of(servos.pulses_us))
            for _ in range(steps):
                self._body.step()
            self._unstepped_s -= steps * STEP_S
            self._fields = state_fields(self._body)
        self._reply = reply(self._time_s, self._fields)

    def close(self) -> None:
        self.socket.close()
