"""Doing one thing to each log in a folder."""

from collections.abc import Callable
from pathlib import Path

from ...logs.importers import find_logs
from ...logs.importers.column_map import read_column_map
from ...logs.importers.formats import needs_columns
from ...models.core.errors import InputError
from ...models.core.progress import Progress
from .arguments import Json


def each_log_in(
    folder: Path,
    column_map: Path | None,
    work: Callable[[Path, Path | None], Json],
    doing: str,
    progress: Progress,
) -> tuple[list[Json], list[Json]]:
    """The results of `work(log, its column map)`, and the logs that it refused. Each names its `file`."""
    if column_map is not None:
        read_column_map(column_map)  # a bad one is not each file's fault
    paths, done, skipped = find_logs(folder), [], []
    for index, path in enumerate(paths):
        progress(f"{doing} {path.name}", index / len(paths))
        name = {"file": str(path.relative_to(folder))}
        try:
            done.append(name | work(path, column_map if needs_columns(path) else None))
        except InputError as error:
            skipped.append(name | {"why": str(error)})
    if not done:
        why = (
            f"none of its logs can be read. {skipped[0]['why']}"
            if skipped
            else "no flight log in it. Check the path."
        )
        raise InputError(f"{folder}: {why}")
    return done, skipped
