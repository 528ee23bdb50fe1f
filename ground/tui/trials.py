"""Choosing, editing and queueing trials."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content

from ...models.core.errors import InputError
from ...models.core.words import counted
from ...rig.trials.trial import Trial
from ..api.live.campaigns import Entry
from ..api.live.platforms import QUADROTOR, LivePlatform
from ..api.live.trial_files import TrialFile, read_trial_file, save_trial, trial_files, typed_sweep, varied
from .arming import VehiclePage
from .dialogs import Editor, Field, Form
from .rows import Rows
from .text import BAD, GOOD, MUTED, WARNING, Readout, bar, fitted, joined, labelled, minutes, plain

VARYING = (
    "Write keys as in a trial file, with semicolons between. A sweep flies every combination, once for "
    "each repeat. The file stays as it is."
)
ON_QUEUE, ON_LIBRARY = ("remove", "move", "skip", "clear"), ("queue", "edit")


class TrialsPage(VehiclePage):
    TITLE, FOCUS = "Trials", "#library"
    BINDINGS: ClassVar = [
        Binding("enter", "queue", "Queue", tooltip="Add this trial to the selected vehicle's queue"),
        Binding("w", "vary", "Repeat/sweep", tooltip="Queue or change this trial, with repeats and a sweep"),
        Binding("e", "edit", "Edit", tooltip="Edit this trial's file, or save a copy under a new name"),
        Binding("d,delete", "remove", "Remove", tooltip="Take this trial off the queue"),
        Binding("s", "skip", "Skip", tooltip="Skip this trial's next flight"),
        Binding("u", "move(-1)", "Up", tooltip="Move this trial up the queue"),
        Binding("c", "clear", "Clear", show=False, tooltip="Take finished trials off the queue"),
        Binding(
            "left,right", "app.focus_next", "Side", show=False, tooltip="Go between the trials and the queue"
        ),
    ]

    def compose(self) -> ComposeResult:
        self.can_focus = False
        self._library = Rows(file_line, "Trials", id="library")
        self._queue = Rows(self._entry_line, "Queue", empty="Enter adds a trial here.", id="queue")
        self._details = Readout("Details", id="details")
        with Horizontal():
            yield self._library
            yield self._queue
        yield self._details

    def opened(self) -> None:
        self._library.fill(trial_files())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ON_QUEUE + ON_LIBRARY:
            return self._queue.has_focus == (action in ON_QUEUE)
        return super().check_action(action, parameters)

    def tick(self) -> None:
        desk = self.day.selected
        if (entries := desk.campaign.entries if desk else ()) is not self._queue.items:
            self._queue.fill(entries)
        self._queue.refresh()
        runs = desk and counted(desk.campaign.flights_left, desk.campaign.words.run)
        left = desk and f"{runs} left, {minutes(desk.left_s)} under way"
        self._queue.border_subtitle = plain(left or "no vehicle connected")
        chosen = self._queue.current if self._queue.has_focus else self._library.current
        if isinstance(chosen, TrialFile) and chosen.problem:
            self._details.show(plain(f"✗ {chosen.problem}", BAD))
        else:
            platform = desk.campaign.platform if desk else QUADROTOR
            self._details.show(*(_details(chosen.trial, platform) if chosen and chosen.trial else ()))

    def _entry_line(self, entry: Entry, width: int) -> Content:
        desk, count = self.day.selected, len(entry.flights)
        flying = desk and desk.flying and desk.flying.flight.entry is entry
        left_s = desk.campaign.left_in_s(entry) if desk else 0.0
        waiting = minutes(left_s) if entry.flights_left else "✓ done"
        state = desk.campaign.words.going.upper() if desk and flying else waiting
        progress = f" {bar(entry.done / count, 8)} {f'{entry.done}/{count}':>7} "
        style = GOOD if flying or not entry.flights_left else MUTED
        return joined(
            fitted(entry.trial.name, min(width - len(progress) - max(len(state), 6) - 1, 40)),
            progress,
            plain(f"{state:>6}", style),
        )

    def _chosen_trial(self) -> Trial:
        """Read again, since its file may have been edited elsewhere."""
        assert self._library.current is not None
        chosen = read_trial_file(self._library.current.path)
        self.opened()
        if chosen.trial is None:
            raise InputError(chosen.problem)
        return chosen.trial

    def _chosen_entry(self) -> Entry:
        if (entry := self._queue.current) is None:
            raise InputError("The queue is empty.")
        self.desk.check_not_flying(entry)
        return entry

    def action_queue(self) -> None:
        self.desk.queue(self._chosen_trial())

    def action_vary(self) -> None:
        desk, entry = self.desk, self._chosen_entry() if self._queue.has_focus else None
        trial = entry.trial if entry else self._chosen_trial()

        def submit(typed: Mapping[str, str]) -> None:
            desk.queue(varied(trial, **typed), instead_of=entry)

        fields = [
            Field("repeats", "Repeats", str(trial.repeats)),
            Field("sweep", "Sweep", typed_sweep(trial), "reference.speed_m_s=[1, 1.5, 2]"),
            Field("changes", "Changes", "", "height_m=0.8; notes=new propellers"),
        ]
        self.app.push_screen(Form(f"Queue {trial.name}", VARYING, fields, submit))

    def action_edit(self) -> None:
        def save(text: str, name: str) -> None:
            assert chosen is not None
            saved = save_trial(text, name, chosen)
            files = trial_files()
            self._library.fill(
                files, next((at for at, each in enumerate(files) if each.path == saved.path), 0)
            )
            self.station.say(f"Saved {saved.path}. What is queued already stays as it was.")

        if chosen := self._library.current:
            name = f"my-{chosen.path.stem}" if chosen.bundled else chosen.path.stem
            self.app.push_screen(Editor(f"Edit {chosen.path.name}", name, chosen.text(), save))

    def action_remove(self) -> None:
        self.desk.campaign.remove(self._chosen_entry())

    def action_skip(self) -> None:
        if (entry := self._chosen_entry()).flights_left:
            self.desk.campaign.advance(entry)

    def action_move(self, places: int) -> None:
        self.desk.campaign.move(self._chosen_entry(), places)
        self._queue.action_move(places)

    def action_clear(self) -> None:
        self.desk.campaign.clear_finished()


def file_line(file: TrialFile, width: int, origin: bool = True) -> Content:
    remark = (
        plain(" ✗ invalid", BAD) if file.problem else plain(" bundled" * (file.bundled and origin), MUTED)
    )
    return joined(fitted(file.path.stem, width - remark.cell_length), remark)


def _details(trial: Trial, platform: LivePlatform) -> Iterator[Content]:
    if refusal := platform.refusal(trial):
        yield plain(f"! {refusal}", WARNING)
    shape = trial.reference
    size = {"lemniscate": f" at {shape.speed_m_s:g} m/s", "steps": f" of {shape.size_m:g} m"}.get(
        shape.shape, ""
    )
    if platform.hovers:
        yield labelled("Flies ", f"{shape.shape}{size} for {shape.duration_s:g} s, {trial.height_m:g} m up")
        loop = f"our outer loop, on the {trial.inner_loop} inner loop"
        yield labelled("Under ", loop if trial.control == "rates" else "the autopilot's position control")
    elif not refusal:
        yield labelled("Drives", f"{shape.shape} for {shape.duration_s:g} s, scaled to the fence")
        yield labelled("Under ", f"pure pursuit, on the estimate of {trial.driving.observer}")
    lines = {
        "Gains ": ", ".join(
            f"{key} {value:g}" for key, value in trial.gains.model_dump(exclude_none=True).items()
        ),
        "Events": ", ".join(f"{each.kind} at {each.at_s:g} s" for each in trial.events),
        "Sweep ": "; ".join(
            filter(None, [typed_sweep(trial), f"{trial.repeats} repeats" * (trial.repeats > 1)])
        ),
        "Notes ": trial.notes,
    }
    yield from (labelled(label, text) for label, text in lines.items() if text)
