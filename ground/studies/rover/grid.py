"""Horizon against update interval: which of them makes a rollout mislead?"""

from collections.abc import Mapping

from ....models.ensemble.ranking import pooled_spearman
from ....models.rover.catalogue import SIX
from ....models.rover.conditions import MODES
from ....models.rover.protocols import BLIND, HORIZONS
from ...reports.exhibits import Cell, Figure, Panel, Series, Table
from ..results import Result
from . import published
from .measuring import CROSS_TRACK, rollout
from .plan import SWEPT, Measurements, Plan, Size


def _label(interval: int) -> str:
    return f"K {interval}" if interval else "blind"


def lines_of(size: Size, by_key: Mapping[str, float]) -> dict[int, list[float]]:
    """For each update interval, the values along `HORIZONS`."""
    return {every: [by_key[rollout(each, every).key] for each in HORIZONS] for every in size.intervals}


def panel_of(title: str, lines: Mapping[int, list[float]], replay: float) -> Panel:
    series = [Series(_label(every), HORIZONS, line, style="joined points") for every, line in lines.items()]
    guide = Series("replay", [HORIZONS[0], HORIZONS[-1]], [replay] * 2, guide=True)
    return Panel(title, "horizon H, steps", "ρ", [*series, guide], log_x=True)


def result(plan: Plan, measurements: Measurements) -> Result:
    numbers, panels, findings = {"horizon_steps": HORIZONS}, [], []
    rows: list[list[Cell]] = []
    for mode in MODES:
        task = plan.main(mode)
        measured = measurements[task]
        outcomes = measured.cells(CROSS_TRACK, SIX, SWEPT)
        by_key = {
            each.key: float(pooled_spearman(measured.cells(each.key, SIX, SWEPT), outcomes))
            for each in task.offline
        }
        lines = lines_of(plan.size, by_key)
        numbers |= {mode: {every or "blind": line for every, line in lines.items()}}
        panels.append(panel_of(mode.capitalize(), lines, by_key["replay"]))
        for every, line in lines.items():
            rows.append([mode, _label(every), *line])
            if mode == "published" and every in (1, BLIND):
                theirs = (published.GRID.get(rollout(each, every).key) for each in HORIZONS)
                rows.append(["the paper", _label(every), *map(published.quoted, theirs)])
        paper = [f"{published.GRID[rollout(HORIZONS[-1], every).key]:.2f}" for every in (1, BLIND)]
        findings.append(
            f"In {mode} mode, a rollout of {HORIZONS[-1]} steps agrees at ρ = {lines[1][-1]:.2f} with "
            f"updates at every step, and at {lines[BLIND][-1]:.2f} with none"
            + f" (published: {' and '.join(paper)})" * (mode == "published")
            + "."
        )
    columns = ["Mode", "Updates", *(f"H {each}" for each in HORIZONS)]
    return Result(
        "grid",
        "Horizon and update interval",
        "Rollouts of H steps that get the logged sightings at every K-th step. One that ends before its "
        "first update is blind.",
        numbers,
        [Table("grid", "Spearman's ρ with closed loop, pooled.", columns, rows)],
        [Figure("grid-agreement", "Agreement with closed loop, by horizon and update interval.", panels)],
        findings,
    )
