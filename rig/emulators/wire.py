"""An emulator's loopback socket, and the ways that a radio fails."""

import socket
from collections import deque

import numpy as np

from ...models.core.errors import InputError
from ..links.room import LOOPBACK

Address = tuple[str, int]
MOST_JOINED = 16


def loopback_socket(port: int = 0) -> socket.socket:
    """A datagram socket that never blocks. Port 0 takes a free one."""
    opened = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        opened.bind((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        opened.close()
        raise InputError(
            f"port {port}: {error}. Choose another --port, or leave it out for a free one."
        ) from None
    opened.setblocking(False)
    return opened


def waiting_datagrams(source: socket.socket) -> list[tuple[bytes, Address]]:
    datagrams = []
    while True:
        try:
            datagrams.append(source.recvfrom(65535))
        except (BlockingIOError, ConnectionError):
            return datagrams


class Wire:
    """Answers whoever spoke last. Loss and delay act in both directions.

    With `joins_frames`, all that is due at a `flush` leaves in one datagram, as through a MAVLink router.
    Each frame is still lost by itself.
    """

    def __init__(self, port: int, rng: np.random.Generator) -> None:
        self.socket = loopback_socket(port)
        self.port: int = self.socket.getsockname()[1]
        self.loss = 0.0
        self.delay_s = 0.0
        self.joins_frames = False
        self.sent = 0  # datagrams that really left
        self.received = 0  # datagrams that reached the socket, lost or not
        self._rng = rng
        self._now_s = 0.0
        self._peer: Address | None = None
        self._incoming: deque[tuple[float, bytes]] = deque()
        self._outgoing: deque[tuple[float, bytes]] = deque()

    def receive(self, now_s: float) -> list[bytes]:
        self._now_s = now_s
        for datagram, self._peer in waiting_datagrams(self.socket):  # noqa: B020
            self.received += 1
            self._enqueue(self._incoming, datagram)
        return self._due(self._incoming)

    def send(self, datagram: bytes) -> None:
        self._enqueue(self._outgoing, datagram)

    def flush(self) -> None:
        due = self._due(self._outgoing)
        if self.joins_frames:
            due = [b"".join(due[at : at + MOST_JOINED]) for at in range(0, len(due), MOST_JOINED)]
        for datagram in due:
            if self._peer is not None:
                self.socket.sendto(datagram, self._peer)
                self.sent += 1

    def _enqueue(self, queue: deque[tuple[float, bytes]], datagram: bytes) -> None:
        if not self.loss or self._rng.random() >= self.loss:
            queue.append((self._now_s + self.delay_s, datagram))

    def _due(self, queue: deque[tuple[float, bytes]]) -> list[bytes]:
        due = []
        while queue and queue[0][0] <= self._now_s:
            due.append(queue.popleft()[1])
        return due
