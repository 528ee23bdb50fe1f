"""How often each calibration's 90% intervals hold the truth, on synthetic benches with and without faults.

python benchmarks/bench_coverage.py [--benches 500] [--seed 1] [--parts thrust lag ...]
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np

import synthetic_benches as benches
from mirrorrig.models.core.errors import InputError


def measure(bench: partial, count: int, seed: int) -> str:
    hits, warned, refused = defaultdict(list), 0, 0
    for index in range(count):
        try:
            result, truth = bench(np.random.default_rng([seed, index]))
        except InputError:
            refused += 1
            continue
        warned += bool(result.warnings)
        for key, is_covered in benches.covered(result, truth).items():
            hits[key if isinstance(key, str) else key[0]].append(is_covered)
    lines = [f"    {key:28} {np.mean(each):.3f}" for key, each in hits.items()]
    return "\n".join([f"{warned} of {count} warned, {refused} refused", *lines])


with tempfile.TemporaryDirectory() as folder:
    parts = {
        "thrust": benches.thrust_bench,
        "one-way": partial(benches.thrust_bench, one_way=True),  # sweeps that end at the top
        "lag": benches.lag_bench,
        "swing": partial(benches.swing_bench, path=Path(folder) / "swing.csv"),
        "stopwatch": benches.stopwatch_bench,
        "geometry": benches.geometry_bench,
        "imu": benches.imu_bench,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benches", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    asked = parser.parse_args()
    for name in asked.parts:
        for label, faults in (("white noise", ()), ("all faults", benches.ALL_FAULTS)):
            told = measure(partial(parts[name], faults=faults), asked.benches, asked.seed)
            print(f"{name}, {label}: {told}", flush=True)
