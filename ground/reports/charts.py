"""Grids of plots as Plotly's JSON. Its Python classes take seconds to check what they are given."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Figure = dict[str, Any]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = {
    "nominal": "#D55E00",
    "prior": "#999999",
    "decoded": "#009E73",
    "refined": "#0072B2",
    "real": "#1A1A1A",
    "hold": "#CC79A7",
}


def numbers(values: ArrayLike, digits: int = 4) -> list[float | None]:
    """Rounded to keep the page small. NaN becomes null, which breaks the line there."""
    values = np.asarray(values, np.float64).ravel()
    finite = np.isfinite(values)
    span = np.ptp(values[finite]) or np.abs(values[finite]).max() if finite.any() else 0.0
    rounded = values.round(digits - int(np.floor(np.log10(span or 1.0)))).astype(object)
    rounded[~finite] = None
    return rounded.tolist()


def broken(rows: ArrayLike) -> np.ndarray:
    """Each row as its own piece of one line."""
    return np.pad(np.asarray(rows, np.float64), ((0, 0), (0, 1)), constant_values=np.nan)


class Grid:
    """Panels in rows and columns, numbered along the rows from 0."""

    def __init__(self, rows: int, columns: int, row_height_px: int, shared_x: bool = False) -> None:
        self._rows, self._columns, self._shared_x = rows, columns, shared_x
        self._height_px = rows * row_height_px
        self._in_legend: set[str] = set()
        self.traces: list[dict[str, Any]] = []
        self.layout: dict[str, Any] = {
            "height": self._height_px + 124,
            "margin": {"l": 58, "r": 12, "t": 86, "b": 38},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#333"},
            "legend": {
                "orientation": "h",
                "x": 1,
                "xanchor": "right",
                "y": 1 + 28 / self._height_px,
                "yanchor": "bottom",
            },
            "annotations": [],
            "hovermode": "closest",
        }

    def panel(self, index: int, title: str, x: Figure | None = None, y: Figure | None = None) -> None:
        row, column = divmod(index, self._columns)
        x_gap, y_gap = 0.08, (50 if self._shared_x else 74) / self._height_px
        width, height = (1 + x_gap) / self._columns, (1 + y_gap) / self._rows
        left, top, suffix = column * width, 1 - row * height, _suffix(index)
        style = {
            "gridcolor": "#ececec",
            "zeroline": False,
            "showline": True,
            "linecolor": "#bbb",
            "exponentformat": "e",
        }
        linked = {"matches": "x"} if self._shared_x and index else {}
        self.layout[f"xaxis{suffix}"] = (
            style
            | linked
            | {"domain": [left, min(left + width - x_gap, 1)], "anchor": f"y{suffix}"}
            | (x or {})
        )
        self.layout[f"yaxis{suffix}"] = (
            style | {"domain": [max(top - height + y_gap, 0), top], "anchor": f"x{suffix}"} | (y or {})
        )
        place = {
            "xref": "paper",
            "yref": "paper",
            "x": left,
            "y": top,
            "xanchor": "left",
            "yanchor": "bottom",
        }
        self.layout["annotations"].append(place | {"text": title, "showarrow": False})

    def line(
        self,
        index: int,
        x: ArrayLike,
        y: ArrayLike,
        name: str,
        colour: str,
        width: float = 1.5,
        dash: str = "solid",
        **more: Any,
    ) -> None:
        trace = {
            "x": numbers(x, 5),
            "y": numbers(y),
            "xaxis": f"x{_suffix(index)}",
            "yaxis": f"y{_suffix(index)}",
            "mode": "lines",
        }
        legend = {"name": name, "legendgroup": name, "showlegend": name not in self._in_legend}
        if more.get("showlegend", True):
            self._in_legend.add(name)
        self.traces.append(trace | legend | {"line": {"color": colour, "width": width, "dash": dash}} | more)

    def figure(self) -> Figure:
        return {"data": self.traces, "layout": self.layout}


def axis_title(text: str) -> Figure:
    return {"title": {"text": text, "standoff": 4, "font": {"size": 12}}}


def _suffix(index: int) -> str:
    return str(index + 1) if index else ""
