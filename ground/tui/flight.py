"""The selected vehicle, under way."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from ...models.core.arrays import FloatArray
from ..api.live.live_trace import ERROR, LATENESS, MOTORS, POSITION, TIME, TRACKING
from . import charts
from .arming import NO_VEHICLE, VehiclePage
from .chrome import state_of
from .drive_panels import draw_drive
from .gauges import last_outcome, vitals
from .instruments import Instruments
from .sheet import Drawing
from .text import BAD, MUTED, Readout, bar, figure, joined, labelled, minutes, plain

if TYPE_CHECKING:
    from ..api.live.desk import Desk

SHOWN_S = 15.0
OLD_ADVICE_S = 0.5
LATENESS_OVER_MESSAGES = 20


class FlightPage(VehiclePage):
    TITLE = "Flight"
    BINDINGS: ClassVar = [
        Binding("z", "zoom", "Zoom", tooltip="Fit the top view to the path, or to the fence"),
        Binding("m", "app.mark", "Mark"),
    ]

    def compose(self) -> ComposeResult:
        self._status, self._instruments = Readout(classes="about"), Instruments()
        self._drawn: object = ()
        self._whole_fence = True
        yield self._status
        yield self._instruments

    def action_zoom(self) -> None:
        self._whole_fence = not self._whole_fence

    def tick(self) -> None:
        desk, panels = self.day.selected, self._instruments
        if desk is None:
            self._status.show(NO_VEHICLE)
            panels.display = False
            return
        panels.display, trace = True, desk.trace
        rows = trace.rows()
        self._status.show(*_status(desk, rows))
        panels.set_class(bool(desk.stale_s) or not desk.flying, "past")
        if desk.campaign.platform.hovers:
            intervals = trace.advice["intervals"] if trace.advice else {}
            panels.parameters.update(intervals, trace.nominal, _caveat(desk))
        drawn = (desk, trace.fence, rows[-1:, TIME].tolist(), bool(desk.stale_s), self._whole_fence)
        if drawn != self._drawn:
            self._drawn = drawn
            self._draw(desk, rows)

    def _draw(self, desk: "Desk", rows: FloatArray) -> None:
        panels, trace = self._instruments, desk.trace
        if not len(rows):
            panels.name_for_flight()
            if not desk.campaign.platform.hovers:
                panels.name_for_flight(motors="Odometry")
                panels.parameters.say("Observer")
            for plot in (panels.top_view, panels.tracking, panels.motors):
                plot.draw(Drawing(empty="no trial yet"))
            return
        time_s, newest = rows[:, TIME], rows[-1]
        span = (max(newest[TIME] - SHOWN_S, 0.0), max(newest[TIME], SHOWN_S))
        fence, symbol = trace.fence if self._whole_fence else None, "?" if desk.stale_s else "●"
        top_view = charts.top_view(rows[:, POSITION], trace.path, fence, newest[POSITION], symbol)
        predicted = trace.predicted_error()
        tracking = charts.tracking(time_s, rows[:, ERROR], newest[ERROR], span, predicted=predicted)
        if drive := trace.drive(len(rows)):
            draw_drive(panels, drive, time_s, slice(None), len(rows) - 1, top_view, tracking, _met(desk))
            return
        panels.name_for_flight("Tracking error, cm" + ", in ░ its rehearsal" * bool(predicted))
        panels.top_view.draw(top_view)
        panels.tracking.draw(tracking)
        panels.motors.draw(charts.motors(time_s, 100 * rows[:, MOTORS], 100 * newest[MOTORS], span))


def _met(desk: "Desk") -> str:
    """What has troubled a rover's senses."""
    told = desk.telemetry or {}
    counts = [
        f"{kind.replace('_', ' ')} {count}" for kind, count in told.get("bad_input", {}).items() if count
    ]
    return " · ".join(["an outage is injected"] * bool(told.get("outage")) + counts)


def _caveat(desk: "Desk") -> str:
    """On the decoded parameters."""
    if (advice := desk.trace.advice) is None:
        return ""
    if advice["outside_training_range"]:
        return "DO NOT TRUST"
    if desk.state not in TRACKING:
        return "as last flown"
    return "STALE" if desk.trace.advice_age_s > OLD_ADVICE_S or desk.stale_s else ""


def _status(desk: "Desk", rows: FloatArray) -> Iterator[Content]:
    flying, told, campaign = desk.flying, desk.telemetry or {}, desk.campaign
    parts = [state_of(desk)]
    if flying and (trial_s := told.get("trial_s")) is not None:
        duration_s = flying.flight.trial.reference.duration_s
        parts.append(plain(f"{bar(trial_s / duration_s, 8)} {trial_s:.0f}/{duration_s:g} s"))
    left = f"{campaign.flights_left} left, {minutes(desk.left_s)}"
    parts += [plain(flying.flight.describe())] if flying else []
    left = left if flying else f"In the queue: {left}"
    yield joined(*parts, plain(left + ", then a pause" * (desk.paused and bool(flying)), MUTED), gap="  ")
    if flying and len(rows):
        error = labelled("Error", f"{figure(100 * float(rows[-1, ERROR]), '.0f')} cm")
        late_s = float(np.max(rows[-LATENESS_OVER_MESSAGES:, LATENESS]))
        yield joined(vitals(desk, late_s), "" if desk.stale_s else error, gap="  ")
    else:
        yield vitals(desk)
    if flying and told.get("reasons"):
        yield plain(f"✗ {'; '.join(told['reasons'])}", BAD)
    if flying and (tuning := desk.trace.tuning):
        gains = "lateral {lateral_frequency_rad_s:.1f}, vertical {vertical_frequency_rad_s:.1f} rad/s"
        yield labelled("Gains", f"{gains.format_map(tuning['gains'])} · {tuning['word']}")
    yield from last_outcome(desk)
