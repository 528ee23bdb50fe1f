"""Dialogs. None covers the top line, and none takes the stop key."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from textual._styles_cache import StylesCache
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static, TextArea

from .paths import PathSuggester
from .text import BAD, MUTED, Readout, explained, plain


class Field(NamedTuple):
    key: str
    label: str
    value: str = ""
    hint: str = ""
    is_path: bool = False


class Dialog(ModalScreen[None]):
    BINDINGS: ClassVar = [
        Binding("escape", "close", "Cancel"),
        # With priority, so that keys which arrive in one burst with it reach the next field.
        Binding("tab", "app.focus_next", priority=True),
    ]
    AUTO_FOCUS, TYPED_IN = "", "Input, VerticalScroll"

    def __init__(self, heading: str, keys: str) -> None:
        super().__init__()
        self._heading, self._keys, self._answered = heading, keys, False

    def body(self) -> Iterable[Widget]:
        return ()

    def compose(self) -> ComposeResult:
        frame = Vertical(*self.body(), Readout(id="problem"), id="frame")
        frame.border_title, frame.border_subtitle = plain(self._heading), plain(self._keys)
        yield frame

    def attempt(self, work: Callable[[], object]) -> None:
        """Close if it succeeds. If not, say why, and keep what was typed."""
        if self._answered:  # by a key that came in one burst with this one
            return
        try:
            work()
        except Exception as error:
            self.query_one("#problem", Readout).show(plain(f"✗ {explained(error)}", BAD))
        else:
            self._answered = True
            self.dismiss()

    def action_close(self) -> None:
        self.attempt(lambda: None)

    def on_unmount(self) -> None:
        StylesCache.get_inner_outer.cache_clear()  # it would keep the lines of the last 1024 widgets alive

    def on_mount(self) -> None:
        """Now, so that no key is lost."""
        self.set_focus(next(iter(self.query(self.TYPED_IN)), None))


class Reading(Dialog):
    def __init__(self, heading: str, lines: Sequence[Content]) -> None:
        super().__init__(heading, "↑↓ scroll · Esc close")
        self._lines = lines

    def body(self) -> Iterable[Widget]:
        yield VerticalScroll(Static(Content("\n").join(self._lines)))


class Question(Dialog):
    BINDINGS: ClassVar = [Binding("y", "agree", "Yes"), Binding("n", "close", "No")]

    def __init__(self, heading: str, lines: Sequence[str], agreed: Callable[[], object]) -> None:
        super().__init__(heading, "y yes · Esc no")
        self._lines, self._agreed = lines, agreed

    def body(self) -> Iterable[Widget]:
        yield VerticalScroll(Static(plain("\n".join(self._lines))))

    def action_agree(self) -> None:
        self.attempt(self._agreed)


def field_rows(fields: Sequence[Field]) -> Iterable[Widget]:
    width = max(len(field.label) for field in fields)
    for field in fields:
        suggester = PathSuggester() if field.is_path else None
        entry = Input(field.value, placeholder=field.hint, name=field.key, suggester=suggester, compact=True)
        label = Static(plain(f"{field.label:{width}} ›", MUTED), classes="label")
        yield Horizontal(label, entry, classes="field")


def typed_in(container: Widget) -> dict[str, str]:
    return {each.name or "": each.value.strip() for each in container.query(Input)}


class Form(Dialog):
    BINDINGS: ClassVar = [
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(
        self, heading: str, about: str, fields: Sequence[Field], submit: Callable[[Mapping[str, str]], object]
    ) -> None:
        super().__init__(heading, "Tab next · " * (len(fields) > 1) + "Enter confirm · Esc cancel")
        self._about, self._fields, self._submit = about, fields, submit

    def body(self) -> Iterable[Widget]:
        yield Static(plain(self._about), classes="about")
        yield from field_rows(self._fields)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.attempt(lambda: self._submit(typed_in(self)))


class Editor(Dialog):
    BINDINGS: ClassVar = [
        Binding("ctrl+s", "save", "Save"),
        Binding("escape", "leave", "Cancel", priority=True),
    ]
    TYPED_IN = "TextArea"

    def __init__(self, heading: str, name: str, text: str, save: Callable[[str, str], object]) -> None:
        super().__init__(heading, "Ctrl-S save · Tab name · Esc cancel")
        self._file_name, self._text, self._save = name, text, save
        self._warned_of: str | None = None

    def body(self) -> Iterable[Widget]:
        yield from field_rows([Field("name", "Save as", self._file_name)])
        yield TextArea(self._text, show_line_numbers=True, compact=True)

    def action_save(self) -> None:
        self.attempt(lambda: self._save(self.query_one(TextArea).text, typed_in(self)["name"]))

    def action_leave(self) -> None:
        text = self.query_one(TextArea).text
        if text in (self._text, self._warned_of):
            self.action_close()
        else:
            self._warned_of = text
            self.query_one("#problem", Readout).show(plain("✗ Not saved. Esc again drops the changes.", BAD))
