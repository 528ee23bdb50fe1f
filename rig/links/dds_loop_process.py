"""The motor loop in a process of its own, so that it and the control process can outlive each other."""

import contextlib
import gc
import json
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...models.core.clock import Clock, RealClock, wait_for
from ...models.core.errors import InputError
from .dds_orders import Orders, Report

START_TIMEOUT_S = 30.0
LEAVE_TIMEOUT_S = 1.0  # it hands back first
LONGEST_WAIT_S = 0.005  # for an IMU sample
NICENESS = -10  # not a real-time class, under which a spinning loop could starve its own watcher
LONGEST_MESSAGE_BYTES = 65536


class Line:
    """One end of a private socket pair. A message is dropped rather than waited for."""

    def __init__(self, end: socket.socket) -> None:
        self.end, self.ended = end, False
        end.setblocking(False)

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):
            self.end.send(pickle.dumps(message))

    def receive(self) -> list[Any]:
        messages = []
        with contextlib.suppress(BlockingIOError):
            with contextlib.suppress(ConnectionError):
                while data := self.end.recv(LONGEST_MESSAGE_BYTES):
                    messages.append(pickle.loads(data))
            self.ended = True
        return messages


class LoopProcess:
    def __init__(self, wiring: Sequence[object], models: Path, clock: Clock) -> None:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._line = Line(ours)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, json.dumps(wiring), models],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # a signal to our group must not end both at once
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            )
        heard: list[Any] = []

        def has_spoken() -> bool:
            heard.extend(self._line.receive())
            return bool(heard) or self._line.ended

        wait_for(clock, has_spoken, START_TIMEOUT_S)
        if not heard or isinstance(heard[0], InputError):
            self.close()
            crashed = InputError(
                f"the motor loop ended with status {self.process.returncode} as it started. Install "
                "mirrorrig again, and close programs that use another release of Cyclone DDS in this domain."
            )
            raise heard[0] if heard else crashed
        self.hashes: tuple[str | None, str | None] = heard[0]

    def order(self, orders: Orders) -> None:
        self._line.send(orders)

    def reports(self) -> list[Report]:
        return self._line.receive()

    def close(self) -> None:
        self._line.end.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(LEAVE_TIMEOUT_S)
        self.process.kill()
        self.process.wait()


def serve(line: Line, wiring: Sequence[Any], models: Path) -> None:
    from .dds_bridge import Bridge, Wiring
    from .dds_messages import IMU
    from .dds_motor_loop import MotorLoop
    from .dds_networks import Networks, companion_policy

    clock, networks = RealClock(), Networks(companion_policy(models))
    with contextlib.suppress(PermissionError):  # before DDS starts its threads, which inherit it
        os.setpriority(os.PRIO_PROCESS, 0, NICENESS)
    bridge = Bridge(Wiring(*wiring))
    bridge.check_messages(clock)
    loop = MotorLoop(bridge, networks, clock)
    gc.freeze()  # a full collection would walk every imported object
    line.send(networks.hashes)
    while not line.ended or loop.is_busy:
        bridge.bus.wait(IMU, LONGEST_WAIT_S)
        for orders in line.receive():
            loop.obey(orders)
        if line.ended:
            loop.release()
        if report := loop.step():
            line.send(report)


if __name__ == "__main__":
    to_link = Line(socket.socket(fileno=sys.stdin.fileno()))
    try:
        serve(to_link, json.loads(sys.argv[1]), Path(sys.argv[2]))
    except InputError as refusal:
        to_link.send(refusal)
