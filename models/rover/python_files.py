"""Importing a Python file that a user names, as for an observer or a serial protocol."""

import contextlib
import importlib.util
import sys
import uuid
from pathlib import Path
from types import ModuleType
from typing import Any

from ..core.errors import InputError


def import_file(path: Path) -> ModuleType:
    """What it prints goes to standard error, since standard output is for results."""
    specification: Any = importlib.util.spec_from_file_location(f"users_{uuid.uuid4().hex}", path)
    if not path.is_file() or specification is None:
        raise InputError(f"{path}: no such Python file. Give FILE.py:CLASS.")
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            specification.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{path}: cannot be imported: {type(error).__name__}: {error}. Correct it."
        ) from None
    return module
