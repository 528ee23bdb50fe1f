"""What every page of the ground station has."""

from typing import TYPE_CHECKING, ClassVar, cast

from textual.containers import Vertical

from ..api.live.lab_day import LabDay

if TYPE_CHECKING:
    from .app import GroundStation


class Page(Vertical, can_focus=True):
    """Its BINDINGS are its help."""

    TITLE: ClassVar[str]
    FOCUS: ClassVar[str | None] = None  # the child that takes the keys
    TAB: ClassVar[str | None] = None  # the tab that it belongs under, if it has none of its own

    @property
    def station(self) -> "GroundStation":
        return cast("GroundStation", self.app)

    @property
    def day(self) -> LabDay:
        return self.station.day

    def opened(self) -> None:
        """Called each time that it comes to the front."""

    def tick(self) -> None:
        """Called five times a second while it is in front."""
