"""A sweep on the thrust stand, as it runs."""

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding

from ...models.core.errors import InputError
from ..api.arguments import Json
from .arming import ARMING_WORD
from .dialogs import Field, Form
from .page import Page
from .plot import Plot
from .sheet import Curve, Drawing
from .text import MUTED, WARNING, Readout, bar, figure, joined, labelled, plain

WATCH_S = 0.2


class StandPage(Page):
    TITLE, TAB = "Stand", "calibrate"
    BINDINGS: ClassVar = [
        Binding("a", "arm", "Start", tooltip="Confirm that it is clamped, and start the motors"),
        Binding("escape", "call_off", "End the sweep", tooltip="Stop its motors, and keep the points so far"),
    ]

    def compose(self) -> ComposeResult:
        self._status, self._plot = Readout(classes="about"), Plot("Thrust at each step, N")
        yield from (self._status, self._plot)

    def on_mount(self) -> None:
        self._watching = self.set_interval(WATCH_S, self._watch, pause=True)  # also behind another page

    def opened(
        self, done: Callable[[Json], None] | None = None, failed: Callable[[str], None] | None = None
    ) -> None:
        if done and failed:
            self._done, self._failed = done, failed
            self._readings: dict[int, tuple[float, float | None]] = {}
            self._plot.draw(Drawing(empty="the motors have not turned yet"))
            self._watching.resume()

    def _watch(self) -> None:
        if (sweep := self.day.sweep) is None:
            return
        if sweep.ended:
            self._watching.pause()
            if sweep.result is not None:
                self._done(sweep.result)
            else:
                self._failed(sweep.problem)
                self.station.offer_page("calibrate", ("stand",), "")
        elif sweep.turning:
            told = sweep.progress or {"step": 0, "steps": 1, "commands": [0.0], "thrust_n": None}
            self._readings[told["step"]] = (100 * max(told["commands"]), told["thrust_n"])
            command, thrust_n = np.array([*self._readings.values()], float).T
            self._plot.draw(Drawing([Curve(command, thrust_n)], x_range=(0, 100), x_units="command %"))
            progress = f"{bar(told['step'] / told['steps'], 12)} step {told['step'] + 1}"
            thrust = labelled("Thrust", f"{figure(told['thrust_n'])} N")
            self._status.show(
                joined(plain("MOTORS TURNING", WARNING), progress, thrust, gap="  "), sweep.notice
            )
        elif sweep.question:
            self._status.show("✓ Its checks pass. Press a to start.", sweep.question)
        else:
            self._status.show(
                plain("Fitting." if sweep.progress else "Connecting and checking.", MUTED), sweep.notice
            )

    def action_arm(self) -> None:
        def confirm(typed: Mapping[str, str]) -> None:
            assert sweep is not None
            if typed["word"].lower() != ARMING_WORD:
                raise InputError(f"Not started. Type the word {ARMING_WORD}.")
            sweep.answer(True)

        if (sweep := self.day.sweep) and sweep.question:
            fields = [Field("word", f"Stand clear, and type {ARMING_WORD}")]
            self.app.push_screen(Form("Start the sweep", sweep.question, fields, confirm))

    def action_call_off(self) -> None:
        if self.day.sweep:
            self.day.sweep.stop()
