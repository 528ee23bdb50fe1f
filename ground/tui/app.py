"""The ground station: the keys that work everywhere, and the vehicles' news."""

import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events
from textual.app import SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from ..api.arguments import Json, PathLike
from ..api.live.lab_day import LabDay
from ..text import printable
from .chrome import unconfirmed
from .dialogs import Field, Form, Reading
from .frame import TABS, Frame
from .help import commands, help_lines
from .terminal import LAND_KEY, STOP_KEY, is_key
from .text import plain

if TYPE_CHECKING:
    from ..api.live.desk import Desk

SWITCH_INTERVAL_S = 0.001  # how long drawing may keep the stop key's threads waiting


class GroundStation(Frame, inherit_bindings=False):
    BINDINGS: ClassVar = [
        Binding(STOP_KEY, "stop", "Stop", show=False, tooltip="Cut the motors of every vehicle, at once"),
        Binding(LAND_KEY, "land", "Land", show=False, tooltip="Land every vehicle"),
        Binding(
            "ctrl+c", "interrupt", "Land", show=False, tooltip="In flight: land, and if pressed again, stop"
        ),
        *(Binding(str(number), f"show('{name}')", show=False) for number, name in enumerate(TABS, 1)),
        Binding("v", "next_vehicle", "Next vehicle", show=False, tooltip="Select the next connected vehicle"),
        Binding("n", "note", "Note", tooltip="Write a note: in flight with its time, else on the last run"),
        Binding("m", "mark", "Mark", show=False, tooltip="Mark this moment in every flight"),
        Binding("space", "acknowledge", "Done", show=False, tooltip="Say that you did what a prompt asked"),
        Binding("x", "cancel_job", "Cancel work", show=False, tooltip="Cancel the work that is on show"),
        Binding("j", "journal", "Journal", show=False, tooltip="Read the day's messages again"),
        Binding("escape", "dismiss_messages", show=False),
        Binding("ctrl+p", "command_palette", "Commands", show=False, tooltip="Search all commands"),
        Binding("question_mark,f1", "help", "Help", tooltip="Show these keys"),
        Binding("q", "quit", "Quit", show=False, tooltip="Land every vehicle, and quit; also ctrl+q"),
        Binding("ctrl+q", "quit", show=False, priority=True),
    ]

    def __init__(self, day: LabDay) -> None:
        super().__init__(day)
        day.tell = lambda desk, message: self.call_later(self._hear, desk, message)
        self._interrupted: list[object] = []  # the flights that a Ctrl-C is landing
        self._marks = 0

    async def on_event(self, event: events.Event) -> None:
        """These keys are taken before any screen, dialog or text field sees them."""
        if isinstance(event, events.Key) and not event.is_forwarded:
            if is_key(event, STOP_KEY):
                return self.action_stop()
            if is_key(event, LAND_KEY):
                return self.action_land()
            if event.key == "ctrl+c" and (self.day.flying or self.day.sweeping):
                return self.action_interrupt()
        return await super().on_event(event)

    def action_stop(self) -> None:
        if missed := self.day.stop():
            self.say(f"STOP has not reached {', '.join(missed)}: there is no link.", problem=True)
        elif self.day.desks or self.day.sweeping:
            self.say("STOP was sent to every vehicle.")
        else:
            self.say("STOP: no vehicle is connected.")

    def action_land(self) -> None:
        self.day.land()
        words = self.day.words
        self.say(
            f"{words.ending.capitalize()} every vehicle."
            if self.day.flying
            else f"Land: nothing is {words.going}."
        )

    def action_interrupt(self) -> None:
        flights = [desk.flying for desk in self.day.desks if desk.flying]
        if not flights and self.day.sweeping:
            self.action_land()
        elif not flights:
            self.say(f"Nothing is {self.day.words.going}. q or Ctrl-Q quits.")
        elif any(flight is landing for flight in flights for landing in self._interrupted):
            self.action_stop()
        else:
            self._interrupted = [*flights]
            self.day.land()
            self.say(f"{self.day.words.ending.capitalize()} every vehicle. Another Ctrl-C cuts the motors.")

    async def action_quit(self) -> None:
        self.day.close()

    def action_next_vehicle(self) -> None:
        self.day.select_next()

    def action_acknowledge(self) -> None:
        if desk := next((each for each in self.day.desks if each.prompts), None):
            desk.acknowledge()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.day.flying if action == "mark" else True

    def action_mark(self) -> None:
        self._marks += 1
        for desk in self.day.desks:
            desk.mark(str(self._marks))
        self.say(f"Mark {self._marks} is set.")

    def action_note(self) -> None:
        desk = self.day.selected
        if desk and desk.flying:
            self.ask_for_note(desk.flying.run, desk.note)
        elif desk and desk.outcome and desk.outcome["run"]:
            self.ask_for_note(desk.outcome["run"], desk.note)
        else:
            self.say(f"There is no {self.day.words.run} to put a note on yet.", problem=True)

    def ask_for_note(self, run: str, keep: Callable[[str, str], object]) -> None:
        def submit(typed: Mapping[str, str]) -> None:
            keep(run, typed["text"])
            self._store_changed()

        self.push_screen(Form("Note", f"On {run}", [Field("text", "Note")], submit))

    def action_cancel_job(self) -> None:
        self.jobs.cancel()

    def action_dismiss_messages(self) -> None:
        self.messages.dismiss()

    def action_journal(self) -> None:
        self.push_screen(
            Reading("Journal, newest first", [*reversed(self.messages.journal)] or [plain("Nothing yet.")])
        )

    def action_help(self) -> None:
        if self.page:
            self.push_screen(Reading("Keys", [*help_lines(self, self.page)]))

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        if self.page and screen is self.page.screen:
            yield from commands(self, self.page)
        yield from (
            each for each in super().get_system_commands(screen) if each.title in ("Theme", "Screenshot")
        )

    def analyze(self, source: str, **options: Any) -> None:
        def analyzed(told: Json) -> None:
            self._store_changed()
            findings = told.get("verdict", {}).get("findings", [])
            for finding in findings:
                self.messages.say(f"{told['run']}: {finding}", problem=False)
            found = f" Findings: {len(findings)}; j lists them." * bool(findings)
            self.say(told.get("stopped") or f"Analyzed {told.get('run') or source}.{found}")

        self.start("Analyzing", "analyze", analyzed, file_or_run=source, **self.day.places, **options)

    def _store_changed(self) -> None:
        if self.page and self.page.id == "runs":
            self.page.opened()

    def _hear(self, desk: "Desk", message: Json) -> None:
        if message["type"] == "finished":
            reasons = "".join(f"; {reason}" for reason in message["reasons"])
            ending = f"{desk.campaign.words.run} {message['status']}{reasons}"
            self.say(f"{desk.name}: {ending}.", message["status"] != "complete")
            self._store_changed()
            if message["run"]:
                self.analyze(message["run"])
        elif "text" in message:
            self.say(f"{desk.name}: {message['text']}", message["type"] == "problem")
        if message["type"] in ("prompt", "problem"):
            self.bell()


def open_station(
    lab: PathLike | None = None, store: PathLike | None = None, models: PathLike | None = None
) -> int:
    """Run until the operator quits, and return the exit status. However it ends, all vehicles land first."""
    day = LabDay(lab, store, models)
    station = GroundStation(day)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    try:
        station.run()
    finally:
        day.close()
        day.join()
    left = [
        job.call.arguments["file_or_run"] for job in station.jobs.dropped if job.call.function == "analyze"
    ]
    lines = [f"Not analyzed yet: mirrorrig analyze {shlex.quote(source)}" for source in left]
    for line in lines + [unconfirmed(day)] * bool(day.unconfirmed):
        print(printable(line), file=sys.stderr)
    return station.return_code or int(bool(day.unconfirmed))
