"""The log formats, each recognised by its content or, where a log is several files, by their names."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...models.core.errors import InputError
from ...models.core.signals import Recording
from ..store.nodes import METADATA
from .bad_samples import mark_bad_samples
from .column_map import ColumnMap, read_column_map
from .csv_log import is_text, read_csv_log
from .dataflash_log import read_dataflash, read_dataflash_text
from .dataflash_records import is_dataflash, is_dataflash_text
from .draft import Draft
from .mrclam_files import LARGEST_FILE_BYTES, first_file, is_mrclam, robots_in, robots_named_by
from .mrclam_log import read_mrclam
from .tlog_log import read_tlog
from .tlog_records import is_tlog
from .ulog_log import read_ulog
from .ulog_records import is_ulog
from .usd_log import is_usd, read_usd_log

# Raise it when the same file would import differently, so that it gets a new run and not the old one.
IMPORTER_REVISION = 1
HEAD_BYTES = 4096
GIGABYTE = 10**9
LOG_SUFFIXES = (".ulg", ".tlog", ".csv", ".tsv")


@dataclass(frozen=True)
class ImportedLog:
    """A log's recording, and its `source`: the same for the same bytes and settings, except for "file"."""

    recording: Recording
    format: str
    source: Mapping[str, Any]
    platform: str


class Importer(NamedTuple):
    recognises: Callable[[bytes], bool]
    read: Callable[[Path, ColumnMap | None], Draft]
    largest_bytes: int


def _self_describing(read: Callable[[Path], Draft]) -> Callable[[Path, ColumnMap | None], Draft]:
    def read_without_map(path: Path, column_map: ColumnMap | None) -> Draft:
        if column_map is not None:
            raise InputError("this log names its own variables. Leave out the column map.")
        return read(path)

    return read_without_map


CSV, MRCLAM = "CSV", "UTIAS MRCLAM"
IMPORTERS = {
    "PX4 ULog": Importer(is_ulog, _self_describing(read_ulog), 2 * GIGABYTE),
    "ArduPilot dataflash": Importer(is_dataflash, _self_describing(read_dataflash), 2 * GIGABYTE),
    "ArduPilot text": Importer(is_dataflash_text, _self_describing(read_dataflash_text), 1 * GIGABYTE),
    "MAVLink tlog": Importer(is_tlog, _self_describing(read_tlog), 1 * GIGABYTE),
    # An hour at 500 Hz is about 0.2 GB,
    "Crazyflie uSD": Importer(is_usd, _self_describing(read_usd_log), 1 * GIGABYTE),
    CSV: Importer(is_text, read_csv_log, 4 * GIGABYTE),  # and here 0.5 to 2.3 GB
    MRCLAM: Importer(lambda _: False, _self_describing(read_mrclam), LARGEST_FILE_BYTES),
}


def find_logs(folder: Path) -> list[Path]:
    """The logs in a folder and its subfolders, in order of path. Hidden files and stores are not.

    Text counts only if it is named .csv or .tsv. A file that is named like a log counts whatever it holds,
    so that a broken one is reported. Of a dataset's files, one stands for each robot.
    """
    if folder.is_file():
        return list(map(first_file, robots_named_by(folder).values()))
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and not os.path.exists(Path(parent, name, METADATA))  # noqa: PTH110
        ]
        paths = [Path(parent, name) for name in files if name[0] != "."]
        found += [path for path in paths if not is_mrclam(path) and _is_log(path)]
        found += map(first_file, robots_in(Path(parent)).values())
    return sorted(found)


def is_collection(path: Path) -> bool:
    """Whether it names several logs for `find_logs`: a folder, or a file that several robots share."""
    return path.is_dir() or (is_mrclam(path) and path.is_file() and len(robots_named_by(path)) > 1)


def files_of(log: Path) -> list[Path]:
    """All that reading this log depends on."""
    robots = robots_named_by(log).values() if is_mrclam(log) else ()
    return sorted({log, *(path for files in robots for path in files.values())})


def needs_columns(path: Path) -> bool:
    """Whether a column map applies to this file. In a folder, one is given for the CSV files alone."""
    try:
        return _format_of(path) == CSV
    except OSError:
        return False


def _is_log(path: Path) -> bool:
    try:
        return path.is_file() and (path.suffix.lower() in LOG_SUFFIXES or _format_of(path) not in (None, CSV))
    except OSError:
        return False


def _format_of(path: Path) -> str | None:
    if is_mrclam(path):
        return MRCLAM
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return next((name for name, importer in IMPORTERS.items() if importer.recognises(head)), None)


def read_log(path: Path, column_map: Path | None = None) -> ImportedLog:
    """Read any supported log. A CSV file in no known layout needs a `column_map`."""
    path = Path(path)
    columns = None if column_map is None else read_column_map(Path(column_map))
    try:
        importer = _choose_importer(path)
        with np.errstate(all="ignore"):  # a bad sample may overflow; it becomes NaN, with a note
            draft = importer.read(path, columns)
            recording = mark_bad_samples(draft)
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    source = {"file": path.name, "sha256": sha256, "format": draft.format, "revision": IMPORTER_REVISION}
    return ImportedLog(recording, draft.format, source | draft.settings, draft.platform)


def _choose_importer(path: Path) -> Importer:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("not a file. Give the path of one log.")
    if size == 0:
        raise InputError("the file is empty. Copy the log again.")
    name = _format_of(path)
    if name is None:
        raise InputError(
            f"not a supported log ({', '.join(IMPORTERS)}). Save it as CSV, in UTF-8, and give a column map "
            "if its columns are in no known layout."
        )
    importer = IMPORTERS[name]
    if size > importer.largest_bytes:
        raise InputError(
            f"{size / GIGABYTE:.1f} GB, and the limit for {name} logs is "
            f"{importer.largest_bytes / GIGABYTE:g} GB. Record or save each flight on its own."
        )
    return importer
