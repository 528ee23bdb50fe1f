"""Closed loop in the hardest conditions, over seed blocks: the curricula, and our observer."""

from typing import Any

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.rover.catalogue import CURRICULA, OURS, OURS_WITH_RESIDUAL, SIX
from ....models.rover.conditions import BURSTS, DRIFT, MODES, Mode
from ....models.rover.observer import STEP_S
from ....models.rover.pursuit import figure_eight
from ....models.rover.world import HALF_WIDTH_M, STEPS
from ...reports.exhibits import Cell, Figure, Panel, Series, Table
from ..results import Result, median_and_range
from . import published
from .cells import shown
from .measuring import CROSS_TRACK, Task
from .plan import STRESSES, Measurements, Plan

TRAINED = tuple(
    name if training == "standard" else f"{name}:{training}"
    for name in SIX
    for training, names in CURRICULA.items()
    if name in names
)
HARD = ("combined", "drift", "bursts")

# By observer, then by stress: the cross-track RMSE in each block.
ByBlock = dict[str, dict[str, FloatArray]]


def _rivals(plan: Plan) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*SIX, OURS, OURS_WITH_RESIDUAL, *plan.own)))


def curricula_tasks(plan: Plan) -> list[Task]:
    return [task for mode in MODES for task in plan.stresses(mode, TRAINED)]


def ours_tasks(plan: Plan) -> list[Task]:
    return [task for mode in MODES for task in plan.stresses(mode, _rivals(plan))]


def _by_block(plan: Plan, measurements: Measurements, mode: Mode, observers: tuple[str, ...]) -> ByBlock:
    cells = np.array(
        [measurements[task].cells(CROSS_TRACK, observers) for task in plan.stresses(mode, observers)]
    )
    return {
        name: dict(zip(STRESSES, each, strict=True)) for name, each in zip(observers, cells.T, strict=True)
    }


def _numbers(plan: Plan, found: ByBlock) -> dict[str, Any]:
    return {
        plan.title(name): {
            stress: {"cross_track_rmse_m": each[0], "median_m": np.median(each), "by_block_m": each}
            for stress, each in stresses.items()
        }
        for name, stresses in found.items()
    }


def _table(name: str, plan: Plan, mode: Mode, found: ByBlock, stresses: tuple[str, ...]) -> Table:
    """Each stress in the first block, then the paper's figure, then all blocks."""
    blocks, columns = len(plan.stresses(mode, ())), ["Observer"]
    rows: list[list[Cell]] = [[plan.title(each).replace(":", ", ")] for each in found]
    for stress in stresses:
        with_paper = mode == "published" and stress == "combined"
        columns += [stress.capitalize(), *["Paper"] * with_paper, *[f"{blocks} blocks"] * (blocks > 1)]
        for row, (observer, errors) in zip(rows, found.items(), strict=True):
            each = errors[stress]
            row += [shown(each[0]), *[published.quoted(published.COMBINED.get(observer))] * with_paper]
            row += [median_and_range(each) if np.isfinite(each).all() else "diverged"] * (blocks > 1)
    spread = ", then the median of all blocks with the least and the most in brackets" * (blocks > 1)
    caption = f"Cross-track RMSE in m in {mode} mode, in block {plan.first_block}{spread}."
    return Table(f"{name}-{mode}", caption, columns, rows)


def _over(blocks: FloatArray) -> str:
    return f"the median of {len(blocks)} seed blocks" if len(blocks) > 1 else "one seed block"


