"""An emulator, and a relay in front of it that notes when a stop goes by."""

import contextlib
import select
import socket
import threading
import time
from collections.abc import Iterator

from mirrorrig.ground.api.emulating import emulator_process
from mirrorrig.rig.emulators.kinds import KINDS


@contextlib.contextmanager
def emulated(kind: str, vehicle: object = None) -> Iterator[str]:
    with emulator_process(kind, str(vehicle or KINDS[kind].usual_vehicle), None, 0) as uri:
        yield uri()


def is_stop(datagram: bytes) -> bool:
    """A Crazyflie's emergency stop, or a MAVLink 2 COMMAND_LONG that terminates or disarms by force."""
    if datagram[0] != 0xFD:
        return datagram[0] & 0xF3 == 0x91 and datagram[1:2] == b"\x03"
    command = int.from_bytes(datagram[38:40], "little")
    return datagram[7] == 76 and (command == 185 or (command == 400 and datagram[10:14] == bytes(4)))


@contextlib.contextmanager
def wiretap(uri: str, stops_s: list[float]) -> Iterator[str]:
    start, _, port = uri.rpartition(":")
    vehicle, done = ("127.0.0.1", int(port)), threading.Event()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as tap:
        tap.bind(("127.0.0.1", 0))

        def relay() -> None:
            link = None
            while not done.is_set():
                if select.select([tap], [], [], 0.1)[0]:
                    datagram, sender = tap.recvfrom(4096)
                    if sender != vehicle:
                        link = sender
                        stops_s.extend([time.monotonic()] * is_stop(datagram))
                    tap.sendto(datagram, link or vehicle if sender == vehicle else vehicle)

        thread = threading.Thread(target=relay)
        thread.start()
        try:
            yield f"{start}:{tap.getsockname()[1]}"
        finally:
            done.set()
            thread.join()
