"""Measuring a vehicle, step by step."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content

from ...models.core.errors import InputError
from ...models.core.vehicle_files import Measurement
from ...models.vehicles import load_any_vehicle
from ..api.arguments import Json
from .calibration_steps import STEPS, Step, arguments
from .dialogs import Field, Form
from .page import Page
from .rows import Rows
from .text import BAD, GOOD, MUTED, WARNING, Readout, figure, fitted, joined, labelled, plain


class CalibratePage(Page):
    TITLE, FOCUS = "Calibrate", "Rows"
    BINDINGS: ClassVar = [
        Binding("enter", "begin", "Begin", tooltip="Take this step"),
        Binding("f", "choose_file", "Vehicle file", tooltip="Choose the vehicle file that the steps update"),
    ]

    def compose(self) -> ComposeResult:
        self.can_focus = False
        self._vehicle: str | None = None  # until one is chosen, it is the selected vehicle's
        self._selected = self.day.selected
        self._history: tuple[Measurement, ...] = ()
        self._typed: dict[Step, Mapping[str, str]] = {}
        self._problems: dict[Step, str] = {}
        self._heading, self._details = Readout(classes="about"), Readout()
        self._steps = Rows(self._line, "Steps", id="library")
        yield self._heading
        yield Horizontal(self._steps, VerticalScroll(self._details, id="details"))

    @property
    def vehicle(self) -> str:
        desk = self.day.selected
        return str((desk and desk.target.vehicle_source) or "") if self._vehicle is None else self._vehicle

    def opened(self) -> None:
        if self._selected is not self.day.selected:  # or another vehicle's file would be written
            self._selected, self._vehicle = self.day.selected, None
        vehicle, self._history, remark = self.vehicle, (), plain("f chooses another.", MUTED)
        steps = STEPS[self._selected.target.platform if self._selected else "quadrotor"]
        if not vehicle:
            steps = [step for each in STEPS.values() for step in each]
            remark = plain("Results are only shown. f chooses one to update.", WARNING)
        elif vehicle.endswith(".toml") and not Path(vehicle).exists():
            remark = plain("It is new: begin with mass and size.", MUTED)
        else:
            try:
                described = load_any_vehicle(vehicle)
                self._history, steps = described.calibrations, STEPS[described.PLATFORM]
            except InputError as error:
                remark = plain(f"✗ {error}", BAD)
        self._heading.show(joined(labelled("Vehicle file", vehicle or "none", "bold"), remark, gap="  "))
        self._steps.fill(steps)

    def tick(self) -> None:
        if self._selected is not self.day.selected:
            self.opened()

    def _measured_by(self, step: Step) -> list[Measurement]:
        return list(
            {(each.key, each.index): each for each in self._history if each.part == step.part}.values()
        )

    def _line(self, step: Step, width: int) -> Content:
        state = (
            plain("✗ failed", BAD)
            if step in self._problems
            else plain("✓ done" * bool(self._measured_by(step)), GOOD)
        )
        return joined(fitted(step.title, width - 9), " ", state)

    def on_rows_moved(self) -> None:
        self._details.show(*(self._describe(step) if (step := self._steps.current) else ()))

    def _describe(self, step: Step) -> Iterator[Content]:
        if step in self._problems:
            yield plain(f"✗ {self._problems[step]}\n", BAD)
        yield plain(f"{step.guidance}\n")
        for each in self._measured_by(step):
            key = each.key + ("" if each.index is None else f"[{each.index}]")
            yield labelled(key, f"{figure(each.value, '.4g')} ± {figure((each.high - each.low) / 2, '.2g')}")
        yield from (plain(f"From {each.source}, {each.date}", MUTED) for each in self._measured_by(step)[-1:])

    def action_choose_file(self) -> None:
        def chosen(typed: Mapping[str, str]) -> None:
            self._vehicle = typed["vehicle"]
            self.opened()

        about = (
            "A file, a new name that ends in .toml, or a bundled vehicle, which is copied. Empty for none."
        )
        self.app.push_screen(
            Form("Vehicle file", about, [Field("vehicle", "File", self.vehicle, is_path=True)], chosen)
        )

    def action_begin(self) -> None:
        if step := self._steps.current:
            before = self._typed.get(step, {})
            fields = [field._replace(value=before.get(field.key, "")) for field in step.fields]
            self.app.push_screen(
                Form(step.title, step.guidance, fields, lambda typed: self._take(step, typed))
            )

    def _take(self, step: Step, typed: Mapping[str, str]) -> None:
        def failed(problem: str) -> None:
            self._problems[step] = f"{problem} Enter opens the step again, with what you typed."
            self.opened()
            self.station.say(f"{step.title} failed, and no file was changed. Page 6 says why.", problem=True)

        def done(told: Json) -> None:
            if self.vehicle == vehicle:  # a bundled vehicle is now a copy
                self._vehicle = told["vehicle_file"] or self._vehicle
            self.station.offer_page("calibrated", ("calibrate", "stand"), f"{step.title} is done.", told=told)

        given, vehicle = arguments(step, typed), self.vehicle
        self._typed[step] = typed
        self._problems.pop(step, None)
        self.opened()
        if step.part == "stand":  # a vehicle's link brings its own file
            self.day.start_sweep(**given, vehicle=self._vehicle or None)
            self.station.show_page("stand", done=done, failed=failed)
        else:
            in_store = {"store": self.day.store}
            given |= {"imu": in_store, "odometry": in_store, "flight": self.day.places}.get(step.part, {})
            given["vehicle"] = vehicle or None
            self.station.start(step.title, f"calibrate_{step.part}", done, quick=True, failed=failed, **given)
