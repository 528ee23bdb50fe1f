"""How often `calibrate odometry`'s 90% intervals hold the truth, on synthetic drives.

python benchmarks/odometry.py [DRIVES]
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from mirrorrig.calibration.bench.findings import Findings
from mirrorrig.calibration.bench.odometry import measure_recording
from synthetic_drives import Truth, circling, spinning, straight, synthetic_drive, wandering

DRIVES = int(sys.argv[1]) if sys.argv[1:] else 100
CASES = {
    "wandering for 60 s": (60, wandering, Truth()),
    "wandering for 20 s": (20, wandering, Truth()),
    "20 ticks a turn, little slip": (60, wandering, Truth(ticks_per_turn=20, slip=0.003)),
    "marker off the axle and late": (60, wandering, Truth(marker=(0.08, -0.04, 0.4), mocap_late_s=0.123)),
    "straight": (30, straight, Truth()),
    "one circle": (30, circling, Truth()),
    "spinning": (30, spinning, Truth()),
}
NAMES = ("left radius", "right radius", "track width", "gyro bias")
KEYS = (("wheel_radius_m", 0), ("wheel_radius_m", 1), ("track_width_m", None), ("gyro_bias_rad_s", None))

for case, (duration_s, plan, truth) in CASES.items():
    told = {key: [] for key in KEYS}
    for seed in range(DRIVES):
        found = Findings()
        measure_recording(found, synthetic_drive(seed, duration_s, plan, truth), None)
        for each in found.values:
            told.get((each.key, each.index), []).append(each)
    print(case)
    for name, key, true in zip(
        NAMES, KEYS, (*truth.radii_m, truth.track_m, truth.gyro_bias_rad_s), strict=True
    ):
        if not (values := told[key]):
            print(f"  {name}: never told")
            continue
        held = np.mean([each.low <= true <= each.high for each in values])
        half = np.median([each.high - each.value for each in values])
        print(f"  {name}: told in {len(values)}, held in {held:.0%}, ±{half:.2g} ({half / true:.2%})")
