"""A connected rover, with the guard of its wheels."""

from typing import cast

from ....models.rover.vehicle_file import load_rover
from ....rig.links.link import RoverLink
from ....rig.links.mocap import MocapSystem
from ....rig.links.sightings import SightingsInput
from ....rig.safety.checks import Check
from ....rig.safety.rover_checks import rover_checks
from ....rig.safety.wheels import Wheels
from ...channel import Message
from ...guard import Guarding
from ..plan import Orders
from ..platform import Platform
from .plan import RoverPlan
from .senses import RoverSenses
from .sortie import RoverSortie


class RoverPlatform(Platform[RoverSenses]):
    _guard: Guarding | None = None
    _sightings: SightingsInput | None = None

    def open(self) -> None:
        settings, link, start_guard = self.settings, cast(RoverLink, self.link), self._host.start_guard
        self._guard = start_guard and start_guard(link.stop_order)
        own_cameras = link.identity.emulated and settings.start_pose is None
        self._open_mocap(settings.mocap or (MocapSystem(kind="emulated") if own_cameras else None))
        if settings.sightings is not None:
            self._sightings = SightingsInput(settings.sightings, sorted(settings.landmarks))
        self.senses = RoverSenses(
            link, self.mocap, self._host.clock, self._guard, self._sightings, settings.start_pose
        )

    def checks(self) -> list[Check]:
        return rover_checks(self.senses.view, self.link.wrong_settings())

    def sortie(self, orders: Orders) -> RoverSortie:
        wheels = Wheels.of(self.settings.rover or load_rover("rover"), self.link.abilities)
        self.senses.poll()
        plan = RoverPlan(orders, self.link, self.settings, wheels, self.senses.view)
        return RoverSortie(plan, self._surroundings())

    def rest(self) -> None:
        super().rest()
        self.senses.beat(False)

    def news(self) -> Message:
        return {"platform": "rover", "bad_input": self.senses.bad_input}

    def close(self) -> None:
        if self._sightings:
            self._sightings.close()
        if self._guard:
            self._guard.leave(not (hasattr(self, "senses") and self.senses.wheels_may_turn), super().close)
        else:
            super().close()
