"""What holds the pages: showing them, keeping them fresh, and passing keys and work to and fro."""

import gc
import importlib
import threading
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Container
from textual.widgets import Input, TextArea

from ..api.common.background import Call
from ..api.live.lab_day import LabDay
from .chrome import Keys, Messages, SafetyBar, Tabs
from .jobs import Job, Jobs
from .page import Page
from .terminal import WHERE_IS_THE_CURSOR, Presence, StationDriver
from .text import explained

TICK_S = 0.2
BACKGROUND_NICENESS = 10

# A page's module → its tab. Each is imported and built when it is first shown.
TABS = {
    "vehicles": "Vehicles",
    "preflight": "Pre-flight",
    "trials": "Trials",
    "flight": "Flight",
    "runs": "Runs",
    "calibrate": "Calibrate",
    "tune": "Tune",
}


def _import_ahead() -> None:
    """After the first frame, so that opening a page in flight does not hold up the screen."""
    for module in ("..api.live.desk", *(f".{name}" for name in TABS), ".replay"):
        importlib.import_module(module, __package__)
    # Commands put off collecting garbage, but a whole day cannot. What is imported need not be walked again.
    gc.freeze()
    gc.set_threshold(2000)


class Frame(App[None], inherit_bindings=False):
    TITLE, CSS_PATH, AUTO_FOCUS = "mirrorrig", "station.tcss", "Input"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (120, "wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "low"), (36, "tall")]  # noqa: RUF012

    def __init__(self, day: LabDay) -> None:
        super().__init__(driver_class=StationDriver)
        self.day, self.presence, self.tabs = day, Presence(), TABS
        day.attended = self.presence.attended
        self.theme, self.animation_level = "tokyo-night", "none"
        self.page: Page | None = None
        self._bar, self._tabs, self._pages = SafetyBar(), Tabs(), Container(id="pages")
        self.messages, self.jobs, self._keys = Messages(), Jobs(), Keys()
        self._offered: dict[str, tuple[str, dict[str, Any]]] = {}

    def compose(self) -> ComposeResult:
        yield from (self._bar, self._tabs, self._pages, self.messages, self.jobs, self._keys)

    async def on_mount(self) -> None:
        await self.action_show("vehicles")
        self.set_interval(TICK_S, self._tick)
        self.call_after_refresh(self._warm_up)

    def _warm_up(self) -> None:
        self._tick()
        threading.Thread(target=_import_ahead, daemon=True).start()

    def on_unmount(self) -> None:
        self.jobs.cancel_all()

    def _tick(self) -> None:
        if not self.is_running:  # the timer outlives the widgets by a moment
            return
        self.presence.drawn_s = time.monotonic()
        if self._driver and (self.day.desks or self.day.sweeping):
            self._driver.write(WHERE_IS_THE_CURSOR)
        self.day.forget_closed()
        if self.day.closed:
            self.exit()
        self._bar.update(self.day)
        self.messages.update(self.day)
        self.jobs.update()
        self._keys.update()
        if self.page:
            self._tabs.update(TABS, self.page.TAB or self.page.id or "")
            self.attempt(self.page.tick)

    def show_page(self, name: str, **subject: Any) -> None:
        self.call_next(self.action_show, name, **subject)

    def offer_page(self, name: str, waiting_on: Collection[str], news: str, **subject: Any) -> None:
        """Show a result at once if the operator is waiting for it, and else when its tab is next opened."""
        if self.page and self.page.id in waiting_on and self.screen is self.page.screen:
            self.show_page(name, **subject)
        elif news:
            tab = next(iter(waiting_on))
            self._offered[tab] = name, subject
            self.say(f"{news} Page {[*TABS].index(tab) + 1} shows it.")

    async def action_show(self, name: str, **subject: Any) -> None:
        name, subject = self._offered.pop(name, (name, subject))
        if name == "calibrate" and self.day.sweeping:
            name = "stand"
        page = next((each for each in self._pages.children if each.id == name), None)
        if not isinstance(page, Page):
            module = importlib.import_module(f".{name}", __package__)
            page = getattr(module, f"{name.capitalize()}Page")(id=name)
            await self._pages.mount(page)
        for each in self._pages.children:
            each.display = each is page
        self.page = page
        page.screen.set_focus(page.query(page.FOCUS).first() if page.FOCUS else page)
        self.attempt(partial(page.opened, **subject))
        self._tick()
        self.call_after_refresh(self._tick)

    async def on_event(self, event: events.Event) -> None:
        """Outside text fields a key acts at once, so that the rest of its burst finds the focus moved."""
        if (
            isinstance(event, events.Key)
            and not event.is_forwarded
            and not isinstance(self.focused, Input | TextArea)
        ):
            bound = self.active_bindings.get(event.key)
            if bound and await self.run_action(bound.binding.action, bound.node):
                return
        await super().on_event(event)

    async def run_action(self, *action: Any, **options: Any) -> bool:
        try:
            return await super().run_action(*action, **options)
        except Exception as error:
            self.say(explained(error), problem=True)
            return True
        finally:
            self._tick()  # so that a key shows its effect at once

    def attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            self.say(explained(error), problem=True)

    def say(self, text: str, problem: bool = False) -> None:
        self.messages.say(text, problem)
        self.messages.update(self.day)

    def start(
        self,
        title: str,
        function: str,
        then: Callable[[Any], None],
        *,
        quick: bool = False,
        failed: Callable[[str], None] | None = None,
        **arguments: Any,
    ) -> Call:
        """Call a function of the API in the background, and `then` with what it returns."""
        call = Call(function, arguments, 0 if quick and not self.day.flying else BACKGROUND_NICENESS)
        failed = failed or partial(self.say, problem=True)
        self.jobs.add(Job(title, call, then, failed, waits_its_turn=not quick))
        return call
