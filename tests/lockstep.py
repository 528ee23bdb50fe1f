"""A clock that runs an emulator while the code under test sleeps, so that flights outrun real time.

The real client library still talks to the emulator over loopback.
"""

from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.rig.emulators.airframe import TICK_S
from mirrorrig.rig.emulators.emulator import Emulator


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

    def now_s(self):
        return self._now_s

    def sleep(self, seconds):
        end_s = self._now_s + max(seconds, 0.0)
        while True:
            self._now_s = min(self._now_s + TICK_S, end_s)
            self.emulator.catch_up()
            self.highest_command = max(self.highest_command, *self.airframe.motor_command.tolist())
            if self.settle:
                self.settle()
            if self._now_s >= end_s:
                return
