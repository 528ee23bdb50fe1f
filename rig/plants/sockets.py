"""The ports on which a plant waits for a simulated autopilot."""

import contextlib
import socket

from ...models.core.errors import InputError
from ..emulators.wire import Address

READ_BYTES = 65535


def listening(kind: socket.SocketKind, address: Address, option: str) -> socket.socket:
    """It never blocks. Port 0 takes a free one."""
    opened = socket.socket(socket.AF_INET, kind)
    try:
        if kind == socket.SOCK_STREAM:  # or the last run's connection would hold the port for a minute
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        opened.bind(address)
        if kind == socket.SOCK_STREAM:
            opened.listen()
    except (OSError, OverflowError, TypeError, ValueError) as error:
        opened.close()
        raise InputError(
            f"cannot listen on {address[0]}:{address[1]}: {error}. "
            f"Close the program that holds the port, or choose another {option} or --host."
        ) from None
    opened.setblocking(False)
    return opened


class OneSenderPort:
    """A MAVLink port on UDP. Once it has kept a sender, it hears and answers no other until `forget`."""

    bytes_per_s = float("inf")

    def __init__(self, address: Address) -> None:
        self.socket = listening(socket.SOCK_DGRAM, address, "--mavlink-port")
        self._sender = self._kept = None

    def read(self) -> bytes:
        with contextlib.suppress(OSError):
            data, sender = self.socket.recvfrom(READ_BYTES)
            if self._kept in (None, sender):
                self._sender = sender
                return data
        return b""

    def write(self, data: bytes) -> None:
        if self._kept is not None:
            with contextlib.suppress(OSError):
                self.socket.sendto(data, self._kept)

    def keep_sender(self) -> None:
        self._kept = self._sender

    def shared(self) -> tuple[int, Address | None]:
        return self.socket.fileno(), self._kept

    def forget(self) -> None:
        self._kept = None

    def close(self) -> None:
        self.socket.close()
