"""cflib's radio, USB and UDP drivers, behind queues that never block.

cflib's `Crazyflie` class is not used: it retries nothing over UDP, gives up for good after a burst of radio
loss, and sends from timers that keep a process alive.
"""

import errno
import re
import threading
from collections import deque
from typing import Any, NamedTuple

from cflib.crtp.crtpstack import CRTPPacket
from cflib.crtp.radiodriver import RadioDriver
from cflib.crtp.udpdriver import UdpDriver
from cflib.crtp.usbdriver import UsbDriver

from ...models.core.clock import Clock
from ...models.core.errors import InputError

Route = tuple[int, int]  # port and channel

PARAM_TABLE, PARAM_READ, PARAM_WRITE = (2, 0), (2, 1), (2, 2)
LOG_TABLE, LOG_CONTROL, LOG_DATA = (5, 0), (5, 1), (5, 2)
POSITION, LOCALIZATION, SETPOINT, SUPERVISOR = (6, 0), (6, 1), (7, 0), (9, 1)
PLATFORM, VERSION, NULL = (13, 0), (13, 1), (15, 3)

# A waiting packet is replaced by a newer one on the same route that shares this many leading bytes.
SUBJECT_BYTES = {SETPOINT: 0, POSITION: 0, LOCALIZATION: 1, SUPERVISOR: 1, PLATFORM: 1, PARAM_WRITE: 2}
DRIVER_TIMEOUT_S = 5.0
FLUSH_TIMEOUT_S = 0.25
INBOX_PACKETS = 4000  # ten seconds of streams

_RADIO_URI = r"radio://\w+/(\d\d?|1[01]\d|12[0-5])(/(250K|1M|2M)(/[0-9A-Fa-f]{1,10})?)?/?(\?rate_limit=\d+)?"
DRIVERS = {_RADIO_URI: RadioDriver, r"usb://\d+": UsbDriver, r"udp://[\w.-]+:\d{1,5}": UdpDriver}
_FIXES = {
    errno.EACCES: "Install the udev rules in docs/crazyflie.md, then plug it in again.",
    errno.EBUSY: "Close the other program that uses it, such as cfclient.",
}


class Packet(NamedTuple):
    route: Route
    data: bytes
    arrival_s: float


class Transport:
    """One thread sends, since the radio driver blocks for up to 2 s. Another stamps what arrives."""

    def __init__(self, uri: str, clock: Clock) -> None:
        driver = next((kind for form, kind in DRIVERS.items() if re.fullmatch(form, uri, re.ASCII)), None)
        if driver is None:
            raise InputError(
                f"{uri!r} is not a Crazyflie's address. Use radio://0/80/2M/E7E7E7E7E7 "
                "(radio, channel 0 to 125, 250K|1M|2M, address), usb://0 or udp://HOST:PORT."
            )
        self.uri, self.clock = uri, clock
        self.driver: Any = driver()
        self.complaint = ""  # the driver's latest. It carries on, so that a link can come back.
        self.received = 0
        self.closed = False
        self.changed = threading.Condition()
        self._inbox: deque[Packet] = deque(maxlen=INBOX_PACKETS)
        self._outbox: dict[tuple[Route, bytes], CRTPPacket] = {}
        self._busy = True
        self._failure: Exception | None = None
        # cflib's threads are started from this one, and so are daemons too.
        self._sender = threading.Thread(target=self._run, name="crazyflie-send", daemon=True)
        self._sender.start()
        if not self.flush(DRIVER_TIMEOUT_S) or self._failure:
            self.close()
            fix = _FIXES.get(getattr(self._failure, "errno", 0), "Check the address, and what is plugged in.")
            raise InputError(f"{uri}: cannot open it: {self._failure or 'the device hangs'}. {fix}")

    def send(self, route: Route, data: bytes) -> None:
        self.send_packet(CRTPPacket(route[0] << 4 | route[1], data))

    def send_packet(self, packet: CRTPPacket) -> None:
        route = (packet.port, packet.channel)
        with self.changed:
            if not self.closed:
                self._outbox[route, bytes(packet.data[: SUBJECT_BYTES.get(route)])] = packet
                self.changed.notify_all()

    def take(self) -> list[Packet]:
        return [self._inbox.popleft() for _ in range(len(self._inbox))]

    def flush(self, timeout_s: float) -> bool:
        """Wait, in real time, until the driver has taken everything."""
        with self.changed:
            return self.changed.wait_for(lambda: not (self._outbox or self._busy), timeout_s)

    def close(self) -> None:
        if self.closed:
            return
        if isinstance(self.driver, RadioDriver):
            # The driver drops its last two packets when it closes.
            self.send(NULL, b"")
            self.send(NULL, b"\0")
        if not self._failure:
            self.flush(FLUSH_TIMEOUT_S)
        with self.changed:
            self.closed = True
            self._outbox.clear()
            self.changed.notify_all()
        if not isinstance(self.driver, UdpDriver):  # which takes a second, and holds no device
            self._sender.join(FLUSH_TIMEOUT_S)

    def _run(self) -> None:
        try:
            self.driver.connect(self.uri, None, self._note_complaint)
        except Exception as failure:  # cflib raises plain `Exception`
            self._failure = failure
        else:
            threading.Thread(target=self._listen, name="crazyflie-receive", daemon=True).start()
        while (packet := self._next_to_send()) is not None:
            self.driver.send_packet(packet)
        if not self._failure:
            self.driver.close()

    def _next_to_send(self) -> CRTPPacket | None:
        with self.changed:
            self._busy = False
            if not self._outbox:
                self.changed.notify_all()
            self.changed.wait_for(lambda: self._outbox or self.closed)
            if self.closed:
                return None
            self._busy = True
            return self._outbox.pop(next(iter(self._outbox)))

    def _listen(self) -> None:
        while not self.closed:
            if (packet := self.driver.receive_packet(0.2)) is None:
                continue
            route = (packet.port, packet.channel)
            if route != NULL:  # the radio chip sends these by itself, even if the autopilot has hung
                self._inbox.append(Packet(route, bytes(packet.data), self.clock.now_s()))
            with self.changed:
                self.received += 1
                self.changed.notify_all()

    def _note_complaint(self, message: str) -> None:
        self.complaint = " ".join(message.split("\n")[:2])
