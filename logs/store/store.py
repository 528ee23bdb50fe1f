"""The store: a Zarr v3 folder with a group for each run."""

import difflib
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...models.core.errors import InputError
from ...models.core.signals import Recording, Stream
from .nodes import DAMAGE, METADATA, child_names, is_node_name, read_metadata, write_group
from .staging import STAGING_PREFIX, move_in, staging_folder
from .streams import read_stream, write_stream

FORMAT_VERSION = 1
REQUIRED_ATTRIBUTES = ("kind", "parent", "platform", "vehicle_id", "emulated")
IDS_IN_A_MESSAGE = 5


@dataclass(frozen=True)
class Run:
    id: str
    attributes: Mapping[str, Any]
    recording: Recording


class Store:
    """Runs on disk. A run or stream appears whole or not at all, and never changes afterwards."""

    def __init__(self, path: Path | str | None = None) -> None:
        """Use `path`, else $MIRRORRIG_STORE, else runs.zarr. Nothing is created until the first write."""
        self.path = Path(path or os.environ.get("MIRRORRIG_STORE") or "runs.zarr").expanduser()

    def __contains__(self, run_id: str) -> bool:
        return self._exists() and is_node_name(run_id) and (self.path / run_id).is_dir()

    def write(self, run_id: str, attributes: Mapping[str, Any], recording: Recording) -> None:
        """Add a run. If the id exists, that run is left as it is."""
        if not is_node_name(run_id):
            raise ValueError(f"{run_id!r} cannot be a run's id; make one with run_id()")
        if missing := [name for name in REQUIRED_ATTRIBUTES if name not in attributes]:
            raise ValueError(f"{run_id}: attributes lack {', '.join(missing)}")
        if run_id in self:
            return
        with self._writing() as staging:
            built = staging / run_id
            built.mkdir()
            for name, stream in recording.streams.items():
                write_stream(built, name, stream)
            write_group(built, _run_attributes(attributes, recording))
            if not self._exists():
                _replace_group(self.path, {"format_version": FORMAT_VERSION}, staging)
            _drop_consolidated_index(self.path, staging)
            move_in(built, self.path / run_id)

    def add_stream(self, run_id: str, name: str, stream: Stream) -> None:
        """Add a stream to a run. If the run has one of that name, it is left as it is."""
        self.attributes(run_id)  # refuses an unknown or damaged run
        folder = self.path / run_id
        if name in child_names(folder):
            return
        with self._writing() as staging:
            write_stream(staging, name, stream)
            _drop_consolidated_index(self.path, staging)
            _drop_consolidated_index(folder, staging)
            move_in(staging / name, folder / name)

    def read(self, run_id: str, streams: Collection[str] | None = None) -> Run:
        """Load a run, with all its streams or with those of `streams` that it has."""
        attributes = self.attributes(run_id)
        with self._reading(run_id) as folder:
            names = [name for name in child_names(folder) if streams is None or name in streams]
            loaded = {name: read_stream(folder / name) for name in names}
            return Run(run_id, attributes, Recording(loaded, tuple(attributes.get("notes", ()))))

    def attributes(self, run_id: str) -> Mapping[str, Any]:
        with self._reading(run_id) as folder:
            return _read_run_attributes(folder)

    def runs(self) -> list[dict[str, Any]]:
        """Each run's attributes and "id", oldest first. One that cannot be read has the status "damaged"."""
        listed = []
        for run_id in self._ids():
            try:
                attributes = _read_run_attributes(self.path / run_id)
            except DAMAGE as error:
                attributes = {**dict.fromkeys(REQUIRED_ATTRIBUTES), "status": "damaged", "error": str(error)}
            listed.append({**attributes, "id": run_id})
        return sorted(listed, key=lambda run: str(run.get("created", "")))

    def resolve(self, id_or_prefix: str) -> str:
        """The id of the one run that has this id, or whose id starts with it."""
        if id_or_prefix in self:
            return id_or_prefix
        matches = [run_id for run_id in self._ids() if id_or_prefix and run_id.startswith(id_or_prefix)]
        if not matches:
            raise self._unknown_run(id_or_prefix)
        if len(matches) > 1:
            shown = ", ".join(matches[:IDS_IN_A_MESSAGE]) + (", …" if matches[IDS_IN_A_MESSAGE:] else "")
            raise InputError(
                f"{self.path}: {len(matches)} runs start with '{id_or_prefix}': {shown}. Give more of the id."
            )
        return matches[0]

    def with_same_hash(self, run_id: str) -> str | None:
        """A stored run that was made from the same things as this id, under any label."""
        ending = run_id[run_id.rindex("-") :]
        return next((stored for stored in self._ids() if stored.endswith(ending)), None)

    def _ids(self) -> list[str]:
        return child_names(self.path) if self._exists() else []

    def _exists(self) -> bool:
        """Whether the store has been created. Anything else at its path is refused."""
        not_a_store = f"{self.path}: not a mirrorrig store. Give --store a store, or a new or empty folder."
        try:
            if not self.path.exists() or not _has_content(self.path):
                return False
            version = read_metadata(self.path)["attributes"].get("format_version")
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(not_a_store) from None
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}. Check the path and its permissions.") from None
        except ValueError:
            raise InputError(f"{self.path / METADATA}: damaged. Copy that file from another store.") from None
        if not isinstance(version, int):
            raise InputError(not_a_store)
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path}: written in store format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade mirrorrig, or use another store."
            )
        return True

    def _unknown_run(self, run_id: str) -> InputError:
        ids = self._ids()
        if not ids:
            return InputError(
                f"{self.path}: no run '{run_id}', nor any other. Import a log, or check --store."
            )
        nearest = ", ".join(difflib.get_close_matches(run_id, ids, n=3, cutoff=0.0))
        return InputError(f"{self.path}: no run '{run_id}'. Nearest: {nearest}. `mirrorrig runs` lists all.")

    @contextmanager
    def _reading(self, run_id: str) -> Iterator[Path]:
        if run_id not in self:
            raise self._unknown_run(run_id)
        folder = self.path / run_id
        try:
            yield folder
        except DAMAGE as error:
            raise InputError(
                f"{folder}: this run is damaged ({error}). Restore its folder from a copy, or delete the "
                "folder and make the run again."
            ) from None

    @contextmanager
    def _writing(self) -> Iterator[Path]:
        new_folders = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        try:
            with staging_folder(self.path) as staging:
                yield staging
        except OSError as error:
            raise InputError(
                f"{self.path}: cannot write there: {error.strerror}. Put that right, or use another --store."
            ) from None
        finally:
            with suppress(OSError):  # they are empty only if the first write failed
                for folder in new_folders:
                    folder.rmdir()


