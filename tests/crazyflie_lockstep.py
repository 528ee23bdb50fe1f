"""Keeps the threads of cflib and of the Crazyflie link in step with a `Lockstep` clock."""

from collections import Counter
from functools import partial

import numpy as np

from lockstep import Lockstep
from mirrorrig.rig.emulators.crazyflie import CrazyflieFirmware
from mirrorrig.rig.emulators.emulator import Emulator
from mirrorrig.rig.links.crazyflie import CrazyflieLink
from mirrorrig.rig.links.link import PositionSetpoint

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


class Bench:
    """A link and an emulated Crazyflie on one clock. `options` are the firmware's."""

    def __init__(self, vehicle="crazyflie21", policy=None, seed=0, **options):
        self.clock = Lockstep(partial(CrazyflieFirmware, **options), vehicle, policy=policy, seed=seed)
        self.emulator, self.airframe = self.clock.emulator, self.clock.airframe
        self.firmware = self.emulator.firmware
        self.samples, self._links = [], []
        self.new_link()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for link in self._links:
            link.close()
        self.emulator.close()

    def new_link(self):
        """The one before is left as a killed process leaves it."""
        self.link = CrazyflieLink(self.firmware.uri, self.clock)
        self._links.append(self.link)
        settle_crazyflie(self.clock, self.link)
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
