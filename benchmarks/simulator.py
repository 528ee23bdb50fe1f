"""Vehicle-steps a second on one core, beside crazyflow: `python benchmarks/simulator.py`.

Needs `pip install crazyflow==0.4.0`. Both run at 500 Hz with their outer loop at 100 Hz, and take turns, so
that other load falls on both alike. crazyflow has no noise, delay or gusts, and its vehicles are all alike.
"""

import functools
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
from mirrorrig.models.networks.network import load_policy
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.population import STANDARD, draw_air, draw_sensors, draw_vehicles
from mirrorrig.models.quadrotor.simulator import simulate

CALL_STEPS = 500
REPEATS = 5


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


def ours(vehicles: int, seconds: int) -> list[Callable[[], object]]:
    """The whole public call, with its set-up: for crazyflow's job, for a harder one, and under the policy."""
    rng, path, policy = np.random.default_rng(0), lemniscate(2.0, seconds), load_policy()
    dynamics = draw_vehicles(STANDARD, vehicles, rng).dynamics()
    plain = Setup(dynamics.replace(motor_delay=0.0))
    rough = Setup(dynamics, sensors=draw_sensors(vehicles, rng), air=draw_air(dynamics, rng))
    latent = simulate(plain, lemniscate(2.0, 1), policy=policy, channels=["latent"])["latent"][:, -1]
    flown = functools.partial(simulate, reference=path, channels=["position"], log_rate_hz=1)
    runs = [
        lambda: flown(plain),
        lambda: flown(rough),
        lambda: flown(plain, policy=policy, latent=latent),
    ]
    return runs if vehicles > 1 else runs[:2]  # for one vehicle, policy_step.py times the policy


print("| Vehicles | crazyflow, M/s | The same job | With noise, delay and gusts | The policy, latent held |")
for vehicles, seconds in [(1, 120), (64, 30), (1024, 4), (4096, 3)]:
    runs = [theirs(vehicles, seconds), *ours(vehicles, seconds)]
    best_s = np.full(len(runs), np.inf)
    for _ in range(REPEATS):
        for index, run in enumerate(runs):
            started = time.process_time()
            run()
            best_s[index] = min(best_s[index], time.process_time() - started)
    their_rate, *our_rates = vehicles * seconds * 500 / best_s / 1e6
    cells = [f"{rate:.2f}, or {rate / their_rate:.1f}×" for rate in our_rates]
    print(f"| {vehicles} | {their_rate:.2f} | {' | '.join(cells)} |", flush=True)
