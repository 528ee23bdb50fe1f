"""The line to an emulator's room: what a person, a fan or a camera would be to a real vehicle."""

import contextlib
import json
import socket
from collections.abc import Mapping
from typing import Any

LOOPBACK = "127.0.0.1"


class Room:
    def __init__(self, emulator_port: int) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.connect((LOOPBACK, emulator_port))
        self._socket.setblocking(False)

    def send(self, request: Mapping[str, Any]) -> None:
        with contextlib.suppress(OSError):  # a dead emulator shows on the link
            self._socket.send(json.dumps(request).encode())

    def receive(self) -> list[bytes]:
        datagrams = []
        with contextlib.suppress(OSError):
            while True:
                datagrams.append(self._socket.recv(4096))
        return datagrams

    def close(self) -> None:
        self._socket.close()
