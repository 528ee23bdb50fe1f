"""A list that draws only the rows in view, so that ten thousand cost no more than ten."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from .text import MUTED, joined, plain

Item = TypeVar("Item")


class Rows(ScrollView, Generic[Item], can_focus=True):
    """`line` words an item in a given width. The cursor is a ▸, as well as a colour."""

    BINDINGS: ClassVar = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("home", "move(-1000000000)", show=False),
        Binding("end", "move(1000000000)", show=False),
    ]
    COMPONENT_CLASSES: ClassVar = {"rows--cursor"}
    ALLOW_SELECT = False

    class Moved(Message):
        pass

    def __init__(
        self, line: Callable[[Item, int], Content], title: str = "", empty: str = "", id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self.items: Sequence[Item] = ()
        self.cursor, self.empty, self.border_title = 0, empty, title
        self._line = line

    @property
    def current(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    def fill(self, items: Sequence[Item], cursor: int | None = None) -> None:
        self.items, self.virtual_size = items, Size(0, len(items))
        self._place(self.cursor if cursor is None else cursor)

    def action_move(self, rows: int) -> None:
        self._place(self.cursor + rows)

    def _place(self, index: int) -> None:
        self.cursor = max(min(index, len(self.items) - 1), 0)
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, x_axis=False)
        self.refresh()
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            self._place(offset.y + self.scroll_offset.y)
            if event.chain == 2:
                self.app.simulate_key("enter")

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        chosen = index == self.cursor and bool(self.items)
        if index < len(self.items):
            marker = ("▸ " if self.has_focus else "▹ ") if chosen else "  "
            content = joined(marker, self._line(self.items[index], max(width - 2, 1)))
        else:
            content = plain(f"  {self.empty}" * (y == 0), MUTED)
        style = self.get_visual_style("rows--cursor") if chosen else self.visual_style
        line = content.truncate(width, ellipsis=True, pad=True)
        return Visual.to_strips(self, line, width, 1, style, apply_selection=False)[0]
