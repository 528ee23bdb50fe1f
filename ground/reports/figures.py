"""The report's figures."""

import numpy as np

from ...models.core.arrays import FloatArray, IntArray, intact
from ...models.core.frames import euler_from_attitude
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.prediction import QUANTITIES, UNITS, Prediction
from ...models.ensemble.scoring import by_update_interval, difference
from ...models.quadrotor.flight_log import POSITION, RATE, FlightLog
from .charts import COLOURS, SYMBOLS, Figure, Grid, axis_title, broken
from .contents import Comparison, Contents, Decoding
from .names import parameter_title

MOST_PATH_POINTS = 20_000
MOST_PARAMETER_POINTS = 600
RESPONSE_SPAN_S = 30  # drawn; the view opens on the middle of it
RESPONSE_VIEW_S = 6
AXES = {"attitude": ("roll", "pitch", "yaw"), "rate": ("roll", "pitch", "yaw")}
TIME_AXIS = axis_title("time, s")


def _apart(starts: IntArray, horizon_ticks: int) -> IntArray:
    """Indices of windows that do not overlap."""
    chosen, free_from = [], -1
    for index, start in enumerate(starts.tolist()):
        if start >= free_from:
            chosen.append(index)
            free_from = start + horizon_ticks
    return np.array(chosen, np.int64)


def path_figure(contents: Contents) -> Figure:
    log, grid = contents.log, Grid(1, 2, 380)
    grid.panel(0, "<b>From above</b>", axis_title("x, m"), axis_title("y, m") | {"scaleanchor": "x"})
    grid.panel(1, "<b>Height</b>, m", TIME_AXIS)
    every = len(log.time_s) // MOST_PATH_POINTS + 1
    position = log.truth[::every, POSITION]
    grid.line(0, position[:, 0], position[:, 1], "flown", COLOURS["real"], 1)
    grid.line(1, log.time_s[::every], position[:, 2], "flown", COLOURS["real"], 1)
    if contents.run.recording.has("reference", "position"):
        stream = contents.run.recording.streams["reference"]
        every = len(stream.time_s) // MOST_PATH_POINTS + 1
        wanted = stream["position"][::every]
        grid.line(0, wanted[:, 0], wanted[:, 1], "reference", COLOURS["prior"], 1.2, "dot")
        grid.line(1, stream.time_s[::every], wanted[:, 2], "reference", COLOURS["prior"], 1.2, "dot")
    for comparison in contents.comparisons[:1]:
        mirror = comparison.mirrors[-1]
        windows = mirror.prediction[_apart(mirror.prediction.starts, 2 * mirror.prediction.leads[-1])[:500]]
        mean, name = (
            windows.mean["position"],
            f"{mirror.label} mirror, {mirror.attributes['horizon_s']:g} s at a time",
        )
        grid.line(0, broken(mean[..., 0]), broken(mean[..., 1]), name, COLOURS[mirror.ensemble], 2)
        grid.line(
            1,
            broken((windows.starts[:, None] + windows.leads) / TICK_HZ),
            broken(mean[..., 2]),
            name,
            COLOURS[mirror.ensemble],
            2,
        )
    return grid.figure()