def _has_content(folder: Path) -> bool:
    if (folder / METADATA).exists():
        return True
    return any(not entry.name.startswith(STAGING_PREFIX) for entry in folder.iterdir())


def _run_attributes(given: Mapping[str, Any], recording: Recording) -> dict[str, Any]:
    from importlib.metadata import version  # 15 ms, which reading does not need

    attributes = {
        "software_version": version("mirrorrig"),
        "created": datetime.now(UTC).isoformat(timespec="microseconds"),
        "duration_s": recording.duration_s,
        **given,
        "notes": recording.notes,
    }
    attributes["status"] = attributes.pop("status", "complete")
    return attributes


def _read_run_attributes(folder: Path) -> dict[str, Any]:
    attributes = read_metadata(folder)["attributes"]
    if missing := [name for name in (*REQUIRED_ATTRIBUTES, "status") if name not in attributes]:
        raise ValueError(f"its attributes lack {', '.join(missing)}")
    return attributes


def _drop_consolidated_index(group: Path, staging: Path) -> None:
    """Readers trust a consolidated index over the folders, and so would miss what is added after it."""
    metadata = read_metadata(group)
    if metadata.get("consolidated_metadata") is not None:
        _replace_group(group, metadata["attributes"], staging)


def _replace_group(group: Path, attributes: Mapping[str, Any], staging: Path) -> None:
    write_group(staging, attributes)
    (staging / METADATA).replace(group / METADATA)
