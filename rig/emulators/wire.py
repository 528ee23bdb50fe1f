"""An emulator's loopback socket, and the ways that a radio fails."""

import socket
from abc import ABC, abstractmethod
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


class Line(ABC):
    """Carries a firmware's messages. Loss, delay and noise act in both directions."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.loss = 0.0
        self.delay_s = 0.0
        self.noise = 0.0  # the share of messages that are damaged
        self._rng = rng
        self._now_s = 0.0
        self._incoming: deque[tuple[float, bytes]] = deque()
        self._outgoing: deque[tuple[float, bytes]] = deque()

    @property
    @abstractmethod
    def descriptors(self) -> list[int]:
        """What to wait on for input."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _arrivals(self) -> list[bytes]: ...

    @abstractmethod
    def _deliver(self, messages: list[bytes]) -> None: ...

    def receive(self, now_s: float) -> list[bytes]:
        self._now_s = now_s
        for message in self._arrivals():
            self._enqueue(self._incoming, message)
        return self._due(self._incoming)

    def send(self, datagram: bytes) -> None:
        self._enqueue(self._outgoing, datagram)

    def flush(self) -> None:
        self._deliver(self._due(self._outgoing))

    def _enqueue(self, queue: deque[tuple[float, bytes]], message: bytes) -> None:
        if not self.loss or self._rng.random() >= self.loss:
            noisy = message and self.noise and self._rng.random() < self.noise
            queue.append((self._now_s + self.delay_s, self._damaged(message) if noisy else message))

    def _damaged(self, message: bytes) -> bytes:
        """With one bit flipped, one byte lost, or its end cut off."""
        at = int(self._rng.integers(len(message)))
        flipped = bytes([message[at] ^ 1 << int(self._rng.integers(8))])
        return message[:at] + (flipped + message[at + 1 :], message[at + 1 :], b"")[self._rng.integers(3)]

    def _due(self, queue: deque[tuple[float, bytes]]) -> list[bytes]:
        due = []
        while queue and queue[0][0] <= self._now_s:
            due.append(queue.popleft()[1])
        return due


class Wire(Line):
    """Datagrams on loopback. It answers whoever spoke last.

    With `joins_frames`, all that is due at a `flush` leaves in one datagram, as through a MAVLink router.
    Each frame is still lost by itself.
    """

    def __init__(self, port: int, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self.socket = loopback_socket(port)
        self.port: int = self.socket.getsockname()[1]
        self.joins_frames = False
        self.sent = 0  # datagrams that really left
        self.received = 0  # datagrams that reached the socket, lost or not
        self._peer: Address | None = None

    @property
    def descriptors(self) -> list[int]:
        return [self.socket.fileno()]

    def close(self) -> None:
        self.socket.close()

    def _arrivals(self) -> list[bytes]:
        arrived = waiting_datagrams(self.socket)
        self.received += len(arrived)
        self._peer = arrived[-1][1] if arrived else self._peer
        return [datagram for datagram, _ in arrived]

    def _deliver(self, messages: list[bytes]) -> None:
        if self.joins_frames:
            messages = [
                b"".join(messages[at : at + MOST_JOINED]) for at in range(0, len(messages), MOST_JOINED)
            ]
        for datagram in messages:
            if self._peer is not None:
                self.socket.sendto(datagram, self._peer)
                self.sent += 1
