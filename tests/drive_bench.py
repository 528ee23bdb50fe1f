"""The whole control process, with a real link, against an emulated rover, faster than real time."""

from bench import Bench
from lockstep import RoverLockstep
from mirrorrig.logs.store import Store
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.onboard.control.session import TICK_S, Session
from mirrorrig.rig.trials.trial import load_trial
from stand_bench import FakeGuard


def rover_trial(name="lemniscate", duration_s=None, events=None, **rover):
    values = {f"rover.{key}": value for key, value in rover.items()}
    values |= {"reference.duration_s": duration_s} if duration_s else {}
    values |= {"events": events} if events is not None else {}
    return load_trial(name).with_values(values).model_dump(mode="json", exclude_none=True)


class DriveBench(Bench):
    """`trace` holds the emulator's (time, x, y, speed) at each tick. `truth` may differ from the file."""

    def __init__(self, kind, folder, truth="rover", mocap=True, as_real=False, **connection):
        self.vehicle, self.clock = load_rover("rover"), RoverLockstep(kind, truth)
        self.kind, self.emulator, self.chassis = kind, self.clock.emulator, self.clock.chassis
        self.store, self.trace, self._runs = Store(folder), [], 0
        self._as_real, self._threads = as_real, False
        self._connection = {
            "link": self.emulator.firmware.uri,
            "store": str(folder),
            "mocap": {"kind": "emulated"} if mocap else None,
            "rover": self.vehicle.model_dump(mode="json", exclude_none=True),
        } | connection
        self.connect()

    def _new_session(self):
        self.guard = FakeGuard()
        return Session(self.ground, self.clock, self._make_link, lambda _: self.guard)

    def tick(self, alive=True):
        if alive:
            self.session.tick()
        self.clock.sleep(TICK_S)
        self.trace.append((self.clock.now_s(), *self.chassis.pose[:2], self.chassis.speed_m_s))

    @property
    def stands(self):
        return max(map(abs, self.chassis.wheel_rates_rad_s)) < 0.05

    def drive(self, trial, **orders):
        """Returns the outcome and the run."""
        self.start(trial, **orders)
        return self.finish(), self.store.read(self.run_id)
