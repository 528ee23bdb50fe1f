"""A vehicle's queue of trials, kept on disk so that it outlasts a restart."""

import threading
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from pydantic import Field, ValidationError

from ....logs.store import Store, run_id
from ....models.core.errors import InputError
from ....models.core.files import write_whole
from ....models.core.toml_files import Table, describe_invalid
from ....rig.trials.trial import Trial
from ..arguments import Json
from .platforms import QUADROTOR, LivePlatform
from .words import Words

MOST_ENTRIES = 200


class Entry(Table):
    """A trial with its repeats and sweep, of which the first `done` flights are complete or skipped."""

    trial: Trial
    done: int = Field(default=0, ge=0)

    @cached_property
    def flights(self) -> list[tuple[Trial, Json]]:
        return self.trial.flights()

    @property
    def flights_left(self) -> int:
        return max(len(self.flights) - self.done, 0)


class Upcoming(NamedTuple):
    entry: Entry
    trial: Trial
    swept: Json
    words: Words

    def describe(self) -> str:
        count = len(self.entry.flights)
        parts = [self.trial.name] + [f"{self.words.run} {self.entry.done + 1} of {count}"] * (count > 1)
        return ", ".join(parts + [f"{key} = {value}" for key, value in self.swept.items()])


class _Saved(Table):
    format_version: int = Field(default=1, le=1)
    entries: tuple[Entry, ...] = ()


def campaign_file(store: Store, vehicle_name: str) -> Path:
    """Beside the store, since Zarr readers complain of other files inside it."""
    folder = store.path.resolve()
    return folder.with_name(f"{folder.name}.queues") / f"{run_id(vehicle_name, vehicle_name)}.json"


class Campaign:
    """Safe from any thread. Each change is on disk before it shows in `entries`, which start unfinished."""

    def __init__(self, path: Path, platform: LivePlatform = QUADROTOR) -> None:
        self._path, self.platform, self._lock = path, platform, threading.RLock()
        self.words = platform.words
        self._claim = FileLock(path.with_suffix(".lock"), blocking=False, thread_local=False)
        try:
            self._claim.acquire()
            saved = _Saved.model_validate_json(path.read_bytes()) if path.exists() else _Saved()
            self.entries = tuple(each for each in saved.entries if each.flights_left)
        except Timeout:
            raise InputError("another ground station has this vehicle. Disconnect it there first.") from None
        except OSError as error:
            self.close()
            raise InputError(f"{path}: {error.strerror}. The queue is kept there; put that right.") from None
        except (ValidationError, InputError) as error:
            self.close()
            cause = describe_invalid(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{path}: this saved queue cannot be read ({cause}). Delete it.") from None

    def close(self) -> None:
        self._claim.release()

    @property
    def upcoming(self) -> Upcoming | None:
        entry = next((each for each in self.entries if each.flights_left), None)
        return entry and Upcoming(entry, *entry.flights[entry.done], self.words)

    @property
    def flights_left(self) -> int:
        return sum(each.flights_left for each in self.entries)

    @property
    def left_s(self) -> float:
        return sum(map(self.left_in_s, self.entries))

    def left_in_s(self, entry: Entry) -> float:
        """Armed. The operator's own pauses are not counted."""
        return sum(self.platform.duration_s(flight) for flight, _ in entry.flights[entry.done :])

    def add(self, trial: Trial, before: Entry | None = None) -> None:
        with self._lock:
            entries = list(self.entries)
            if len(entries) >= MOST_ENTRIES:
                raise InputError(f"the queue holds {MOST_ENTRIES} trials. Clear the finished ones.")
            entries.insert(len(entries) if before is None else self._index(before), _checked(trial))
            self._keep(entries)

    def change(self, entry: Entry, trial: Trial) -> None:
        """It carries on from the same flight, so those before must keep their places in the sweep."""
        before, after = (
            [swept for _, swept in each.flights[: entry.done]] for each in (entry, _checked(trial))
        )
        if before != after:
            raise InputError(
                f"its first {entry.done} {self.words.run}s are {self.words.gone}, and would no longer fit. "
                "Queue it anew."
            )
        self._replace(entry, [Entry(trial=trial, done=entry.done)])

    def advance(self, entry: Entry) -> None:
        self._replace(entry, [Entry(trial=entry.trial, done=entry.done + 1)])

    def remove(self, entry: Entry) -> None:
        self._replace(entry, [])

    def move(self, entry: Entry, places: int) -> None:
        with self._lock:
            entries, index = list(self.entries), self._index(entry)
            entries.insert(max(index + places, 0), entries.pop(index))
            self._keep(entries)

    def clear_finished(self) -> None:
        with self._lock:
            self._keep([each for each in self.entries if each.flights_left])

    def _replace(self, entry: Entry, others: list[Entry]) -> None:
        with self._lock:
            index = self._index(entry)
            self._keep([*self.entries[:index], *others, *self.entries[index + 1 :]])

    def _index(self, entry: Entry) -> int:
        for index, each in enumerate(self.entries):
            if each is entry:  # two entries may be equal
                return index
        raise InputError("the queue has moved on meanwhile. Choose the trial again.")

    def _keep(self, entries: list[Entry]) -> None:
        write_whole(self._path, _Saved(entries=tuple(entries)).model_dump_json(exclude_none=True))
        self.entries = tuple(entries)


def _checked(trial: Trial) -> Entry:
    entry = Entry(trial=trial)
    entry.flights  # noqa: B018 - a bad sweep is refused before it is queued
    return entry
