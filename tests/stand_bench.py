"""The stand's control process, with a real link and pty, against an emulator, faster than real time."""

from functools import partial

from bench import FakeGround
from crazyflie_lockstep import lockstep_link
from lockstep import Lockstep
from mirrorrig.logs.store import Store
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.onboard.control.session import TICK_S
from mirrorrig.onboard.stand.session import StandOrders, StandSession
from mirrorrig.rig.emulators.kinds import KINDS

QUICK = {"steps": 4, "hold_s": 0.6}


class FakeGuard:
    def __init__(self):
        self.answers, self.watching, self.dismissed = True, False, None

    def beat(self, motors_may_turn):
        self.watching = motors_may_turn
        return self.answers

    def leave(self, motors_are_off, close_link):
        self.dismissed = motors_are_off
        close_link()


class StandBench:
    def __init__(self, kind, folder, vehicle=None, trial=QUICK, seed=0, cell=None, prepare=lambda _: None):
        self.vehicle = load_vehicle(vehicle or KINDS[kind].usual_vehicle)
        self.clock = Lockstep(KINDS[kind].load(), self.vehicle, seed=seed)
        self.kind, self.emulator, self.airframe = kind, self.clock.emulator, self.clock.airframe
        self.firmware, self.store = self.emulator.firmware, Store(folder)
        self.ground, self.guard, self.running = FakeGround(), FakeGuard(), True
        prepare(self.firmware)
        attributes = {"platform": "quadrotor", "vehicle_id": self.vehicle.name}
        orders = StandOrders(
            link=self.firmware.uri,
            store=str(folder),
            run="sweep",
            trial=trial,
            cell=cell,
            attributes=attributes,
        )
        make_link = partial(lockstep_link, threads=False)
        self.session = StandSession(orders, self.ground, self.clock, lambda *_: self.guard, make_link)

    @property
    def turning(self):
        return bool(self.airframe.motor_command.any())

    def problems(self):
        return {each.name: each.problem for each in self.session.checks() if not each.ok}

    def run(self, seconds, until=lambda: False, alive=True):
        """How long it took `until` to hold, or None."""
        for tick in range(round(seconds / TICK_S)):
            if until():
                return tick * TICK_S
            if alive and self.running:
                self.running = self.session.tick()
            self.clock.sleep(TICK_S)
            if self.guard.watching is False and self.kind == "crazyflie":
                assert not self.turning, "motors turned with no guard watching"
        return None

    def start(self):
        assert self.run(3, lambda: not self.problems()) is not None, self.problems()
        self.ground.say("confirm")

    def run_to_point(self, number):
        self.start()
        assert self.run(30, lambda: (self.ground.last("progress") or {}).get("step") == number + 1)
        self.run(0.2)
        assert self.turning

    def finish(self):
        self.run(200, lambda: not self.running)
        self.session.close()
        return self.ground.last("finished")

    def close(self):
        if not self.ground.last("finished"):
            self.session.close()
        self.emulator.close()
