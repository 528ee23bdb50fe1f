"""Importing a Python file that a user names, as for an observer or a serial protocol."""

import contextlib
import importlib.util
import re
import sys
import uuid
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from ..core.errors import InputError


def file_and_class(named: str) -> tuple[Path, str] | None:
    """From FILE.py:CLASS, or from FILE.py, whose class is then ""."""
    found = re.fullmatch(r"(.+\.py)(?::(.*))?", named.strip(), re.IGNORECASE)
    return (Path(found[1]).expanduser(), found[2] or "") if found else None


def import_file(path: Path) -> ModuleType:
    """It may import its neighbours. What it prints goes to standard error, apart from results."""
    if not path.is_file():
        raise InputError(f"{path}: no such Python file. Give FILE.py:CLASS.")
    name, file = f"users_{uuid.uuid4().hex}", path.resolve()
    specification: Any = importlib.util.spec_from_loader(name, SourceFileLoader(name, str(file)))
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # last, so that no neighbour hides a library
    try:
        with contextlib.redirect_stdout(sys.stderr):
            specification.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{path}: cannot be imported: {type(error).__name__}: {error}. Correct it."
        ) from None
    return module
