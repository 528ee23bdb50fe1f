"""Finished tasks on disk, as JSON and plain arrays. Reading one back runs no code from the file."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import shutil
import sys
import time
import uuid
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

KEPT_FOR_S = 30 * 24 * 3600
SOURCE_FOLDERS = ("calibration", "ground", "logs", "models", "onboard", "rig")
NETWORK_SUFFIXES = (".onnx", ".json")
SOURCE_SUFFIXES = (".py", ".toml", ".html", *NETWORK_SUFFIXES)


@functools.cache
def code_fingerprint() -> str:
    """Differs between two installations whose results might."""
    root = Path(__file__).parents[2]
    return _digest(
        (path for folder in SOURCE_FOLDERS for path in (root / folder).rglob("*")), SOURCE_SUFFIXES
    )


def networks_fingerprint(where: Path) -> str:
    """Of each network and card in a folder, or beside a card. A card's rate or range changes results too."""
    return _digest((where if where.is_dir() else where.parent).glob("*"), NETWORK_SUFFIXES)


def _digest(paths: Iterable[Path], suffixes: tuple[str, ...]) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in paths if path.suffix.lower() in suffixes):
        with contextlib.suppress(OSError):  # what cannot be read gives no result
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _hashed(described: Any) -> str:
    return hashlib.sha256(json.dumps(described, sort_keys=True, default=str).encode()).hexdigest()[:24]


class Kept:
    """The finished tasks of the job that `identity` describes. A full disk costs only the resuming."""

    def __init__(self, identity: Any) -> None:
        every_job = platformdirs.user_cache_path("mirrorrig") / "jobs"
        self._folder = every_job / _hashed([code_fingerprint(), identity])
        for other in every_job.glob("*"):
            with contextlib.suppress(OSError):
                if time.time() - other.stat().st_mtime > KEPT_FOR_S:
                    shutil.rmtree(other)

    def read(self, task: Any) -> Any:
        """None if it was not finished."""
        try:
            with np.load(self._folder / f"{_hashed(task)}.npz", allow_pickle=False) as arrays:
                return _rebuilt(json.loads(arrays["outline"].tobytes()), arrays)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def write(self, task: Any, result: Any) -> None:
        arrays: dict[str, Any] = {}
        outline = np.frombuffer(json.dumps(_outlined(result, arrays)).encode(), np.uint8)
        draft = self._folder / f"{uuid.uuid4().hex}.draft.npz"
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            np.savez(draft, outline=outline, **arrays)
            draft.replace(self._folder / f"{_hashed(task)}.npz")

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _outlined(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON in which each container is a list that starts with its kind. Arrays go into `arrays`."""
    if dataclasses.is_dataclass(value):
        fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
        return ["dataclass", type(value).__module__, type(value).__name__, _outlined(fields, arrays)]
    match value:
        case np.ndarray():
            arrays[name := f"array{len(arrays)}"] = value
            return ["array", name]
        case np.generic():
            return value.item()
        case Mapping():
            return ["dict", *(_outlined(pair, arrays) for pair in value.items())]
        case tuple() | list() | range():
            return ["tuple" if isinstance(value, tuple) else "list", *(_outlined(x, arrays) for x in value)]
        case _:
            return value


def _rebuilt(outline: Any, arrays: Mapping[str, Any]) -> Any:
    match outline:
        case ["dataclass", module, name, fields]:
            kind: Any = getattr(sys.modules[module], name, None)
            if not (module.startswith("mirrorrig.") and dataclasses.is_dataclass(kind)):
                raise ValueError(f"{name} is no result of ours")
            return kind(**_rebuilt(fields, arrays))  # pyright: ignore
        case ["array", name]:
            return arrays[name]
        case [kind, *parts]:
            return {"dict": dict, "tuple": tuple, "list": list}[kind](_rebuilt(x, arrays) for x in parts)
        case _:
            return outline
