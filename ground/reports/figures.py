"""The figures of one run's report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...logs.store import Run
from ...models.core.arrays import FloatArray, IntArray, intact
from ...models.core.frames import euler_from_attitude
from ...models.core.tick_log import TickLog
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.prediction import QUANTITIES, UNITS, Prediction
from ...models.ensemble.scoring import by_update_interval, difference
from ...models.quadrotor.flight_log import POSITION, RATE
from .charts import broken
from .contents import Comparison, Contents
from .exhibits import Figure, Panel, Series

MOST_PATH_POINTS = 20_000
RESPONSE_SPAN_S = 30  # drawn; the view opens on the middle of it
RESPONSE_VIEW_S = 6
AXES = {"attitude": ("roll", "pitch", "yaw"), "rate": ("roll", "pitch", "yaw")}
TIME = "time, s"


def run_figures(contents: Contents) -> list[Figure]:
    figures = list(contents.account.figures)
    for index, comparison in enumerate(contents.comparisons):
        if index == 0:
            figures.append(_response_figure(contents.log, comparison))
        figures += [_scores_figure(comparison, against, index) for against in ("horizon", "interval")]
    return figures


def _apart(starts: IntArray, horizon_ticks: int) -> IntArray:
    """Indices of windows that do not overlap."""
    chosen, free_from = [], -1
    for index, start in enumerate(starts.tolist()):
        if start >= free_from:
            chosen.append(index)
            free_from = start + horizon_ticks
    return np.array(chosen, np.int64)


def _pieces(rows: FloatArray) -> FloatArray:
    return broken(rows).ravel()


def path_lines(
    run: Run, log: TickLog, name: str, comparisons: Sequence[Comparison]
) -> Iterator[tuple[str, FloatArray, FloatArray, dict[str, Any]]]:
    """The true path under that name, the reference and the best mirror: names, times, positions and looks."""
    every = len(log.time_s) // MOST_PATH_POINTS + 1
    yield name, log.time_s[::every], log.truth[::every, POSITION], {"colour": "real"}
    if run.recording.has("reference", "position"):
        stream = run.recording.streams["reference"]
        every = len(stream.time_s) // MOST_PATH_POINTS + 1
        yield "reference", stream.time_s[::every], stream["position"][::every], {"guide": True}
    for comparison in comparisons[:1]:
        mirror = comparison.mirrors[-1]
        windows = mirror.prediction[_apart(mirror.prediction.starts, 2 * mirror.prediction.leads[-1])[:500]]
        yield (
            f"{mirror.label} mirror, {mirror.attributes['horizon_s']:g} s at a time",
            _pieces((windows.starts[:, None] + windows.leads) / TICK_HZ),
            np.column_stack([_pieces(windows.mean["position"][..., axis]) for axis in range(3)]),
            {"colour": mirror.ensemble},
        )


def _liveliest_windows(log: TickLog, prediction: Prediction) -> IntArray:
    apart = _apart(prediction.starts, prediction.leads[-1])
    starts = prediction.starts[apart]
    turning = np.linalg.norm(log.truth[starts, RATE], axis=1)
    nearby = max(RESPONSE_VIEW_S * TICK_HZ // int(prediction.leads[-1]), 1)
    middle = starts[np.convolve(turning, np.ones(min(nearby, len(turning))), "same").argmax()]
    return apart[np.abs(starts - middle) <= RESPONSE_SPAN_S * TICK_HZ / 2]


def _as_drawn(log: TickLog, name: str, ticks: IntArray) -> FloatArray:
    values = log.truth[ticks, QUANTITIES[name]]
    if name != "attitude":
        return values
    angles, known = euler_from_attitude(values), intact(values)
    angles[known] = np.unwrap(angles[known], axis=0)
    return angles


def _response_figure(log: TickLog, comparison: Comparison) -> Figure:
    best = comparison.mirrors[-1].prediction
    shown = _liveliest_windows(log, best)
    window_ticks = best.starts[shown, None] + best.leads
    ticks = np.arange(int(best.starts[shown].min()), int(window_ticks.max()) + 1)
    middle_s = float(np.median(window_ticks)) / TICK_HZ
    half_s = max(RESPONSE_VIEW_S / 2, 2 * best.leads[-1] / TICK_HZ)
    view_s = (max(middle_s - half_s, ticks[0] / TICK_HZ), min(middle_s + half_s, ticks[-1] / TICK_HZ))
    in_view = (ticks >= view_s[0] * TICK_HZ) & (ticks <= view_s[1] * TICK_HZ)

    panels = []
    for name in best.mean:
        real, fans = _as_drawn(log, name, ticks), []
        spread = np.nanmax(np.nanstd(real[in_view], axis=0))
        margin = 1.3 * comparison.scores[-1][name].half_width[-1] + 0.1 * spread
        for mirror in comparison.mirrors:
            mean, quantiles = mirror.prediction.mean[name][shown], mirror.prediction.quantiles[name][shown]
            if name == "attitude":
                # Drawn as the real angle less the miss, so that in and out of band are as scored.
                miss = difference(name, mean, log.truth[window_ticks, QUANTITIES[name]])
                mean = real[window_ticks - ticks[0]] - miss
                quantiles = quantiles + mean[:, :, None]
            fans.append((mirror, mean, quantiles[:, :, 0], quantiles[:, :, -1]))
        for axis, axis_name in list(enumerate(AXES.get(name, "xyz")))[log.free_axes[name]]:
            series = [
                Series(
                    f"{mirror.label}: mean and 90% band",
                    _pieces(window_ticks / TICK_HZ),
                    _pieces(mean[..., axis]),
                    _pieces(low[..., axis]),
                    _pieces(high[..., axis]),
                    colour=mirror.ensemble,
                    choice=mirror.label,
                )
                for mirror, mean, low, high in fans
            ]
            series.append(Series("real", ticks / TICK_HZ, real[:, axis]))
            limits = (np.nanmin(real[in_view, axis]) - margin, np.nanmax(real[in_view, axis]) + margin)
            title = f"{name.capitalize()}, {axis_name}"
            panels.append(Panel(title, TIME, UNITS[name], series, x_limits=view_s, y_limits=limits))
    caption = "The real response, inside the mirror's bands."
    return Figure("response", caption, panels, columns=3, shared_x=True, row_height_px=175)


def _scores_figure(comparison: Comparison, against: str, index: int) -> Figure:
    """Error above and coverage below, against the "horizon" or against the update "interval"."""
    leads = comparison.mirrors[0].prediction.leads
    x_label = "update interval, s" if against == "interval" else "horizon, s"

    def line(name: str, by_lead: FloatArray, colour: str) -> Series:
        values = by_update_interval(by_lead, leads) if against == "interval" else by_lead
        return Series(name, leads / TICK_HZ, values, style="joined points", colour=colour)

    errors, coverages = [], []
    for name, first in comparison.scores[0].items():
        scored = [
            (mirror, each[name]) for mirror, each in zip(comparison.mirrors, comparison.scores, strict=True)
        ]
        error = [line(mirror.label, score.error, mirror.ensemble) for mirror, score in scored]
        error.append(line("nothing changes", first.hold_error, "hold"))
        errors.append(Panel(f"{name.capitalize()} error", x_label, UNITS[name], error, log_y=True))
        coverage = [line(mirror.label, 100 * score.coverage_90, mirror.ensemble) for mirror, score in scored]
        coverage.append(Series("90%", [0, leads[-1] / TICK_HZ], [90, 90], guide=True))
        coverages.append(Panel(f"{name.capitalize()} coverage", x_label, "%", coverage, y_limits=(-4, 104)))
    panels = [*errors, *coverages]
    return Figure(f"{against}-{index}", "Error and coverage.", panels, len(errors), True, row_height_px=205)
