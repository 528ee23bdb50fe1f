"""What a calibration found."""

from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll

from ..api.arguments import Json
from ..api.live.lab_day import open_in_browser
from .page import Page
from .plot import Plot
from .sheet import Curve, Drawing
from .text import GOOD, MUTED, WARNING, Readout, figure, fitted, joined, plain


class CalibratedPage(Page):
    TITLE, FOCUS, TAB = "Result", "VerticalScroll", "calibrate"
    BINDINGS: ClassVar = [
        Binding("escape", "app.show('calibrate')", "Back", tooltip="Go back to the steps"),
        Binding("e", "next_fit(1)", "Next fit", tooltip="Show the next fit's residuals"),
        Binding("o", "open", "Open plot", tooltip="Open the fit and its residuals in a browser"),
    ]

    def compose(self) -> ComposeResult:
        self._values, self._residuals = Readout(), Plot()
        yield VerticalScroll(self._values, id="details")
        yield self._residuals

    def opened(self, told: Json | None = None) -> None:
        assert told is not None
        self._told, self._fit = told, 0
        width = max((len(each["title"]) for each in told["values"]), default=0) + 2
        kept = (
            plain(f"✓ Saved in {told['vehicle_file']}", GOOD)
            if told["vehicle_file"]
            else "No file was changed."
        )
        self._values.show(
            *(plain(f"! {warning}", WARNING) for warning in told["warnings"]),
            kept,
            *(
                joined(
                    fitted(each["title"], width, MUTED),
                    plain(figure(each["value"], ".4g"), "bold"),
                    f" {each['unit']} " if each["unit"] not in ("", "1") else " ",
                    plain(f"({figure(each['low'], '.4g')} to {figure(each['high'], '.4g')})", MUTED),
                )
                for each in told["values"]
            ),
            *(plain(note, MUTED) for note in ["Intervals are 90%.", *told["notes"]]),
        )
        self.action_next_fit(0)

    def action_next_fit(self, step: int) -> None:
        fits, self._fit = self._told["residuals"], self._fit + step
        self._residuals.display = bool(fits)
        if fits:
            fit = fits[self._fit % len(fits)]
            x, residual, used = (
                np.array(fit["x"], float),
                np.array(fit["residual"], float),
                np.array(fit["used"], bool),
            )
            self._residuals.border_title = plain(
                f"Residuals: {fit['y_label']}" + f", less {(~used).sum()} left out" * (not used.all())
            )
            curves = [
                Curve(np.sort(x), 0 * x, "axis", "dotted"),
                Curve(x[used], residual[used], kind="points"),
            ]
            self._residuals.draw(Drawing(curves, x_units=fit["x_label"]))

    def action_open(self) -> None:
        if self._told["report"]:
            open_in_browser(self._told["report"])
        self.station.say(
            f"Opening {self._told['report']}" if self._told["report"] else "This step has no plot."
        )
