"""How closely recorded runs tracked, by path and by gains: the table, and the runs overlaid."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ....models.core.arrays import FloatArray
from ...reports.charts import broken
from ...reports.exhibits import Cell, Estimate, Figure, Panel, Series, Table
from ..results import CONFIDENCE, Result, change_of_repeats, mean_of_repeats
from .conditions import SOURCES, Recorded, Track, grouped

MOST_POINTS = 600  # of each line
RIVALS = ("Naive", "Baseline")
# key → its heading, and the factor from SI to that heading's unit
MEASURES = {
    "position_rmse_m": ("position RMSE, cm", 100.0),
    "peak_error_m": ("peak error, cm", 100.0),
    "heading_rmse_rad": ("heading RMSE, °", 180 / np.pi),
}
Row = dict[str, Any]


def _error_m(track: Track) -> FloatArray:
    return np.linalg.norm(track.position_m - track.reference_m, axis=1)


def measures_of(run: Recorded) -> dict[str, float]:
    """NaN for what the run cannot tell."""
    if run.track is None:
        return dict.fromkeys(MEASURES, np.nan)
    error_m, heading_rad = (
        each[np.isfinite(each)] for each in (_error_m(run.track), run.track.heading_error_rad)
    )
    return {
        "position_rmse_m": float(np.sqrt((error_m**2).mean())) if len(error_m) else np.nan,
        "peak_error_m": float(error_m.max()) if len(error_m) else np.nan,
        "heading_rmse_rad": float(np.sqrt((heading_rad**2).mean())) if len(heading_rad) else np.nan,
    }


def tracking_result(runs: Sequence[Recorded], suffix: str) -> Result:
    """Of one rig's runs. `suffix` keeps its names apart from another's."""
    rig, rows = runs[0].rig.name, _rows(runs)
    drawn = [run for run in runs if run.complete and run.track]
    figures = [*_summary(rows, suffix), *_overlays(drawn, suffix)]
    tables = (
        _tables(rows, rig, suffix) if any(np.isfinite(row["position_rmse_m"].value) for row in rows) else []
    )
    return Result(
        f"tracking{suffix}",
        f"Tracking: {rig}, {runs[0].nature}",
        "Each flight is scored over its trial, without take-off and landing, against motion capture if it "
        f"has any. Brackets are {CONFIDENCE:.0%} intervals over repeats: Student's for a mean, and Welch's "
        "for a change. A flight that did not complete is counted, and left out of every mean and "
        "figure. An imported log names no trial, so all of it is scored.",
        {"rows": rows},
        [*tables, _list_of(runs, suffix)],
        figures,
        [
            *_findings(rows),
            *(
                f"In {run.id} the tuner {run.tuner_trouble}. It still counts as tuned."
                for run in runs
                if run.complete and run.tuner_trouble
            ),
        ],
        SOURCES[runs[0].nature],
    )


def _rows(runs: Sequence[Recorded]) -> list[Row]:
    conditions = grouped(runs, lambda run: (run.path.name, run.gains.name))
    values = {}
    for key, repeats in conditions.items():
        measured = [measures_of(run) for run in repeats if run.complete]
        values[key] = {name: [one[name] for one in measured if np.isfinite(one[name])] for name in MEASURES}
    rows = []
    for (path, gains), repeats in conditions.items():
        own, first = values[path, gains], repeats[0]
        rivals = {
            rival: values[path, rival] for rival in RIVALS if rival != gains and (path, rival) in values
        }
        rows.append(
            {"nature": first.nature, "rig": first.rig.name, "path": path, "speed_m_s": first.speed_m_s}
            | {"gains": gains, "runs": [run.id for run in repeats if run.complete]}
            | {"not_complete": [run.id for run in repeats if not run.complete]}
            | {name: mean_of_repeats(own[name]) for name in MEASURES}
            | {
                f"against_{rival.lower()}": {
                    f"{name.partition('_')[0]}_change": change_of_repeats(own[name], theirs[name])
                    for name in MEASURES
                }
                for rival, theirs in rivals.items()
            }
        )
    return rows


def _headings() -> list[str]:
    return [heading[0].upper() + heading[1:] for heading, _ in MEASURES.values()]


def _tables(rows: Sequence[Row], rig: str, suffix: str) -> list[Table]:
    means: list[list[Cell]] = [
        [row["path"], row["gains"], f"{len(row['runs'])} of {len(row['runs']) + len(row['not_complete'])}"]
        + [row[name].scaled(factor) for name, (_, factor) in MEASURES.items()]
        for row in rows
    ]
    changes: list[list[Cell]] = [
        [row["path"], row["gains"], rival, *(each.scaled(100) for each in against.values())]
        for row in rows
        for rival in RIVALS
        if row["gains"] != RIVALS[0] and (against := row.get(f"against_{rival.lower()}"))
    ]
    in_percent = [f"{heading.partition(',')[0]}, %" for heading in _headings()]
    return [
        Table(
            f"tracking{suffix}",
            f"Tracking of {rig}: means over repeats.",
            ["Path", "Condition", "Complete", *_headings()],
            means,
        ),
        *[
            Table(
                f"tracking-changes{suffix}",
                f"Changes in the tracking of {rig}.",
                ["Path", "Condition", "Against", *in_percent],
                changes,
            )
        ]
        * bool(changes),
    ]


def _list_of(runs: Sequence[Recorded], suffix: str) -> Table:
    rows = [
        [run.id, run.path.name, run.gains.name, run.status, 100 * measures_of(run)["position_rmse_m"]]
        for run in runs
    ]
    return Table(f"runs{suffix}", "The runs.", ["Run", "Path", "Condition", "Status", _headings()[0]], rows)


def _findings(rows: Sequence[Row]) -> list[str]:
    complete, lost = (sum(len(row[key]) for row in rows) for key in ("runs", "not_complete"))
    said = [f"{complete} of {complete + lost} flights were complete, in {len(rows)} condition(s)."]
    for row in (each for each in rows if each["gains"] == "Tuned"):
        changes = [
            f"{_in_words(against['position_change'])} against {rival}"
            for rival in RIVALS
            if (against := row.get(f"against_{rival.lower()}"))
            and np.isfinite(against["position_change"].value)
        ]
        if changes:
            said.append(f"{row['path']}: the tuned position RMSE is {', and '.join(changes)}.")
    return said


def _in_words(change: Estimate) -> str:
    doubt = " (too few repeats to be sure)" if np.isnan(change.low) else " (within chance)"
    return f"{change.value:+.0%}".replace("-", "−") + doubt * (not change.low * change.high > 0)


def _summary(rows: Sequence[Row], suffix: str) -> list[Figure]:
    panels = []
    for name, (heading, factor) in MEASURES.items():
        by_gains: dict[str, dict[str, Estimate]] = {}
        for row in (each for each in rows if np.isfinite(each[name].value)):
            by_gains.setdefault(row["gains"], {})[row["path"]] = row[name].scaled(factor)
        series = [Series.of(gains, list(means), list(means.values())) for gains, means in by_gains.items()]
        panels += [Panel("", "", heading, series)] * bool(series)
    caption = "Means over repeats, with their intervals."
    return [Figure(f"tracking-means{suffix}", caption, panels, columns=3)] * bool(panels)


def _overlays(runs: Sequence[Recorded], suffix: str) -> list[Figure]:
    above, heights, errors = [], [], []
    for path, flown in grouped(runs, lambda run: run.path.name).items():
        conditions = grouped(flown, lambda run: run.gains.name)
        tracks = {gains: [run.track for run in repeats if run.track] for gains, repeats in conditions.items()}
        above.append(Panel(path, "x, m", "y, m", _paths(tracks, 1, 2), equal_scales=True))
        heights.append(Panel(path, "time, s", "z, m", _paths(tracks, 0, 3)))
        spreads = [series for gains, each in tracks.items() for series in _spread(gains, each)]
        errors += [Panel(path, "time, s", "error, cm", spreads)] * bool(spreads)
    return [
        Figure(f"{name}{suffix}", caption, panels, columns=3 if len(panels) == 3 else 2)
        for name, caption, panels in (
            ("paths", "Every complete flight from above, from where its reference starts.", above),
            ("heights", "Their heights.", heights),
            ("errors", "Position error: the mean over repeats, within the least and the most.", errors),
        )
        if panels
    ]


def _paths(tracks: Mapping[str, Sequence[Track]], across: int, up: int) -> list[Series]:
    """`across` and `up` choose from time, x, y and z."""

    def points(time_s: FloatArray, position_m: FloatArray) -> FloatArray:
        thinned = np.column_stack([time_s, position_m])[:: len(time_s) // MOST_POINTS + 1]
        return broken(thinned[:, [across, up]].T)

    series = [
        Series(gains, *np.hstack([points(each.time_s, each.position_m) for each in repeats]))
        for gains, repeats in tracks.items()
    ]
    first, *others = (repeats[0] for repeats in tracks.values())
    # Imported logs share a panel, and need not share a reference.
    if np.isfinite(first.reference_m).any() and all(
        np.allclose(_reach_m(each), _reach_m(first), atol=0.05) for each in others
    ):
        series.append(Series("reference", *points(first.time_s, first.reference_m), guide=True))
    return series


def _reach_m(track: Track) -> FloatArray:
    return np.ptp(np.nan_to_num(track.reference_m), axis=0)


def _spread(gains: str, tracks: Sequence[Track]) -> list[Series]:
    time_s = np.linspace(0, max(each.time_s[-1] for each in tracks), MOST_POINTS)
    error_cm = 100 * np.array(
        [np.interp(time_s, each.time_s, _error_m(each), right=np.nan) for each in tracks]
    )
    if not np.isfinite(error_cm).any():
        return []
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a gap in all stays a gap
        return [
            Series(gains, time_s, *(over(error_cm, axis=0) for over in (np.nanmean, np.nanmin, np.nanmax)))
        ]
