"""Vehicle-steps a second on one core, beside crazyflow: `python benchmarks/simulator.py`.

Needs `pip install crazyflow==0.4.0`. Both run at 500 Hz with their outer loop at 100 Hz, and take turns, so
that other load falls on both alike. Ours also simulates noise, delay and gusts, and its vehicles differ.
"""

import os
import time
from collections.abc import Callable

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

# isort: off
from crazyflow import Control, Dynamics, Sim  # before scipy, as it asks
import jax
import numpy as np

# isort: on
from mirrorrig.models.core.references import lemniscate
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.population import STANDARD, draw_air, draw_sensors, draw_vehicles
from mirrorrig.models.quadrotor.simulator import simulate

CALL_STEPS = 500
REPEATS = 7


def theirs(vehicles: int, seconds: int) -> Callable[[], object]:
    sim = Sim(
        n_worlds=vehicles,
        n_drones=1,
        dynamics=Dynamics.first_principles,
        control=Control.state,
        freq=500,
        fused_mjx_model=True,
    )
    command = np.zeros((vehicles, 1, 16), np.float32)
    command[..., 2], command[..., 12] = 1.0, 1.0

    def run() -> None:
        sim.state_control(command)
        for _ in range(seconds):
            sim.step(CALL_STEPS)
        jax.block_until_ready(sim.data)

    return run


def ours(vehicles: int, seconds: int) -> Callable[[], object]:
    """The whole public call, with its set-up."""
    rng = np.random.default_rng(0)
    dynamics = draw_vehicles(STANDARD, vehicles, rng).dynamics()
    setup, path = (
        Setup(dynamics, sensors=draw_sensors(vehicles, rng), air=draw_air(dynamics, rng)),
        lemniscate(2.0, seconds),
    )
    return lambda: simulate(setup, path, channels=["position"], log_rate_hz=1)


print("| vehicles | flown, s | crazyflow, M/s | mirrorrig, M/s | ratio |")
for vehicles, seconds in [(1, 120), (64, 30), (4096, 3)]:
    runs = [theirs(vehicles, seconds), ours(vehicles, seconds)]
    best_s = [np.inf, np.inf]
    for _ in range(REPEATS):
        for index, run in enumerate(runs):
            started = time.process_time()
            run()
            best_s[index] = min(best_s[index], time.process_time() - started)
    their_rate, our_rate = (vehicles * seconds * 500 / each / 1e6 for each in best_s)
    print(
        f"| {vehicles} | {seconds} | {their_rate:.2f} | {our_rate:.1f} | {our_rate / their_rate:.0f} |",
        flush=True,
    )
