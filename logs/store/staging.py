"""Where a write is built, out of readers' sight, before one rename puts it in place.

Each writer has a folder of its own inside the store, and holds a lock in it. So writers never wait for
each other, and a folder whose lock is free belongs to a process that died. Nothing stays behind after a
write: Zarr readers warn about every entry that they do not know.
"""

import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from .disk import sync
from .nodes import METADATA, read_metadata, write_group

STAGING_PREFIX = ".writing-"
LOCK_NAME = ".lock"
LOCKED_WITHIN_S = 60.0  # a younger folder's owner may be about to take its lock


@contextmanager
def staging_folder(store: Path) -> Iterator[Path]:
    _remove_abandoned(store)
    folder = store / f"{STAGING_PREFIX}{uuid.uuid4().hex}"
    folder.mkdir(parents=True)
    try:
        with FileLock(folder / LOCK_NAME):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def move_in(built: Path, target: Path) -> None:
    """Rename a folder into place, unless another writer got there first."""
    try:
        built.rename(target)
    except OSError:
        if not target.is_dir():
            raise


def replace_group(group: Path, attributes: Mapping[str, Any], scratch: Path) -> None:
    """Give a group new attributes, all at once and durably. They are first written in `scratch`."""
    draft = scratch / f"{METADATA}.new"
    write_group(scratch, attributes, draft.name)
    sync(draft)
    draft.replace(group / METADATA)
    sync(group)


def drop_consolidated_index(group: Path, scratch: Path) -> None:
    """Readers trust a consolidated index over the folders, and so would miss what changes after it."""
    metadata = read_metadata(group)
    if metadata.get("consolidated_metadata") is not None:
        replace_group(group, metadata["attributes"], scratch)


def _remove_abandoned(store: Path) -> None:
    for folder in store.glob(f"{STAGING_PREFIX}*"):
        with suppress(OSError):  # still locked, another user's, or just finished
            if time.time() - folder.stat().st_mtime > LOCKED_WITHIN_S:
                with FileLock(folder / LOCK_NAME, blocking=False):
                    pass
                shutil.rmtree(folder)
