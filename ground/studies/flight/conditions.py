"""Recorded runs, sorted so that only true repeats are pooled."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeVar

from ....models.core.arrays import FloatArray

KeyT = TypeVar("KeyT", bound=Hashable)

GAIN_ORDER = ("Naive", "Baseline", "Tuned")
SOURCES = {"real": "real flights", "emulated": "emulated flights", "simulated": "simulation"}


class Label(NamedTuple):
    """A name, and the settings behind it. Those that differ between runs of one name are added to it."""

    name: str
    details: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Track:
    """A row a moment, from the trial's start. What the run lacks is NaN."""

    time_s: FloatArray
    position_m: FloatArray  # from where the reference starts, if there is one
    reference_m: FloatArray
    heading_error_rad: FloatArray


@dataclass(frozen=True, eq=False)
class Recorded:
    id: str
    nature: Literal["real", "emulated", "simulated"]
    status: str
    rig: Label  # the vehicle and its inner loop
    path: Label  # the reference and the events
    gains: Label
    speed_m_s: float | None  # a lemniscate's
    track: Track | None
    tuner_trouble: str | None = None  # what kept an online tuner from acting

    @property
    def complete(self) -> bool:
        return self.status == "complete"


def grouped(runs: Iterable[Recorded], key: Callable[[Recorded], KeyT]) -> dict[KeyT, list[Recorded]]:
    groups: dict[KeyT, list[Recorded]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups


def by_rig(runs: Sequence[Recorded]) -> list[list[Recorded]]:
    """Runs that may be compared, in a table's order, with names that tell all their differences."""
    rigs = []
    for alike in grouped(runs, lambda run: run.nature).values():
        for rig in grouped(_told_apart(alike, "rig"), lambda run: run.rig.name).values():
            paths = grouped(_told_apart(rig, "path"), lambda run: run.path.name).values()
            rigs.append(sorted((run for path in paths for run in _told_apart(path, "gains")), key=_place))
    return rigs


def _told_apart(runs: Sequence[Recorded], field: str) -> list[Recorded]:
    renamed = []
    for name, namesakes in grouped(runs, lambda run: getattr(run, field).name).items():
        details = [getattr(run, field).details for run in namesakes]
        keys = dict.fromkeys(key for each in details for key in each)
        differing = [key for key in keys if any(each.get(key) != details[0].get(key) for each in details)]
        for run, own in zip(namesakes, details, strict=True):
            added = ", ".join(f"{key} {own[key]}" for key in differing if own.get(key) is not None)
            renamed.append(replace(run, **{field: Label(f"{name} ({added})" if added else name, own)}))
    return renamed


def _place(run: Recorded) -> tuple:
    gains = run.gains.name
    rank = next((index for index, name in enumerate(GAIN_ORDER) if gains.startswith(name)), len(GAIN_ORDER))
    return run.speed_m_s is None, run.speed_m_s, run.path.name, rank, gains
