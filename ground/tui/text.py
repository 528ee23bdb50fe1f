"""Text for the screen. All of it goes through `plain`, so that nobody's words are read as markup."""

import math
from collections.abc import Callable

from textual.content import Content
from textual.widget import Widget

from ...models.core.errors import InputError
from ..text import printable

GOOD, WARNING, BAD, MUTED = "$text-success", "bold $text-warning", "bold $text-error", "$foreground 70%"
ALARM = "bold reverse $text-error"


def plain(text: object, style: str = "") -> Content:
    content = Content(printable(text))
    return content.stylize(style) if style else content


def explained(error: Exception) -> str:
    """Any error is shown in place, since a station that closed would end every flight."""
    return str(error) if isinstance(error, InputError) else f"A fault in this program or its data: {error!r}"


def joined(*parts: Content | str, gap: str = "") -> Content:
    return Content(gap).join(plain(each) if isinstance(each, str) else each for each in parts if each)


def labelled(label: str, value: object, style: str = "") -> Content:
    return joined(plain(f"{label} ", MUTED), plain(value, style))


def fitted(text: object, width: int, style: str = "") -> Content:
    """Exactly this wide, on one line."""
    return plain(" ".join(str(text).splitlines()), style).truncate(width, ellipsis=True, pad=True)


def figure(value: object, spec: str = ".3g") -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "–"
    return format(value, spec) if isinstance(value, float) else str(value)


def minutes(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


def bar(fraction: float, width: int) -> str:
    filled = round(min(max(fraction, 0.0), 1.0) * width)
    return "█" * filled + "░" * (width - filled)


class Readout(Widget):
    """Text that is set many times a second, and costs a redraw only when it differs."""

    def __init__(self, title: str = "", id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.border_title, self.auto_links = title, False
        self.word_again: Callable[[], None] = lambda: None  # for text that is made to fit
        self._content = Content()

    def on_resize(self) -> None:
        self.word_again()

    def show(self, *lines: Content | str) -> None:
        content = Content("\n").join(plain(each) if isinstance(each, str) else each for each in lines)
        if not content.is_same(self._content):
            height = self.styles.height
            grows = (
                height is not None and height.is_auto and self._shape(content) != self._shape(self._content)
            )
            self._content = content
            self.refresh(layout=grows)

    def _shape(self, content: Content) -> list[int]:
        """Changes whenever the wrapped height might."""
        return [len(line) * (len(line) > self.size.width) + bool(line) for line in content.plain.split("\n")]

    def render(self) -> Content:
        return self._content
