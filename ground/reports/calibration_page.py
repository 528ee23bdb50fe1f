"""A calibration's values, fits and residuals as one HTML file that needs no network."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import escape

from .charts import COLOURS, Figure, Grid, axis_title
from .templates import render


def render_calibration(told: Mapping[str, Any]) -> str:
    """`told` is what the command prints with `--json`."""
    return render(
        "calibration.html", told=told, figure=_figure(told["residuals"]) if told["residuals"] else None
    )


def _figure(fits: Sequence[Mapping[str, Any]]) -> Figure:
    grid = Grid(len(fits), 2, 300)
    for row, fit in enumerate(fits):
        x, measured, fitted, residual = (
            np.array(fit[name], np.float64) for name in ("x", "measured", "fitted", "residual")
        )
        used = np.array(fit["used"], bool)
        title, x_label, y_label = (str(escape(fit[name])) for name in ("title", "x_label", "y_label"))
        for panel, heading, y in (
            (2 * row, title, measured),
            (2 * row + 1, "Measured less fitted", residual),
        ):
            grid.panel(panel, heading, axis_title(x_label), axis_title(y_label) | {"zeroline": True})
            for name, colour, chosen in (("measured", "real", used), ("left out", "nominal", ~used)):
                if chosen.any():
                    _dots(grid, panel, x[chosen], y[chosen], name, COLOURS[colour], 5)
        _dots(grid, 2 * row, x, fitted, "fitted", COLOURS["decoded"], 3)
    return grid.figure()


def _dots(grid: Grid, panel: int, x: np.ndarray, y: np.ndarray, name: str, colour: str, size: int) -> None:
    grid.line(panel, x, y, name, colour, mode="markers", marker={"color": colour, "size": size})
