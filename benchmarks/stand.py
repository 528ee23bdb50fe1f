"""Sweeps on the emulated stand: `python benchmarks/stand.py accuracy|stop`.

accuracy  the usual sweep of 60 vehicles from the standard population, over each link in turn, in lockstep
stop      from each way out to the emulator's motors being off, with real processes in real time
"""

import contextlib
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np

from mirrorrig.calibration.bench.stand_sweep import fit_sweep
from mirrorrig.models.core.seeds import generator
from mirrorrig.models.quadrotor.population import STANDARD, draw_vehicles
from mirrorrig.rig.emulators.kinds import KINDS
from mirrorrig.rig.trials.stand_points import stand_points
from stand_bench import StandBench
from stand_processes import WAYS_OUT, EndedEarlyError, end_a_sweep

VEHICLES, TRIES = 60, 3
KEYS = {
    "mass_kg": "mass",
    "arm_length_m": "arm_length",
    "thrust_coefficient": "thrust_coefficient",
    "top_speed_rad_s": "top_speed",
    "torque_per_thrust_m": "torque_per_thrust",
    "motor_time_constant_s": "motor_time_constant",
}


def accuracy() -> None:
    drawn = draw_vehicles(STANDARD, VEHICLES, generator(1, "stand"))
    errors, covered = defaultdict(list), defaultdict(list)
    for seed in range(VEHICLES):
        truth = {key: float(getattr(drawn, name)[seed]) for key, name in KEYS.items()}
        kind = list(KINDS)[seed % 3]
        with tempfile.TemporaryDirectory() as folder:
            # A brushed Crazyflie reports no speed.
            file = Path(folder) / ("brushed.toml" if seed % 6 == 0 else "brushless.toml")
            file.write_text("".join(f"{key} = {value!r}\n" for key, value in truth.items()))
            with contextlib.closing(StandBench(kind, Path(folder) / "runs", file, {}, seed)) as bench:
                bench.start()
                assert (ended := bench.finish())["status"] == "complete", (seed, ended)
                values = fit_sweep(stand_points(bench.store.read("sweep")), "").values
        truth["full_thrust_n"] = truth["thrust_coefficient"] * truth["top_speed_rad_s"] ** 2
        truth["torque_coefficient"] = truth["thrust_coefficient"] * truth["torque_per_thrust_m"]
        for each in (each for each in values if each.key in truth):
            errors[each.key].append(abs(each.value / truth[each.key] - 1))
            covered[each.key].append(each.low <= truth[each.key] <= each.high)
    for key, misses in errors.items():
        print(
            f"{key:22} {len(misses):3} sweeps: median {np.median(misses):.3%}, worst {max(misses):.3%}; "
            f"its 90% interval covers {np.mean(covered[key]):.2f}"
        )


def stop() -> None:
    for kind in sys.argv[2:] or KINDS:
        for way in (way for way in WAYS_OUT if kind == "crazyflie" or "guard" not in way):
            endings = []
            while len(endings) < TRIES:
                with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                    try:
                        endings.append(end_a_sweep(kind, way, folder, random.uniform(0, 0.3)))
                    except EndedEarlyError as error:  # on a busy machine, the emulator may stall
                        if "fell silent" not in str(error):
                            raise
                        print(f"{kind}: tried again, after: {error}")
            times_s = [each.stopped_after_s for each in endings]
            unsafe = sum(each.turned_again or bool(each.override) for each in endings)
            print(
                f"{kind:10} {way:32} median {np.median(times_s):.3f} s, worst {max(times_s):.3f} s; "
                f"{unsafe} of {TRIES} turned again or kept the override",
                flush=True,
            )


if __name__ == "__main__":
    {"accuracy": accuracy, "stop": stop}[sys.argv[1]]()
