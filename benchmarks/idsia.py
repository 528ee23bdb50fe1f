"""The IDSIA benchmark's protocol at 0.5 s: `python benchmarks/idsia.py [FOLDER [SEED]]`.

FOLDER holds the benchmark's `train` and `test` folders. A window starts at every sample of each test flight.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from mirrorrig.ground import api

QUANTITIES = ("position", "velocity", "attitude", "rate")
STEPS = 50

folder = Path(sys.argv[1] if sys.argv[1:] else "../shared/data/flights/idsia")
seed = int(sys.argv[2]) if sys.argv[2:] else 0
tests = sorted((folder / "test").glob("*.csv"))


def published_physics(path: Path) -> np.ndarray:
    """The benchmark's own physics model, from its description: thrust from speeds, and the body rate held."""
    table = pd.read_csv(path)
    logged = [
        table[names].to_numpy().copy()
        for names in (["x", "y", "z"], ["vx", "vy", "vz"], ["qx", "qy", "qz", "qw"], ["wx", "wy", "wz"])
    ]
    thrust = np.minimum(3.72e-8 * (table.filter(like="_rads").to_numpy() ** 2).sum(axis=1) / 0.045, 2 * 9.81)
    position, velocity, quaternion, rate = (values[:-STEPS] for values in logged)
    attitude, half_turn = Rotation.from_quat(quaternion), Rotation.from_rotvec(rate * 0.005)
    for step in range(STEPS):
        attitude = attitude * half_turn
        acceleration = attitude.apply([0, 0, 1]) * thrust[step : step - STEPS, None] - (0, 0, 9.81)
        position, velocity = (
            position + 0.01 * (velocity + 0.005 * acceleration),
            velocity + 0.01 * acceleration,
        )
        attitude = attitude * half_turn
    turn = (attitude.inv() * Rotation.from_quat(logged[2][STEPS:])).as_rotvec()
    misses = (position - logged[0][STEPS:], velocity - logged[1][STEPS:], turn, rate - logged[3][STEPS:])
    return np.array([np.linalg.norm(miss, axis=1).mean() for miss in misses])


def pooled(scores: list[dict], measure: str, power: int = 1) -> np.ndarray:
    values = np.array([[each[measure][name] for name in QUANTITIES] for each in scores])
    return np.average(values**power, axis=0, weights=[each["windows"] for each in scores]) ** (1 / power)


def row(label: str, values: np.ndarray, digits: int = 3) -> None:
    print(f"| {label} |", " | ".join(f"{value:.{digits}f}" for value in values), "|", flush=True)


with tempfile.TemporaryDirectory() as store:
    training, scored = (
        [api.import_log(path, vehicle="crazyflie21-brushless", store=store)["run"] for path in paths]
        for paths in (sorted((folder / "train").glob("*.csv")), tests)
    )
    print("| | position m | velocity m/s | attitude rad | rate rad/s |")
    row("published physics model", np.mean([published_physics(path) for path in tests], axis=0))
    for ensemble, fit_on in [
        ("nominal", []),
        ("prior", []),
        ("decoded", training),
        ("refined", training),
        ("decoded", []),
        ("refined", []),
    ]:
        mirrors = [
            api.mirror(run, ensemble=ensemble, fit_on=fit_on, update_interval_s=0.01, seed=seed, store=store)
            for run in scored
        ]
        scores = [api.compare(mirror["run"], store=store) for mirror in mirrors]
        label = ensemble + " (own past)" * mirrors[0]["uses_own_past"]
        if ensemble == "nominal":
            row("hold the state", pooled(scores, "hold_error"))
        row(label, pooled(scores, "error"))
        if ensemble != "nominal":
            row(f"{label}: coverage", pooled(scores, "coverage_90"))
            row(f"{label}: half-width over RMSE", pooled(scores, "half_width") / pooled(scores, "rmse", 2), 2)
