"""A vehicle's numbers, in words and bars."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from textual.content import Content

from ...models.core.signals import MOTOR_ORDER
from ...rig.safety.checks import LEAST_BATTERY_FRACTION, LEAST_QUALITY
from .text import ALARM, BAD, MUTED, WARNING, Readout, figure, fitted, joined, labelled, plain

if TYPE_CHECKING:
    from ..api.live.desk import Desk

LATE_S = 0.01  # a whole tick
SLIGHT = 0.08  # of half a bar: 3% for thrust, 9% for the rest. No vehicle file is more exact.


class Gauge(NamedTuple):
    title: str
    scale: float | None  # None: shown as a percentage of nominal
    spec: str
    reach: float  # the bar spans nominal times and over this


GAUGES = {
    **{f"rotor_thrust_{number}": Gauge(name, None, ".0f", 1.5) for number, name in enumerate(MOTOR_ORDER, 1)},
    "thrust_to_weight": Gauge("thrust/weight", 1.0, ".2f", 1.5),
    "motor_time_constant": Gauge("motor lag ms", 1000.0, ".0f", 3.0),
    "roll_authority": Gauge("roll rad/m", 1.0, ".0f", 3.0),
    "pitch_authority": Gauge("pitch rad/m", 1.0, ".0f", 3.0),
}


def vitals(desk: "Desk", worst_late_s: float = 0.0) -> Content:
    if (told := desk.telemetry) is None:
        return plain("No data.", MUTED)
    late_s = max(told["lateness_s"], worst_late_s)
    height_m = figure(round(told["position"][2], 2) + 0.0, ".2f")

    def judged(label: str, shown: str, bad: bool) -> Content:
        return labelled(label, f"{shown} !", BAD) if bad else labelled(label, shown)

    line = joined(
        judged(
            "Battery",
            figure(told["battery_fraction"], ".0%"),
            told["battery_fraction"] < LEAST_BATTERY_FRACTION,
        ),
        judged("Link", figure(told["link_quality"], ".0%"), told["link_quality"] < LEAST_QUALITY),
        judged("Loop late", f"{1000 * late_s:.1f} ms", late_s > LATE_S),
        *([labelled("Height", f"{height_m} m")] if desk.campaign.platform.hovers else []),
        gap="  ",
    )
    if stale_s := desk.stale_s:
        since = f" STALE {stale_s:.1f} s " if math.isfinite(stale_s) else " NO STATE "
        return joined(plain(since, ALARM), " ", plain(line.plain, MUTED))
    return line


def last_outcome(desk: "Desk") -> Iterator[Content]:
    if (outcome := desk.outcome) is None or desk.flying or outcome["status"] == "complete":
        return
    yield plain(
        f"✗ Last {desk.campaign.words.run} {outcome['status']}: {'; '.join(outcome['reasons'])}.", BAD
    )


def interval_bar(ratios: Sequence[float], reach: float, width: int) -> Content:
    """Ratios to nominal, which is the ┼ in the middle, on a logarithmic scale."""

    def place(ratio: float) -> int:
        share = math.log(max(ratio, 1e-9)) / math.log(reach) if math.isfinite(ratio) else 0.0
        return round((min(max(share, -1), 1) + 1) / 2 * (width - 1))

    (low, median, high), cells = ratios, ["─"] * width
    first, last, middle = place(low), place(high), place(1.0)
    cells[first : last + 1] = "━" * (last + 1 - first)
    cells[middle] = "┿" if first <= middle <= last else "┼"
    cells[place(median)] = "●"
    verdict = "▼" if high < reach**-SLIGHT else "▲" if low > reach**SLIGHT else " "
    drawn = plain("".join(cells), MUTED).stylize(
        WARNING if verdict.strip() else "$text-primary", first, last + 1
    )
    return joined(drawn, plain(f" {verdict}", WARNING))


class Parameters(Readout):
    """Decoded intervals against nominal. In little room they take two columns."""

    def __init__(self) -> None:
        super().__init__(id="parameters")

    def say(self, title: str, *lines: Content) -> None:
        """For a vehicle that has nothing decoded."""
        self.word_again, self.border_title = partial(self.say, title, *lines), title
        self.show(*lines)

    def update(
        self, intervals: Mapping[str, Sequence[float]], nominal: Mapping[str, float], note: str
    ) -> None:
        self.word_again = partial(self.update, intervals, nominal, note)
        if not nominal and intervals:  # with no vehicle file, the rotors are compared with each other
            rotors = [name for name in GAUGES if GAUGES[name].scale is None and name in intervals]
            nominal = {name: sum(intervals[each][1] for each in rotors) / len(rotors) for name in rotors}
        title = "Decoded: rotor thrust %, 90% intervals, ┼ nominal" + f" · {note}" * bool(note)
        if title != self.border_title:
            self.border_title = title
        side_by_side = self.size.height < len(GAUGES)
        width = (self.size.width - 2) // 2 if side_by_side else self.size.width
        lines = [_line(GAUGES[name], intervals.get(name), nominal.get(name), width) for name in GAUGES]
        pairs = zip(lines[:4], lines[4:], strict=True)
        self.show(*([joined(*pair, gap="  ") for pair in pairs] if side_by_side else lines))


def _line(gauge: Gauge, interval: Sequence[float] | None, nominal: float | None, width: int) -> Content:
    title = plain(f"{gauge.title:14}", MUTED)
    if interval is None:
        return joined(title, "    –").truncate(width, pad=True)
    scale = gauge.scale or 100 / (nominal or math.nan)
    low, median, high = (figure(each * scale, gauge.spec) for each in interval)
    parts = [title, plain(f"{median:>5} ", "bold")]
    if width >= 60 or nominal is None:
        parts.append(fitted(f"{low}–{high}", 11))
    if nominal is not None:
        parts += [fitted(f"file {nominal * scale:{gauge.spec}}", 10, MUTED)] * (width >= 60)
        room = width - sum(each.cell_length for each in parts) - 2
        ratios = [each / nominal for each in interval]
        parts.append(interval_bar(ratios, gauge.reach, max(room - 1 + room % 2, 3)))
    return joined(*parts).truncate(width, pad=True)
