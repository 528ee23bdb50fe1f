"""Putting the ensemble to work on a trial: rehearsing it, and tuning its gains."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content

from ...models.core.errors import InputError
from ..api.arguments import Json
from ..api.live.platforms import QUADROTOR
from ..api.live.trial_files import TrialFile, trial_files
from .page import Page
from .plot import Plot
from .rows import Rows
from .sheet import Band, Curve, Drawing
from .text import BAD, GOOD, MUTED, WARNING, Readout, figure, fitted, joined, labelled, plain
from .trials import file_line

ABOUT = (
    "Enter rehearses a trial on this vehicle's ensemble. t tunes its gains, and saves them as a new trial."
)
NO_FLIGHT = "No flight to go on. Fly the selected vehicle once, or press t on a run on page 5."


class TunePage(Page):
    TITLE, FOCUS = "Tune", "Rows"
    BINDINGS: ClassVar = [
        Binding(
            "enter", "rehearse", "Rehearse", tooltip="Predict this trial's error, and its chance of the fence"
        ),
        Binding("t", "tune", "Tune", tooltip="Find gains for this trial, and save them as a new one"),
    ]

    def compose(self) -> ComposeResult:
        self.can_focus = False
        self._chosen_run: str | None = None
        self._heading, self._result, self._plot = Readout(classes="about"), Readout(), Plot()
        self._trials = Rows(partial(file_line, origin=False), "Trials", id="library")
        self._result.show(ABOUT)
        self._plot.display = False
        yield self._heading
        yield Horizontal(self._trials, Vertical(VerticalScroll(self._result, id="details"), self._plot))

    def opened(self, run: str | None = None) -> None:
        self._chosen_run = run
        self._trials.fill(_flyable_trials())

    @property
    def _run(self) -> str | None:
        cockpit = self.day.selected and self.day.selected.cockpit
        return self._chosen_run or (cockpit.last_flight if cockpit else None)

    def tick(self) -> None:
        self._heading.show(
            labelled("Ensemble of", self._run, "bold") if self._run else plain(NO_FLIGHT, WARNING)
        )

    def _start(self, title: str, function: str, show: Callable[[str, Json], None], **options: Any) -> None:
        if self._run is None or (chosen := self._trials.current) is None:
            raise InputError(NO_FLIGHT)
        name = chosen.path.stem

        def failed(problem: str) -> None:
            self._result.show(plain(f"✗ {problem}", BAD))

        self._result.show(plain(f"{title} {name}…", MUTED))
        self._plot.display = False
        options |= self.day.places | {"run": self._run, "trial": str(chosen.path)}
        self.station.start(
            f"{title} {name}", function, partial(show, name), quick=True, failed=failed, **options
        )

    def action_rehearse(self) -> None:
        desk, place = self.day.selected, {"lab": self.day.lab}
        if desk and desk.cockpit and desk.telemetry and not (self._chosen_run or desk.flying):
            place = desk.cockpit.placing(desk.telemetry)
        self._start("Rehearsing", "rehearse", self._rehearsed, **place)

    def action_tune(self) -> None:
        self._start("Tuning", "tune", self._tuned)

    def _draw(self, title: str, time_s: list[float], band: Json, *others: Curve) -> None:
        x, (low, median, high) = (
            np.array(time_s),
            (100 * np.array(band[edge]) for edge in ("low", "median", "high")),
        )
        self._plot.border_title, self._plot.display = title, True
        self._plot.draw(Drawing([*others, Curve(x, median)], Band(x, low, high), y_includes=(0,)))

    def _rehearsed(self, name: str, told: Json) -> None:
        verdict = plain(f"✓ GO: {name}.", f"bold {GOOD}") if told["go"] else plain(f"✗ NO-GO: {name}.", BAD)
        count = len(told["flights"])
        self._result.show(
            joined(verdict, told["reason"], gap=" "),
            labelled("RMSE      ", _ranged(told["position_rmse_m"], "cm")),
            labelled("Peak error", _ranged(told["peak_error_m"], "cm")),
            labelled("Saturated ", _ranged(told["saturated_share"], "% of the time")),
            *(plain(f"! {note}", WARNING) for note in told["notes"]),
            *[plain(f"This is the riskiest of its {count} flights.", MUTED)] * (count > 1),
        )
        self._draw("Error, cm: median, ░ 90%", told["curves"]["time_s"], told["curves"]["distance_m"])

    def _tuned(self, name: str, told: Json) -> None:
        self._result.show(*_tuning_lines(name, told))
        before = Curve(
            np.array(told["time_s"]),
            100 * np.array(told["old"]["position_error_m"]["median"]),
            "second",
            "dotted",
        )
        self._draw(
            "Error, cm: ⠂⠂ before, ⠒⠒ after, ░ 90%", told["time_s"], told["new"]["position_error_m"], before
        )
        if told["file"]:
            files = _flyable_trials()
            self._trials.fill(
                files, next((at for at, each in enumerate(files) if each.path == Path(told["file"])), None)
            )


def _flyable_trials() -> list[TrialFile]:
    return [each for each in trial_files() if not (each.trial and QUADROTOR.refusal(each.trial))]


def _ranged(interval: Json, units: str) -> str:
    low, median, high = (figure(100 * interval[edge], ".1f") for edge in ("low", "median", "high"))
    return f"{median} ({low} to {high}) {units}"


def _tuning_lines(name: str, told: Json) -> Iterator[Content]:
    old, new = told["old"], told["new"]
    if told["file"]:
        yield plain(f"✓ Saved {told['file']}. Queue it on page 3.", GOOD)
    else:
        yield plain(f"! {name} keeps its gains: {told['reason']}", WARNING)
    yield labelled("RMSE before", _ranged(old["position_rmse_m"], "cm"))
    yield labelled("RMSE after ", _ranged(new["position_rmse_m"], "cm"))
    for key, value in new["gains"].items():
        yield joined(fitted(key, 25, MUTED), f"{figure(old['gains'][key]):>5} → {figure(value)}")
    yield from (plain(f"! {note}", WARNING) for note in told["notes"])
