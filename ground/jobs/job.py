"""A job: tasks that may run anywhere and in any order, with the same results."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from .cluster import Cluster
from .kept import Kept
from .tasks import Failed, attempt

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

VEHICLES_A_CORE = 1024  # in one part of a batch here
VEHICLES_A_TASK = 128  # on a cluster; whole tiles, and about a second of flying


class Job:
    """Used as a context. Finished tasks are kept until it ends without an exception.

    `identity` is JSON that holds all that the results depend on, besides the code and each task's name.
    `paths` are those that a cluster's workers must see, and `written_in` a folder that they must share.
    """

    def __init__(
        self,
        identity: Any,
        cluster: str | None = None,
        paths: Sequence[Path] = (),
        written_in: Path | None = None,
    ) -> None:
        self._kept, self._batches = Kept(identity), itertools.count()
        self._cluster = Cluster(cluster, paths, written_in) if cluster else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if self._cluster:
            self._cluster.close()
        if raised is None:
            self._kept.discard()

    def map(
        self,
        work: Callable[[ItemT], ResultT],
        items: Mapping[str, ItemT],
        doing: str = "",
        progress: Progress = quietly,
        *,
        apart: bool = True,
        still_holds: Callable[[ResultT], bool] = lambda _: True,
    ) -> list[ResultT | Failed]:
        """`work` on each named item, in their order. An `InputError` fails that item alone.

        Without a cluster it runs in a process for each core or, unless `apart`, in this one.
        """
        names = list(items)
        results = {number: self._kept.read(name) for number, name in enumerate(names)}
        tasks = {
            number: functools.partial(attempt, work, items[name])
            for number, name in enumerate(names)
            if results[number] is None or not still_holds(results[number])
        }
        done = len(names) - len(tasks)
        progress(f"{doing}, from {done} already done" if done else doing, done / max(len(names), 1))
        with contextlib.closing(self._run(tasks, apart)) as ending:
            for number, result in ending:
                results[number], done = result, done + 1
                if not isinstance(result, Failed):
                    self._kept.write(names[number], result)
                progress(doing, done / len(names))
        return list(results.values())

    def share(self, work: Callable[[slice], ResultT], vehicles: int, /) -> list[ResultT]:
        """A `Share`. Here one part already fills the cores, with threads."""
        size, batch = VEHICLES_A_TASK if self._cluster else VEHICLES_A_CORE * _cores(), next(self._batches)
        parts = [slice(start, min(start + size, vehicles)) for start in range(0, vehicles, size)]
        results = self.map(work, {f"{batch} {part}": part for part in parts}, apart=False)
        if failed := [each for each in results if isinstance(each, Failed)]:
            raise InputError(failed[0].why)
        return [each for each in results if not isinstance(each, Failed)]

    def _run(self, tasks: Mapping[int, Callable[[], Any]], apart: bool) -> Generator[tuple[int, Any]]:
        if self._cluster:
            yield from self._cluster.run(tasks)
        elif apart and len(tasks) > 1 and _cores() > 1:
            from .processes import in_processes

            yield from in_processes(tasks, _cores())
        else:
            yield from ((number, task()) for number, task in tasks.items())


def _cores() -> int:
    from ...models.core.compiled import usable_cores  # loads numba, which importing a log does not need

    return usable_cores()
