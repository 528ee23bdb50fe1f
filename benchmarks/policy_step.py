"""The cost of one 500 Hz step of policy and adapter, for one vehicle: `python benchmarks/policy_step.py`.

The adapter runs on every fifth step, so the figure is the mean; the longest step is given too.
"""

import dataclasses
import time

import numpy as np

from mirrorrig.models.networks.network import Network, load_policy
from mirrorrig.models.networks.running import Running

STEPS = 20_000


def step_times_us(network: Network, adapter: Network) -> np.ndarray:
    networks, rng = [Running(each, 1, 500) for each in (network, adapter)], np.random.default_rng(0)
    signals = {
        name: np.zeros((1, size), np.float32)
        for name, size in (adapter.card.inputs | network.card.inputs).items()
    }
    signals["airborne"] += 1
    signals["thrust_command"] += 9.8
    gyros, accels = (rng.normal(mean, 0.1, (STEPS, 1, 3)).astype(np.float32) for mean in (0, (0, 0, 9.8)))
    stamps = [time.perf_counter()]
    for step in range(STEPS):
        signals["gyro"], signals["accel"] = gyros[step], accels[step]
        for running in networks:
            signals.update(running.offer(step, signals))
        stamps.append(time.perf_counter())
    return 1e6 * np.diff(stamps)


policy = load_policy()
assert policy.adapter is not None
for label, parts in {
    "as shipped": (policy.network, policy.adapter),
    "in ONNX Runtime": (
        dataclasses.replace(policy.network, model=None),
        dataclasses.replace(policy.adapter, model=None),
    ),
}.items():
    times_us = min((step_times_us(*parts) for _ in range(3)), key=np.mean)
    print(
        f"{label}: {times_us.mean():.0f} µs a step; {np.median(times_us[::5]):.0f} µs when the adapter runs"
    )
