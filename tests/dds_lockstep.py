"""The DDS link, its motor loop and its emulator on one clock. Cyclone delivers at once within a process."""

from bench import Bench
from mirrorrig.models.quadrotor.fleet import STEP_S
from mirrorrig.rig.links.dds_bridge import Bridge
from mirrorrig.rig.links.dds_motor_loop import MotorLoop
from mirrorrig.rig.links.dds_networks import Networks, companion_policy
from mirrorrig.rig.links.px4_dds import Px4DdsLink


class LoopOnTheClock:
    """Stands for the loop's process, and steps after each of the emulator's steps unless `frozen`."""

    def __init__(self, wiring, models, clock):
        policy = companion_policy(models)
        self.policy_sha256, self.frozen = policy.network.card.sha256, False
        self.bridge, self.networks = Bridge(wiring), Networks(policy)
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
