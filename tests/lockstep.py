"""A clock that runs an emulator while the code under test sleeps, so that flights outrun real time.

The real client library still talks to the emulator over loopback.
"""

from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.rig.emulators.airframe import TICK_S
from mirrorrig.rig.emulators.emulator import Emulator
from mirrorrig.rig.emulators.kinds import KINDS
from mirrorrig.rig.emulators.rover import RoverEmulator


class Lockstep:
    """`settle`, if set, is called after each step, to wait for a client library's own threads."""

    def __init__(self, firmware, vehicle, **options):
        self._now_s = 1000.0
        self.settle = None
        self.emulator = Emulator(
            firmware, load_vehicle(vehicle) if isinstance(vehicle, str) else vehicle, self, **options
        )
        self.airframe = self.emulator.airframe
        self.highest_command = 0.0  # of any motor, since it was last reset

    def _commands(self):
        return self.airframe.motor_command.tolist()

    def now_s(self):
        return self._now_s

    def sleep(self, seconds):
        end_s = self._now_s + max(seconds, 0.0)
        while True:
            self._now_s = min(self._now_s + TICK_S, end_s)
            self.emulator.catch_up()
            self.highest_command = max(self.highest_command, *self._commands())
            if self.settle:
                self.settle()
            if self._now_s >= end_s:
                return


class RoverLockstep(Lockstep):
    """`rover` is the truth, and `highest_command` a wheel's, in rad/s."""

    def __init__(self, kind, rover="rover", **options):
        self._now_s, self.settle, self.highest_command = 1000.0, None, 0.0
        truth = load_rover(rover) if isinstance(rover, str) else rover
        self.emulator = RoverEmulator(KINDS[kind].load(), truth, self, **options)
        self.chassis = self.emulator.chassis

    def _commands(self):
        return map(abs, self.chassis.commands_rad_s)
