"""Keeps the threads of cflib and of the Crazyflie link in step with a `Lockstep` clock."""

from collections import Counter
from functools import partial
from unittest import mock
from urllib.parse import urlparse

import numpy as np

from lockstep import Lockstep
from mirrorrig.rig.emulators.crazyflie import CrazyflieFirmware
from mirrorrig.rig.emulators.emulator import Emulator
from mirrorrig.rig.emulators.wire import LOOPBACK, loopback_socket, waiting_datagrams
from mirrorrig.rig.links.crazyflie import CrazyflieLink
from mirrorrig.rig.links.crazyflie_transport import Packet
from mirrorrig.rig.links.link import PositionSetpoint
from mirrorrig.rig.links.schemes import link_for

PATIENCE_S = 60.0  # of real time, and only ever used up by a fault


def settle_crazyflie(clock, link):
    """Call it once for each link, before `open`. A later call for another link takes over."""
    emulator, wire = clock.emulator, clock.emulator.wire
    owed = Counter()  # datagrams sent to each connection that the link has made

    def live_transport():
        return link.transport if link.transport and not link.transport.closed else None

    def catch_up():
        transport, sent = live_transport(), wire.sent
        assert not transport or transport.flush(PATIENCE_S), "the link's packets never left"
        Emulator.catch_up(emulator)
        if transport and wire._peer == transport.driver.socket.getsockname():
            owed[transport] += wire.sent - sent

    def settle():
        if transport := live_transport():
            with transport.changed:
                arrived = transport.changed.wait_for(
                    lambda: transport.received >= owed[transport], PATIENCE_S
                )
            assert arrived, "the emulator's packets never arrived"

    emulator.catch_up, clock.settle = catch_up, settle


class InlineTransport:
    """A `Transport` with none of its threads, nor cflib's. The same packets cross the same loopback."""

    complaint = ""

    def __init__(self, uri, clock):
        self.uri, self.clock, self.closed, self._inbox = uri, clock, False, []
        self._socket = loopback_socket()
        self._socket.connect((LOOPBACK, urlparse(uri).port))
        clock.settle = self._listen

    def send(self, route, data):
        if not self.closed:
            self._socket.send(bytes([route[0] << 4 | route[1], *data]))

    def send_packet(self, packet):
        self.send((packet.port, packet.channel), packet.data)

    def take(self):
        packets, self._inbox = self._inbox, []
        return packets

    def close(self):
        self.closed = True
        self._socket.close()

    def _listen(self):
        for data, _ in () if self.closed else waiting_datagrams(self._socket):
            self._inbox.append(Packet((data[0] >> 4, data[0] & 3), data[1:], self.clock.now_s()))


class InlineLink(CrazyflieLink):
    def _connect(self, with_mocap):
        with mock.patch("mirrorrig.rig.links.crazyflie.Transport", InlineTransport):
            super()._connect(with_mocap)


def lockstep_link(uri, clock, threads, **options):
    """Any link. Waiting for a Crazyflie's threads costs more than all else, so few tests have them."""
    link = link_for(uri, clock, **options)
    if isinstance(link, CrazyflieLink) and not threads:
        return InlineLink(uri, clock)
    if isinstance(link, CrazyflieLink):
        settle_crazyflie(clock, link)
    return link


class Bench:
    """A link and an emulated Crazyflie on one clock. `options` are the firmware's."""

    def __init__(self, vehicle="crazyflie21", policy=None, seed=0, threads=True, **options):
        self.clock = Lockstep(partial(CrazyflieFirmware, **options), vehicle, policy=policy, seed=seed)
        self.emulator, self.airframe = self.clock.emulator, self.clock.airframe
        self.firmware = self.emulator.firmware
        self.samples, self._links, self._threads = [], [], threads
        self.new_link()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for link in self._links:
            link.close()
        self.emulator.close()

    def new_link(self):
        """The one before is left as a killed process leaves it."""
        self.link = lockstep_link(self.firmware.uri, self.clock, self._threads)
        self._links.append(self.link)
        return self.link

    def run(self, seconds, each_tick=lambda: None, until=lambda: False):
        """Loop at 100 Hz. True if `until` ended it."""
        for _ in range(round(100 * seconds)):
            each_tick()
            self.clock.sleep(0.01)
            self.samples += self.link.poll()
            if until():
                return True
        return False

    def hold(self, setpoint, seconds):
        self.run(seconds, lambda: self.link.send(setpoint))

    def arm(self):
        assert self.run(2, self.link.arm, until=lambda: self.link.status.armed)

    def take_off(self, height_m=1.0):
        self.arm()
        self.hold(PositionSetpoint((0, 0, height_m), 0), height_m + 2)

    def values(self, stream):
        return np.array([sample.values for sample in self.samples if sample.stream == stream])
