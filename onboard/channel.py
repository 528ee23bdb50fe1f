"""Versioned JSON lines between two processes. Neither end ever waits for the other."""

import contextlib
import json
import os
import queue
import threading
from collections import deque
from typing import IO, Any

PROTOCOL_VERSION = 1
OTHER_RELEASE = "the two ends run different releases of mirrorrig. Install the same on both."
LONGEST_LINE_BYTES = 4_000_000
MOST_WAITING = 20  # past this, messages that will soon be outdated are dropped

Message = dict[str, Any]


class Channel:
    """`ended` is set once the other end has closed. A line that is no message is skipped."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self.ended = False
        self.arrived = threading.Event()
        self._received: deque[Message] = deque()
        self._to_send: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, args=(outgoing,), daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, args=(incoming,), daemon=True).start()

    def send(self, kind: str, droppable: bool = False, **fields: Any) -> None:
        if not droppable or self._to_send.qsize() < MOST_WAITING:
            self._to_send.put({"version": PROTOCOL_VERSION, "type": kind, **fields})

    def receive(self) -> list[Message]:
        self.arrived.clear()
        return [self._received.popleft() for _ in range(len(self._received))]

    def close(self, patience_s: float = 1.0) -> None:
        """Send what is waiting, then the end of the stream."""
        self._to_send.put(None)
        self._writer.join(patience_s)

    def _read(self, incoming: IO[bytes]) -> None:
        with contextlib.suppress(OSError, ValueError), incoming:
            while line := incoming.readline(LONGEST_LINE_BYTES):
                with contextlib.suppress(ValueError, RecursionError):  # such as a login banner
                    message = json.loads(line)
                    if isinstance(message, dict) and isinstance(message.get("type"), str):
                        self._received.append(message)
                        self.arrived.set()
        self.ended = True
        self.arrived.set()

    def _write(self, outgoing: IO[bytes]) -> None:
        with contextlib.suppress(OSError), outgoing:
            while (message := self._to_send.get()) is not None:
                outgoing.write(json.dumps(message, default=float).encode() + b"\n")
                outgoing.flush()


def standard_channel(kind: type[Channel] = Channel) -> Channel:
    """Over standard input and output. Whatever else prints from now on goes to standard error."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return kind(incoming, outgoing)
