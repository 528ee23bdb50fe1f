"""The four panels of a flight, live or replayed."""

from textual.app import ComposeResult
from textual.containers import Container

from .gauges import Parameters
from .plot import Plot


class Instruments(Container):
    def __init__(self) -> None:
        super().__init__()
        self.top_view = Plot(id="top-view")
        self.tracking = Plot(id="tracking", x_axis=False)
        self.motors = Plot(id="motors")
        self.parameters = Parameters()
        self.name_for_flight()

    def name_for_flight(self, tracking: str = "Tracking error, cm", motors: str = "Motors, %") -> None:
        self.top_view.border_title = "Top view: fence, path, ⠂⠂ ref."
        self.tracking.border_title, self.motors.border_title = tracking, motors

    def compose(self) -> ComposeResult:
        yield from (self.top_view, self.tracking, self.motors, self.parameters)
