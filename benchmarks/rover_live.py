"""A rover's live figures, on its emulators.

python benchmarks/rover_live.py stop [KIND…]    how soon the wheels stand after each way of ending a drive
python benchmarks/rover_live.py track [KIND…]   each observer's cross-track error, and the loop's CPU time
"""

import contextlib
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from drive_bench import DriveBench
from mirrorrig.ground.api.stored.tracking import tracking_error
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.rig.trials.trial import load_trial
from rover_processes import end_a_drive

KINDS = ("rover", "ardurover")
TRIES = 5
WAYS = (
    *["kill -9 of the control process", "the control process freezes", "both freeze", "kill -9 of the guard"],
    *["Ctrl-C", "hang-up", "the command freezes"],
)
# The file is wrong about these wheels by about 2%, as one is before `calibrate odometry`.
UNCALIBRATED = {"wheel_radius_m": (0.049, 0.0505), "track_width_m": 0.255, "gyro_bias_rad_s": 0.02}


def stop(kind: str) -> None:
    for way in WAYS:
        endings = []
        for _ in range(TRIES):
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                endings.append(end_a_drive(kind, way, folder, random.uniform(0.7, 2.0)))
        times_s = [each.stopped_after_s for each in endings]
        print(
            f"{kind:10} {way:32} median {np.median(times_s):.3f} s, worst {max(times_s):.3f} s; "
            f"{sum(each.turned_again for each in endings)} of {TRIES} turned again",
            flush=True,
        )


def track(kind: str) -> None:
    for trial, _ in load_trial("observers-campaign").flights():
        truth, ticks_s = load_rover("rover").model_copy(update=UNCALIBRATED), []
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.closing(DriveBench(kind, Path(folder) / "runs.zarr", truth)) as bench,
        ):
            bench.start(trial.model_dump(mode="json", exclude_none=True))
            while bench.state != "done":
                from_s = time.process_time()
                bench.session.tick()
                ticks_s.append(time.process_time() - from_s)
                bench.tick(alive=False)
            error_m = tracking_error(bench.store.read(bench.run_id))["position_rmse_m"]
            median_ms, high_ms = 1e3 * np.percentile(ticks_s, [50, 99])
            print(
                f"{kind:10} {trial.driving.observer:8} {bench.ground.last('finished')['status']:9} "
                f"{error_m:.3f} m; a tick takes {median_ms:.2f} ms, and {high_ms:.2f} at the 99th percentile",
                flush=True,
            )


if __name__ == "__main__":
    for each in sys.argv[2:] or KINDS:
        {"stop": stop, "track": track}[sys.argv[1]](each)
