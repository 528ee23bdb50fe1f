"""The four panels of a flight, live or replayed."""

from textual.app import ComposeResult
from textual.containers import Container

from .gauges import Parameters
from .plot import Plot


class Instruments(Container):
    def __init__(self) -> None:
        super().__init__()
        self.top_view = Plot("Top view: fence, path, ⠂⠂ ref.", id="top-view")
        self.tracking = Plot("Tracking error, cm", id="tracking", x_axis=False)
        self.motors = Plot("Motors, %", id="motors")
        self.parameters = Parameters()

    def compose(self) -> ComposeResult:
        yield from (self.top_view, self.tracking, self.motors, self.parameters)
