"""A connected quadrotor."""

from pathlib import Path

from ....models.networks.network import SHIPPED
from ....rig.safety.checks import Check, vehicle_checks
from ..plan import Orders
from ..platform import Platform
from .plan import FlightPlan
from .senses import FlightSenses
from .shadow import Shadow
from .sortie import FlightSortie


class FlightPlatform(Platform[FlightSenses]):
    _shadow: Shadow | None = None

    def open(self) -> None:
        settings = self.settings
        if settings.shadow:
            self._shadow = Shadow(Path(settings.models or SHIPPED), settings.thrust_linearity)
        self._open_mocap(settings.mocap)
        self.senses = FlightSenses(self.link, self.mocap, self._host.clock)

    def checks(self) -> list[Check]:
        return vehicle_checks(self.senses.view, self.link.wrong_settings())

    def sortie(self, orders: Orders) -> FlightSortie:
        plan = FlightPlan(orders, self.link, self.settings.fence, self.settings.thrust_linearity)
        return FlightSortie(plan, self._surroundings(), self._shadow)

    def close(self) -> None:
        if self._shadow:
            self._shadow.advisor.close()
        super().close()
