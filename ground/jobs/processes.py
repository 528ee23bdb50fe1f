"""Tasks in worker processes on this machine."""

import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from ...models.core.errors import InputError
from .tasks import DIED, TRIES

LOOK_FOR_PARENT_S = 0.2
DEATHS_BEFORE_ANY_RESULT = 4  # a worker; then the tasks are not to blame


def in_processes(tasks: Mapping[int, Callable[[], Any]], cores: int) -> Iterator[tuple[int, Any]]:
    """Each task's number and result, as it ends.

    Each worker is a pool of its own, since one death breaks a whole pool and hides whose task caused it.
    """
    count = min(cores, len(tasks))
    idle = [_worker(cores // count) for _ in range(count)]
    busy: dict[Future, tuple[int, ProcessPoolExecutor]] = {}
    waiting, deaths, any_ended = deque(tasks), Counter(), False
    try:
        while waiting or busy:
            while waiting and idle:
                try:
                    future = idle[-1].submit(tasks[waiting[0]])
                except BrokenProcessPool:  # killed between two tasks
                    idle[-1] = _worker(cores // count)
                else:
                    busy[future] = waiting.popleft(), idle.pop()
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                number, worker = busy.pop(future)
                idle.append(worker)
                if not isinstance(future.exception(), BrokenProcessPool):
                    any_ended = True
                    yield number, future.result()
                    continue
                deaths[number] += 1
                if not any_ended and deaths.total() >= DEATHS_BEFORE_ANY_RESULT * count:
                    raise InputError("every worker process dies. MIRRORRIG_CORES=1 does without them.")
                if deaths[number] < TRIES:
                    waiting.append(number)
                else:
                    yield number, DIED
    finally:
        for worker in [*idle, *(worker for _, worker in busy.values())]:
            worker.shutdown(kill_workers=True)


def _worker(cores: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        1,
        initializer=_end_with,
        initargs=(os.getpid(),),
        env={"MIRRORRIG_CORES": str(cores), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )


def _end_with(parent: int) -> None:
    """Ctrl-C is the parent's to answer. If it is killed, as a cancelled call is, the task ends too."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(LOOK_FOR_PARENT_S)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
