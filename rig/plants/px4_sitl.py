"""The plant's end of PX4's simulator connection: TCP, in lockstep."""

import contextlib
import math
import socket

from ...models.core.clock import Clock
from ..emulators.wire import Address
from ..links.mavlink_messages import codec, mavlink
from .body import Body
from .pace import Pace, Slips
from .px4_messages import FRAME_S, LOCKSTEP, SensorFrames, outputs_of
from .sockets import READ_BYTES, listening

ANSWER_TIMEOUT_S = 0.25
SIMULATOR_SYSTEM, SIMULATOR_COMPONENT = 1, mavlink.MAV_COMP_ID_PERIPHERAL


class Px4Sitl:
    """Runs in real time until PX4 answers in lockstep, and again whenever it stops answering.

    PX4's clock moves only with our frames, so waiting longer could never bring a lost answer.
    """

    def __init__(
        self, body: Body, frames: SensorFrames, address: Address, clock: Clock, speed: float
    ) -> None:
        self.slips = Slips()
        self.pace = Pace(clock, 1.0, self.slips)
        self.socket = listening(socket.SOCK_STREAM, address, "--port")
        self.sockets = [self.socket]
        self._body, self._frames, self._clock, self._speed = body, frames, clock, speed
        self._connection: socket.socket | None = None
        self._has_connected = self._in_lockstep = self._fell_silent = False
        self._awaited_until_s: float | None = None
        self._unsent = bytearray()

    def exchange(self) -> float:
        if not self._read():
            self._accept()
        if self._connection is None:
            return math.inf
        now_s = self._clock.now_s()
        if self._awaited_until_s is not None:
            if now_s < self._awaited_until_s:
                return self._awaited_until_s - now_s
            self._awaited_until_s, self._fell_silent = None, True
            self._keep_lockstep(False)
        if (early_s := self.pace.early_s(self._body.time_s + FRAME_S)) > 0:
            return early_s
        if self._fell_silent:
            self.slips.note("skipped_frames")
        self._frames.send_next(self._mav)
        with contextlib.suppress(
            OSError
        ):  # its parser finds the next frame after any that it had no room for
            self._connection.send(self._unsent)
        self._unsent.clear()
        if not self._in_lockstep:
            return 0.0
        self._awaited_until_s = now_s + ANSWER_TIMEOUT_S
        return ANSWER_TIMEOUT_S

    def write(self, frame: bytes) -> None:
        self._unsent += frame

    def _accept(self) -> None:
        """PX4 connects once in its life, so a second connection is a restart."""
        try:
            connection = self.socket.accept()[0]
        except OSError:
            return
        self._hang_up()
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._has_connected:
            self.slips.note("restart")
        self._connection, self.sockets, self._has_connected = connection, [self.socket, connection], True
        self._mav = codec(self, SIMULATOR_SYSTEM, SIMULATOR_COMPONENT)
        self._frames.start_again()
        self._awaited_until_s, self._fell_silent = None, False
        self._keep_lockstep(False)
        self.pace.restart(self._body.time_s)

    def _read(self) -> bool:
        if self._connection is None:
            return False
        try:
            data = self._connection.recv(READ_BYTES)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self.slips.note("lost_contact")
            self._hang_up()
            return False
        for message in self._mav.parse_buffer(data) or ():
            if message.get_type() == "HIL_ACTUATOR_CONTROLS":
                self._body.drive(outputs_of(message))
                self._awaited_until_s, self._fell_silent = None, False
                self._keep_lockstep(bool(message.flags & LOCKSTEP))
            elif message.get_type() == "BAD_DATA":
                self.slips.note("malformed_packets")
        return True

    def _keep_lockstep(self, in_lockstep: bool) -> None:
        self._in_lockstep, speed = in_lockstep, self._speed if in_lockstep else 1.0
        if speed != self.pace.speed:
            self.pace.speed = speed
            self.pace.restart(self._body.time_s)

    def _hang_up(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection, self.sockets = None, [self.socket]

    def close(self) -> None:
        self._hang_up()
        self.socket.close()
