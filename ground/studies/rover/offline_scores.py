"""The paper's question: does replay or a blind rollout better predict closed loop? And on other seeds?"""

from typing import Any

import numpy as np

from ....models.ensemble.ranking import pooled_spearman, regrets
from ....models.rover.catalogue import SIX
from ....models.rover.conditions import MODES, SWEEPS, Mode
from ...reports.cells import written
from ...reports.exhibits import Figure, Panel, Series, Table
from ..agreement import Agreement, agreement, regret_difference, spearman_difference
from ..results import Result, median_and_range
from . import published
from .measuring import CROSS_TRACK, REPLAY, ROLLOUT, Measured, Task
from .plan import HEADLINES, SWEPT, Measurements, Plan

STRONG_AGREEMENT = 0.85


def tasks(plan: Plan) -> list[Task]:
    return [plan.main(mode) for mode in MODES]


def result(plan: Plan, measurements: Measurements) -> Result:
    numbers, tables, findings, panels = {}, [], [], []
    for mode in MODES:
        measured = measurements[plan.main(mode)]
        outcomes = measured.cells(CROSS_TRACK, SIX, SWEPT)
        scores = {each.key: measured.cells(each.key, SIX, SWEPT) for each in HEADLINES}
        agreements = {key: agreement(each, outcomes) for key, each in scores.items()}
        replay, rollout = agreements[REPLAY.key], agreements[ROLLOUT.key]
        gap = spearman_difference(scores[REPLAY.key], scores[ROLLOUT.key], outcomes)
        saved = regret_difference(replay, rollout)
        numbers[mode] = {key: each.numbers() for key, each in agreements.items()} | {
            "spearman_difference": gap,
            "regret_difference": saved,
        }
        tables.append(_table(mode, agreements))
        panels += [_scatter(mode, str(each), scores[each.key], outcomes) for each in (REPLAY, ROLLOUT)]
        paper = [f"{published.AGREEMENT[each.key][0]}" for each in (REPLAY, ROLLOUT)]
        findings += [
            f"In {mode} mode, replay agrees with closed loop at ρ = {replay.spearman.value:.3f} and a blind "
            f"2 s rollout at {rollout.spearman.value:.3f}"
            + f" (published: {' and '.join(paper)})"
            * (mode == "published")
            + f". They pick the wrong observer in {replay.wrong_picks} and {rollout.wrong_picks} of {SWEPT} "
            "conditions.",
            f"There, replay less rollout is {written(gap)} in ρ, and {written(saved)} m in regret"
            + f" (published: {published.REGRET_DIFFERENCE})" * (mode == "published")
            + ".",
        ]
    method = (
        "Replay runs an observer over a logged drive. A rollout copies it and runs the copy H steps of 0.1 s "
        "ahead, with sightings at every K-th step or, if blind, none. A policy-coupled rollout is blind for "
        "20 steps, and steers itself. Each is set against cross-track RMSE in closed loop: Spearman's ρ "
        f"pooled over the {SWEPT * len(SIX)} cells of the six published observers, the conditions whose best "
        "scorer is not the best tracker, and the cross-track that those picks lose, which is their regret."
    )
    figure = Figure("agreement", "Each offline score against closed loop, a point for each cell.", panels)
    return Result(
        "agreement", "Offline scores against closed loop", method, numbers, tables, [figure], findings
    )


def _table(mode: Mode, agreements: dict[str, Agreement]) -> Table:
    rows: list[list[Any]] = []
    for protocol in HEADLINES:
        ours = agreements[protocol.key]
        regret = [ours.mean_regret, ours.max_regret, ours.worst_regret]
        rows.append([str(protocol), ours.spearman, ours.median_spearman, ours.wrong_picks, *regret])
        if mode == "published":
            spearman, *others = published.AGREEMENT[protocol.key]
            theirs = (spearman, published.MEDIAN_SPEARMAN.get(protocol.key), *others)
            rows.append([f"{protocol}: the paper", *map(published.quoted, theirs)])
    columns = ["Score", "ρ pooled", "Median ρ of a condition", "Wrong picks", "Mean regret, m"]
    caption = f"Agreement with closed loop in {mode} mode."
    return Table(f"agreement-{mode}", caption, [*columns, "Largest, m", "Five worst, m"], rows)


