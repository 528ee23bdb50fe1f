"""The terminal itself: a stop key that needs no event loop, and proof that someone can still see us."""

import time
from typing import TYPE_CHECKING, cast

from textual import events
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

if TYPE_CHECKING:
    from ..api.live.lab_day import LabDay

STOP_KEY, LAND_KEY = "f9", "f5"
WHERE_IS_THE_CURSOR = "\x1b[6n"
SIGN_OF_LIFE_S = 1.0


def is_key(event: Message, key: str) -> bool:
    """With any modifier: a hurried hand may be resting on one."""
    return isinstance(event, events.Key) and event.key.rpartition("+")[2] == key


class Presence:
    """An operator counts as there while the screen is drawn and the terminal, if it ever did, answers."""

    def __init__(self) -> None:
        self.drawn_s = time.monotonic()
        self.answered_s: float | None = None

    def attended(self) -> bool:
        return time.monotonic() - min(self.drawn_s, self.answered_s or self.drawn_s) < SIGN_OF_LIFE_S


class StationDriver(LinuxDriver):
    """Sees each key on the thread that reads it, while the event loop may be drawing, or stuck."""

    def process_message(self, message: Message) -> None:
        app = cast("_Attended", self._app)
        if isinstance(message, events.CursorPosition):
            app.presence.answered_s = time.monotonic()
            return
        if is_key(message, STOP_KEY):
            app.day.stop()
        elif is_key(message, LAND_KEY):
            app.day.land()
        super().process_message(message)


class _Attended:
    day: "LabDay"
    presence: Presence
