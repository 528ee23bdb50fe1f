"""The checklist, live."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content

from ...models.core.errors import InputError
from .arming import NO_VEHICLE, VehiclePage, why_not_ready
from .dialogs import Field, Form, Question
from .gauges import last_outcome, vitals
from .text import BAD, GOOD, MUTED, WARNING, Readout, figure, joined, labelled, plain

if TYPE_CHECKING:
    from ..api.live.desk import Desk

NAME_COLUMNS = 23


class PreflightPage(VehiclePage):
    TITLE, FOCUS = "Pre-flight", "VerticalScroll"
    BINDINGS: ClassVar = [
        Binding("s", "settings", "Settings", tooltip="Set the firmware parameters that safety needs"),
        Binding("i", "faults", "Faults", tooltip="Allow the trial's faults on a real vehicle, by name"),
        Binding("o", "overrule", "Overrule", tooltip="Allow the next flight although its rehearsal says no"),
    ]

    def compose(self) -> ComposeResult:
        self._summary, self._checks, self._verdict = (
            Readout(classes="about"),
            Readout(),
            Readout(classes="about"),
        )
        self._rates = Readout("Streams", id="rates")
        yield self._summary
        with Horizontal():
            with VerticalScroll(id="checks") as frame:
                frame.border_title = "Checks"
                yield self._checks
            yield self._rates
        yield self._verdict

    def tick(self) -> None:
        desk = self.day.selected
        self._summary.show(*(_summary(desk) if desk else [NO_VEHICLE]))
        self._checks.show(*(self._check_lines(desk) if desk else ()))
        rates = (desk and desk.telemetry and desk.telemetry.get("rates")) or {}
        self._rates.show(
            *(
                labelled(f"{name:8}", f"{figure(each['achieved_hz'], '3.0f')} of {each['asked_hz']:3.0f} Hz")
                for name, each in rates.items()
            )
        )
        if desk is None:
            self._verdict.show()
        elif desk.ready:
            self._verdict.show(plain("✓ READY. Press a to arm.", f"bold {GOOD}"))
        else:
            self._verdict.show(plain(f"… Not ready: {why_not_ready(desk)}.", WARNING), *last_outcome(desk))

    def _check_lines(self, desk: "Desk") -> Iterator[Content]:
        if desk.problem:
            yield plain(f"✗ {desk.problem}", BAD)
        if desk.state == "connecting":
            yield plain("Connecting. The first time, this compiles the simulator.", MUTED)
        for each in sorted(desk.checks, key=lambda each: each["ok"]):
            if desk.stale_s and each["ok"]:
                yield plain(f"? stale {each['name']}", WARNING)
                continue
            mark, style = ("✓ ok", GOOD) if each["ok"] else ("✗ FAIL", BAD)
            if each.get("pending") or each.get("warns"):
                mark, style = "! warn" if each["ok"] else "… wait", WARNING
            words = plain(each["problem"] or each.get("says", ""), MUTED * each["ok"])
            lines = words.wrap(max(self._checks.size.width - NAME_COLUMNS, 20)) if words else [words]
            yield joined(plain(f"{mark:8}", style), f"{each['name']:{NAME_COLUMNS - 8}}", lines[0])
            yield from (joined(" " * NAME_COLUMNS, line) for line in lines[1:])

    def action_overrule(self) -> None:
        if (rehearsal := self.desk.rehearsal) is None or rehearsal.pending or rehearsal.as_check()["ok"]:
            raise InputError("No rehearsal stands in the way.")
        lines = [rehearsal.summary, "This holds for this one flight, and its run records the verdict."]
        self.app.push_screen(
            Question("Fly despite the rehearsal?", lines, lambda: setattr(rehearsal, "overruled", True))
        )

    def action_settings(self) -> None:
        desk = self.desk
        if not (settings := desk.cockpit.wrong_settings if desk.cockpit and not desk.flying else []):
            raise InputError(f"{desk.name} has no firmware parameter to set now.")
        lines = [
            f"{each['name']}: {each['actual']:g} → {each['needed']:g}. {each['why']}" for each in settings
        ]
        self.app.push_screen(
            Question(f"Set these on {desk.name}?", lines, lambda: desk.change_settings(settings))
        )

    def action_faults(self) -> None:
        desk = self.desk
        if not (faults := sorted(upcoming.trial.faults) if (upcoming := desk.campaign.upcoming) else []):
            raise InputError(f"The next {desk.campaign.words.run} injects no fault.")

        def allow(typed: Mapping[str, str]) -> None:
            desk.allow_faults(typed["names"].replace(",", " ").split())

        about = (
            f"The next {desk.campaign.words.run} injects: {', '.join(faults)}. "
            f"Type each one that {desk.name} may get."
        )
        self.app.push_screen(Form("Allow faults", about, [Field("names", "Faults")], allow))


def _summary(desk: "Desk") -> Iterator[Content]:
    cockpit, upcoming = desk.cockpit, desk.campaign.upcoming
    if cockpit:
        nature = plain("EMULATED", "bold") if cockpit.emulated else plain("REAL", WARNING)
        airframe = cockpit.vehicle.name if cockpit.vehicle else "no vehicle file"
        yield joined(nature, f" {cockpit.identity['kind']} {cockpit.identity['firmware']} · {airframe}")
    else:
        yield plain(desk.name, "bold")
    yield labelled("Next", upcoming.describe() if upcoming else "nothing")
    yield vitals(desk)
