"""What is written down about a live flight."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...logs.store import Recorder, Store
from ...models.core.signals import Signal
from ...rig.links.link import Link, PositionSetpoint, Sample
from ...rig.safety.supervisor import Action
from .truth import TRUTH_LAYOUT, TRUTH_UNITS

COMMON_LAYOUT = TRUTH_LAYOUT | {
    "mocap": {"position": 3, "attitude": 4},
    "reference": {"position": 3, "velocity": 3, "acceleration": 3, "heading": 1},
    "health": {"lateness": 1, "link_quality": 1, "battery_fraction": 1},
}
COMMON_UNITS = TRUTH_UNITS | {"health/lateness": "s"}

Row = tuple[str, Sequence[float]]  # a stream, and one sample's values


def live_attributes(link: Link) -> dict[str, Any]:
    """Those of any run that is recorded over a link."""
    identity = link.identity
    return {
        "kind": "live",
        "parent": None,
        "emulated": identity.emulated,
        "autopilot": dataclasses.asdict(identity),
    }


def rates_of(link: Link) -> dict[str, dict[str, float]]:
    return {name: each._asdict() for name, each in link.report().items()}


class Pages(NamedTuple):
    """A platform's streams, as `Recorder` takes them, and what it keeps of each action."""

    layout: Mapping[str, Mapping[str, int]]
    units: Mapping[str, str]
    constants: Mapping[str, Mapping[str, Signal]]
    command_row: Callable[[Action], Row | None]


class Logbook:
    """Takes times on the link's clock, and stores them from the run's start."""

    def __init__(
        self,
        store: Store,
        run: str,
        attributes: Mapping[str, Any],
        link: Link,
        start_s: float,
        pages: Pages,
    ) -> None:
        self.start_s, self._link, self._command_row = start_s, link, pages.command_row
        # The run's time zero, on the clock that `vehicle_clock` maps to.
        described = live_attributes(link) | {"clock_start_s": start_s}
        self.recorder = Recorder(
            store,
            run,
            {**attributes, **described},
            pages.layout,
            units=pages.units,
            constants=pages.constants,
        )

    def add(self, stream: str, time_s: float, values: Sequence[float]) -> None:
        self.recorder.add(stream, time_s - self.start_s, values)

    def add_samples(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            self.add(sample.stream, sample.time_s, sample.values)

    def add_command(self, now_s: float, wanted: PositionSetpoint | None, action: Action) -> None:
        if wanted is not None:
            self.add(
                "reference",
                now_s,
                (*wanted.position, *wanted.velocity, *wanted.acceleration, wanted.heading_rad),
            )
        if row := self._command_row(action):
            self.add(row[0], now_s, row[1])

    def event(self, now_s: float, kind: str, **details: Any) -> None:
        self.recorder.event(now_s - self.start_s, kind, **details)

    def note_link(self) -> None:
        self.recorder.update(link_report=rates_of(self._link), vehicle_clock=dict(self._link.clock_fit()))
