"""A rover's link and its emulator, in lockstep."""

import contextlib

import numpy as np

from lockstep import RoverLockstep
from mirrorrig.models.core.events import parse_event
from mirrorrig.rig.links.link import DriveSetpoint
from mirrorrig.rig.links.schemes import link_for


class LinkBench(contextlib.AbstractContextManager):
    """`truth` is what the emulator is, and `believed` what the link is told."""

    def __init__(self, kind, truth="rover", believed=None, protocol=None, seed=0):
        self.clock = RoverLockstep(kind, truth, seed=seed)
        self.emulator, self.chassis = self.clock.emulator, self.clock.chassis
        self.firmware = self.emulator.firmware
        self.link = link_for(self.firmware.uri, self.clock, believed, protocol)
        self.status, self.samples = self.link.status, []

    def __exit__(self, *_):
        self.link.close()
        self.emulator.close()

    def run(self, seconds, act=lambda: None, until=lambda: False):
        """How long it took."""
        for tick in range(round(seconds * 100)):
            self.samples += self.link.poll()
            if until():
                return tick / 100
            act()
            self.clock.sleep(0.01)
        return seconds

    def armed(self):
        self.link.open(with_mocap=False)
        self.run(1, self.link.arm, lambda: self.status.armed)
        assert self.status.armed
        return self

    def drive(self, seconds, speed_m_s=0.5, turn_rate_rad_s=0.0):
        self.run(seconds, lambda: self.link.send(DriveSetpoint(speed_m_s, turn_rate_rad_s)))

    def stop(self):
        return self.run(2, self.link.stop, lambda: self.status.motors_stopped)

    def befall(self, event):
        self.emulator.start_event(parse_event(event))

    @property
    def odometry(self):
        """Rows of time, speed, turn rate, two angles and gyro."""
        return np.array([(each.time_s, *each.values) for each in self.samples if each.stream == "odometry"])

    @property
    def wheel_error_m(self):
        """Of the newest sample, once the wheels are still."""
        return np.abs(self.odometry[-1, 3:5] - self.chassis.wheel_angles_rad).max() * 0.05
