"""The whole control process, with a real link, against an emulator, faster than real time."""

import dataclasses

import numpy as np

from crazyflie_lockstep import lockstep_link
from lockstep import Lockstep
from mirrorrig.logs.store import Store
from mirrorrig.models.core.events import Event
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.onboard.channel import PROTOCOL_VERSION
from mirrorrig.onboard.control.session import TICK_S, Session
from mirrorrig.rig.emulators.kinds import KINDS

# The brushed Crazyflie is the one that arms itself.
VEHICLES = {"crazyflie": "crazyflie21", "px4": "quad-1kg", "ardupilot": "quad-1kg"}
SHORT_TRIAL = {"height_m": 0.6, "reference": {"shape": "hover", "duration_s": 2.5}}


class FakeGround:
    def __init__(self):
        self.ended, self.beating = False, True
        self.outbox, self.heard = [], []

    def say(self, kind, **fields):
        self.outbox.append({"version": PROTOCOL_VERSION, "type": kind, **fields})

    def receive(self):
        if self.beating and not self.ended:
            self.say("beat")
        said, self.outbox = self.outbox, []
        return said

    def send(self, kind, droppable=False, **fields):
        self.heard.append({"type": kind, **fields})

    def last(self, kind):
        return next((message for message in reversed(self.heard) if message["type"] == kind), None)


class Bench:
    """`trace` holds the emulator's (time, height, climb rate, highest motor command, x, y) at each tick."""

    def __init__(
        self,
        kind,
        folder,
        vehicle=None,
        mocap=True,
        fix_settings=True,
        as_real=False,
        policy=None,
        threads=False,
        **connection,
    ):
        self.vehicle = load_vehicle(vehicle or VEHICLES[kind])
        self.clock = Lockstep(KINDS[kind].load(), self.vehicle, policy=policy)
        self.kind, self.emulator, self.airframe = kind, self.clock.emulator, self.clock.airframe
        self.store, self.trace, self._as_real, self._runs = Store(folder), [], as_real, 0
        self._threads = threads
        self._connection = {
            "link": self.emulator.firmware.uri,
            "store": str(folder),
            "mocap": {"kind": "emulated"} if mocap else None,
            "thrust_linearity": self.vehicle.thrust_linearity or 0.0,
            "shadow": False,
        } | connection
        self.connect(fix_settings)

    def connect(self, fix_settings=True):
        self.ground = FakeGround()
        self.session = self._new_session()
        self.request("connect", connection=self._connection)
        while fix_settings and (wrong := self.ground.last("connected")["wrong_settings"]):
            self.request("set_parameters", names=[each["name"] for each in wrong])
            assert self.ground.last("error") is None

    def _new_session(self):
        return Session(self.ground, self.clock, self._make_link)

    def _make_link(self, uri, clock, **options):
        self.link = lockstep_link(uri, clock, self._threads, **options)
        return _Disguised(self.link) if self._as_real else self.link

    def request(self, kind, **fields):
        self.ground.say(kind, **fields)
        self.tick()

    def tick(self, alive=True):
        if alive:
            self.session.tick()
        self.clock.sleep(TICK_S)
        plane, (x, y, height) = self.airframe, self.airframe.position.tolist()
        highest = max(plane.motor_command.tolist())
        self.trace.append((self.clock.now_s(), height, plane.velocity.item(2), highest, x, y))

    def run(self, seconds, until=lambda: False, alive=True):
        for _ in range(round(seconds / TICK_S)):
            if until():
                return True
            self.tick(alive)
        return bool(until())

    @property
    def state(self):
        return str(self.session.sortie.supervisor.state) if self.session.sortie else "done"

    def problems(self):
        return {each.name: each.problem for each in self.session.sortie.checks() if not each.ok}

    def prepare(self, trial=SHORT_TRIAL, **orders):
        self._runs += 1
        self.run_id = f"flight-{self._runs}"
        attributes = {"platform": "quadrotor", "vehicle_id": self.vehicle.name}
        self.request(
            "prepare",
            orders={"run": self.run_id, "trial": trial, "hovered_before": True, "attributes": attributes}
            | orders,
        )
        assert self.ground.last("error") is None

    def start(self, trial=SHORT_TRIAL, **orders):
        self.prepare(trial, **orders)
        assert self.run(6.0, lambda: not self.problems()), self.problems()
        self.request("confirm", run=self.run_id)

    def fly_to(self, state):
        assert self.run(40.0, lambda: self.state in (state, "done"))
        assert self.state == state, self.ground.last("finished")

    def finish(self):
        assert self.run(60.0, lambda: self.state == "done"), self.state
        return self.ground.last("finished")

    def happen(self, kind, **details):
        self.emulator.start_event(Event(kind=kind, **details))

    def touchdown(self):
        """The sink rate just before it last met the floor, and the highest motor command then."""
        trace = np.array(self.trace)
        aloft = np.flatnonzero(trace[:, 1] > 0.02)
        return (-trace[aloft[-1], 2], trace[aloft[-1], 3]) if len(aloft) else (0.0, 1.0)

    def stays_off(self, seconds=0.5, alive=True):
        self.clock.highest_command = 0.0
        self.run(seconds, alive=alive)
        return self.clock.highest_command == 0.0

    def close(self):
        if (sortie := self.session.sortie) and sortie.logbook:
            sortie.finish()
        self.session.close()
        self.emulator.close()


class _Disguised:
    """A link whose far end does not say that it is an emulator."""

    def __init__(self, link):
        self._link = link

    def __getattr__(self, name):
        value = getattr(self._link, name)
        return dataclasses.replace(value, emulator_port=None) if name == "identity" else value
