"""Writing files that a crash cannot leave half written."""

import os
import shutil
import uuid
from pathlib import Path

from .errors import InputError


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's entries, would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_whole(path: Path, text: str) -> None:
    """Replace the file, or leave it as it was. A link to it and its permissions stay."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(text.encode())
            sync(draft)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
            sync(target.parent)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written: {error.strerror}. Put that right, and try again."
        ) from None
