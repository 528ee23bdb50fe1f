"""A run against what its mirrors predicted."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from ..api.arguments import Json
from ..api.common.background import Call
from .plot import Plot
from .run_view import RunView
from .sheet import Band, Curve, Drawing
from .text import MUTED, figure, joined, labelled, plain

SHORTEST_SPAN_S = 1.0


class PredictedPage(RunView):
    TITLE = "Predicted"
    BINDINGS: ClassVar = [
        Binding("e", "next_mirror", "Next mirror", tooltip="Show the run's next mirror"),
        Binding("down", "next_quantity(1)", "Quantity", key_display="↑↓", tooltip="Show the next quantity"),
        Binding("up", "next_quantity(-1)", show=False),
        Binding("plus,equals_sign", "zoom(0.5)", "Zoom", key_display="+ -", tooltip="Zoom in"),
        Binding("minus", "zoom(2)", show=False),
        Binding("right", "pan(0.25)", "Pan", key_display="←→", tooltip="Move on in time"),
        Binding("left", "pan(-0.25)", show=False),
    ]

    def compose(self) -> ComposeResult:
        self._plots = [Plot(x_axis=axis == "z") for axis in "xyz"]
        self._call: Call | None = None
        yield self.heading
        yield Vertical(*self._plots)

    def opened(self, mirrors: Sequence[str] = ()) -> None:
        self._mirrors, self._index, self._quantity = mirrors, 0, 0
        self._answers: dict[str, Json] = {}
        self._told: Json | None = None
        self._span: tuple[float, float] | None = None
        self.action_next_mirror(0)

    def action_next_mirror(self, step: int = 1) -> None:
        self._index = (self._index + step) % len(self._mirrors)
        mirror, guard, self._told = self._mirrors[self._index], self.waiting(), None
        self.on_hide()
        show = guard(partial(self.loaded, self._show))
        if mirror in self._answers:
            show(self._answers[mirror])
        else:
            options = {"mirror": mirror, "store": self.day.store, "failed": guard(self.failed)}
            self._call = self.station.start("Scoring the mirror", "predictions", show, quick=True, **options)

    def on_hide(self) -> None:
        if self._call:
            self._call.cancel()

    def _show(self, told: Json) -> None:
        self._answers[told["run"]] = self._told = told
        self.action_pan(0.0)

    def action_next_quantity(self, step: int) -> None:
        self._quantity += step
        self.action_pan(0.0)

    def action_zoom(self, factor: float) -> None:
        self._look(factor, 0.0)

    def action_pan(self, widths: float) -> None:
        self._look(1.0, widths)

    def _look(self, factor: float, widths: float) -> None:
        if (told := self._told) is None:
            return
        first_s, last_s = told["time_s"][0], max(told["time_s"][-1], told["time_s"][0] + SHORTEST_SPAN_S)
        start_s, end_s = self._span or (first_s, last_s)
        width_s = min(max((end_s - start_s) * factor, SHORTEST_SPAN_S), last_s - first_s)
        start_s = min(max((start_s + end_s - width_s) / 2 + widths * width_s, first_s), last_s - width_s)
        self._span = None if width_s == last_s - first_s else (start_s, start_s + width_s)
        self._draw(told, (start_s, start_s + width_s))

    def _draw(self, told: Json, span: tuple[float, float]) -> None:
        quantity = list(told["series"])[self._quantity % len(told["series"])]
        series, time_s = told["series"][quantity], np.array(told["time_s"])
        units = series["units"]
        seen = "its own past" if told["uses_own_past"] else "other flights" if told["fit_on"] else "no flight"
        self.heading.show(
            joined(
                plain(f"{told['ensemble']} mirror", "bold"),
                plain(f" ({self._index + 1} of {len(self._mirrors)}), ", MUTED),
                f"{told['horizon_s']:g} s ahead, every {told['update_interval_s']:g} s, from {seen}",
            ),
            joined(
                labelled("Error", f"{figure(told['error'][quantity])} {units}"),
                labelled("Holding", f"{figure(told['hold_error'][quantity])} {units}"),
                labelled("In band", figure(told["coverage_90"][quantity], ".0%")),
                plain("⠒⠒ real  ⠂⠂ mean  ░ 90%", MUTED),
                gap="  ",
            ),
        )
        for axis, plot in enumerate(self._plots):
            real, mean, low, high = (np.array(series[key][axis]) for key in ("real", "mean", "low", "high"))
            relative = " from the mirror's mean" * (quantity == "attitude")
            plot.border_title = f"{quantity} {'xyz'[axis]}{relative}, {units}"
            curves = [Curve(time_s, mean, "second", "dotted"), Curve(time_s, real)]
            plot.draw(Drawing(curves, Band(time_s, low, high), x_range=span))
