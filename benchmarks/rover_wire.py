"""What bad input does to a rover link's odometry, on its emulator: python benchmarks/rover_wire.py [SEEDS]"""

import math
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from link_bench import LinkBench
from mirrorrig.rig.links.link import DriveSetpoint

TICKS, RADIUS_M = 3000, 0.05
FAULTS = ("note: text='clean'", "line_noise: fraction=0.05", "line_noise: fraction=0.2", "reset_board")


def drive(kind: str, fault: str, seed: int) -> tuple[list[float], Counter[str]]:
    """A slalom at 0.5 m/s. A jump is how far one sample's step of a rim is from the true step."""
    with LinkBench(kind, seed=seed) as rig:
        rig.armed().samples.clear()
        truth, spent_s = [], 0.0
        for tick in range(TICKS):
            if tick == 100 + 37 * seed:
                rig.befall(fault)
            truth.append((rig.clock.now_s(), *rig.chassis.wheel_angles_rad))
            from_s = time.process_time()
            rig.samples += rig.link.poll()
            rig.link.send(DriveSetpoint(0.5, math.sin(tick / 150)))
            spent_s += time.process_time() - from_s
            rig.clock.sleep(0.01)
        told, (true_s, *true_rad) = rig.odometry, np.array(truth).T
        errors_rad = told[:, 3:5] - np.column_stack(
            [np.interp(told[:, 0], true_s, each) for each in true_rad]
        )
        rig.stop()
        jump_m = np.abs(np.diff(errors_rad, axis=0)).max() * RADIUS_M
        figures = [jump_m * 1e3, rig.wheel_error_m * 1e3, np.diff(told[:, 0]).max(), spent_s / TICKS * 1e6]
        return figures, rig.status.bad_input


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 10)
    print("worst of the seeds: jump mm, error at the end mm, gap s; mean CPU µs a tick; all that was counted")
    for kind in ("rover", "ardurover"):
        for fault in FAULTS:
            figures, counted = zip(*(drive(kind, fault, seed) for seed in seeds), strict=True)
            worst = "{:6.1f} {:6.1f} {:5.2f}".format(*np.max(figures, axis=0))
            cpu_us, total = np.mean(figures, axis=0)[3], dict(sum(counted, Counter()))
            print(f"{kind:10} {fault:26} {worst} {cpu_us:5.0f} {total}")
