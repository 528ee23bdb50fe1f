"""The bytes under a MAVLink link, and under a serial rover's.

pymavlink's own connections print to standard output, sleep, share a busy port, and open any string as a log
or a program. So it only packs and parses, and these carry the bytes. Once open, they never block or raise.
"""

import contextlib
import errno
import os
import re
import select
import socket
from typing import Protocol

import serial

from ...models.core.clock import Clock, wait_for
from ...models.core.errors import InputError

DEFAULT_BAUD = 921600  # USB ignores it
CONNECT_TIMEOUT_S = 3.0
READ_BYTES = 65535

_NETWORK = re.compile(r"(udpin|udpout|tcp):([A-Za-z0-9][A-Za-z0-9.-]{0,252}):([0-9]{1,5})")
_SERIAL = re.compile(r"(?:serial:|(?=/dev/|COM[0-9]))([^\x00-\x1f]+?)(?::([0-9]{1,8}))?")


class Port(Protocol):
    bytes_per_s: float

    def read(self) -> bytes:
        """Empty when nothing waits."""
        ...

    def write(self, data: bytes) -> None: ...

    def keep_sender(self) -> None:
        """What was read last came from the autopilot."""

    def shared(self) -> tuple[int, tuple[str, int] | None]:
        """Its descriptor, for another process to inherit, and where to send unless it is connected."""
        ...

    def close(self) -> None: ...


class SerialPort:
    def __init__(self, device: str, baud: int) -> None:
        self.bytes_per_s = baud / 10
        self._serial = serial.Serial(device, baud, timeout=0, write_timeout=0, exclusive=True)

    def read(self) -> bytes:
        with contextlib.suppress(OSError):
            return self._serial.read(READ_BYTES)
        return b""

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            # pyserial spins for as long as the driver's buffer is full, whatever its time-out.
            if os.name != "posix" or select.select([], [self._serial], [], 0)[1]:
                self._serial.write(data)

    def keep_sender(self) -> None:
        pass

    def shared(self) -> tuple[int, None]:
        return self._serial.fileno(), None

    def close(self) -> None:
        self._serial.close()


class NetworkPort:
    bytes_per_s = float("inf")

    def __init__(self, scheme: str, address: tuple[str, int], clock: Clock) -> None:
        self._socket = socket.socket(type=socket.SOCK_STREAM if scheme == "tcp" else socket.SOCK_DGRAM)
        self._listens = scheme == "udpin"
        self._sender = self._peer = None
        try:
            self._socket.setblocking(False)
            if self._listens:
                self._socket.bind(address)
            elif scheme == "udpout":
                self._socket.connect(address)
            else:
                self._connect_stream(address, clock)
        except BaseException:
            self._socket.close()
            raise

    def _connect_stream(self, address: tuple[str, int], clock: Clock) -> None:
        stream = self._socket
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(BlockingIOError):
            stream.connect(address)
        answered = wait_for(clock, lambda: any(select.select([], [stream], [stream], 0)), CONNECT_TIMEOUT_S)
        if code := stream.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) if answered else errno.ETIMEDOUT:
            raise OSError(code, os.strerror(code))

    def read(self) -> bytes:
        with contextlib.suppress(OSError):
            data, self._sender = self._socket.recvfrom(READ_BYTES)
            return data
        return b""

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            if not self._listens:
                self._socket.send(data)
            elif self._peer is not None:
                self._socket.sendto(data, self._peer)

    def keep_sender(self) -> None:
        self._peer = self._sender

    def shared(self) -> tuple[int, tuple[str, int] | None]:
        return self._socket.fileno(), self._peer if self._listens else None

    def close(self) -> None:
        self._socket.close()


def open_serial(uri: str, device: str, baud: int) -> SerialPort:
    try:
        return SerialPort(device, baud)
    except (OSError, ValueError) as error:
        fixes = {
            errno.EACCES: "Add yourself to the device's group (usually dialout), and log in again",
            errno.EBUSY: "Close the program that holds the port",
            errno.EAGAIN: "Close the program that holds the port",
        }
        fix = fixes.get(getattr(error, "errno", 0), "Check the cable, the device's name and the baud rate")
        raise InputError(f"{uri}: {error}. {fix}.") from None


def open_port(uri: str, clock: Clock) -> Port:
    if (network := _NETWORK.fullmatch(uri)) and 0 < int(network[3]) < 65536:
        try:
            return NetworkPort(network[1], (network[2], int(network[3])), clock)
        except (OSError, UnicodeError) as error:
            busy = getattr(error, "errno", None) == errno.EADDRINUSE
            fix = "Close the program that holds the port" if busy else "Check the host and the port"
            raise InputError(f"{uri}: {error}. {fix}.") from None
    if (wired := _SERIAL.fullmatch(uri)) and (baud := int(wired[2] or DEFAULT_BAUD)):
        return open_serial(uri, wired[1], baud)
    raise InputError(
        f"{uri!r} is not a MAVLink link. "
        "Write udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or serial:DEVICE[:BAUD]."
    )
