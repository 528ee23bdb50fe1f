"""A plant on a clock that only the test moves."""

from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.rig.plants.assembly import Assembly
from mirrorrig.rig.plants.copter import Copter


class PlantBench(Assembly):
    """While anyone sleeps, the plant runs, and so does each of `others`."""

    def __init__(self, body=None, **options):
        self._now_s, self.plant, self.others = 1000.0, None, []
        self.body = body or Copter(load_vehicle("quad-1kg").parameters(), 0)
        super().__init__(self.body, self, {"vehicle": "of the test"}, **options)

    def listen(self, method, speed=1.0):
        self.plant = getattr(self, method)("127.0.0.1", 0, 0, speed)
        return self.addresses["port"]

    @property
    def slips(self):
        return dict(self.plant.peer.slips.total)

    def now_s(self):
        return self._now_s

    def sleep(self, seconds):
        end_s = self._now_s + seconds
        while self._now_s < end_s - 1e-9:
            self._now_s = min(self._now_s + 0.004, end_s)
            while self.plant and not self.plant.poll():
                pass
            for other in self.others:
                other()
