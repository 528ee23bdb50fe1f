"""Beside RotorPy's simulator and RAPTOR's own runtime, in turns on one core: `python benchmarks/peers.py`.

Needs the extras `dev` and `rotorpy`. RotorPy holds a rotor command, and ours also runs both control loops.
"""

import os
import runpy
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import foundation_policy
import numpy as np
import torch
from rotorpy.vehicles.crazyflie_params import quad_params
from rotorpy.vehicles.multirotor import BatchedMultirotor, BatchedMultirotorParams, Multirotor

from mirrorrig.models.core.references import hover
from mirrorrig.models.networks.network import load_policy
from mirrorrig.models.quadrotor.fleet import STEP_S, Setup
from mirrorrig.models.quadrotor.simulator import simulate
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle

HOVER_RAD_S = 1788.53


def in_turns(*calls: tuple[Callable[[], object], int]) -> list[float]:
    """The least CPU seconds that each takes, given how often to repeat it."""
    best_s = [np.inf] * len(calls)
    for _ in range(5):
        for index, (call, repeats) in enumerate(calls):
            started_s = time.process_time()
            for _ in range(repeats):
                call()
            best_s[index] = min(best_s[index], (time.process_time() - started_s) / repeats)
    return best_s


def rotorpy_step(vehicles: int) -> Callable[[], object]:
    state = dict.fromkeys(("x", "v", "w", "wind"), np.zeros(3))
    state |= {"q": np.array([0.0, 0, 0, 1]), "rotor_speeds": np.full(4, HOVER_RAD_S)}
    if vehicles == 1:
        quickest = {"method": "RK23", "first_step": STEP_S}
        single = Multirotor(quad_params, state, "cmd_motor_speeds", aero=False, integrator_kwargs=quickest)
        return lambda: single.step(state, {"cmd_motor_speeds": state["rotor_speeds"]}, STEP_S)
    cpu, everyone = torch.device("cpu"), torch.arange(vehicles)
    states = {name: torch.tensor(values).repeat(vehicles, 1) for name, values in state.items()}
    described = BatchedMultirotorParams([quad_params] * vehicles, vehicles, cpu)
    batch = BatchedMultirotor(
        described, vehicles, states, cpu, "cmd_motor_speeds", aero=False, integrator="rk4"
    )
    command = {"cmd_motor_speeds": states["rotor_speeds"]}
    return torch.inference_mode()(lambda: batch.step(states, command, STEP_S, idxs=everyone))


def simulators(vehicles: int) -> None:
    setup, path = Setup(load_vehicle("crazyflie21").parameters().dynamics().repeated(vehicles)), hover(10.0)
    ours = (lambda: simulate(setup, path, channels=["position"], log_rate_hz=1)), 1
    theirs_s, flight_s = in_turns((rotorpy_step(vehicles), 20), ours)
    report("RotorPy's step", vehicles, theirs_s, flight_s * STEP_S / path.duration_s)


def runtimes(vehicles: int, folder: Path) -> None:
    raptor, network = foundation_policy.Raptor(), load_policy(folder).network.for_batch(vehicles)
    seen, state = np.zeros((vehicles, 22), np.float32), network.initial_state(vehicles)
    raptor.reset()
    report(
        "RAPTOR's step",
        vehicles,
        *in_turns((lambda: raptor.evaluate_step(seen), 500), (lambda: network.step(seen, state), 500)),
    )


def report(job: str, vehicles: int, theirs_s: float, ours_s: float) -> None:
    print(
        f"| {job} | {vehicles} | {1e6 * theirs_s:.1f} | {1e6 * ours_s:.1f} | {theirs_s / ours_s:.1f} |",
        flush=True,
    )


print("| Job | Vehicles | Theirs, µs | Ours, µs | Ratio |\n|---|---|---|---|---|")
with tempfile.TemporaryDirectory() as scratch:
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "raptor.py"))["convert"](Path(scratch))
    for size in (1, 64, 1024):
        simulators(size)
        runtimes(size, Path(scratch))
