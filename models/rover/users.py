"""A user's own observer, written as a Python class."""

import contextlib
import copy
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from .observer import Briefing, ContractError, Reading, State
from .python_files import import_file


@contextlib.contextmanager
def _set_apart() -> Iterator[None]:
    """Standard output is for results, and a NaN is reported once, as a fault."""
    with contextlib.redirect_stdout(sys.stderr), np.errstate(all="ignore"):
        yield


class UsersObserver:
    """Hands the class copies, so that it cannot spoil a drive for other observers, and checks its state."""

    def __init__(self, name: str, theirs: type) -> None:
        self.name, self._class = name, theirs
        self._instance: Any = None
        self._at_start: State = {}  # its own arrays, until the first step has been checked

    def start(self, briefing: Briefing) -> State:
        with _set_apart():
            self._instance = self._class() if self._instance is None else self._instance
            state = _checked(self._instance.start(copy.deepcopy(briefing)), len(briefing))
        attributes = getattr(self._instance, "__dict__", {}).items()
        self._at_start = {key: value.copy() for key, value in attributes if _is_numbers(value)}
        return state

    def step(self, state: State, reading: Reading, briefing: Briefing) -> tuple[FloatArray, State]:
        reading = Reading(reading.odometry.copy(), reading.sightings.copy(), reading.step_s)
        shapes = {key: values.shape for key, values in state.items()}
        with _set_apart():
            result = self._instance.step(state, reading, briefing.take(slice(None)))
        # Memory outside the state would pass in replay, and silently spoil every rollout.
        at_start, self._at_start = self._at_start, {}
        for key, before in at_start.items():
            if not np.array_equal(getattr(self._instance, key), before, equal_nan=True):
                raise ContractError(f"changes self.{key} as it steps; that belongs in its state")
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ContractError(f"returned one {type(result).__name__} from step, not (poses, state)")
        checked = _checked(result[1], len(briefing))
        if {key: values.shape for key, values in checked.items()} != shapes:
            raise ContractError("returned a state with other keys or shapes than start gave")
        return result[0], checked


def _is_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufc"


def _checked(state: Any, rovers: int) -> State:
    if not isinstance(state, Mapping):
        raise ContractError(f"gave one {type(state).__name__} as its state, not a dict of arrays")
    arrays = {key: np.array(values) for key, values in state.items()}
    for key, values in arrays.items():
        if not _is_numbers(values) or values.shape[:1] != (rovers,):
            raise ContractError(f"keeps '{key}' otherwise than as numbers, with a row for each rover")
    return arrays


def load_class_observer(path: Path, class_name: str) -> UsersObserver:
    """With no name, the file's one class that has `start` and `step`."""
    module = import_file(path)
    found = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and hasattr(value, "start") and hasattr(value, "step")
    }
    own = [name for name, value in found.items() if value.__module__ == module.__name__]
    class_name = class_name or (own[0] if len(own) == 1 else "")
    if class_name not in found:
        fix = f"Add :{' or :'.join(own)} to its name." if own else "Write one as docs/observers.md shows."
        raise InputError(f"{path}: has no class {class_name or 'that stands out'} with start and step. {fix}")
    return UsersObserver(class_name, found[class_name])
