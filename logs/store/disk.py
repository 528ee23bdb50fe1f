"""Syncing files to disk, and locking folders."""

import os
import threading
from pathlib import Path

from ...models.core.files import sync

SYNC_THREADS = 16  # syncs that wait together share one commit of the file system's journal


def sync_tree(folder: Path) -> None:
    from concurrent.futures import ThreadPoolExecutor  # 5 ms, which reading does not need

    with ThreadPoolExecutor(SYNC_THREADS) as pool:
        list(pool.map(sync, [*folder.rglob("*"), folder]))


class FolderLock:
    """An exclusive lock, which ends with this process and which no child inherits.

    It is on the folder itself, so it needs neither free space nor permission to write, follows a rename,
    and leaves no file for Zarr readers to warn about. Without `wait`, a held one raises `BlockingIOError`.
    """

    def __init__(self, folder: Path, *, wait: bool = True) -> None:
        import fcntl

        with _forking:
            self._descriptor = os.open(folder, os.O_RDONLY)
            _open_locks.add(self)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        with _forking:
            if self in _open_locks:
                _open_locks.remove(self)
                os.close(self._descriptor)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.release()


def _disown_locks() -> None:
    """A forked child shares its parent's locks, and would make a dead recorder look alive."""
    _forking.release()
    for lock in list(_open_locks):
        lock.release()


_open_locks: set[FolderLock] = set()
_forking = threading.Lock()
os.register_at_fork(before=_forking.acquire, after_in_parent=_forking.release, after_in_child=_disown_locks)
