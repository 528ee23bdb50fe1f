"""Simulated logs, stores and bench files for the other benchmarks: `python benchmarks/inputs.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from importing import IDSIA_HEADER

from mirrorrig.ground import api
from mirrorrig.logs.store import Store
from mirrorrig.models.core.references import by_name
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.population import INDOOR_SENSORS, indoor_air
from mirrorrig.models.quadrotor.simulator import simulate
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from synthetic_drives import synthetic_drive

VEHICLE = "crazyflie21-brushless"
LASTS_S = {"small": 10, "large": 600}
SWEEP_ROWS = {"small": 200, "large": 200_000}


def write_flight(path: Path, lasts_s: float, seed: int = 0) -> None:
    """At 500 Hz, in the IDSIA layout."""
    vehicle = load_vehicle(VEHICLE).parameters()
    setup = Setup(vehicle.dynamics(), sensors=INDOOR_SENSORS, air=indoor_air(vehicle.dynamics()))
    flights = simulate(setup, by_name("excitation", lasts_s), log_rate_hz=500, seed=seed)
    flown = {name: values[0] for name, values in flights.channels.items()}
    pose = flown["position"], np.roll(flown["attitude"], -1, axis=1)
    sensed = flown["velocity"], flown["gyro"], flown["rotor_speed"] * vehicle.top_speed, flown["accel"]
    np.savetxt(
        path, np.column_stack([flights.time_s, *pose, *sensed]), "%.8g", ",", header=IDSIA_HEADER, comments=""
    )


def write_sweep(path: Path, rows: int) -> None:
    rpm = np.repeat(np.r_[0:21, 20:-1:-1] * 1000.0, -(-rows // 42))
    thrust_n = 2e-8 * rpm**2 + np.random.default_rng(0).normal(0, 0.02, len(rpm))
    np.savetxt(
        path, np.column_stack([rpm, thrust_n]), "%.6g", ",", header="Speed (rpm),Thrust (N)", comments=""
    )


def write_all(folder: Path) -> None:
    """For each size: `flight.csv`, `sweep.csv`, and a store with `flight`, its mirror and `drive`."""
    for size, lasts_s in LASTS_S.items():
        (here := folder / size).mkdir(parents=True)
        write_flight(here / "flight.csv", lasts_s)
        write_sweep(here / "sweep.csv", SWEEP_ROWS[size])
        store = here / "runs.zarr"
        api.import_log(here / "flight.csv", vehicle=VEHICLE, store=store)
        api.mirror("flight", ensemble="prior", store=store)
        described = {
            "kind": "imported",
            "parent": None,
            "platform": "rover",
            "vehicle_id": None,
            "emulated": False,
        }
        Store(store).write("drive", described, synthetic_drive(duration_s=max(lasts_s, 30)))


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
