"""The figures that Raghavan and Singh published, all from their simulation."""

from ...reports.exhibits import Published

PAPER = "Raghavan and Singh, “Do Better Imagined Rollouts Mean Better Robot Control?” (arXiv 2609.02811)"

# By `Protocol.key`: ρ, wrong picks of 24, then regret in m: the mean, the largest, the five worst.
AGREEMENT = {
    "replay": (0.923, 5, 0.0051, 0.0347, 0.0244),
    "replay_heading": (0.881, 19, 0.0237, 0.0474, None),
    "rollout": (0.774, 18, 0.0265, 0.1208, 0.0590),
    "rollout_20_1": (0.916, 5, 0.0051, 0.0347, None),
    "policy_coupled": (0.743, None, 0.0479, None, None),
}
MEDIAN_SPEARMAN = {"replay": 0.943}
REGRET_DIFFERENCE = "−0.0214 [−0.033, −0.011]"
GRID = {"rollout": 0.774, "rollout_20_1": 0.916, "rollout_80_1": 0.90, "rollout_80_blind": 0.32}

# Cross-track RMSE, m.
NOMINAL = {"DR": 1.045, "EKF": 0.212, "GRU-DR": 0.694, "SSM-DR": 0.909, "GRU-EKF": 0.163, "SSM-EKF": 0.199}
COMBINED = {
    "DR": 2.686,
    "EKF": 1.800,
    "GRU-DR": 1.374,
    "SSM-DR": 5.290,
    "GRU-EKF": 1.717,
    "SSM-EKF": 1.936,
    "SSM-DR:long-outage": 5.411,
    "GRU-EKF:long-outage": 1.061,
    "SSM-EKF:long-outage": 1.419,
    "GRU-EKF:standard-300": 1.40,
    "SSM-EKF:standard-300": 2.41,
    "GRU-EKF:matched-300": 2.12,
    "SSM-EKF:matched-300": 2.92,
}
ERROR_STRUCTURE = {"oscillating": 0.25, "lasting": 0.64, "heading": 0.29}


def quoted(value: float | None) -> Published | None:
    return None if value is None else Published(value, "simulation")
