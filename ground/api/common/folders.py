"""Doing one thing to each log in a folder."""

import hashlib
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path

from ....logs.importers import find_logs
from ....logs.importers.column_map import read_column_map
from ....logs.importers.formats import files_of, needs_columns
from ....models.core.errors import InputError
from ...jobs.tasks import Failed
from ..arguments import Json


def each_log_in(
    folder: Path,
    column_map: Path | None,
    work: Callable[[Path, Path | None], Json],
    mapped: Callable[[Callable[[Path], Json], Mapping[str, Path]], list[Json | Failed]],
) -> tuple[list[Json], list[Json]]:
    """The results of `work(log, its column map)`, and the logs that it refused. Each names its `file`.

    `mapped` is a job's `map`.
    """
    columns = column_map.absolute() if column_map else None
    if column_map is not None:
        read_column_map(column_map)  # a bad one is not each file's fault

    def one(path: Path) -> Json:
        try:
            return work(path, columns if needs_columns(path) else None)
        except InputError:
            raise
        except Exception as error:  # one odd log must not cost a season's
            traceback.print_exc()
            raise InputError(f"{path}: it met a fault in this program ({error!r}).") from None

    # A copy of a log waits for its original, or the two would be stored under two names.
    originals, copies, seen = {}, {}, set()
    paths, map_digest = [path.absolute() for path in find_logs(folder)], columns and _digest(columns)
    for path in paths:
        contents = " ".join(str(_digest(each)) for each in files_of(path))
        (copies if contents in seen else originals)[f"{path} {contents} {map_digest}"] = path
        seen.add(contents)
    results = {
        path: result
        for wave in (originals, copies)
        if wave
        for path, result in zip(wave.values(), mapped(one, wave), strict=True)
    }
    done, skipped, top = [], [], (folder if folder.is_dir() else folder.parent).absolute()
    for path in paths:
        name, result = {"file": str(path.relative_to(top))}, results[path]
        if isinstance(result, Failed):
            skipped.append(name | {"why": result.why})
        else:
            done.append(name | result)
    if not done:
        why = (
            f"none of its logs can be read. {skipped[0]['why']}"
            if skipped
            else "no flight log in it. Check the path."
        )
        raise InputError(f"{folder}: {why}")
    return done, skipped


def folder_result(key: str, done: list[Json], skipped: list[Json]) -> Json:
    """A folder that holds one log, as a dataset's may, also gives what that log would alone."""
    alone = done[0] if len(done) == 1 and not skipped else {}
    return alone | {"runs": [each["run"] for each in done], key: done, "skipped": skipped}


def _digest(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # reading it as a log will say why
        return None
