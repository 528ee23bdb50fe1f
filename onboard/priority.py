"""Letting control loops come first."""

import contextlib
import os
from pathlib import Path


def give_way(niceness: int) -> None:
    """For a process in a session of its own. Linux shares time between sessions first, so that is told."""
    os.nice(niceness)
    with contextlib.suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(niceness))
