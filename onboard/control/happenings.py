"""Making a trial's events happen: in an emulator's room, by our own hand, or by the operator's."""

from collections.abc import Callable, Sequence

from ...models.core.events import Event
from ...rig.links.room import Room
from .injection import ALWAYS_OURS, INJECTED_KINDS, Injector
from .logbook import Logbook


def instruction(event: Event) -> str:
    if event.kind == "payload":
        forward, left, up = (100 * each for each in event.offset_m)
        return (
            f"Add {1000 * (event.mass_kg or 0):.3g} g at {forward:g} cm forward, {left:g} cm left and "
            f"{up:g} cm up"
        )
    details = event.model_dump(exclude_defaults=True, exclude={"kind", "at_s"})
    return (
        f"Apply the {event.kind.replace('_', ' ')}: "
        f"{', '.join(f'{key} {value}' for key, value in details.items())}"
    )


class Happenings:
    """An event is recorded when it really happens: for one that needs a person, when they say so."""

    def __init__(
        self,
        events: Sequence[Event],
        room: Room | None,
        injector: Injector,
        logbook: Logbook,
        prompt: Callable[[str], None],
    ) -> None:
        self._coming = sorted(events, key=lambda event: event.at_s)
        self._room, self._injector, self._logbook, self._prompt = room, injector, logbook, prompt
        self.unanswered: list[Event] = []
        self._to_undo: list[tuple[float, Event]] = []

    def tick(self, now_s: float, trial_s: float) -> None:
        for due_s, event in [each for each in self._to_undo if each[0] <= now_s]:
            self._to_undo.remove((due_s, event))
            self._ask(now_s, Event(kind="note", text=f"{event.kind} ended"), f"Take the {event.kind} away")
        while self._coming and self._coming[0].at_s <= trial_s:
            event = self._coming.pop(0)
            if event.kind == "note":
                pass
            elif self._room is not None and event.kind not in ALWAYS_OURS:
                self._room.send({"event": event.model_dump(mode="json", exclude_none=True)})
            elif event.kind in INJECTED_KINDS + ALWAYS_OURS:
                self._injector.start(now_s, event)
            else:
                self._ask(now_s, event, instruction(event))
                continue
            self._record(now_s, event)

    def _ask(self, now_s: float, event: Event, text: str) -> None:
        self.unanswered.append(event)
        self._logbook.event(now_s, "prompt", text=text)
        self._prompt(text)

    def acknowledge(self, now_s: float) -> None:
        if self.unanswered:
            event = self.unanswered.pop(0)
            self._record(now_s, event)
            if event.duration_s is not None:
                self._to_undo.append((now_s + event.duration_s, event))

    def _record(self, now_s: float, event: Event) -> None:
        details = event.model_dump(mode="json", exclude_none=True, exclude={"kind", "at_s"})
        if event.kind != "payload":
            del details["offset_m"]
        self._logbook.event(now_s, event.kind, **details)

    def end(self) -> None:
        """Leave the room as it was found, for the next flight."""
        self._injector.calm()
        if self._room is not None:
            self._room.send({"calm": True})
            self._room.close()
