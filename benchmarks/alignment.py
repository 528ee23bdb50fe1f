"""How well `import --into` aligns an onboard log, and whether it refuses another flight's.

    python benchmarks/alignment.py LOG ...

Each log's gyro is thinned to what a radio would give: a tenth lost, times up to 1 ms off, a bias, and a clock
with a random offset and a rate of 1 or 84/85. That record is aligned with its own log, and with every other.
"""

import argparse
from pathlib import Path

import numpy as np

from mirrorrig.logs.importers import read_log
from mirrorrig.logs.importers.alignment import align
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.signals import Recording, standard_stream


def by_radio(
    log: Recording, rate_hz: int, offset_s: float, rate: float, rng: np.random.Generator
) -> Recording:
    imu = log.streams["imu"]
    sent_s = np.arange(offset_s, imu.time_s[-1], rate / rate_hz)
    rows = np.unique(np.searchsorted(imu.time_s, sent_s[rng.random(len(sent_s)) > 0.1]))
    time_s = np.sort((imu.time_s[rows] - offset_s) / rate + rng.uniform(-1e-3, 1e-3, len(rows)))
    return Recording({"imu": standard_stream("imu", time_s, gyro=imu["gyro"][rows] + 0.01)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    logs = {path.name: read_log(path).recording for path in parser.parse_args().logs}
    rng = np.random.default_rng(7)
    for rate_hz in (100, 50, 25):
        errors_ms, wrong = [], []
        for name, log in logs.items():
            offset_s, rate = rng.uniform(0.1, 2), rng.choice([1, 84 / 85])
            run = by_radio(log, rate_hz, offset_s, rate, rng)
            for other_name, other in logs.items():
                try:
                    found = align(run, other)
                except InputError:
                    wrong += [f"{name} refused"] * (other is log)
                    continue
                if other is log:
                    ends_s = np.array([0, run.duration_s])
                    errors_ms.append(1e3 * np.abs(found.run_time_s(offset_s + rate * ends_s) - ends_s).max())
                else:
                    wrong.append(f"{other_name} taken for {name}")
        print(
            f"{rate_hz} Hz: {len(errors_ms)} of {len(logs)} aligned, off at the worse end by "
            f"{np.median(errors_ms):.1f} ms (median) and {max(errors_ms):.1f} ms (most). "
            f"Wrong: {wrong or 'none'}"
        )


if __name__ == "__main__":
    main()
