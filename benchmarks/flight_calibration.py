"""Whether `calibrate flight` is honest, in simulation: `python benchmarks/flight_calibration.py [SEED]`.

Unseen vehicles fly the `identify` manoeuvre in gusts. Each log is then also spoiled: noise of 0.5% on the
logged commands, and three knocks on the IMU. The vehicle file gives mass and arm length alone.
"""

import dataclasses
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from mirrorrig.ground import api
from mirrorrig.logs.store import Store
from mirrorrig.models.core import references
from mirrorrig.models.core.signals import Recording, standard_stream
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.population import STANDARD, draw_air, draw_sensors, draw_vehicles
from mirrorrig.models.quadrotor.simulator import simulate
from mirrorrig.models.quadrotor.vehicle_file import PARAMETER_OF_KEY

VEHICLES = 60
ATTRIBUTES = {
    "kind": "simulated",
    "parent": None,
    "platform": "quadrotor",
    "vehicle_id": None,
    "emulated": False,
}


def spoiled(recording: Recording) -> Recording:
    imu, motors = recording.streams["imu"], recording.streams["motors"]
    knocks = sum(np.exp(-(((imu.time_s - at_s) / 0.015) ** 2)) for at_s in rng.uniform(4, 19, 3))[:, None]
    felt = {
        name: imu[name] + knocks * size * rng.choice([-1, 1], 3)
        for name, size in (("gyro", 4), ("accel", 20))
    }
    command = motors["command"] + rng.normal(0, 0.005, motors["command"].shape)
    streams = {
        "imu": standard_stream("imu", imu.time_s, **felt),
        "motors": standard_stream("motors", motors.time_s, command=command, speed=motors["speed"]),
    }
    return dataclasses.replace(recording, streams={**recording.streams, **streams})


rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 2027)
vehicles, path = draw_vehicles(STANDARD, VEHICLES, rng), references.excitation(20.0)
vehicles = vehicles.replace(
    effectiveness=vehicles.effectiveness / vehicles.effectiveness.mean(axis=1)[:, None]
)
dynamics = vehicles.dynamics()
flights = simulate(
    Setup(dynamics, sensors=draw_sensors(VEHICLES, rng), air=draw_air(dynamics, rng)), path, log_rate_hz=500
)
results = defaultdict(lambda: defaultdict(list))
for index in range(VEHICLES):
    clean = flights.recording(index, path, float(vehicles.top_speed[index]))
    for name, recording in {"clean": clean, "spoiled": spoiled(clean)}.items():
        with tempfile.TemporaryDirectory() as folder:
            file, store = Path(folder, "vehicle.toml"), Path(folder, "runs")
            file.write_text(
                f"mass_kg = {vehicles.mass[index]}\narm_length_m = {vehicles.arm_length[index]}\n"
            )
            Store(store).write("flight", ATTRIBUTES, recording)
            try:
                told = api.calibrate_flight(
                    "flight", vehicle=file, store=store, out=Path(folder, "plot.html")
                )
            except api.InputError as error:
                print(f"{name} {index}: {error}")
                continue
        for each in told["values"]:
            truth = np.ravel(getattr(vehicles, PARAMETER_OF_KEY[each["key"]])[index])[each["index"] or 0]
            results[each["title"]][name].append(
                (each["low"] <= truth <= each["high"], abs(each["value"] / truth - 1))
            )
print("| | Clean: given, covered, median error | Spoiled: the same |")
for title, by_log in results.items():
    rows = (np.reshape(by_log[name], (-1, 2)) for name in ("clean", "spoiled"))
    print(
        f"| {title} |",
        " | ".join(f"{len(x)}, {x[:, 0].mean():.2f}, {np.median(x[:, 1]):.1%}" for x in rows),
        "|",
    )
