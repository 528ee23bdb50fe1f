"""All the vehicles that one ground station has connected."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....models.core.errors import InputError
from ..arguments import Json, PathLike
from .words import DRIVING, FLYING, Words

if TYPE_CHECKING:
    from .desk import Desk
    from .stand_session import StandSession
    from .station import Target


class LabDay:
    """`stop` and `land` reach every vehicle, return at once, and are safe from any thread."""

    def __init__(
        self, lab: PathLike | None = None, store: PathLike | None = None, models: PathLike | None = None
    ) -> None:
        self.lab, self.store, self.models = (str(each) if each else None for each in (lab, store, models))
        self.desks: tuple[Desk, ...] = ()
        self.selected: Desk | None = None
        self.sweep: StandSession | None = None  # the latest on the thrust stand
        self.tell: Callable[[Desk, Json], object] = lambda desk, message: None
        self.attended: Callable[[], bool] = lambda: True
        self.closing = False
        self._left_unconfirmed: set[str] = set()

    @property
    def places(self) -> Json:
        """Options for the API's functions."""
        return {"store": self.store, "models": self.models}

    @property
    def flying(self) -> bool:
        return any(desk.flying for desk in self.desks)

    @property
    def sweeping(self) -> bool:
        return self.sweep is not None and not self.sweep.ended

    def start_sweep(self, link: str, **options: Any) -> None:
        from .stand_session import StandSession
        from .station import Target

        target = Target.resolve(link, self.lab, None)
        self._check_free(target)
        if self.sweeping:
            raise InputError("a sweep is under way. Wait for it, or end it.")
        if not target.emulator and (desk := self._desk_on(target)):
            raise InputError(f"{desk.name} is connected for flight. Disconnect it first, with d on page 1.")
        self.sweep = StandSession(link, self.attended, lab=self.lab, store=self.store, **options)

    def _desk_on(self, target: "Target") -> "Desk | None":
        return next((each for each in self.desks if each.target.shares_link_with(target)), None)

    def _check_free(self, target: "Target") -> None:
        if self.closing:
            raise InputError("the ground station is closing.")
        if (
            self.sweeping
            and self.sweep
            and not target.emulator
            and self.sweep.target.shares_link_with(target)
        ):
            raise InputError(f"{target.name} is on the thrust stand. Wait until the sweep has ended.")

    def desk_for(self, name: str) -> "Desk | None":
        return next((desk for desk in self.desks if desk.name == name), None)

    def connect(self, name: str) -> "Desk":
        """Select this vehicle, by its name in the lab file or its link, and connect it if need be."""
        from .desk import Desk  # 0.4 s
        from .station import Target

        target = Target.resolve(name, self.lab, None)
        self._check_free(target)
        if (desk := self._desk_on(target)) is None:
            desk = Desk(target.name, lab=self.lab, **self.places, tell=self.tell, attended=self.attended)
            desk.stop_unconfirmed = desk.name in self._left_unconfirmed
            self._left_unconfirmed.discard(desk.name)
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
        closed = [desk for desk in self.desks if desk.closed]
        self._left_unconfirmed |= {desk.name for desk in closed if desk.stop_unconfirmed}
        self.desks = tuple(desk for desk in self.desks if desk not in closed)
        if self.selected not in self.desks:
            self.selected = next(iter(self.desks), None)

    @property
    def unconfirmed(self) -> list[str]:
        """The vehicles whose motors may still be turning."""
        names = self._left_unconfirmed | {desk.name for desk in self.desks if desk.stop_unconfirmed}
        if self.sweep and self.sweep.result and self.sweep.result["stop_confirmed"] is False:
            names |= {self.sweep.target.name}
        return sorted(names)

    @property
    def closed(self) -> bool:
        """One that is still connecting need not be waited for: its processes end with ours."""
        return self.closing and not self.sweeping and all(desk.cockpit is None for desk in self.desks)

    @property
    def words(self) -> Words:
        """For all the vehicles at once."""
        return DRIVING if {desk.campaign.words for desk in self.desks} == {DRIVING} else FLYING

    def stop(self) -> list[str]:
        """Returns the vehicles that have no link, and so were not reached."""
        missed = [desk.name for desk in self.desks if not desk.stop()]
        self._end_sweep()
        return missed

    def land(self) -> None:
        for desk in self.desks:
            desk.land()
        self._end_sweep()

    def close(self) -> None:
        self.closing = True
        for desk in self.desks:
            desk.close()
        self._end_sweep()

    def _end_sweep(self) -> None:
        if self.sweep:
            self.sweep.stop()

    def join(self) -> None:
        for desk in self.desks:
            if desk.cockpit:
                desk.join()
        if self.sweep:
            self.sweep.join()


def open_in_browser(page: PathLike) -> None:
    """Detached, since a text browser would take the terminal, and the stop key with it."""
    nothing = subprocess.DEVNULL
    words = [sys.executable, "-P", "-m", "webbrowser", "-t", Path(page).absolute().as_uri()]
    subprocess.Popen(words, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)
