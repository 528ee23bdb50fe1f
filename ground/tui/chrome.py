"""The lines that frame every page."""

import time
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.content import Content
from textual.style import Style

from ..api.live.lab_day import LabDay
from .terminal import LAND_KEY, STOP_KEY
from .text import ALARM, BAD, GOOD, MUTED, WARNING, Readout, fitted, joined, plain

if TYPE_CHECKING:
    from ..api.live.desk import Desk

NOTICE_S, PROBLEM_S = 6.0, 20.0
KEPT_MESSAGES = 500
AS_PLANNED = ("arming", "taking off", "hovering", "trial", "landing", "braking", "disarming")
QUIET = ("idle", "connecting", "paused", "done")


def clickable(content: Content, action: str) -> Content:
    return content.stylize(Style.from_meta({"@click": f"app.{action}"}))


def unconfirmed(day: LabDay) -> str:
    return f"THE MOTORS MAY STILL BE TURNING: {', '.join(day.unconfirmed)} did not confirm a stop. Take care."


def state_of(desk: "Desk") -> Content:
    state = desk.state
    if desk.stop_unconfirmed:
        return plain("STOP UNCONFIRMED", ALARM)
    if desk.stale_s:
        return plain(f"STALE {state}" if desk.flying else "STALE", ALARM)
    if desk.flying and desk.trace.alarms:
        return plain(f"ALARM {state}", ALARM)
    if state in QUIET or state == "ready":
        return plain(state, MUTED if state in QUIET else GOOD)
    troubled = state not in AS_PLANNED or (desk.telemetry or {}).get("reasons")
    return plain(f"! {state.upper()}", BAD) if troubled else plain(state.upper(), f"bold {GOOD}")


class SafetyBar(Readout):
    """The top line, which no dialog covers."""

    def update(self, day: LabDay) -> None:
        keys = joined(
            clickable(plain(f" {STOP_KEY.upper()} STOP ", "bold white on #c0182a"), "stop"),
            clickable(plain(f" {LAND_KEY.upper()} Land ", "bold black on #e8b030"), "land"),
            gap=" ",
        )
        states = [state_of(desk) for desk in day.desks]
        room = self.size.width - keys.cell_length - sum(each.cell_length + 3 for each in states)
        name_width = max(room // max(len(states), 1), 1)
        vehicles = []
        for desk, state in zip(day.desks, states, strict=True):
            name = desk.name if len(desk.name) <= name_width else desk.name.removeprefix("emulated:")
            name = fitted(name, min(name_width, plain(name).cell_length), "bold" * (desk is day.selected))
            vehicles.append(joined(" ▸" if desk is day.selected else "  ", name, " ", state))
        if day.sweep and day.sweeping:
            turning = plain("TURNING", WARNING) if day.sweep.turning else plain("waiting", MUTED)
            vehicles.insert(0, joined("  stand ", turning))
        self.show(joined(keys, *(vehicles or [plain("  no vehicle connected", MUTED)])))


class Tabs(Readout):
    def update(self, titles: Mapping[str, str], current: str) -> None:
        tabs = [
            clickable(
                plain(f"[{number} {title}]", "bold $text-accent")
                if name == current
                else joined(plain(f" {number} ", MUTED), f"{title} "),
                f"show('{name}')",
            )
            for number, (name, title) in enumerate(titles.items(), 1)
        ]
        self.show(joined(*tabs, gap=" " * (self.size.width >= 100)))


class Keys(Readout):
    """The bottom line. Textual's own footer keeps every key that it has ever shown in memory."""

    def update(self) -> None:
        shown: dict[str, Binding] = {}
        for _, binding, *_ in self.screen.active_bindings.values():
            if binding.show:
                shown.setdefault(binding.action, binding)  # the first of its keys
        keys = (
            clickable(
                joined(
                    plain(self.app.get_key_display(binding), "bold $text-accent"), f" {binding.description}"
                ),
                f"simulate_key('{binding.key}')",
            )
            for binding in shown.values()
        )
        self.show(joined(*keys, gap=" " * (1 + (self.size.width >= 100))))


class Messages(Readout):
    """Prompts stay until they are answered. Other news fades, and is kept in `journal`."""

    def __init__(self) -> None:
        super().__init__()
        self.journal: deque[Content] = deque(maxlen=KEPT_MESSAGES)
        self._newest: dict[bool, tuple[Content, float]] = {}

    def say(self, text: str, problem: bool) -> None:
        line = plain(f"✗ {text}", BAD) if problem else plain(f"• {text}")
        if self._newest.get(problem, [None])[0] != line:  # a fault in a tick comes five times a second
            self.journal.append(joined(plain(time.strftime("%H:%M:%S "), MUTED), line))
        self._newest[problem] = line, time.monotonic() + (PROBLEM_S if problem else NOTICE_S)

    def dismiss(self) -> None:
        self._newest.clear()

    def update(self, day: LabDay) -> None:
        prompts = [
            plain(f"▶ {desk.name}: {desk.prompts[0]}, then press Space.", f"reverse {WARNING}")
            for desk in day.desks
            if desk.prompts
        ]
        closing = [
            plain(
                f"▶ {day.words.ending.capitalize()}, and then closing." if day.flying else "▶ Closing.",
                WARNING,
            )
        ] * day.closing
        alarms = [plain(unconfirmed(day), ALARM)] * bool(day.unconfirmed)
        news = [
            line for _, (line, until_s) in sorted(self._newest.items())[::-1] if time.monotonic() < until_s
        ]
        self.display = bool(lines := alarms + prompts[:1] + closing + news)
        self.show(*lines)
