"""The pages that look at stored runs."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from textual.binding import Binding

from .page import Page
from .text import BAD, MUTED, Readout, explained, plain


class RunView(Page):
    """It opens from the list of runs, and goes back to it."""

    TAB = "runs"
    BINDINGS: ClassVar = [Binding("escape", "app.show('runs')", "Back", tooltip="Go back to the runs")]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.heading = Readout(classes="about")
        self._request = object()

    def waiting(self) -> Callable[[Callable[[Any], None]], Callable[[Any], None]]:
        """Show that it is loading. Returns a guard that drops an answer if another was asked for since."""
        self.add_class("empty")
        self.heading.show(plain("Reading…", MUTED))
        self._request = request = object()
        return lambda show: lambda answer: show(answer) if self._request is request else None

    def load(self, read: Callable[[], Any], show: Callable[[Any], None]) -> None:
        guard = self.waiting()

        def work() -> None:
            try:
                self.call_later(guard(partial(self.loaded, show)), read())
            except Exception as error:
                self.call_later(guard(self.failed), explained(error))

        self.run_worker(work, thread=True)

    def loaded(self, show: Callable[[Any], None], answer: Any) -> None:
        self.remove_class("empty")
        try:
            show(answer)
        except Exception as error:  # a run can be damaged in more ways than the store can tell
            self.failed(explained(error))

    def failed(self, problem: str) -> None:
        self.add_class("empty")
        self.heading.show(plain(f"✗ {problem}", BAD))
