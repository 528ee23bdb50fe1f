"""The rover study's headline figures over many blocks of seeds, and what they cost.

python benchmarks/observers.py [--blocks 20] [--first 0] [--models DIR] [--only agreement|ours]
"""

import argparse
import time
from pathlib import Path

import numpy as np

from mirrorrig.models.core.arrays import FloatArray
from mirrorrig.models.ensemble.ranking import spearman
from mirrorrig.models.rover.catalogue import NAMES, SIX, load_observer
from mirrorrig.models.rover.conditions import BURSTS, COMBINED, DRIFT, MODES, NOMINAL, SWEEPS, Mode
from mirrorrig.models.rover.protocols import BLIND, closed_loop, replay, rollouts
from mirrorrig.models.rover.world import EPISODES, closed_loop_world, logged_drives

SCORES = ("replay", "H 20 blind", "H 80 K 1", "H 80 blind")
HARD = {"nominal": NOMINAL, "combined": COMBINED, "drift": DRIFT, "bursts": BURSTS}


def cells(scores: FloatArray) -> FloatArray:
    return scores.reshape(-1, EPISODES).mean(axis=1)


def agreement(mode: Mode, blocks: range, models: Path | None) -> None:
    observers = [load_observer(name, mode, models=models) for name in SIX]
    conditions, table, costs_s = [level.condition for level in SWEEPS], [], []
    for block in blocks:
        started_s = time.process_time()
        drives, world = logged_drives(conditions, mode, block), closed_loop_world(conditions, mode, block)
        replays = [replay(observer, drives) for observer in observers]
        blind = [rollouts(each).rmse_m[20, BLIND] for each in replays]
        tracked = cells(np.array([closed_loop(each, world).cross_track_rmse_m for each in observers]))
        costs_s.append(time.process_time() - started_s)
        far = [rollouts(each, [80], [1, BLIND]).rmse_m for each in replays]
        offline = [[each.position_rmse_m for each in replays], blind]
        offline += [[each[80, interval] for each in far] for interval in (1, BLIND)]
        table.append([spearman(cells(np.array(scores)), tracked) for scores in offline])
    rho = np.array(table)
    print(f"\n{mode}: Spearman ρ against cross-track. The main study takes {np.median(costs_s):.2f} CPU-s.")
    for name, values in zip(SCORES, rho.T, strict=True):
        spread = f"{values.mean():.3f} ± {values.std():.3f}, from {values.min():.3f} to {values.max():.3f}"
        print(f"  {name:11} first block {values[0]:.3f}; all {spread}")
    held = (rho[:, 0] >= 0.85) & (rho[:, 0] > rho[:, 1])
    gap = rho[:, 0] - rho[:, 1]
    print(f"  replay ≥ 0.85 and above blind in {held.sum()} of {len(rho)}; by {gap.min():.3f} or more")


def ours(mode: Mode, blocks: range, models: Path | None) -> None:
    worlds = [closed_loop_world(list(HARD.values()), mode, block) for block in blocks[:10]]
    print(f"\n{mode}: cross-track RMSE in m: first block / median of {len(worlds)} / worst")
    for name in NAMES:
        observer = load_observer(name, mode, models=models)
        scores = np.array([cells(closed_loop(observer, world).cross_track_rmse_m) for world in worlds])
        figures = zip(HARD, scores[0], np.median(scores, axis=0), scores.max(axis=0), strict=True)
        print(f"  {name:9}", *("{} {:.3f} / {:.3f} / {:.3f} ".format(*each) for each in figures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=20)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--only", choices=("agreement", "ours"))
    asked = parser.parse_args()
    for part in (agreement, ours):
        for each_mode in MODES if asked.only in (None, part.__name__) else ():
            part(each_mode, range(asked.first, asked.first + asked.blocks), asked.models)
