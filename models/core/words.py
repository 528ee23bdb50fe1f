"""Counts and lists, for messages."""

from collections.abc import Sequence

SHOWN_ITEMS = 5


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listed(items: Sequence[object], shown: int = SHOWN_ITEMS) -> str:
    more = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(str(item) for item in items[:shown]) + more
