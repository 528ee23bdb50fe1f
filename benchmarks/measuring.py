"""Wall time and peak memory of a child process. Its peak starts from its parent's, so import little."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

COMMAND = Path(sys.executable).with_name("mirrorrig")


class Measured(NamedTuple):
    seconds: float
    peak_mb: float  # of the largest one process
    printed: str


def measure(
    words: Sequence[str | Path], folder: Path, environment: Mapping[str, str] | None = None
) -> Measured:
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as complaints:
        started_s = time.perf_counter()
        variables = os.environ | {"MIRRORRIG_STORE": "runs.zarr"} | dict(environment or {})
        process = subprocess.Popen(words, cwd=folder, env=variables, stdout=printed, stderr=complaints)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started_s
        printed.seek(0)
        complaints.seek(0)
        if status:
            raise SystemExit(f"{' '.join(map(str, words))} failed:\n{complaints.read()[-2000:]}")
        return Measured(seconds, usage.ru_maxrss / 1024, printed.read())