def _scatter(mode: Mode, title: str, scores: np.ndarray, outcomes: np.ndarray) -> Panel:
    series = [Series(*each, style="points") for each in zip(SIX, scores.T, outcomes.T, strict=True)]
    return Panel(f"{mode.capitalize()}: {title}", "offline RMSE, m", "cross-track, m", series, True, True)


def _blocks(plan: Plan, mode: Mode) -> list[Task]:
    conditions = tuple(each.condition for each in SWEEPS)
    later = range(plan.first_block + 1, plan.first_block + plan.blocks)
    return [
        plan.main(mode),
        *(Task(mode, block, plan.size.episodes, conditions, SIX, (REPLAY, ROLLOUT)) for block in later),
    ]


def block_tasks(plan: Plan) -> list[Task]:
    return [task for mode in MODES for task in _blocks(plan, mode)]


def _by_block(blocks: list[Measured]) -> dict[str, Any]:
    outcomes = np.array([each.cells(CROSS_TRACK, SIX, SWEPT) for each in blocks])
    numbers: dict[str, Any] = {}
    for key in (REPLAY.key, ROLLOUT.key):
        scores = np.array([each.cells(key, SIX, SWEPT) for each in blocks])
        lost = regrets(scores, outcomes)
        numbers[key] = {
            "spearman": pooled_spearman(scores, outcomes),
            "wrong_picks": (lost > 0).sum(axis=1),
            "mean_regret": lost.mean(axis=1),
        }
    replay, rollout = (each["spearman"] for each in numbers.values())
    return numbers | {
        "replay_wins": int(((replay >= STRONG_AGREEMENT) & (replay > rollout)).sum()),
        "replay_better": int((replay > rollout).sum()),
        "least_gap": (replay - rollout).min(),
        "cpu_s": [round(each.cpu_s, 2) for each in blocks[1:]],  # the first block also holds the grid
    }


def blocks_result(plan: Plan, measurements: Measurements) -> Result:
    numbers = {mode: _by_block([measurements[task] for task in _blocks(plan, mode)]) for mode in MODES}
    blocks, rows, panels = plan.first_block + np.arange(plan.blocks), [], []
    for mode, found in numbers.items():
        series = []
        for protocol in (REPLAY, ROLLOUT):
            each = found[protocol.key]
            rows.append([mode, str(protocol), *map(median_and_range, each.values())])
            series.append(Series(str(protocol), blocks, each["spearman"], style="points"))
        panels.append(Panel(mode.capitalize(), "seed block", "ρ", series))
    wins, better = (
        " and ".join(f"{found[key]} in {mode} mode" for mode, found in numbers.items())
        for key in ("replay_wins", "replay_better")
    )
    return Result(
        "blocks",
        "On other seeds",
        f"The main study again, on {plan.blocks} blocks of {plan.size.episodes} seeds, with the same "
        "weights. Block 0 has the published seeds.",
        {"blocks": blocks} | numbers,
        [
            Table(
                "blocks",
                "The median over blocks, with the least and the most in brackets.",
                ["Mode", "Score", "ρ pooled", "Wrong picks", "Mean regret, m"],
                rows,
            )
        ],
        [Figure("blocks-agreement", "Agreement with closed loop in each block.", panels)],
        [
            f"Of {plan.blocks} seed blocks, replay reaches ρ ≥ {STRONG_AGREEMENT} and beats the rollout in "
            f"{wins}.",
            f"It beats the rollout, at whatever ρ, in {better}.",
        ],
    )
