"""The store: a Zarr v3 folder with a group for each run."""

import difflib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...models.core.errors import InputError
from ...models.core.signals import Recording, Stream
from .disk import sync, sync_tree
from .layout import RECORDING, settle
from .nodes import DAMAGE, METADATA, child_names, is_node_name, read_metadata, write_group
from .rows import ROWS
from .staging import STAGING_PREFIX, drop_consolidated_index, move_in, replace_group, staging_folder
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

    def check(self) -> None:
        """Refuse a folder that is no store, or a store of a newer format. One not yet made passes."""
        self._exists()

    def write(self, run_id: str, attributes: Mapping[str, Any], recording: Recording) -> None:
        """Add a run, and sync it to disk. If the id exists, that run is left as it is."""
        attributes = run_attributes(run_id, attributes, recording)
        if run_id in self:
            return
        with self.adding(run_id) as built:
            for name, stream in recording.streams.items():
                write_stream(built, name, stream)
            write_group(built, attributes)

    @contextmanager
    def adding(self, run_id: str) -> Iterator[Path]:
        """A folder to build a run in. It is then synced and moved into place, unless that id is taken."""
        with self.writing() as staging:
            built = staging / run_id
            built.mkdir()
            yield built
            sync_tree(built)
            if not self._exists():
                replace_group(self.path, {"format_version": FORMAT_VERSION}, staging)
                for parent in self.path.resolve().parents:  # any of them may be new
                    with suppress(PermissionError):
                        sync(parent)
            drop_consolidated_index(self.path, staging)
            move_in(built, self.path / run_id)
            sync(self.path)

    def add_stream(self, run_id: str, name: str, stream: Stream) -> None:
        """Add a stream to a run. If the run has one of that name, it is left as it is."""
        self.attributes(run_id)  # refuses an unknown or damaged run
        folder = self.path / run_id
        if (folder / ROWS).exists():
            raise InputError(
                f"{folder}: still recording, or not laid out. Wait until it ends, or free some space."
            )
        if name in child_names(folder):
            return
        with self.writing() as staging:
            write_stream(staging, name, stream)
            sync_tree(staging / name)
            drop_consolidated_index(self.path, staging)
            drop_consolidated_index(folder, staging)
            move_in(staging / name, folder / name)
            sync(folder)

    def read(self, run_id: str, streams: Collection[str] | None = None) -> Run:
        """Load a run, with all its streams or with those of `streams` that it has.

        One that is still recording is given as far as it has been written.
        """
        with self._reading(run_id) as folder:
            attributes, unstored = _read_run(folder, with_samples=True)
            names = unstored.streams if unstored else [name for name in child_names(folder) if name != ROWS]
            loaded = {
                name: unstored.streams[name] if unstored else read_stream(folder / name)
                for name in names
                if streams is None or name in streams
            }
            return Run(run_id, attributes, Recording(loaded, tuple(attributes.get("notes", ()))))

    def attributes(self, run_id: str) -> Mapping[str, Any]:
        with self._reading(run_id) as folder:
            return _read_run(folder)[0]

    def runs(self) -> list[dict[str, Any]]:
        """Each run's attributes and "id", oldest first. One that cannot be read has the status "damaged"."""
        return oldest_first(self.each_run())

    def each_run(self) -> Iterator[dict[str, Any]]:
        """As `runs`, but in no order, and without holding them all in memory."""
        for run_id in self._ids():
            try:
                attributes = _read_run(self.path / run_id)[0]
            except DAMAGE as error:
                attributes = {**dict.fromkeys(REQUIRED_ATTRIBUTES), "status": "damaged", "error": str(error)}
            yield {**attributes, "id": run_id}

    def resolve(self, id_or_prefix: str) -> str:
        """The id of the one run that has this id, or whose id starts with it."""
        candidates = [id_or_prefix] if id_or_prefix in self else self._ids()
        matches = [run_id for run_id in candidates if id_or_prefix and run_id.startswith(id_or_prefix)]
        if not matches:
            raise self._unknown_run(id_or_prefix)
        if len(matches) > 1:
            shown = ", ".join(matches[:IDS_IN_A_MESSAGE]) + (", …" if matches[IDS_IN_A_MESSAGE:] else "")
            raise InputError(
                f"{self.path}: {len(matches)} runs start with '{id_or_prefix}': {shown}. Give more of the id."
            )
        with suppress(*DAMAGE):
            _read_run(self.path / matches[0])  # lays it out, if its recorder has gone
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
    def writing(self) -> Iterator[Path]:
        """A private folder inside the store. An `OSError` meanwhile becomes an `InputError`."""
        self.check()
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


def oldest_first(runs: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(runs, key=lambda run: str(run.get("created") or ""))


def _has_content(folder: Path) -> bool:
    if (folder / METADATA).exists():
        return True
    return any(not entry.name.startswith(STAGING_PREFIX) for entry in folder.iterdir())


def run_attributes(run_id: str, given: Mapping[str, Any], recording: Recording) -> dict[str, Any]:
    from importlib.metadata import version  # 15 ms, which reading does not need

    if not is_node_name(run_id):
        raise ValueError(f"{run_id!r} cannot be a run's id; make one with run_id()")
    if missing := [name for name in REQUIRED_ATTRIBUTES if name not in given]:
        raise ValueError(f"{run_id}: attributes lack {', '.join(missing)}")
    attributes = {
        "software_version": version("mirrorrig"),
        "created": datetime.now(UTC).isoformat(timespec="microseconds"),
        "duration_s": recording.duration_s,
        **given,
        "notes": recording.notes,
    }
    attributes["status"] = attributes.pop("status", "complete")
    return attributes


def _read_run(folder: Path, *, with_samples: bool = False) -> tuple[dict[str, Any], Recording | None]:
    """A run's attributes, and its samples if they had to be taken from a recorder's rows."""
    attributes = read_metadata(folder)["attributes"]
    if missing := [name for name in (*REQUIRED_ATTRIBUTES, "status") if name not in attributes]:
        raise ValueError(f"its attributes lack {', '.join(missing)}")
    if attributes["status"] == RECORDING:
        return settle(folder, with_samples=with_samples)
    return attributes, None
