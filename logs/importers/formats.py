"""The log formats, each recognised by its content."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...models.core.errors import InputError
from ...models.core.signals import Recording
from .bad_samples import mark_bad_samples
from .column_map import ColumnMap, read_column_map
from .csv_log import is_text, read_csv_log
from .draft import Draft
from .usd_log import is_usd, read_usd_log

# Raise it when the same file would import differently, so that it gets a new run and not the old one.
IMPORTER_REVISION = 1
HEAD_BYTES = 512
GIGABYTE = 10**9


@dataclass(frozen=True)
class ImportedLog:
    """A log's recording, and its `source`: the same for the same bytes and settings, except for "file"."""

    recording: Recording
    format: str
    source: Mapping[str, Any]


class Importer(NamedTuple):
    recognises: Callable[[bytes], bool]
    read: Callable[[Path, ColumnMap | None], Draft]
    largest_bytes: int


IMPORTERS = {
    "Crazyflie uSD": Importer(is_usd, read_usd_log, 1 * GIGABYTE),  # an hour at 500 Hz is about 0.2 GB
    "CSV": Importer(is_text, read_csv_log, 4 * GIGABYTE),  # and here 0.5 to 2.3 GB
}


def read_log(path: Path, column_map: Path | None = None) -> ImportedLog:
    """Read any supported flight log. A CSV file in no known layout needs a `column_map`."""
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
    return ImportedLog(recording, draft.format, source | draft.settings)


def _choose_importer(path: Path) -> Importer:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("not a file. Give the path of one log.")
    if size == 0:
        raise InputError("the file is empty. Copy the log again.")
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    for name, importer in IMPORTERS.items():
        if importer.recognises(head):
            if size > importer.largest_bytes:
                raise InputError(
                    f"{size / GIGABYTE:.1f} GB, and the limit for a {name} log is "
                    f"{importer.largest_bytes // GIGABYTE} GB. Record or save each flight on its own."
                )
            return importer
    raise InputError(
        f"not a supported log ({' or '.join(IMPORTERS)}). Save it as CSV, in UTF-8, and give a column map "
        "if its columns are in no known layout."
    )
