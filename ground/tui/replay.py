"""A stored run, played again."""

import time
from functools import partial
from typing import ClassVar

import numpy as np
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message

from ..api.stored.viewing import Replay, replay
from . import charts
from .drive_panels import draw_drive
from .instruments import Instruments
from .run_view import RunView
from .text import MUTED, WARNING, Readout, figure, joined, labelled, plain

SHOWN_S = 30.0
EVENT_SHOWN_S = 3.0


class Scrubber(Readout):
    class Moved(Message):
        def __init__(self, fraction: float) -> None:
            super().__init__()
            self.fraction = fraction

    ALLOW_SELECT = False

    def update(self, fraction: float, marks: list[float]) -> None:
        self.word_again = partial(self.update, fraction, marks)
        last = max(self.size.width - 1, 1)
        at = round(fraction * last)
        cells = ["━"] * at + ["─"] * (last + 1 - at)
        for mark in marks:
            cells[round(min(mark, 1.0) * last)] = "◆"
        cells[at] = "█"
        self.show(plain("".join(cells), MUTED).stylize("$text-accent", 0, at + 1))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.on_mouse_move(event)

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        if event.button and (offset := event.get_content_offset(self)) is not None:
            self.post_message(self.Moved(offset.x / max(self.size.width - 1, 1)))


class ReplayPage(RunView):
    TITLE = "Replay"
    BINDINGS: ClassVar = [
        Binding("enter", "play", "Play/pause", tooltip="Play or pause the replay"),
        Binding("left", "seek(-0.5)", "Back", show=False, tooltip="Half a second back"),
        Binding("right", "seek(0.5)", "Scrub", key_display="←→", tooltip="Half a second on"),
        Binding(
            "pageup,shift+left", "leap(-0.1)", "Leap back", show=False, tooltip="A tenth of the run back"
        ),
        Binding(
            "pagedown,shift+right",
            "leap(0.1)",
            "Leap",
            key_display="pgup/dn",
            tooltip="A tenth of the run on",
        ),
        Binding("home", "leap(-1)", "Start", show=False, tooltip="Go to the run's start"),
        Binding("end", "leap(1)", "End", show=False, tooltip="Go to the run's end"),
        Binding("e", "next_event", "Next event", tooltip="Go to the next event, note or mark"),
    ]

    def compose(self) -> ComposeResult:
        self._replay: Replay | None = None
        self._at_s, self._played_s = 0.0, None
        self._scrubber, self._instruments = Scrubber(), Instruments()
        yield from (self.heading, self._scrubber, self._instruments)

    def opened(self, run: str = "") -> None:
        self._replay = self._played_s = None
        self.load(lambda: replay(run, store=self.day.store), self._begin)

    def _begin(self, loaded: Replay) -> None:
        self._replay = loaded
        self._go_to(loaded.trial_from_s)

    def failed(self, problem: str) -> None:
        self._replay = None
        super().failed(problem)

    def tick(self) -> None:
        if self._played_s is not None:
            before_s, self._played_s = self._played_s, time.monotonic()
            self.action_seek(self._played_s - before_s)

    @property
    def _duration_s(self) -> float:
        return max(float(self._replay.time_s[-1]), 1e-3) if self._replay else 1.0

    def action_play(self) -> None:
        self._played_s = time.monotonic() if self._played_s is None else None
        self._go_to(self._at_s if self._at_s < self._duration_s else 0.0)

    def action_seek(self, seconds: float) -> None:
        self._go_to(self._at_s + seconds)

    def action_leap(self, fraction: float) -> None:
        self.action_seek(fraction * self._duration_s)

    def action_next_event(self) -> None:
        times_s = [each["time_s"] for each in self._replay.events] if self._replay else []
        self._go_to(next((each for each in times_s if each > self._at_s), 0.0))

    def on_scrubber_moved(self, moved: Scrubber.Moved) -> None:
        self._go_to(moved.fraction * self._duration_s)

    def _go_to(self, time_s: float) -> None:
        self._at_s = min(max(time_s, 0.0), self._duration_s)
        if self._at_s == self._duration_s:
            self._played_s = None
        if self._replay is not None:
            now = min(int(np.searchsorted(self._replay.time_s, self._at_s)), len(self._replay.time_s) - 1)
            self._word(self._replay, now)
            self._draw(self._replay, now)

    def _word(self, run: Replay, now: int) -> None:
        happenings = [each for each in run.events if each["kind"] != "state"]
        recent = [each for each in happenings if 0 <= self._at_s - each["time_s"] < EVENT_SHOWN_S]
        self.heading.show(
            joined(plain("REPLAY", "bold reverse"), plain(run.run.id, "bold"), gap=" "),
            joined(
                f"{'‖' if self._played_s is None else '▶'} {self._at_s:.1f}/{self._duration_s:.1f} s",
                plain((run.state_at(self._at_s) or "").upper(), "bold"),
                *(
                    []
                    if run.drive
                    else [labelled("Height", f"{figure(float(run.position[now, 2]), '.2f')} m")]
                ),
                labelled("Error", f"{figure(100 * float(run.error_m[now]), '.0f')} cm"),
                gap="  ",
            ),
            *(plain(f"◆ {each['kind']} {each.get('text', '')}", WARNING) for each in recent[-1:]),
        )
        self._scrubber.update(
            self._at_s / self._duration_s, [each["time_s"] / self._duration_s for each in happenings]
        )

    def _draw(self, run: Replay, now: int) -> None:
        panels, at_s = self._instruments, self._at_s
        start_s = max(min(at_s - SHOWN_S / 2, self._duration_s - SHOWN_S), 0.0)
        span = (start_s, min(start_s + SHOWN_S, self._duration_s))
        shown = slice(*np.searchsorted(run.time_s, span) + np.array([0, 1]))
        trail = run.position[shown.start : now + 1]
        course = (run.reference if np.isfinite(run.reference).any() else run.position)[shown]
        top_view = charts.top_view(trail, course, run.run.attributes.get("fence"), run.position[now])
        tracking = charts.tracking(run.time_s[shown], run.error_m[shown], run.error_m[now], span, at_s)
        if run.drive:
            draw_drive(panels, run.drive, run.time_s, shown, now, top_view, tracking)
            return
        scale, units = (100, "%") if run.motors_are == "command" else (1, "rad/s")
        panels.name_for_flight(motors=f"Motors, {units}")
        panels.top_view.draw(top_view)
        panels.tracking.draw(tracking)
        panels.motors.draw(
            charts.motors(run.time_s[shown], scale * run.motors[shown], scale * run.motors[now], span, at_s)
        )
        panels.parameters.update(run.advice_at(at_s), run.nominal, "")