def curricula_result(plan: Plan, measurements: Measurements) -> Result:
    found: dict[Mode, ByBlock] = {mode: _by_block(plan, measurements, mode, TRAINED) for mode in MODES}
    findings = []
    for mode, each in found.items():
        standard, long, control = (
            each[f"GRU-EKF{training}"]["combined"] for training in ("", ":long-outage", ":standard-300")
        )
        paper = f"{published.COMBINED['GRU-EKF']} and {published.COMBINED['GRU-EKF:long-outage']} m"
        findings.append(
            f"In {mode} mode under combined degradation, GRU-EKF tracks at {np.median(standard):.2f} m with "
            f"the standard training and at {np.median(long):.2f} m with long outages, in {_over(long)}"
            + f" (published: {paper}, in one)" * (mode == "published")
            + f". The same drives without the long outages give {np.median(control):.2f} m."
        )
    return Result(
        "curricula",
        "Training on long outages",
        "The standard training has 200 drives. Long-outage has 300, half of them with one more gap of 3.2 to "
        "5.8 s. Its controls have 300 drives too: with no added gap, and with the test's own outages. "
        "Each row is a single training, so a difference between two may be the luck of its seed.",
        {mode: _numbers(plan, each) for mode, each in found.items()},
        [_table("curricula", plan, mode, each, ("nominal", "combined")) for mode, each in found.items()],
        findings=findings,
    )


def ours_result(plan: Plan, measurements: Measurements) -> Result:
    found: dict[Mode, ByBlock] = {mode: _by_block(plan, measurements, mode, _rivals(plan)) for mode in MODES}
    first = {mode: each[OURS]["combined"][0] for mode, each in found.items()}
    findings = [
        f"Under combined degradation {OURS} tracks at {first['published']:.3f} m in published mode, where "
        f"the paper's best is {min(published.COMBINED.values()):.2f} m, and at {first['corrected']:.3f} m in "
        "corrected mode."
    ]
    corrected = found["corrected"]
    for stress, words in (("drift", "When the bias drifts"), ("bursts", "When slip comes in bursts")):
        ours, six = corrected[OURS][stress], np.array([corrected[each][stress] for each in SIX])
        rival = np.median(six, axis=1).argmin()
        findings.append(
            f"{words} it tracks at {np.median(ours):.3f} m in corrected mode, in {_over(ours)}. The best of "
            f"the six is {SIX[rival]}, at {np.median(six[rival]):.3f} m. It beats all six in "
            f"{(ours < six.min(axis=0)).sum()} of {len(ours)}."
        )
    method = (
        f"{OURS} is a bank of EKFs that also estimate the gyro's bias and the wheels' slip, and are told "
        f"neither. {OURS_WITH_RESIDUAL} adds a learned residual. They are not among the ranked cells. A "
        "steady bias and slip are just what the simulator makes, so they also meet two faults on top of "
        "combined degradation: a bias that drifts from "
        f"{DRIFT.gyro_bias:g} to {DRIFT.final_gyro_bias:g} "
        f"rad/s, and wheels that read {BURSTS.burst_slip:g} times the speed for "
        f"{BURSTS.burst_steps * STEP_S:g} s in every {BURSTS.burst_period * STEP_S:g}. No filter "
        "models either, but the bank allows for both as noise, and was set with both in view, on other seeds."
    )
    return Result(
        "ours",
        "A seventh observer",
        method,
        {mode: _numbers(plan, each) for mode, each in found.items()},
        [_table("ours", plan, mode, each, HARD) for mode, each in found.items()],
        [_paths_figure(plan, measurements)],
        findings,
    )


def _paths_figure(plan: Plan, measurements: Measurements) -> Figure:
    measured = measurements[plan.stresses("corrected", _rivals(plan))[0]]
    drawn = [
        each for each in dict.fromkeys((OURS, "EKF", "GRU-EKF", *plan.own)) if each not in measured.faults
    ]
    path, panels = Series("path", *figure_eight(HALF_WIDTH_M, STEPS).T, guide=True), []
    for stress in HARD:
        index = list(STRESSES).index(stress)
        driven = [Series(plan.title(each), *measured.paths_m[each][:, index].T) for each in drawn]
        panels.append(Panel(stress.capitalize(), "x, m", "y, m", [path, *driven], equal_scales=True))
    return Figure("ours-paths", "The first episode of each, in corrected mode.", panels, columns=3)
