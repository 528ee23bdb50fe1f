"""The policy beside K_θ given the true θ: `python benchmarks/policy.py [SEED [MODELS]]`."""

import sys

import numpy as np

from mirrorrig.models.core.references import hover
from mirrorrig.models.networks.network import SHIPPED, load_policy
from mirrorrig.models.quadrotor.disturbances import with_payload
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.population import draw_sensors
from mirrorrig.models.quadrotor.simulator import Change, simulate
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.models.training.evaluation import score_policy

seed = int(sys.argv[1]) if sys.argv[1:] else 2027
policy = load_policy(sys.argv[2] if sys.argv[2:] else SHIPPED)

scores = score_policy(policy, 500, seed)
print(scores)
print(f"median RMSE over K_θ's: {scores['median_rmse_m'] / scores['true_theta_median_rmse_m']:.2f}")

# 100 g lands after 3 s of hover, 10 cm from the centre, in each of 64 directions.
vehicle = load_vehicle("quad-1kg").parameters().repeated(64)
angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
loaded = with_payload(vehicle, 0.1, 0.1 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]))
setup = Setup(vehicle.dynamics(), sensors=draw_sensors(64, np.random.default_rng(seed)))
flights = simulate(setup, hover(12.0), policy=policy, changes=[Change(3.0, loaded.dynamics())], seed=seed)
error_m = np.linalg.norm(flights["position"][:, 300:] - (0, 0, 1), axis=2).max(axis=0)
print(
    f"payload, worst of 64: peak {error_m.max():.3f} m, last second {error_m[-100:].max():.3f} m, "
    f"within 5 cm after {np.flatnonzero(error_m > 0.05).max(initial=0) / 100:.1f} s"
)
