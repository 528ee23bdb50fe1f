"""A figure as Plotly's JSON, for a page."""

import html
from typing import Any

import numpy as np

from ...models.core.arrays import FloatArray
from .charts import Grid, axis_title, numbers
from .exhibits import Figure, Panel, Series
from .looks import Look, categories_of, default_choice, looks_of, places, style_of


def plotly_json(figure: Figure) -> dict[str, Any]:
    count, columns = len(figure.panels), min(figure.columns, len(figure.panels))
    grid = Grid(-(-count // columns), columns, figure.row_height_px, figure.shared_x)
    looks, shown = looks_of(figure), default_choice(figure)
    for index, panel in enumerate(figure.panels):
        labelled = not figure.shared_x or index >= count - columns
        x_axis = _axis(panel.x_label if labelled else "", panel.log_x, panel.x_limits)
        if categories := categories_of(panel):
            x_axis |= {"tickvals": list(range(len(categories))), "ticktext": list(map(_text, categories))}
            x_axis["range"] = [-0.5, len(categories) - 0.5]
        y_axis = _axis(panel.y_label, panel.log_y, panel.y_limits)
        if panel.equal_scales:
            y_axis["scaleanchor"] = f"x{index + 1 if index else ''}"
        grid.panel(index, f"<b>{_text(panel.title)}</b>", x_axis, y_axis)
        for series in panel.series:
            switched = {"visible": series.choice == shown, "meta": series.choice} if series.choice else {}
            _draw(grid, index, panel, series, looks[series.name], switched)
    if shown is not None:
        _add_switches(grid)
    return grid.figure()


def _text(words: str) -> str:
    """Plotly reads tags in every label."""
    return html.escape(words, quote=False)


def _axis(label: str, logarithmic: bool, limits: tuple[float, float] | None) -> dict[str, Any]:
    axis: dict[str, Any] = axis_title(_text(label)) if label else {}
    if logarithmic:
        axis |= {"type": "log", "exponentformat": "none", "minorloglabels": "complete", "nticks": 5}
    if limits is not None:
        axis["range"] = [float(each) for each in (np.log10(limits) if logarithmic else limits)]
    return axis


def _draw(grid: Grid, index: int, panel: Panel, series: Series, look: Look, more: dict[str, Any]) -> None:
    x, name, style = places(panel, series), _text(series.name), style_of(series)
    has_bounds = series.low is not None and series.high is not None
    low, high = (np.asarray(each, np.float64) for each in (series.low, series.high))
    if has_bounds and (style == "line" or series.y is None):
        patches = _patches(x, low, high)
        grid.line(index, *patches, name, look.colour, 0, **more, **_shading(look, series.y is None))
    if series.y is None:
        return
    y = np.asarray(series.y, np.float64)
    if style != "line":
        marker = {"symbol": look.marker[1], "size": 7 if len(x) < 60 else 4, "color": look.colour}
        more = more | {"mode": "markers" if style == "points" else "lines+markers", "marker": marker}
        if has_bounds:
            reach = {"array": numbers(high - y), "arrayminus": numbers(y - low)}
            more["error_y"] = reach | {"color": look.colour, "thickness": 1.2, "width": 3}
    width = 1.0 if series.guide else 1.5
    dash = ",".join(f"{1.5 * length:g}px" for length in look.dashes) or "solid"
    grid.line(index, x, y, name, look.colour, width, dash, **more)


def _shading(look: Look, in_legend: bool) -> dict[str, Any]:
    shading = {"fill": "toself", "fillcolor": f"{look.colour}38", "hoverinfo": "skip"}
    return shading if in_legend else shading | {"showlegend": False}


def _patches(x: FloatArray, low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The outline of each unbroken stretch of a band, with NaN between them."""
    known = np.isfinite(x + low + high)
    stretches = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2)
    outlines = [
        np.column_stack([np.r_[x[a:b], x[a:b][::-1], np.nan], np.r_[low[a:b], high[a:b][::-1], np.nan]])
        for a, b in stretches
    ]
    joined = np.concatenate([np.empty((0, 2)), *outlines])
    return joined[:, 0], joined[:, 1]


def _add_switches(grid: Grid) -> None:
    choices = list(dict.fromkeys(trace["meta"] for trace in grid.traces if "meta" in trace))
    buttons = [
        {
            "label": _text(choice),
            "method": "restyle",
            "args": [{"visible": [trace.get("meta", choice) == choice for trace in grid.traces]}],
        }
        for choice in choices
    ]
    place = {"x": 0, "xanchor": "left", "y": grid.layout["legend"]["y"], "yanchor": "bottom"}
    grid.layout["updatemenus"] = [
        place | {"type": "buttons", "direction": "right", "buttons": buttons, "active": len(buttons) - 1}
    ]
