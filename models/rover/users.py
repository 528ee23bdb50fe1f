"""A user's own observer, written as a Python class."""

import contextlib
import copy
import sys
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from .observer import Briefing, ContractError, Reading, State, UnsuitedError
from .patience import Stalled, at_most
from .python_files import import_file

PATIENCE_S = 60.0  # for one call, which may compile. A live drive has far shorter limits of its own.
CHECKED_STEPS = (1, 8, 64)  # after which its attributes must be as at the start

# By file, time of saving and class. A study loads an observer for each task, and should wait only once.
_stalled: set[tuple[Path, int, str]] = set()


class UsersObserver:
    """Hands the class copies, so that it cannot spoil a drive for other observers, and checks its state."""

    def __init__(self, name: str, theirs: type, file: Path) -> None:
        self.name, self._class, self._file = name, theirs, file.resolve()
        self._version = self._file, file.stat().st_mtime_ns, name
        self._instance: Any = None
        self._numbers: list[str] = []
        self._at_start: State = {}  # its own numbers and arrays
        self._steps = 0

    @contextlib.contextmanager
    def _set_apart(self) -> Iterator[None]:
        """Standard output is for results, and a NaN is reported once, as a fault."""
        try:
            if self._version in _stalled:
                raise Stalled
            with contextlib.redirect_stdout(sys.stderr), np.errstate(all="ignore"), at_most(PATIENCE_S):
                yield
        except Stalled:
            _stalled.add(self._version)
            raise ContractError(f"stalled for more than {PATIENCE_S:g} s") from None
        except UnsuitedError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [each.lineno for each in frames if each.filename == str(self._file)]
            where = f" ({self._file.name}, line {lines[-1]})" if lines else ""
            raise ContractError(f"raised {type(error).__name__}: {error}{where}") from None

    def start(self, briefing: Briefing) -> State:
        is_new = self._instance is None
        with self._set_apart():
            self._instance = self._class() if is_new else self._instance
            state = self._instance.start(copy.deepcopy(briefing))
        attributes = getattr(self._instance, "__dict__", {})
        if is_new:  # a number that a step has added since is a note, such as the batch's size
            self._numbers = [key for key, value in attributes.items() if type(value) in (int, float)]
        kept = [key for key, value in attributes.items() if _is_numbers(value) or key in self._numbers]
        self._at_start = {key: np.array(attributes[key]) for key in kept}
        self._steps = 0
        return _checked(state, len(briefing))

    def step(self, state: State, reading: Reading, briefing: Briefing) -> tuple[FloatArray, State]:
        reading = Reading(reading.odometry.copy(), reading.sightings.copy(), reading.step_s)
        shapes = {key: values.shape for key, values in state.items()}
        with self._set_apart():
            result = self._instance.step(state, reading, briefing.take(slice(None)))
        # Memory outside the state would pass in replay, and silently spoil every rollout.
        self._steps += 1
        for key, before in self._at_start.items() if self._steps in CHECKED_STEPS else ():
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
    return UsersObserver(class_name, found[class_name], path)
