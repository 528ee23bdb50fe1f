"""Every observer's scores in every condition, in the columns of the published table."""

import functools
import math
import operator
from typing import Any

import numpy as np

from ....models.ensemble.ranking import picks
from ....models.rover.catalogue import SIX
from ....models.rover.conditions import MODES, Mode
from ....models.rover.learned import ANCHORS
from ...reports.exhibits import Figure, Panel, Series, Table
from ..agreement import agreement
from ..results import Result
from . import published
from .measuring import CROSS_TRACK, HEADING, REPLAY, ROLLOUT, Measured, Task
from .plan import HEADLINES, SWEPT, TABLE, Measurements, Plan

LONG_OUTAGE = ("SSM-DR:long-outage", "GRU-EKF:long-outage", "SSM-EKF:long-outage")  # as the paper's table has
CONDITION_COLUMNS = (
    *("slip", "gyro_bias", "sigma_range", "sigma_bearing"),
    *("outage_steps", "outage_period", "landmarks"),
)
SCORE_COLUMNS = {
    "replay_position_rmse_m": REPLAY.key,
    "replay_heading_rmse_rad": HEADING.key,
    "rollout20_rmse_m": ROLLOUT.key,
    "cross_track_rmse_m": CROSS_TRACK,
    "divergence": "divergence",
    "closed_position_rmse_m": "closed_position",
}
SWEEP_LABELS = {
    "outage_steps": "outage, steps",
    "sigma_range": "range noise, m",
    "landmarks": "landmarks",
    "gyro_bias": "gyro bias, rad/s",
}
NORMAL_95 = 1.96


def _tasks(plan: Plan, mode: Mode) -> list[Task]:
    own = [plan.on_table(mode, tuple(plan.own), HEADLINES)] if plan.own else []
    return [plan.main(mode), plan.on_table(mode, LONG_OUTAGE, (REPLAY, ROLLOUT)), *own]


def tasks(plan: Plan) -> list[Task]:
    return [task for mode in MODES for task in _tasks(plan, mode)]


def rows_of(measured: Measured, plan: Plan) -> list[dict[str, Any]]:
    rows = []
    for index, (sweep, level, condition) in enumerate(TABLE):
        for observer, scores in measured.scores.items():
            name, _, training = observer.partition(":")
            if observer in plan.own:
                name, training = plan.title(observer), "own"
            with np.errstate(invalid="ignore"):
                spread_m = scores[CROSS_TRACK][index].std() / math.sqrt(plan.size.episodes)
            rows.append(
                {"sweep": sweep, "level": level}
                | {column: getattr(condition, column) for column in CONDITION_COLUMNS}
                | {"observer": name, "training": training or ("none" if name in ANCHORS else "standard")}
                | {column: scores[key][index].mean() for column, key in SCORE_COLUMNS.items()}
                | {"cross_track_ci95_m": NORMAL_95 * spread_m}
            )
    return rows


def still_standing(measured: Measured, observers: tuple[str, ...]) -> tuple[str, ...]:
    """One that diverges everywhere is last by every score, and would only flatter their agreement."""
    return tuple(each for each in observers if np.isfinite(measured.cells(CROSS_TRACK, [each])).any())


def shown(error: float) -> float | str:
    return float(error) if math.isfinite(error) else "diverged"


def result(plan: Plan, measurements: Measurements) -> Result:
    numbers, tables, figures, findings = {}, [], [], []
    for mode in MODES:
        first, *others = (measurements[task] for task in _tasks(plan, mode))
        measured = functools.reduce(operator.or_, others, first)
        numbers[mode] = {"cells": rows_of(measured, plan)}
        tables.append(_table(plan, mode, measured))
        figures.append(_figure(plan, mode, measured))
        findings += _findings(plan, mode, measured)
        if own := still_standing(measured, tuple(plan.own)):
            outcomes = measured.cells(CROSS_TRACK, SIX + own, SWEPT)
            together = {
                each.key: agreement(measured.cells(each.key, SIX + own, SWEPT), outcomes).numbers()
                for each in HEADLINES
            }
            numbers[mode]["agreement_with_own"] = together
            findings.append(
                f"In {mode} mode, with yours among the six, replay agrees with closed loop at ρ = "
                f"{together[REPLAY.key]['spearman'].value:.3f} and the blind rollout at "
                f"{together[ROLLOUT.key]['spearman'].value:.3f}."
            )
    method = (
        f"The {SWEPT} conditions each vary one factor of the nominal one, and a cell is a mean of "
        f"{plan.size.episodes} episodes. DR and EKF have nothing to train, so on the published seeds they "
        "repeat the paper's cells. The learned observers have our weights and not the authors', and differ "
        "as two trainings do. The JSON has every cell."
    )
    return Result("observers", "The observers", method, numbers, tables, figures, findings)


def _table(plan: Plan, mode: Mode, measured: Measured) -> Table:
    observers, as_published = (*SIX, *plan.own), mode == "published"
    replay, rollout, track = (
        measured.cells(key, observers) for key in (REPLAY.key, ROLLOUT.key, CROSS_TRACK)
    )
    wins = np.bincount(picks(track[:SWEPT]), minlength=len(observers))
    rows = [
        [
            plan.title(observer),
            *(shown(each[:SWEPT, index].mean()) for each in (replay, rollout, track)),
            int(wins[index]),
            shown(replay[SWEPT, index]),
            shown(track[SWEPT, index]),
            *[published.quoted(published.NOMINAL.get(observer))] * as_published,
        ]
        for index, observer in enumerate(observers)
    ]
    columns = ["Observer", "Replay", "Blind rollout", "Cross-track", "Best in", "Nominal: replay"]
    return Table(
        f"observers-{mode}",
        f"In {mode} mode: mean RMSE in m over the {SWEPT} conditions, how many it tracks best in, and the "
        "nominal condition.",
        [*columns, "Nominal: cross-track", *["Paper"] * as_published],
        rows,
    )


def _figure(plan: Plan, mode: Mode, measured: Measured) -> Figure:
    observers, panels = still_standing(measured, (*SIX, *plan.own)), []
    track = measured.cells(CROSS_TRACK, observers)
    for sweep, label in SWEEP_LABELS.items():
        rows = [index for index, (name, *_) in enumerate(TABLE) if name == sweep]
        levels = np.array([TABLE[index][1] for index in rows])
        series = [
            Series(plan.title(observer), levels, each, style="joined points")
            for observer, each in zip(observers, track[rows].T, strict=True)
        ]
        panels.append(
            Panel(label.partition(",")[0].capitalize(), label, "cross-track, m", series, log_y=True)
        )
    caption = f"Closed-loop cross-track RMSE along each sweep, in {mode} mode."
    return Figure(f"sweeps-{mode}", caption, panels, columns=4)


def _findings(plan: Plan, mode: Mode, measured: Measured) -> list[str]:
    observers = (*SIX, *plan.own)
    track = measured.cells(CROSS_TRACK, observers, SWEPT)
    means = dict(zip(observers, track.mean(axis=0), strict=True))
    order = sorted(observers, key=means.__getitem__)
    yours = [
        f"{plan.title(each)} is number {order.index(each) + 1} of {len(order)}, at {means[each]:.3f} m."
        if math.isfinite(means[each])
        else f"{plan.title(each)} diverged in {np.isinf(track[:, observers.index(each)]).sum()} of {SWEPT}."
        for each in plan.own
    ]
    best = f"{plan.title(order[0])} tracks best over the {SWEPT} conditions, at {means[order[0]]:.3f} m."
    return [" ".join([f"Of these {len(order)} in {mode} mode, {best}", *yours])]
