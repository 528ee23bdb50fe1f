import itertools
import os
import signal
import traceback
import warnings

import pytest


@pytest.fixture
def forked():
    """Start `work` in a fork of this process, which has everything imported, and give its pid."""

    def forked(work):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # about Zarr's idle threads
            pid = os.fork()
        if pid == 0:
            try:
                work()
                os._exit(0)
            finally:
                traceback.print_exc()
                os._exit(1)
        return pid

    return forked


@pytest.fixture
def survives():
    """Wait for a fork. False if it was killed; any other failure fails the test."""

    def survives(pid):
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status == 0

    return survives


@pytest.fixture
def die_at():
    """Make this process, a fork, kill -9 itself just before its n-th sync, or change to a folder."""

    def die_at(step):
        steps = itertools.count()

        def counted(call):
            def wrapper(*arguments, **keywords):
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return call(*arguments, **keywords)

            return wrapper

        for name in ("mkdir", "rename", "replace", "unlink", "rmdir", "fsync"):
            setattr(os, name, counted(getattr(os, name)))

    return die_at
