"""The drawings that a live flight and a replay share."""

from collections.abc import Sequence

import numpy as np

from ...models.core.arrays import FloatArray
from ..api.arguments import Json
from .sheet import Band, Curve, Drawing, Marker, Range
from .text import figure

ROTORS = ("FR", "RR", "RL", "FL")
ROTOR_INKS = ("first", "second", "third", "fourth")


def top_view(
    path: FloatArray, reference: FloatArray, fence: Json | None, at: Sequence[float] | None, symbol: str = "●"
) -> Drawing:
    curves = [Curve(reference[:, 0], reference[:, 1], "axis", "dotted"), Curve(path[:, 0], path[:, 1])]
    if fence:
        (west, east), (south, north) = fence["x_m"], fence["y_m"]
        corners = np.array([(west, south), (east, south), (east, north), (west, north), (west, south)])
        curves.insert(0, Curve(corners[:, 0], corners[:, 1], "warning"))
    markers = [] if at is None else [Marker(at[0], at[1], symbol, "second")]
    return Drawing(curves, markers=markers, same_scale=True, x_units="x m", empty="no position")


def tracking(
    time_s: FloatArray,
    error_m: FloatArray,
    now_m: float,
    span: Range,
    cursor_s: float | None = None,
    predicted: Sequence[FloatArray] | None = None,
) -> Drawing:
    label = f"{figure(100 * float(now_m), '.0f'):>4} cm"  # as wide as a motor's, so that their times line up
    band = Band(predicted[0], 100 * predicted[1], 100 * predicted[2]) if predicted else None
    curves = [Curve(time_s, 100 * error_m, label=label)]
    return Drawing(curves, band, x_range=span, y_includes=(0, 2), cursor_x=cursor_s, empty="not in a trial")


def motors(
    time_s: FloatArray, values: FloatArray, now: FloatArray, span: Range, cursor_s: float | None = None
) -> Drawing:
    curves = [
        Curve(time_s, values[:, rotor], ink, label=f"{name} {figure(float(now[rotor]), '.0f'):>4}")
        for rotor, (name, ink) in enumerate(zip(ROTORS, ROTOR_INKS, strict=True))
    ]
    return Drawing(curves, x_range=span, cursor_x=cursor_s, empty="no motor data")
