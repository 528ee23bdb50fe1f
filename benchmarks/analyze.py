"""How long `analyze` takes on one core, once compiled: `python benchmarks/analyze.py [LOG...]`.

Each log goes into a new store, through the command and through the library.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

from measuring import COMMAND, measure

from mirrorrig.ground import api


def by_command(source: str, store: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    words = [COMMAND, "analyze", source, "--vehicle", "crazyflie21-brushless", "--store", store, "--json"]
    return measure(words, Path.cwd())[:2]


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    api.analyze(api.simulate(store=folder / "warm-up")["run"], store=folder / "warm-up")
    print("| flight | lasts, s | command, s | share | library, s | share | peak MB |")
    for index, log in enumerate(sys.argv[1:]):
        command_s, peak_mb = min(by_command(log, folder / f"command-{index}-{repeat}") for repeat in range(3))
        started = time.perf_counter()
        api.analyze(log, vehicle="crazyflie21-brushless", store=folder / f"library-{index}")
        library_s = time.perf_counter() - started
        lasts_s = api.runs(store=folder / f"library-{index}")[0]["duration_s"]
        timings = " | ".join(f"{each:.1f} | {each / lasts_s:.2f}" for each in (command_s, library_s))
        print(f"| {Path(log).name} | {lasts_s:.0f} | {timings} | {peak_mb:.0f} |", flush=True)
