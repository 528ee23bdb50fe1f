"""Two runs, side by side."""

from collections.abc import Sequence
from typing import Any

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll

from ..api.stored.viewing import Replay, contrast, replay
from .plot import Plot
from .run_view import RunView
from .sheet import Curve, Drawing
from .text import MUTED, Readout, figure, fitted, joined, plain

LABEL_COLUMNS = 32


class ContrastPage(RunView):
    TITLE = "Compare"

    def compose(self) -> ComposeResult:
        self._paths, self._errors, self._table = Plot("Top view"), Plot(), Readout()
        yield self.heading
        yield Horizontal(self._paths, self._errors)
        yield VerticalScroll(self._table, id="details")

    def opened(self, runs: Sequence[str] = ()) -> None:
        def read() -> tuple[list[Replay], list]:
            pair = [replay(run, store=self.day.store) for run in runs]
            return pair, contrast(*pair)

        self.load(read, lambda answer: self._show(*answer))

    def _show(self, pair: list[Replay], table: list[tuple[str, Any, Any]]) -> None:
        self.heading.show(
            joined(plain("A ⠒⠒ ", "bold $text-primary"), pair[0].run.id),
            joined(plain("B ⠂⠂ ", "bold $text-accent"), pair[1].run.id),
        )
        tracked = all(each.run.recording.has("reference", "position") for each in pair)
        self._errors.border_title = "Tracking error in the trial, cm" if tracked else "Height, m"
        paths, errors = [], []
        for one, label, ink in zip(pair, "AB", ("first", "second"), strict=True):
            kind = "line" if label == "A" else "dotted"
            values = 100 * one.error_m if tracked else one.position[:, 2]
            paths.append(Curve(one.position[:, 0], one.position[:, 1], ink, kind))
            errors.append(Curve(one.time_s - one.trial_from_s, values, ink, kind, label))
        self._paths.draw(Drawing(paths, same_scale=True, x_units="x m", empty="no position"))
        self._errors.draw(Drawing(errors, y_includes=(0,), empty="no position"))
        width = min((self.app.size.width - LABEL_COLUMNS - 6) // 2, 40)  # the page may have no size yet
        rows = [("", "A", "B"), *table]
        self._table.show(
            *(
                joined(fitted(label, LABEL_COLUMNS, MUTED), *(fitted(figure(each), width) for each in values))
                for label, *values in rows
            )
        )
        self.query_one(VerticalScroll).focus()
