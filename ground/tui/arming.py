"""The keys that act on the selected vehicle, and the dialog that arms it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input

from ...models.core.errors import InputError
from ...models.core.words import counted
from .dialogs import Dialog, Field, field_rows
from .page import Page
from .text import GOOD, WARNING, Readout, minutes, plain

if TYPE_CHECKING:
    from ..api.live.desk import Desk

ARMING_WORD = "arm"
NO_VEHICLE = "No vehicle is connected. Choose one on page 1."


def why_not_ready(desk: "Desk") -> str:
    failing = [each["name"] for each in desk.checks if not each["ok"] and not each.get("pending")]
    restart = "; r restarts the emulator" * bool(desk.target.emulator and desk.outcome)
    reasons: Mapping[str, object] = {
        f"it is {desk.campaign.words.going}": desk.flying,
        "it is paused; r resumes": desk.state == "paused",
        "it is not connected; r tries again": desk.state == "disconnected",
        "it is still connecting": desk.state == "connecting",
        "its queue is empty; add a trial on page 3": desk.campaign.upcoming is None,
        "its data is stale": desk.stale_s,
        f"these checks fail: {', '.join(failing)}{restart}": failing,
        "it is being rehearsed": desk.rehearsal and desk.rehearsal.pending,
    }
    return next(
        (reason for reason, holds in reasons.items() if holds), desk.problem or "it is being prepared"
    )


class ArmDialog(Dialog):
    """A yes counts only for the flight on show, and only if every check passes at that moment."""

    BINDINGS: ClassVar = [Binding("y", "agree", "Arm")]

    def __init__(self, desk: "Desk", armed: "Page") -> None:
        self._desk, self._page = desk, armed
        self._emulated = desk.cockpit.emulated if desk.cockpit else desk.target.emulator is not None
        super().__init__(f"Arm {desk.name}", f"{'y' if self._emulated else 'Enter'} arm · Esc cancel")
        self._shown_run: str | None = None

    def body(self) -> Iterable[Widget]:
        yield Readout(id="question", classes="about")
        if not self._emulated:
            yield from field_rows([Field("word", f"Stand clear, and type {ARMING_WORD}")])

    def on_mount(self) -> None:
        self._update()
        self.set_interval(0.1, self._update)

    def _update(self) -> None:
        desk, prepared, campaign = self._desk, self._desk.prepared, self._desk.campaign
        if (run := prepared and prepared.run) != self._shown_run:
            self._shown_run = run
            for typed in self.query(Input):  # it was typed for another flight
                typed.clear()
        lines = [plain(prepared.question), plain(f"Next: {prepared.flight.describe()}.")] if prepared else []
        if self._emulated and campaign.flights_left > 1:
            whole = f"{counted(campaign.flights_left, campaign.words.run)}, about {minutes(campaign.left_s)}"
            lines.append(plain(f"Being emulated, it {campaign.words.goes} its whole queue: {whole}."))
        verdict = (
            plain("✓ All checks pass.", GOOD)
            if desk.ready
            else plain(f"… Not yet: {why_not_ready(desk)}.", WARNING)
        )
        self.query_one("#question", Readout).show(*lines, verdict)
        if desk.ready and self._emulated:
            self.query_one("#problem", Readout).show()

    def action_agree(self) -> None:
        if self._emulated:
            self.attempt(lambda: self._arm(ARMING_WORD))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        event.input.clear()
        self.attempt(lambda: self._arm(event.value))

    def _arm(self, word: str) -> None:
        if word.strip().lower() != ARMING_WORD:
            raise InputError(f"Not armed. Type the word {ARMING_WORD}.")
        if not self._desk.ready:
            raise InputError(f"Not armed: {why_not_ready(self._desk)}.")
        self._desk.arm(self._shown_run or "")
        self._page.station.show_page("flight")


class VehiclePage(Page):
    BINDINGS: ClassVar = [
        Binding("a", "arm", "Arm", tooltip="Arm the selected vehicle, and fly the next flight of its queue"),
        Binding("p", "pause", "Pause", tooltip="Finish this flight, then free the link for a battery swap"),
        Binding(
            "r", "reconnect", "Resume", tooltip="Resume after a pause, or reconnect the selected vehicle"
        ),
    ]

    @property
    def desk(self) -> "Desk":
        if self.day.selected is None:
            raise InputError(NO_VEHICLE)
        return self.day.selected

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        desk = self.day.selected
        in_the_air = desk is not None and desk.flying is not None
        return not (in_the_air and (action == "arm" or (action == "reconnect" and desk and not desk.paused)))

    def action_arm(self) -> None:
        desk = self.desk
        if desk.state in ("paused", "disconnected"):
            raise InputError(f"{desk.name} cannot be armed: {why_not_ready(desk)}.")
        if any(job.call.function == "scan" for job in self.station.jobs.jobs):
            raise InputError("A scan is transmitting on every channel. Wait until it ends.")
        self.app.push_screen(ArmDialog(desk, self))

    def action_pause(self) -> None:
        self.desk.pause()
        when = f"pauses once it has {self.desk.campaign.words.ended}" if self.desk.flying else "is paused"
        self.station.say(f"{self.desk.name} {when}. Change the battery, and resume with r.")

    def action_reconnect(self) -> None:
        self.desk.reconnect()
