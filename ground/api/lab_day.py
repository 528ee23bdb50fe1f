"""All the vehicles that one ground station has connected."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ...models.core.errors import InputError
from .arguments import Json, PathLike

if TYPE_CHECKING:
    from .desk import Desk


class LabDay:
    """`stop` and `land` reach every vehicle, return at once, and are safe from any thread."""

    def __init__(
        self, lab: PathLike | None = None, store: PathLike | None = None, models: PathLike | None = None
    ) -> None:
        self.lab, self.store, self.models = (str(each) if each else None for each in (lab, store, models))
        self.desks: tuple[Desk, ...] = ()
        self.selected: Desk | None = None
        self.tell: Callable[[Desk, Json], object] = lambda desk, message: None
        self.attended: Callable[[], bool] = lambda: True
        self.closing = False

    @property
    def places(self) -> Json:
        """Options for the API's functions."""
        return {"store": self.store, "models": self.models}

    @property
    def flying(self) -> bool:
        return any(desk.flying for desk in self.desks)

    def desk_for(self, name: str) -> "Desk | None":
        return next((desk for desk in self.desks if desk.name == name), None)

    def connect(self, name: str) -> "Desk":
        """Select this vehicle, by its name in the lab file or its link, and connect it if need be."""
        from .desk import Desk  # 0.4 s
        from .station import Target

        if self.closing:
            raise InputError("the ground station is closing.")
        target = Target.resolve(name, self.lab, None)
        desk = next((each for each in self.desks if each.target.shares_link_with(target)), None)
        if desk is None:
            desk = Desk(target.name, lab=self.lab, **self.places, tell=self.tell, attended=self.attended)
            self.desks = (*self.desks, desk)
        elif desk.state == "disconnected":
            desk.reconnect()
        self.selected = desk
        return desk

    def select_next(self) -> None:
        if self.selected in self.desks:
            self.selected = self.desks[(self.desks.index(self.selected) + 1) % len(self.desks)]

    def forget_closed(self) -> None:
        """A desk stays listed, and so within reach of `stop`, until it has landed and closed."""
        self.desks = tuple(desk for desk in self.desks if not desk.closed)
        if self.selected not in self.desks:
            self.selected = next(iter(self.desks), None)

    def stop(self) -> None:
        for desk in self.desks:
            desk.stop()

    def land(self) -> None:
        for desk in self.desks:
            desk.land()

    def close(self) -> None:
        self.closing = True
        for desk in self.desks:
            desk.close()

    def join(self) -> None:
        for desk in self.desks:
            desk.join()


def open_in_browser(page: PathLike) -> None:
    """Detached, since a text browser would take the terminal, and the stop key with it."""
    nothing = subprocess.DEVNULL
    words = [sys.executable, "-P", "-m", "webbrowser", "-t", Path(page).absolute().as_uri()]
    subprocess.Popen(words, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)
