"""The DDS link, its motor loop and its emulator on one clock. Cyclone delivers at once within a process."""

import functools
import math

from bench import Bench
from mirrorrig.models.quadrotor.fleet import STEP_S
from mirrorrig.rig.links.dds_bridge import Bridge
from mirrorrig.rig.links.dds_motor_loop import MotorLoop
from mirrorrig.rig.links.dds_networks import Networks, companion_policy
from mirrorrig.rig.links.px4_dds import Px4DdsLink

FAILURES = (
    "output is NaN",
    "motor loop stalls",
    "agent dies",
    "commands are lost",
    "control process stalls",
    "both stall",
)


class LoopOnTheClock:
    """Stands for the loop's process, and steps after each of the emulator's steps unless `frozen`."""

    def __init__(self, wiring, models, clock):
        self.networks, self.bridge = Networks(companion_policy(models)), Bridge(wiring)
        self.hashes, self.frozen = self.networks.hashes, False
        self.bridge.check_messages(clock)
        self._loop, self._clock = MotorLoop(self.bridge, self.networks, clock), clock
        self._orders, self._reports = [], []
        clock.settle = self._step

    def _step(self):
        while self._orders and not self.frozen:
            self._loop.obey(self._orders.pop(0))
        if not self.frozen and (report := self._loop.step()):
            self._reports.append(report)

    def order(self, orders):
        self._orders.append(orders)

    def reports(self):
        reports, self._reports = self._reports, []
        return reports

    def close(self):
        self._clock.settle = None
        self.bridge.bus.close()


def at_500_hz(clock):
    coarse = clock.sleep

    def sleep(seconds):
        for _ in range(round(seconds / STEP_S)):
            coarse(STEP_S)

    clock.sleep = sleep
    return clock


def link_on_the_clock(uri, clock, models=None):
    return Px4DdsLink(uri, clock, models, LoopOnTheClock)


class DdsBench(Bench):
    def __init__(self, folder, vehicle="quad-1kg", parameters=None, mocap=False, **options):
        self._parameters = parameters or {}
        super().__init__("px4-dds", folder, vehicle, mocap, **options)

    def connect(self, fix_settings=True):
        self.px4 = self.emulator.firmware
        self.px4.parameters |= self._parameters
        at_500_hz(self.clock)
        super().connect(fix_settings)

    def _make_link(self, uri, clock, *_, models=None, **__):
        self.link = link_on_the_clock(uri, clock, models)
        return self.link

    def fail(self, failure):
        """Returns whether the control process still runs."""
        loop = self.link.loop
        loop.frozen = failure in ("motor loop stalls", "both stall")
        if failure == "output is NaN":
            loop.networks.act = functools.partial(_act_on_nan, loop.networks.act)
        elif failure == "agent dies":
            self.px4.topics.clear()
        elif failure == "commands are lost":
            self.px4.topics = {each for each in self.px4.topics if each.is_from_px4}
        return failure not in ("control process stalls", "both stall")

    def errors_in_trial(self):
        """Between the truth and the reference, at each tick to the trial's end."""
        errors_m = []
        while self.state == "trial":
            if wanted := self.session.sortie.wanted:
                errors_m.append(math.dist(self.airframe.position, wanted.position))
            self.tick()
        return errors_m


def _act_on_nan(act, gyro, accel):
    return act(gyro * math.nan, accel)
