"""Rehearse trials, fly them live on each emulator, and score the flights against what was stored.

python benchmarks/rehearsal.py [STORE]

Each emulator first flies the bundled lemniscate. It takes about ten minutes, as the flights are in real time.
"""

import sys
import tempfile
import time

import numpy as np

from mirrorrig.ground import api

SHORT = {"reference.duration_s": 10}
WIND = {"kind": "wind", "at_s": 2, "velocity_m_s": [2, 1, 0]}
WEAK = {"kind": "weak_rotor", "at_s": 7, "rotor": "rear left", "fraction": 0.2}
LATE = {"kind": "delay", "at_s": 2, "duration_s": 4, "delay_s": 0.04}
LOSSY = {"kind": "packet_loss", "at_s": 6.5, "fraction": 0.2}
STIFF = {"gains.lateral_frequency_rad_s": 2.8, "gains.tilt_time_constant_s": 0.14}
TRIALS = {
    "wind, weak rotor": ("lemniscate", SHORT | {"events": [WIND, WEAK]}),
    "fast, stiff gains": ("lemniscate", SHORT | STIFF | {"reference.speed_m_s": 1.8}),
    "steps": ("step", {}),
    "payload": ("payload", {"reference.duration_s": 12}),
    "position control": ("lemniscate", SHORT | {"control": "position"}),
    "delay, loss": ("lemniscate", SHORT | {"events": [LATE, LOSSY]}),
    "learned loop": ("lemniscate", SHORT | {"inner_loop": "learned"}),
}


def measure(store: str) -> None:
    for index, kind in enumerate(("crazyflie", "px4", "ardupilot")):
        link, scores = f"emulated:{kind}", []
        api.fly("lemniscate", link, yes=True, seed=1000 + index, store=store)
        for seed, (name, (trial, values)) in enumerate(TRIALS.items(), 100 * index + 100):
            if "inner_loop" in values and kind != "crazyflie":
                continue
            began_s = time.process_time()
            api.rehearse(trial, link=link, values=values, store=store)
            took_s = time.process_time() - began_s
            flown = api.fly(trial, link, yes=True, values=values, seed=seed, store=store)
            score = api.score_rehearsal(flown["run"], store=store)
            scores.append([*score["coverage_90"].values(), score["position_rmse_m"]["inside"]])
            rmse = "{real:.3f} m, predicted {low:.3f} to {high:.3f}".format(**score["position_rmse_m"])
            print(
                f"{kind}, {name}: {flown['status']}; {np.round(scores[-1][:2], 2)}; {rmse}; {took_s:.1f} "
                "CPU-s"
            )
        print(f"{kind}: lateral and vertical coverage, and RMSE inside: {np.mean(scores, axis=0).round(2)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(sys.argv[1] if sys.argv[1:] else f"{scratch}/runs.zarr")
