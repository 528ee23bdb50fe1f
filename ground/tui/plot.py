"""The widget that shows a drawing."""

from typing import ClassVar

from rich.segment import Segment
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from .sheet import INKS, Drawing, Sheet


class Plot(Widget):
    COMPONENT_CLASSES: ClassVar = {f"plot--{ink}" for ink in INKS}
    ALLOW_SELECT = False

    def __init__(self, title: str | Content = "", id: str | None = None, x_axis: bool = True) -> None:
        super().__init__(id=id)
        self.border_title, self._x_axis = title, x_axis
        self._drawing = Drawing()
        self._strips: list[Strip] | None = None

    def draw(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self._forget()

    def on_resize(self) -> None:
        self._forget()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = None

    def _forget(self) -> None:
        self._strips = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if self._strips is None or len(self._strips) != self.size.height:
            styles = [self.get_component_rich_style(f"plot--{ink}") for ink in INKS]
            sheet = Sheet(self._drawing, self.size.height, self.size.width, self._x_axis)
            self._strips = [
                Strip([Segment(text, styles[ink]) for text, ink in sheet.runs(row)], self.size.width)
                for row in range(self.size.height)
            ]
        return self._strips[y]
