"""Whether refinement keeps an honest spread, in simulation: `python benchmarks/refinement.py [SEED]`."""

import sys

import numpy as np

from mirrorrig.calibration.flight.refinement import refine_vehicle
from mirrorrig.models.core import references
from mirrorrig.models.ensemble.decoding import DecodedFlight, load_decoder
from mirrorrig.models.ensemble.intervals import INTERVAL
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.flight_log import flight_log
from mirrorrig.models.quadrotor.parameters import Dynamics
from mirrorrig.models.quadrotor.population import STANDARD, draw_air, draw_sensors, draw_vehicles
from mirrorrig.models.quadrotor.simulator import simulate

VEHICLES = 60
NAMES = ("motor lag", "roll authority", "yaw authority", "forward drag", "thrust", "a hover command")


def logarithms(dynamics: Dynamics) -> np.ndarray:
    columns = [dynamics.motor_time_constant, dynamics.authority[:, [0, 2]], dynamics.drag_per_mass[:, 0]]
    return np.log(np.column_stack([*columns, dynamics.thrust_to_weight, dynamics.hover_commands()[:, 0]]))


rng, decoder = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 2027), load_decoder()
dynamics = draw_vehicles(STANDARD, VEHICLES, rng).dynamics()
setup = Setup(dynamics, sensors=draw_sensors(VEHICLES, rng), air=draw_air(dynamics, rng))
print("| coverage (median error) |", " | ".join(NAMES), "|")
for shape in ("lemniscate", "excitation"):
    path = references.by_name(shape, 15.0)
    flights, intervals = simulate(setup, path, log_rate_hz=500), {"decoded": [], "refined": []}
    for vehicle in range(VEHICLES):
        log = flight_log(flights.recording(vehicle, path), "command")
        decoded = DecodedFlight(decoder, *decoder.watch(log), seed=0).at_end[0]
        for name, members in {"decoded": decoded, "refined": refine_vehicle(decoded, [log])}.items():
            intervals[name].append(np.quantile(logarithms(members.dynamics()), INTERVAL, axis=0))
    for name, each in intervals.items():
        low, median, high = np.swapaxes(each, 0, 1) - logarithms(dynamics)
        cells = zip(((low < 0) & (high > 0)).mean(axis=0), np.median(np.abs(median), axis=0), strict=True)
        print(
            f"| {shape}, {name} |",
            " | ".join(f"{covered:.2f} ({error:.3f})" for covered, error in cells),
            "|",
        )
