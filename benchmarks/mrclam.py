"""Observers and mirrors on real rover runs: python benchmarks/mrclam.py FOLDER, which holds MRCLAM datasets.

Each run's noise settings and fitted mirror come from the next run in the list.
"""

import sys
import tempfile
import time
from pathlib import Path

from mirrorrig.ground import api
from mirrorrig.logs.store import Store
from mirrorrig.models.ensemble.driving.observer_scores import Told, choose_noise, score_observer
from mirrorrig.models.ensemble.driving.recorded import RecordedDrive, recorded_drive
from mirrorrig.models.rover.catalogue import load_observer

REFERENCE_NOISE = (0.05, 0.2, 0.3, 0.02)


def replayed(name: str, drive: RecordedDrive, told: Told) -> float:
    return score_observer(load_observer(name), drive, told, (), ()).position_rmse_m


with tempfile.TemporaryDirectory() as folder:
    store = Path(folder, "runs.zarr")
    imported = api.import_log(sys.argv[1], store=store)["imported"]
    runs = [each["run"] for each in imported if "mocap" in each["streams"]]
    drives = [recorded_drive(Store(store).read(run).recording) for run in runs]
    for run, drive, other in zip(runs, drives, drives[1:] + drives[:1], strict=True):
        reference = Told.throughout(REFERENCE_NOISE, drive)
        print(run)
        print(
            f"  DR {replayed('DR', drive, reference):.3f} m, "
            f"reference EKF {replayed('EKF', drive, reference):.3f} m"
        )
        for name in ("EKF", "AEKF"):
            observer = load_observer(name)
            by_other = replayed(name, drive, Told.throughout(choose_noise(observer, other), drive))
            by_halves = replayed(name, drive, Told.by_the_other_half(observer, drive))
            print(f"  {name}: {by_other:.3f} m with the other run's settings, {by_halves:.3f} m by halves")
        started_s = time.process_time()
        scores = api.analyze(run, store=store)["scores"]
        print(f"  analyze took {time.process_time() - started_s:.1f} CPU-s")
        for ensemble, score in scores.items():
            errors, held = (list(score[key].values()) for key in ("error", "coverage_90"))
            print(
                f"  {ensemble}: " + ", ".join(f"{e:.4f} ({c:.0%})" for e, c in zip(errors, held, strict=True))
            )
