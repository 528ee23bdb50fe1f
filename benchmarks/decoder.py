"""The decoder's calibration on unseen vehicles: `python benchmarks/decoder.py [SEED [MODELS]]`."""

import sys
from pathlib import Path

from mirrorrig.models.ensemble.decoding import load_decoder
from mirrorrig.models.networks.network import SHIPPED, load_policy
from mirrorrig.models.training.evaluation import score_decoder

seed = int(sys.argv[1]) if sys.argv[1:] else 2027
folder = Path(sys.argv[2]) if sys.argv[2:] else SHIPPED

scores = score_decoder(load_decoder(folder, watching=False), load_policy(folder), folder, 1000, seed)
modes = scores.pop("decoder")
columns = {
    f"{mode} {measure}": each[measure]
    for mode, each in modes.items()
    for measure in ("coverage_90", "width_over_prior")
}
columns["flow error"] = modes["policy"]["median_error"]
columns |= {f"{rival} error": each["policy"]["median_error"] for rival, each in scores.items()}
print({mode: each["vehicles"] for mode, each in modes.items()})
print("| combination |", " | ".join(columns), "|")
for name in columns["flow error"]:
    print(f"| {name} |", " | ".join(f"{column[name]:.2f}" for column in columns.values()), "|")
