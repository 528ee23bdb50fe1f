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

    def start(self, briefing: Briefing) -> State:
        with _set_apart():
            self._instance = self._class() if self._instance is None else self._instance
            return _checked(self._instance.start(copy.deepcopy(briefing)), len(briefing))

    def step(self, state: State, reading: Reading, briefing: Briefing) -> tuple[FloatArray, State]:
        reading = Reading(reading.odometry.copy(), reading.sightings.copy(), reading.step_s)
        with _set_apart():
            result = self._instance.step(state, reading, briefing.take(slice(None)))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ContractError(f"returned a {type(result).__name__} from step, not (poses, state)")
        checked = _checked(result[1], len(briefing))
        if checked.keys() != state.keys() or any(checked[key].ndim != np.ndim(state[key]) for key in state):
            raise ContractError("returned a state with other keys or shapes than start gave")
        return result[0], checked


def _checked(state: Any, rovers: int) -> State:
    if not isinstance(state, Mapping):
        raise ContractError(f"gave a {type(state).__name__} as its state, not a dict of arrays")
    arrays = {key: np.asarray(values) for key, values in state.items()}
    for key, values in arrays.items():
        if values.shape[:1] != (rovers,):
            raise ContractError(
                f"keeps '{key}' with shape {values.shape}, not a row for each of {rovers} rovers"
            )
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
