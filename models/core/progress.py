"""How long work reports on itself."""

from collections.abc import Callable

# Called with what is being done and, where that is known, the fraction finished.
Progress = Callable[[str, float | None], None]


def quietly(doing: str, fraction: float | None) -> None:
    """Report to nobody."""
