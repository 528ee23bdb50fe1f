"""Observers ranked on recorded drives, and those ranks set against the drives that they steered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.words import counted
from ....models.ensemble.driving.observer_scores import DriveScores
from ....models.ensemble.driving.recorded import RecordedDrive
from ....models.rover.observer import STEP_S, Noise
from ....models.rover.protocols import BLIND, HORIZONS, INTERVALS
from ...reports.exhibits import Cell, Figure, Panel, Series, Table
from ...reports.rover_account import Replays, error_panel
from ..agreement import agreement
from ..results import Result, mean_of_repeats
from .measuring import HEADING, REPLAY, ROLLOUT, Protocol, rollout

LONG_ROLLOUT = rollout(HORIZONS[-1], BLIND)
SHOWN = (REPLAY, HEADING, ROLLOUT, LONG_ROLLOUT)
HEADINGS = ("Replay, m", "Replay, heading, rad", "Blind for 2 s, m", "Blind for 8 s, m")
GRID = tuple(dict.fromkeys(rollout(horizon, interval) for horizon in HORIZONS for interval in INTERVALS))
MOST_DRAWN_DRIVES = 6
FEWEST_FOR_CORRELATION = 3  # observers


class Steered(NamedTuple):
    observer: str
    cross_track_m: float  # infinite if it lost its way
    condition: str  # the same for drives that differ only in their observer


@dataclass(frozen=True, eq=False)
class Scored:
    """All observers on one drive."""

    run: str
    nature: str
    drive: RecordedDrive
    scores: Mapping[str, DriveScores]
    unsuited: Mapping[str, str]
    noise: Mapping[str, FloatArray]
    noise_source: str

    def score(self, observer: str, protocol: Protocol) -> float:
        if (scores := self.scores.get(observer)) is None:
            return np.nan
        replayed = {REPLAY: scores.position_rmse_m, HEADING: scores.heading_rmse_rad}
        return replayed.get(protocol, scores.rollouts_m.get((protocol.horizon, protocol.interval), np.nan))

    def rows(self) -> list[dict[str, Any]]:
        """Best first."""
        return [
            {"run": self.run, "observer": name}
            | {each.key: self.score(name, each) for each in (*SHOWN, *GRID) if self._has(name, each)}
            | {
                "noise": [dict(zip(Noise._fields, row, strict=True)) for row in self.noise[name]],
                "noise_source": self.noise_source,
                "diverged": self.scores[name].fault,
            }
            for name in self._ranked()
        ]

    def replays(self) -> Replays:
        rows: list[list[Cell]] = [
            [name, *(self.score(name, each) for each in SHOWN)] for name in self._ranked()
        ]
        caption = f"RMSE against motion capture. Noise settings: {self.noise_source}."
        table = Table("observers", caption, ["Observer", *HEADINGS], rows)
        scores = {name: self.scores[name] for name in self._ranked()}
        return Replays(self.drive, scores, table, self.unsuited_in_words())

    def unsuited_in_words(self) -> list[str]:
        return [
            f"{', '.join(name for name, why in self.unsuited.items() if why == reason)}: each {reason}."
            for reason in dict.fromkeys(self.unsuited.values())
        ]

    def _has(self, observer: str, protocol: Protocol) -> bool:
        return (
            protocol.kind != "rollout"
            or (protocol.horizon, protocol.interval) in self.scores[observer].rollouts_m
        )

    def _ranked(self) -> list[str]:
        return sorted(self.scores, key=lambda name: self.scores[name].position_rmse_m)


def recorded_results(scored: Sequence[Scored], steered: Sequence[Steered | None]) -> list[Result]:
    """Drives are pooled only if they are alike in nature, and the same observers could run on them."""
    groups: dict[tuple, list[int]] = {}
    for index, each in enumerate(scored):
        groups.setdefault((each.nature, tuple(each.scores)), []).append(index)
    results = []
    for number, members in enumerate(sorted(groups.values(), key=len, reverse=True), 1):
        suffix, drives = f"_{number}" * (number > 1), [scored[index] for index in members]
        results.append(_ranking(drives, suffix))
        loops = [(scored[index], loop) for index in members if (loop := steered[index])]
        if closed := _closed_loop(loops, suffix):
            results.append(closed)
    return results


def _known(values: Sequence[float]) -> FloatArray:
    return np.array([each for each in values if not np.isnan(each)])


def _mean(values: Sequence[float]) -> float:
    return float(known.mean()) if len(known := _known(values)) else np.nan


def _with_interval(values: Sequence[float]) -> Cell:
    known = _known(values)
    return mean_of_repeats(known) if len(known) > 2 and np.isfinite(known).all() else _mean(values)


def _ranking(drives: Sequence[Scored], suffix: str) -> Result:
    def over_drives(observer: str, protocol: Protocol) -> list[float]:
        return [each.score(observer, protocol) for each in drives]

    means = {
        name: {each: _mean(over_drives(name, each)) for each in (*SHOWN, *GRID)} for name in drives[0].scores
    }
    ranked = sorted(means, key=lambda name: means[name][REPLAY])
    cells = {name: {each.key: _with_interval(over_drives(name, each)) for each in SHOWN} for name in ranked}
    best, second = ranked[:2]
    wins = sum(each.score(best, REPLAY) < each.score(second, REPLAY) for each in drives)
    blind = min(ranked, key=lambda name: np.nan_to_num(means[name][ROLLOUT], nan=np.inf, posinf=np.inf))
    findings = [
        f"{best} replays best, at {means[best][REPLAY]:.3g} m "
        f"against {means[second][REPLAY]:.3g} m for {second}"
        + (f", and beats it on {wins} of {len(drives)} drives." if len(drives) > 1 else "."),
        f"Blind for 2 s, {blind} does best, at {means[blind][ROLLOUT]:.3g} m.",
    ]
    tables = [
        Table(
            f"recorded-ranking{suffix}",
            "RMSE against motion capture: means over drives, with 95% intervals from three drives on.",
            ["Observer", *HEADINGS],
            [[name, *cells[name].values()] for name in ranked],
        ),
        Table(
            f"recorded-drives{suffix}",
            "Position RMSE in replay, m, on each drive.",
            ["Run", *ranked, "Noise settings"],
            [
                [each.run, *(each.score(name, REPLAY) for name in ranked), each.noise_source]
                for each in drives
            ],
        ),
    ]
    by_horizon = [
        Panel(
            title,
            "horizon, s",
            "RMSE, m",
            [
                Series(
                    name,
                    np.multiply(HORIZONS, STEP_S),
                    [means[name][rollout(each, interval)] for each in HORIZONS],
                    style="joined points",
                )
                for name in ranked
            ],
            log_y=True,
        )
        for title, interval in (("Blind", BLIND), ("With sightings once a second", 10))
    ]
    over_time = [error_panel(each.run, each.replays()) for each in drives[:MOST_DRAWN_DRIVES]]
    return Result(
        f"recorded{suffix}",
        "Observers on " + counted(len(drives), f"{drives[0].nature} drive"),
        "Each observer starts at the true pose, and gets the recorded odometry and sightings every 0.1 s. "
        "For a rollout it is copied once a second, and the copy runs on with fewer sightings, or none.",
        {
            "best": best,
            "ranking": [{"observer": name} | cells[name] for name in ranked],
            "cells": [row for each in drives for row in each.rows()],
        },
        tables,
        [
            Figure(f"recorded-rollouts{suffix}", "Rollout error by horizon.", by_horizon),
            Figure(f"recorded-errors{suffix}", "Position error in replay.", over_time),
        ],
        findings,
        f"{drives[0].nature} drives",
    )


def _closed_loop(loops: Sequence[tuple[Scored, Steered]], suffix: str) -> Result | None:
    """Over the conditions in which the most observers have steered."""
    by_condition: dict[str, list[tuple[Scored, Steered]]] = {}
    for each in loops:
        by_condition.setdefault(each[1].condition, []).append(each)
    steering = {name: {loop.observer for _, loop in drives} for name, drives in by_condition.items()}
    observers = sorted(max(steering.values(), key=len, default=()))
    if len(observers) < 2:
        return None
    conditions = {name: drives for name, drives in by_condition.items() if steering[name] >= set(observers)}

    def by_cell(value: Any) -> FloatArray:
        return np.array(
            [
                [_mean([value(*each, name) for each in drives]) for name in observers]
                for drives in conditions.values()
            ]
        )

    outcomes = by_cell(lambda _, loop, name: loop.cross_track_m if loop.observer == name else np.nan)
    offline = {
        protocol: by_cell(lambda drive, _, name, protocol=protocol: drive.score(name, protocol))
        for protocol in (*SHOWN, *GRID)
    }
    agreed = {
        each: agreement(cells, outcomes) for each, cells in offline.items() if not np.isnan(cells).all()
    }
    has_rho = len(observers) >= FEWEST_FOR_CORRELATION
    shown = [each for each in SHOWN if each in agreed]
    order = np.argsort(outcomes.mean(axis=0), kind="stable")
    findings = [
        f"In closed loop {observers[order[0]]} tracks best, at {outcomes.mean(axis=0)[order[0]]:.3g} m. "
        + " ".join(
            f"By {each.in_words}, the pick is wrong in {agreed[each].wrong_picks} of "
            f"{len(conditions)} condition(s)"
            + (f", and ρ is {agreed[each].spearman.value:.2f}." if has_rho else ".")
            for each in (REPLAY, ROLLOUT)
            if each in agreed
        )
    ]
    if sum(map(len, conditions.values())) < 3 * outcomes.size:
        findings.append(
            "With fewer than three drives by each observer, close ranks are luck. Repeat the trial."
        )
    if others := sum(len(drives) for name, drives in by_condition.items() if name not in conditions):
        findings.append(
            f"{others} drive(s) are left out here, as fewer observers steered in their conditions."
        )
    rows: list[list[Cell]] = [
        [condition, observers[index], outcomes[row, index], *(offline[each][row, index] for each in SHOWN)]
        for row, condition in enumerate(conditions)
        for index in np.argsort(outcomes[row], kind="stable")
    ]
    agreement_rows: list[list[Cell]] = [
        [
            str(each),
            agreed[each].spearman if has_rho else None,
            agreed[each].wrong_picks,
            agreed[each].mean_regret,
        ]
        for each in shown
    ]
    keys = ("condition", "observer", "cross_track", *(each.key for each in SHOWN))
    return Result(
        f"closed_loop{suffix}",
        "Against the drives that they steered",
        "A condition is the drives of one trial on one rover. An observer's cross-track RMSE is from the "
        "drives that it steered, and is infinite if it lost its way. Its offline scores are "
        "from all of them.",
        {
            "cells": [dict(zip(keys, row, strict=True)) for row in rows],
            "spearman": {each.key: agreed[each].spearman if has_rho else None for each in shown},
            "agreement": {each.key: found.numbers() for each, found in agreed.items()},
        },
        [
            Table(
                f"recorded-closed-loop{suffix}",
                "Closed loop beside the offline scores.",
                ["Condition", "Observer", "Cross-track, m", *HEADINGS],
                rows,
            ),
            Table(
                f"recorded-agreement{suffix}",
                "How well each offline score ranks the observers.",
                ["Score", "Spearman ρ", "Wrong picks", "Mean regret, m"],
                agreement_rows,
            ),
        ],
        [],
        findings,
        f"{loops[0][0].nature} drives",
    )
