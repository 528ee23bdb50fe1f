"""Tasks on a `dask.distributed` cluster."""

import logging
import queue
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...models.core.errors import InputError
from .kept import code_fingerprint
from .tasks import DIED

CONNECT_WITHIN_S = 10
WAIT_FOR_WORKERS_S = 30
RESUME = "Finished work is kept: run the same command again to go on."


class Cluster:
    """Its workers run this very release, and see each of `paths` where this machine does."""

    def __init__(self, address: str, paths: Sequence[Path]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--cluster needs Dask: pip install 'mirrorrig[cluster]'.") from None
        self._address = address
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # we say what went wrong, once
        try:
            self._client: Any = Client(address, timeout=CONNECT_WITHIN_S, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(
                f"--cluster {address}: no Dask scheduler answers there. Give the address that "
                "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from None
        try:
            self._check_workers([str(path) for path in paths])
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._client.close()

    def run(self, tasks: Mapping[int, Callable[[], Any]]) -> Iterator[tuple[int, Any]]:
        """Each task's number and result, as it ends. The scheduler gives a dead worker's tasks to another."""
        from distributed import KilledWorker

        running = {self._client.submit(task, pure=False): number for number, task in tasks.items()}
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in running:
            future.add_done_callback(ended.put)
        while running:
            try:
                future = ended.get(timeout=2)
            except queue.Empty:
                self._wait_for_a_worker()
                continue
            if future.status == "cancelled":
                raise self._lost()
            died = isinstance(future.exception(), KilledWorker)
            yield running.pop(future), DIED if died else future.result()

    def _lost(self) -> InputError:
        return InputError(f"--cluster {self._address}: the scheduler has gone. {RESUME}")

    def _wait_for_a_worker(self) -> None:
        until_s = time.monotonic() + WAIT_FOR_WORKERS_S
        while self._client.status == "running" and time.monotonic() < until_s:
            if self._client.nthreads():
                return
            time.sleep(0.2)
        if self._client.status != "running":
            raise self._lost()
        raise InputError(
            f"--cluster {self._address}: it has no worker. Start one with `dask worker`. {RESUME}"
        )

    def _check_workers(self, paths: list[str]) -> None:
        def look() -> tuple[str | None, list[str]]:  # local, so that it is sent whole to any worker
            import importlib
            import pathlib

            try:
                theirs = importlib.import_module("mirrorrig.ground.jobs.kept").code_fingerprint()
            except ImportError:
                theirs = None
            return theirs, [path for path in paths if not pathlib.Path(path).exists()]

        self._wait_for_a_worker()
        for worker, (theirs, unseen) in self._client.run(look).items():
            if theirs != code_fingerprint():
                raise InputError(
                    f"--cluster {self._address}: the worker at {worker} lacks this release of mirrorrig. "
                    "Install the same one there, and restart the worker."
                )
            if unseen:
                raise InputError(
                    f"--cluster {self._address}: the worker at {worker} cannot see {unseen[0]}. Keep logs, "
                    "models and the store on a file system that every worker mounts at the same path."
                )
