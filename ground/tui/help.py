"""Help and the command palette. Both are made from the key bindings, so neither can drift from them."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual.app import SystemCommand
from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode

from .page import Page
from .text import MUTED, joined, plain

if TYPE_CHECKING:
    from .app import GroundStation

KEY_COLUMNS = 12


def documented(kind: type[DOMNode]) -> list[Binding]:
    parents = (each for each in kind.__mro__ if not each.__module__.startswith("textual"))
    own = (each for parent in parents for each in vars(parent).get("BINDINGS", ()))
    return list({each.action: each for each in own if each.tooltip}.values())


def _keys(binding: Binding) -> str:
    names = {"question_mark": "?", "slash": "/", "plus": "+", "escape": "esc"}
    first = binding.key.split(",")[0]
    return binding.key_display or names.get(first, first)


def help_lines(station: "GroundStation", page: Page) -> Iterator[Content]:
    listed = set()
    for title, kind in ((f"On this page: {page.TITLE}", type(page)), ("Everywhere", type(station))):
        yield plain(title, "bold $text-accent")
        for each in [each for each in documented(kind) if each.key not in listed]:
            listed.add(each.key)
            yield joined(plain(f"  {_keys(each):{KEY_COLUMNS}}", "bold"), each.tooltip)
        yield plain("")
    yield plain(
        f"1 to {len(station.tabs)} open the pages. If this terminal freezes or closes, every vehicle lands.",
        MUTED,
    )


def commands(station: "GroundStation", page: Page) -> Iterator[SystemCommand]:
    """The stop is left to its key: a palette would let a slip of the hand choose it."""
    for node in (page, station):
        for each in documented(type(node)):
            name = each.action.partition("(")[0]
            if name not in ("stop", "interrupt", "command_palette", "show") and node.check_action(name, ()):
                run = partial(station.run_action, each.action, node)
                yield SystemCommand(each.description, f"{each.tooltip} ({_keys(each)})", run)
    for name, title in station.tabs.items():
        yield SystemCommand(f"Go to {title}", "Open that page", partial(station.show_page, name))
