"""The MAVLink link and an emulated PX4 or ArduCopter, in lockstep."""

import contextlib
import os

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from lockstep import Lockstep
from mirrorrig.rig.emulators.ardupilot import ArduCopterFirmware
from mirrorrig.rig.emulators.px4 import Px4Firmware
from mirrorrig.rig.emulators.wire import loopback_socket, waiting_datagrams
from mirrorrig.rig.links.link import PositionSetpoint
from mirrorrig.rig.links.mavlink import MavlinkLink
from mirrorrig.rig.links.mavlink_messages import codec

HOVER = PositionSetpoint((0, 0, 0.5), 0.0)
KINDS = {"px4": Px4Firmware, "ardupilot": ArduCopterFirmware}
both = pytest.mark.parametrize("kind", KINDS)


class Bench:
    def __init__(self, kind, cleanup, **parameters):
        self.clock = Lockstep(KINDS[kind], "quad-1kg")
        self.emulator, self.airframe = self.clock.emulator, self.clock.airframe
        self.firmware = self.emulator.firmware
        self.firmware.parameters.update(parameters)
        self.cleanup, self.mocap, self.samples = cleanup, False, []
        cleanup.callback(self.emulator.close)

    def open(self, uri=None, fix=True, mocap=False):
        self.link, self.mocap = MavlinkLink(uri or self.firmware.uri, self.clock), mocap
        self.cleanup.callback(self.link.close)
        self.link.open(mocap)
        self.status = self.link.status
        for setting in self.link.wrong_settings() if fix else ():
            self.link.apply(setting)
        return self

    def run(self, seconds, act=lambda: None, until=lambda: False):
        for _ in range(round(seconds * 100)):
            if self.mocap:
                self.link.send_pose(self.airframe.position, self.airframe.attitude, self.clock.now_s())
            act()
            self.clock.sleep(0.01)
            self.samples += self.link.poll()
            if until():
                return True
        return False

    def fly(self, setpoint, seconds, **options):
        return self.run(seconds, lambda: self.link.send(setpoint), **options)

    def arm(self):
        assert self.run(8, self.link.arm, lambda: self.status.armed), self.status
        return self

    def take_off(self, seconds=2.3):
        self.arm().fly(HOVER, seconds)
        assert self.airframe.position[2] > 0.25
        return self

    def stays_armed_alone(self, seconds):
        for _ in range(round(seconds * 10)):
            if not self.firmware.armed:
                return False
            self.clock.sleep(0.1)
        return True

    def last(self, stream):
        return np.array(next(each for each in reversed(self.samples) if each.stream == stream).values)

    def overhear(self):
        """Collect what reaches the firmware."""
        heard, parser, receive = [], codec(None, 0, 0), self.firmware.receive
        self.firmware.receive = lambda data: (heard.extend(parser.parse_buffer(data) or ()), receive(data))
        return heard

    def relay(self, read, write):
        """Join another wire to the emulator's."""
        near = self.cleanup.enter_context(loopback_socket())

        def carry():
            with contextlib.suppress(OSError):
                for data, _ in waiting_datagrams(near):
                    write(data)
            with contextlib.suppress(OSError):
                while data := read():
                    near.sendto(data, ("127.0.0.1", self.emulator.wire.port))

        near.sendto(b"", ("127.0.0.1", self.emulator.wire.port))
        self.clock.settle = carry

    def serial(self):
        master, slave = os.openpty()
        os.set_blocking(master, False)
        self.cleanup.callback(os.close, slave)
        self.cable = self.cleanup.enter_context(os.fdopen(master, "r+b", buffering=0))
        self.relay(lambda: self.cable.read(4096), self.cable.write)
        return os.ttyname(slave)


def frame(system, component, message):
    return message.pack(mavlink.MAVLink(None, system, component))
