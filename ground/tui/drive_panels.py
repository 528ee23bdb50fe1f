"""A rover on the four panels."""

from dataclasses import replace

import numpy as np

from ...models.core.arrays import FloatArray
from ..api.live.drive_view import DriveView
from .instruments import Instruments
from .sheet import Curve, Drawing, Marker
from .text import MUTED, WARNING, figure, joined, labelled, plain


def draw_drive(
    panels: Instruments,
    drive: DriveView,
    time_s: FloatArray,
    shown: slice,
    now: int,
    top_view: Drawing,
    tracking: Drawing,
    remark: str = "",
) -> None:
    """Add to the two drawings that any vehicle has, and fill the other two panels."""
    seen, lost_cm = drive.seen[now], 100 * drive.estimate_error_m
    landmarks = [
        Marker(x, y, "◆", "third") if visible else Marker(x, y, "◇", "axis")
        for (x, y), visible in zip(drive.landmarks, seen, strict=True)
    ]
    believed = [Marker(drive.estimate[now, 0], drive.estimate[now, 1], "+", "fourth")]
    panels.top_view.border_title = "Top view: ● real, + believed, ◆ seen"
    panels.top_view.draw(replace(top_view, markers=[*landmarks, *believed, *top_view.markers]))

    off_path = [each._replace(label=f"path {each.label.removesuffix(' cm')}") for each in tracking.curves]
    lost = Curve(
        time_s[shown], lost_cm[shown], "second", label=f"est. {figure(float(lost_cm[now]), '.0f'):>4}"
    )
    panels.tracking.border_title = "Off the path, and the estimate's error, cm"
    panels.tracking.draw(replace(tracking, curves=[*off_path, lost], empty="no motion capture"))

    curves = []
    for column, (name, ink) in enumerate([("v", "first"), ("ω", "third")]):
        label = f"{name} {figure(float(drive.odometry[now, column]), '.2f'):>7}"
        curves.append(Curve(time_s[shown], drive.commanded[shown, column], "axis", "dotted"))
        curves.append(Curve(time_s[shown], drive.odometry[shown, column], ink, label=label))
    panels.motors.border_title = "Odometry, m/s and rad/s, ⠂⠂ command"
    panels.motors.draw(
        Drawing(curves, x_range=tracking.x_range, cursor_x=tracking.cursor_x, empty="no odometry")
    )

    sighted = np.flatnonzero(drive.seen[: now + 1].any(axis=1))
    blind_s = time_s[now] - time_s[sighted[-1] if len(sighted) else 0]
    panels.parameters.say(
        "Observer",
        labelled("Steered by", drive.observer or "nothing on record"),
        joined(
            labelled("Landmarks ", f"{seen.sum()} of {len(seen)} in sight"),
            plain(f"blind for {blind_s:.1f} s" * (not seen.any()), WARNING),
            gap="  ",
        ),
        plain(remark, MUTED),
    )
