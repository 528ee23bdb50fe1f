"""The person in charge of a flight, as the API sees them."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from .arguments import Json
from .live.words import FLYING, Words


class Controls(Protocol):
    def send(self, kind: str, **fields: object) -> None:
        """Give "land", "stop", "acknowledge", or "note" with `text`. Safe from threads and signals."""


class Operator:
    """Agrees to nothing and shows nothing. Subclass it to ask a person."""

    words: Words = FLYING  # set once the vehicle has answered

    def agrees_to_set(self, settings: Sequence[Json]) -> bool:
        """Whether these firmware parameters may be changed. Each has `name`, `actual`, `needed` and `why`."""
        return False

    def confirms_arming(self, question: str) -> bool:
        return False

    def take_controls(self, controls: Controls) -> Callable[[], None]:
        """Called just before arming. Returns what to call when the motors are off again."""
        return lambda: None

    @contextlib.contextmanager
    def waiting(self, doing: str) -> Iterator[None]:
        """Around a step that takes seconds, with the motors off."""
        self.tell({"type": "notice", "text": doing})
        yield

    def tell(self, message: Json) -> None:
        """Called with each "telemetry", "prompt", "alarm", "notice" and "finished". It must not wait."""
