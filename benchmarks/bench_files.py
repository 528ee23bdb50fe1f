"""Every real bench file's values beside the independent ones: `python benchmarks/bench_files.py FOLDER`."""

import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from real_benches import CASES

folder = Path(sys.argv[1]).absolute()
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)  # for the plots
    for case in CASES:
        case.run(folder)
        started_s = time.process_time()
        told = case.run(folder)
        took_s = time.process_time() - started_s
        print(f"{told['part']} {case.file}: {took_s:.2f} s of CPU, {len(told['warnings'])} warning(s)")
        for each in told["values"]:
            if reference := case.references.get(each["key"]):
                print(f"    {each['key']:26} {each['value']:.4g}  {each['value'] / reference - 1:+.1%}")
