"""Completing a path as it is typed."""

import contextlib
import os

from textual.suggester import Suggester


def expanded(typed: str) -> str:
    return os.path.expanduser(typed)  # noqa: PTH111 - unlike Path's, it leaves an unknown ~name alone


class PathSuggester(Suggester):
    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)

    async def get_suggestion(self, value: str) -> str | None:
        folder, start = os.path.split(value)
        with (
            contextlib.suppress(OSError, ValueError),
            os.scandir(expanded(folder) or ".") as found,
        ):
            names = [each.name + "/" * each.is_dir() for each in found if each.name.startswith(start)]
            return value + min(name for name in names if name.isprintable())[len(start) :]
        return None
