"""Writing a file that must never be seen half written."""

import os
import shutil
import uuid
from pathlib import Path

from .errors import InputError


def write_whole(path: Path, text: str) -> None:
    """Replace the file, or leave it as it was. A link to it and its permissions stay."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written: {error.strerror}. Put that right, and try again."
        ) from None
