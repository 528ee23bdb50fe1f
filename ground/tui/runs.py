"""The store: searching it, and the way to each run's views."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.widgets import Input

from ...models.core.errors import InputError
from ...models.core.words import counted
from ..api.arguments import Json
from ..api.listing import created_at, matching, note, runs
from ..api.live.lab_day import open_in_browser
from .dialogs import Field, Form, field_rows
from .page import Page
from .paths import expanded
from .rows import Rows
from .text import BAD, GOOD, MUTED, WARNING, Readout, figure, fitted, joined, labelled, plain

SEARCH_HINT = "/ then words, status:aborted vehicle:bee since:2027-01-31 -emulated"


class RunsPage(Page):
    TITLE, FOCUS = "Runs", "Rows"
    BINDINGS: ClassVar = [
        Binding("enter", "replay", "Replay", tooltip="Replay this run, with a scrubber"),
        Binding("p", "predicted", "Predicted", tooltip="Plot this run against what its mirrors predicted"),
        Binding("c", "compare", "Compare", tooltip="Choose this run, and then another, to compare them"),
        Binding("o", "report", "Report", tooltip="Write this run's HTML report, and open it"),
        Binding("a", "analyze", "Analyze", tooltip="Decode and mirror this run"),
        Binding("t", "tune", "Tune", tooltip="Rehearse and tune trials on this run's ensemble"),
        Binding(
            "b",
            "robustness",
            "Robustness",
            show=False,
            tooltip="Push its ensemble about, and open the result",
        ),
        Binding("i", "import", "Import", tooltip="Import and analyze a log, or a folder of logs"),
        Binding("n", "note", "Note", show=False, tooltip="Add a remark to this run"),
        Binding("slash", "search", "Search", show=False, tooltip="Search and filter the runs"),
        Binding("r", "reload", "Reload", show=False, tooltip="Read the store again"),
        Binding("escape,down", "leave_search", show=False),
    ]

    def compose(self) -> ComposeResult:
        self.can_focus = False
        self._flights: list[Json] = []
        self._mirrors: dict[str, list[Json]] = {}
        self._first: Json | None = None  # of two to compare
        self._rows = Rows(
            self._line, "Flown, trial, vehicle, kind, status, length, mirrors", empty="Reading the store."
        )
        self._details = Readout()
        yield from field_rows([Field("search", "Search", hint=SEARCH_HINT)])
        with Container(id="browser"):
            yield self._rows
            with VerticalScroll(id="details"):
                yield self._details

    def opened(self) -> None:
        self.action_reload()

    @work(thread=True, exclusive=True)
    def action_reload(self) -> None:
        try:
            listed, empty = runs(store=self.day.store), "No runs yet. Fly one, or import a log with i."
        except InputError as error:
            listed, empty = [], "The store cannot be read."
            self.call_later(self.station.say, str(error), True)
        self.call_later(self._loaded, listed, empty)

    def _loaded(self, listed: list[Json], empty: str) -> None:
        known, self._mirrors, self._flights = {run["id"] for run in listed}, defaultdict(list), []
        for run in listed[::-1]:
            has_parent = run["kind"] == "mirror" and run["parent"] in known
            (self._mirrors[run["parent"]] if has_parent else self._flights).append(run)
        self._rows.empty = "No run matches." if listed else empty
        self._filter()

    def _filter(self) -> None:
        try:
            search = self.query_one(Input).value
            # Each flight has a rehearsal, so they are listed only when asked for.
            listed = [run for run in self._flights if not run["is_rehearsal"] or "rehears" in search.lower()]
            found = matching(listed, search)
        except InputError as error:
            self._rows.border_subtitle = plain(f"✗ {error}", BAD)
            return
        chosen = self._rows.current["id"] if self._rows.current and self._rows.cursor else None
        self._rows.fill(found, next((index for index, run in enumerate(found) if run["id"] == chosen), 0))
        self._rows.border_subtitle = f"{len(found)} of {len(listed)}"

    def on_input_changed(self) -> None:
        self._filter()

    def on_input_submitted(self) -> None:
        self.action_leave_search()

    def action_search(self) -> None:
        self.query_one(Input).focus()

    def action_leave_search(self) -> None:
        self._rows.focus()
        self.station.action_dismiss_messages()

    def on_rows_moved(self) -> None:
        self._details.show(*(self._describe(run) if (run := self._rows.current) else ()))

    def _line(self, run: Json, width: int) -> Content:
        created, status = created_at(run), str(run["status"])
        name = run["trial_name"] or run["id"]
        named = width >= 90  # else the values alone, which are what tells a sweep's flights apart
        swept = "".join(
            " " + f"{key.rpartition('.')[2]}=" * named + str(value) for key, value in run["swept"].items()
        )
        mirrors = len(self._mirrors.get(run["id"], ()))
        tail = joined(
            fitted(run["vehicle_id"] or "–", 22 if named else 10, MUTED),
            fitted("emulated" if run["emulated"] else run["kind"] or "–", 9),
            fitted(status, 11, GOOD if status == "complete" else WARNING if status == "recording" else BAD),
            fitted(f"{figure(run['duration_s'], '.0f'):>4} s", 6) if run["duration_s"] else fitted("", 6),
            fitted(f"{mirrors or '–':>2}", 3, MUTED),
            gap=" ",
        )
        chosen = "A " * bool(self._first and self._first["id"] == run["id"])
        when = fitted(f"{created:%m-%d %H:%M}" if created else "–", 12, MUTED)
        return joined(
            when, fitted(f"{chosen}{name}{swept}", max(width - 13 - tail.cell_length, 4)), " ", tail
        )

    def _describe(self, run: Json) -> Iterator[Content]:
        yield plain(run["id"], "bold")
        yield from (labelled("Swept", f"{key} = {value}") for key, value in run["swept"].items())
        yield from (plain(f"✗ {reason}", BAD) for reason in run["reasons"])
        yield from (labelled("Note", remark) for remark in run["remarks"])
        mirrors = self._mirrors.get(run["id"], [])
        yield plain(counted(len(mirrors), "mirror") if mirrors else "No mirrors yet; a makes them.", MUTED)
        yield from (joined(fitted(f"  {each['ensemble']}", 11), plain(each["id"], MUTED)) for each in mirrors)

    def action_replay(self) -> None:
        if run := self._rows.current:
            self.station.show_page("replay", run=run["id"])

    def action_predicted(self) -> None:
        if run := self._rows.current:
            if mirrors := self._mirrors.get(run["id"]):
                self.station.show_page("predicted", mirrors=[each["id"] for each in mirrors])
            else:
                self.station.say(f"{run['id']} has no mirrors yet. Press a to analyze it.", problem=True)

    def action_compare(self) -> None:
        first, run = self._first, self._rows.current
        self._first = run if first is None else None
        self._rows.refresh()
        if run and first is None:
            self.station.say("This is A. Choose another run, and press c again.")
        elif run and first and first["id"] != run["id"]:
            self.station.action_dismiss_messages()
            self.station.show_page("contrast", runs=(first["id"], run["id"]))

    def action_tune(self) -> None:
        if run := self._rows.current:
            self.station.show_page("tune", run=run["id"])

    def action_robustness(self) -> None:
        self._open_page("Disturbing the ensemble", "robustness")

    def action_report(self) -> None:
        self._open_page("Writing the report", "report")

    def _open_page(self, title: str, function: str) -> None:
        def written(told: Json) -> None:
            open_in_browser(told["report"])
            self.station.say(f"Opening {told['report']}")

        if run := self._rows.current:
            self.station.start(title, function, written, run=run["id"], **self.day.places)

    def action_analyze(self) -> None:
        if run := self._rows.current:
            self.station.analyze(run["id"])

    def action_import(self) -> None:
        def submit(typed: Mapping[str, str]) -> None:
            path = Path(expanded(typed["file"]))
            if not typed["file"] or not path.exists():
                raise InputError(f"'{typed['file']}': no such file or folder. → completes a path.")
            self.station.analyze(str(path.absolute()), vehicle=typed["vehicle"] or None)

        fields = [
            Field("file", "Log or folder", is_path=True),
            Field("vehicle", "Vehicle", hint="a vehicle file or a bundled name, if any", is_path=True),
        ]
        self.app.push_screen(Form("Import and analyze", "Formats are recognised by content.", fields, submit))

    def action_note(self) -> None:
        if run := self._rows.current:
            self.station.ask_for_note(run["id"], partial(note, store=self.day.store))