def _liveliest_windows(log: FlightLog, prediction: Prediction) -> IntArray:
    apart = _apart(prediction.starts, prediction.leads[-1])
    starts = prediction.starts[apart]
    turning = np.linalg.norm(log.truth[starts, RATE], axis=1)
    nearby = max(RESPONSE_VIEW_S * TICK_HZ // int(prediction.leads[-1]), 1)
    middle = starts[np.convolve(turning, np.ones(min(nearby, len(turning))), "same").argmax()]
    return apart[np.abs(starts - middle) <= RESPONSE_SPAN_S * TICK_HZ / 2]


def _as_drawn(log: FlightLog, name: str, ticks: IntArray) -> FloatArray:
    values = log.truth[ticks, QUANTITIES[name]]
    if name != "attitude":
        return values
    angles, known = euler_from_attitude(values), intact(values)
    angles[known] = np.unwrap(angles[known], axis=0)
    return angles


def response_figure(log: FlightLog, comparison: Comparison) -> Figure:
    """The real response inside each mirror's bands, with a button for each mirror."""
    best = comparison.mirrors[-1].prediction
    shown = _liveliest_windows(log, best)
    window_ticks = best.starts[shown, None] + best.leads
    ticks = np.arange(int(best.starts[shown].min()), int(window_ticks.max()) + 1)
    middle_s, half_s = (
        float(np.median(window_ticks)) / TICK_HZ,
        max(RESPONSE_VIEW_S / 2, 2 * best.leads[-1] / TICK_HZ),
    )
    view_s = [max(middle_s - half_s, ticks[0] / TICK_HZ), min(middle_s + half_s, ticks[-1] / TICK_HZ)]
    in_view = (ticks >= view_s[0] * TICK_HZ) & (ticks <= view_s[1] * TICK_HZ)

    grid = Grid(len(best.mean), 3, 175, shared_x=True)
    for row, name in enumerate(best.mean):
        real = _as_drawn(log, name, ticks)
        margin = 1.3 * comparison.scores[-1][name].half_width[-1] + 0.1 * np.nanmax(
            np.nanstd(real[in_view], axis=0)
        )
        for axis, axis_name in enumerate(AXES.get(name, "xyz")):
            limits = [
                float(np.nanmin(real[in_view, axis]) - margin),
                float(np.nanmax(real[in_view, axis]) + margin),
            ]
            x_axis = {"range": view_s} | (TIME_AXIS if row == len(best.mean) - 1 else {})
            grid.panel(
                3 * row + axis,
                f"<b>{name.capitalize()}, {axis_name}</b>, {UNITS[name]}",
                x_axis,
                {"range": limits},
            )
        for mirror in comparison.mirrors:
            mean, quantiles = mirror.prediction.mean[name][shown], mirror.prediction.quantiles[name][shown]
            if (
                name == "attitude"
            ):  # drawn as the real angle less the miss, so that in and out of band are as scored
                mean = real[window_ticks - ticks[0]] - difference(
                    name, mean, log.truth[window_ticks, QUANTITIES[name]]
                )
                quantiles = quantiles + mean[:, :, None]
            time_s, colour = window_ticks / TICK_HZ, COLOURS[mirror.ensemble]
            style = {"visible": mirror is comparison.mirrors[-1], "meta": mirror.label}
            for axis in range(3):
                grid.band(
                    3 * row + axis,
                    time_s,
                    quantiles[:, :, 0, axis],
                    quantiles[:, :, -1, axis],
                    "90% band",
                    colour,
                    legendgroup=f"{mirror.label} band",
                    **style,
                )
                grid.line(
                    3 * row + axis,
                    broken(time_s),
                    broken(mean[..., axis]),
                    "mirror's mean",
                    colour,
                    legendgroup=mirror.label,
                    **style,
                )
        for axis in range(3):
            grid.line(3 * row + axis, ticks / TICK_HZ, real[:, axis], "real", COLOURS["real"], 1.1)

    buttons = [
        {
            "label": mirror.label,
            "method": "restyle",
            "args": [{"visible": [trace.get("meta", mirror.label) == mirror.label for trace in grid.traces]}],
        }
        for mirror in comparison.mirrors
    ]
    place = {"x": 0, "xanchor": "left", "y": grid.layout["legend"]["y"], "yanchor": "bottom"}
    grid.layout["updatemenus"] = [
        place | {"type": "buttons", "direction": "right", "buttons": buttons, "active": len(buttons) - 1}
    ]
    return grid.figure()


def parameters_figure(decoding: Decoding) -> Figure:
    stream, columns = decoding.over_time, 4
    every = len(stream.time_s) // MOST_PARAMETER_POINTS + 1
    time_s, grid = stream.time_s[::every], Grid(5, columns, 150, shared_x=True)
    for index, (name, estimate) in enumerate(decoding.decoded.items()):
        low, median, high = stream[name][::every].T
        # The first moments are as wide as the prior, and would flatten the rest.
        settled = slice(len(time_s) // 6, None)
        bounds = [
            np.quantile(low[settled], 0.03),
            np.quantile(high[settled], 0.97),
            median[-1] if estimate.nominal is None else estimate.nominal,
        ]
        margin = 0.2 * np.ptp(bounds) if np.ptp(bounds) > 1e-6 * abs(median[-1]) else 0.1 * abs(median[-1])
        title = f"<b>{parameter_title(name)}</b> <span style='color:#777'>{estimate.source}</span>"
        x_axis = TIME_AXIS if index >= len(decoding.decoded) - columns else None
        grid.panel(
            index,
            title,
            x_axis,
            {"range": [float(min(bounds) - margin), float(max(bounds) + margin)], "nticks": 6},
        )
        grid.band(index, time_s, low, high, "90% interval", COLOURS["decoded"])
        grid.line(index, time_s, median, "decoded median", COLOURS["decoded"])
        if estimate.nominal is not None:
            grid.line(
                index, time_s[[0, -1]], [estimate.nominal] * 2, "nominal", COLOURS["nominal"], dash="dash"
            )
    return grid.figure()


def scores_figure(comparison: Comparison, by_interval: bool) -> Figure:
    """Error above and coverage below, against the horizon or against the update interval."""
    leads, names = comparison.mirrors[0].prediction.leads, list(comparison.scores[0])
    grid = Grid(2, len(names), 205, shared_x=True)

    def draw(panel: int, by_lead: FloatArray, name: str, kind: str, dash: str) -> None:
        values = by_update_interval(by_lead, leads) if by_interval else by_lead
        marker = {"symbol": SYMBOLS[kind], "size": 6, "color": COLOURS[kind]}
        grid.line(
            panel,
            leads / TICK_HZ,
            values,
            name,
            COLOURS[kind],
            dash=dash,
            mode="lines+markers",
            marker=marker,
        )

    for column, name in enumerate(names):
        below = len(names) + column
        grid.panel(
            column,
            f"<b>{name.capitalize()} error</b>, {UNITS[name]}",
            None,
            {"type": "log", "dtick": 1, "exponentformat": "none"},
        )
        grid.panel(
            below,
            f"<b>{name.capitalize()} coverage</b>",
            axis_title("update interval, s" if by_interval else "horizon, s"),
            {"range": [-0.04, 1.04], "tickformat": ".0%"},
        )
        for mirror, scores in zip(comparison.mirrors, comparison.scores, strict=True):
            dash = "dash" if mirror.uses_own_past else "solid"
            draw(column, scores[name].error, mirror.label, mirror.ensemble, dash)
            draw(below, scores[name].coverage_90, mirror.label, mirror.ensemble, dash)
        draw(column, comparison.scores[0][name].hold_error, "nothing changes", "hold", "dot")
        grid.line(below, [0, leads[-1] / TICK_HZ], [0.9, 0.9], "90%", COLOURS["real"], 0.8, hoverinfo="skip")
    return grid.figure()
