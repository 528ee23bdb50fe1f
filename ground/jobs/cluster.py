"""Tasks on a `dask.distributed` cluster."""

import contextlib
import logging
import queue
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from ...models.core.errors import InputError
from .kept import code_fingerprint
from .tasks import DIED

CONNECT_WITHIN_S = 10
WAIT_FOR_WORKERS_S = 30
RESUME = "Finished work is kept: run the same command again to go on."


class Cluster:
    """Its workers run this very release, see `paths` where this machine does, and share `written_in`."""

    def __init__(self, address: str, paths: Sequence[Path], written_in: Path | None = None) -> None:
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
        self._paths, self._checked = {str(path): path for path in paths}, set()
        with contextlib.ExitStack() as opened:
            opened.callback(self._client.close)
            if written_in:  # a folder of that name on a worker's own disk would take the results out of sight
                mark = opened.enter_context(tempfile.NamedTemporaryFile(dir=written_in, prefix=".mirrorrig-"))
                self._paths[mark.name] = written_in
            with self._while_it_answers():
                self._wait_for_a_worker()
                self._check_new_workers()
            self.close = opened.pop_all().close

    def run(self, tasks: Mapping[int, Callable[[], Any]]) -> Iterator[tuple[int, Any]]:
        """Each task's number and result, as it ends. The scheduler gives a dead worker's tasks to another."""
        from distributed import KilledWorker

        with self._while_it_answers():
            running = {self._client.submit(task, pure=False): number for number, task in tasks.items()}
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in running:
            future.add_done_callback(ended.put)
        while running:
            with self._while_it_answers():
                try:
                    future = ended.get(timeout=2)
                except queue.Empty:
                    self._wait_for_a_worker()
                    continue
                if future.status == "cancelled":
                    raise self._lost()
                self._check_new_workers()
                fault = future.exception()
                result = DIED if fault else future.result()
            if fault and not isinstance(fault, KilledWorker):
                raise fault
            yield running.pop(future), result

    @contextlib.contextmanager
    def _while_it_answers(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # a closed client raises all kinds
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise self._lost() from None
            raise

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

    def _check_new_workers(self) -> None:
        """One may join at any time, so this comes before each result is believed."""
        paths = list(self._paths)

        def look() -> tuple[str | None, list[str]]:  # local, so that it is sent whole to any worker
            import importlib
            import pathlib

            try:
                theirs = importlib.import_module("mirrorrig.ground.jobs.kept").code_fingerprint()
            except Exception:  # absent, or broken
                theirs = None
            return theirs, [path for path in paths if not pathlib.Path(path).exists()]

        if not (new := sorted(self._client.nthreads().keys() - self._checked)):
            return
        # One that dies meanwhile gives no answer, and no result.
        for worker, (theirs, unseen) in self._client.run(look, workers=new, on_error="ignore").items():
            self._checked.add(worker)
            if theirs != code_fingerprint():
                raise InputError(
                    f"--cluster {self._address}: the worker at {worker} lacks this release of mirrorrig. "
                    "Install the same one there, and restart the worker."
                )
            if unseen:
                raise InputError(
                    f"--cluster {self._address}: the worker at {worker} cannot see this machine's "
                    f"{self._paths[unseen[0]]}. Keep logs, models and the store on a file system that every "
                    "worker mounts at the same path."
                )
