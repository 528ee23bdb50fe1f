"""Tasks in worker processes on this machine."""

import signal
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from .tasks import DIED, TRIES

IDLE_WORKER_ENDS_S = 30  # so that none outlives a killed parent for long


def in_processes(tasks: Mapping[int, Callable[[], Any]], cores: int) -> Iterator[tuple[int, Any]]:
    """Each task's number and result, as it ends.

    Each worker is a pool of its own, since one death breaks a whole pool and hides whose task caused it.
    """
    count = min(cores, len(tasks))
    idle = [_worker(cores // count) for _ in range(count)]
    busy: dict[Future, tuple[int, ProcessPoolExecutor]] = {}
    waiting, deaths = deque(tasks), Counter()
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
                    yield number, future.result()
                    continue
                deaths[number] += 1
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
        timeout=IDLE_WORKER_ENDS_S,
        initializer=_leave_ctrl_c_to_the_parent,
        env={"MIRRORRIG_CORES": str(cores), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )


def _leave_ctrl_c_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
