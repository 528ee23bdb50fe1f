"""An observer in a live drive. It runs on a thread of its own, so that it cannot hang the control loop."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from ....models.core.arrays import FloatArray
from ....models.core.errors import InputError
from ....models.rover.catalogue import load_observer
from ....models.rover.observer import STEP_S, Briefing, Observing, Reading

LOADING_S = 75.0  # the first time, kernels compile. The ground station waits for a little longer.
STARTING_S = 1.0
SLICE_S = 0.01

ResultT = TypeVar("ResultT")


def _within(seconds: float, work: Callable[[], ResultT]) -> ResultT:
    """Raises `TimeoutError` if it is late. A pause of the whole process is not held against it."""
    result: Future[ResultT] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)  # one that never returns must not keep us from leaving
    thread.start()
    for _ in range(round(seconds / SLICE_S)):
        thread.join(SLICE_S)
    return result.result(0)


class Navigator:
    """`fault` names the observer and what it did wrong. From then on it is not called."""

    def __init__(self, name: str, models: Path | None, rehearsal: Briefing) -> None:
        """Load it, and try a step, so that nothing is left to compile once the wheels turn."""

        def load() -> Observing:
            observing = Observing(load_observer(name, models=models), rehearsal)
            observing.warm_up()
            return observing

        try:
            self._observing = _within(LOADING_S, load)
        except TimeoutError:
            raise InputError(
                f"the observer {name} did not load and take a step in {LOADING_S:.0f} s. "
                "Try it in `study rover`."
            ) from None
        self.name, self._late = self._observing.observer.name, ""

    @property
    def fault(self) -> str:
        return self._late or self._observing.fault or ""

    def start(self, briefing: Briefing) -> None:
        observer = self._observing.observer
        self._observing = self._in_time(STARTING_S, lambda: Observing(observer, briefing)) or self._observing

    def step(self, reading: Reading) -> FloatArray | None:
        """The pose, unless there is a fault."""
        poses = None if self.fault else self._in_time(STEP_S, lambda: self._observing.step(reading))
        return None if poses is None or self.fault else poses[0]

    def _in_time(self, seconds: float, work: Callable[[], ResultT]) -> ResultT | None:
        try:
            return _within(seconds, work)
        except TimeoutError:
            self._late = f"{self.name} stalled for more than {seconds:g} s"
            return None
