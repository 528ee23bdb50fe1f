"""The motor lag of real Crazyflies, from commands and IMU alone: `python benchmarks/motor_lag.py USD_LOG...`.

Where a log has rotor speeds, they are deleted before decoding, and give the answer key.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import optimize, signal

from mirrorrig.ground import api
from mirrorrig.logs.importers import read_log
from mirrorrig.logs.store import Store
from mirrorrig.models.core.signals import Recording, Stream, standard_stream

STEP_S = 0.002


def lag_from_speeds_s(motors: Stream) -> float:
    """The median over rotors of a first-order fit from command to speed, with a delay beside it."""
    time_s = np.arange(motors.time_s[0], motors.time_s[-1], STEP_S)

    def misfit(lag_and_delay_ms: np.ndarray, rotor: int) -> np.ndarray:
        known = np.isfinite(motors["speed"][:, rotor])
        speed = np.interp(time_s, motors.time_s[known], motors["speed"][known, rotor])
        command = np.interp(time_s - lag_and_delay_ms[1] / 1000, motors.time_s, motors["command"][:, rotor])
        keep = np.exp(-1000 * STEP_S / lag_and_delay_ms[0])
        lagged = signal.lfilter([1 - keep], [1, -keep], command - command[:50].mean())
        design = np.column_stack([lagged, np.ones_like(time_s), time_s])[200:]
        return design @ np.linalg.lstsq(design, speed[200:])[0] - speed[200:]

    rotors = np.flatnonzero(np.isfinite(motors["speed"]).mean(axis=0) > 0.9)
    fits = [optimize.least_squares(misfit, [60, 3], bounds=([5, 0], [300, 30]), args=(k,)) for k in rotors]
    return float(np.median([each.x[0] for each in fits])) / 1000


print("| log | from speeds, ms | decoded, ms | high over low | refined, ms |")
for path in map(Path, sys.argv[1:]):
    streams = read_log(path).recording.streams
    motors = streams["motors"]
    key = f"{1000 * lag_from_speeds_s(motors):.0f}" if "speed" in motors else "none"
    shown = {
        "imu": streams["imu"],
        "motors": standard_stream("motors", motors.time_s, command=motors["command"]),
    }
    with tempfile.TemporaryDirectory() as store:
        attributes = {"kind": "imported", "parent": None, "platform": "quadrotor", "vehicle_id": None}
        Store(store).write("flight", attributes | {"emulated": False}, Recording(shown))
        lags = [
            api.decode("flight", refine=refine, store=store)["parameters"]["motor_time_constant"]
            for refine in (False, True)
        ]
    decoded, refined = (
        f"{1000 * lag['median']:.1f} ({1000 * lag['low']:.0f} to {1000 * lag['high']:.0f})" for lag in lags
    )
    print(
        f"| {path.name} | {key} | {decoded} | {lags[0]['high'] / lags[0]['low']:.2f} | {refined} |",
        flush=True,
    )
