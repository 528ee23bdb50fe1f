"""What is written down about a live flight."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...logs.store import Recorder, Store
from ...models.quadrotor.settings import OuterGains
from ...rig.links.link import SAMPLE_LAYOUT, Link, PositionSetpoint, RateSetpoint, Sample
from ...rig.safety.supervisor import Action
from ..advisor.client import ADVICE_UNITS

LAYOUT = SAMPLE_LAYOUT | {
    "mocap": {"position": 3, "attitude": 4},
    "reference": {"position": 3, "velocity": 3, "acceleration": 3, "heading": 1},
    "setpoint": {"thrust": 1, "rates": 3},
    "health": {"lateness": 1, "link_quality": 1, "battery_fraction": 1},
    "advice": dict.fromkeys(ADVICE_UNITS, 3),
}
# Only in a flight that is tuned online: the gains in force, and each of the tuner's updates.
TUNING_LAYOUT = {
    "gains": dict.fromkeys(OuterGains.widths(), 1),
    "tuner": {"advised_gains": len(OuterGains.widths()), "expected_errors": 3, "verdict": 1, "cpu_time": 1},
}
TUNING_UNITS = {
    **{
        f"gains/{name}": units
        for name, units in zip(OuterGains.widths(), OuterGains.column_units(), strict=True)
    },
    "tuner/advised_gains": ", ".join(OuterGains.column_units()),
    "tuner/expected_errors": "m, rad, rad/s",
    "tuner/cpu_time": "s",
}
UNITS = {"setpoint/rates": "rad/s", "health/lateness": "s"} | {
    f"advice/{name}": units for name, units in ADVICE_UNITS.items()
}


class Logbook:
    """Takes times on the link's clock, and stores them from the run's start."""

    def __init__(
        self,
        store: Store,
        run: str,
        attributes: Mapping[str, Any],
        link: Link,
        start_s: float,
        latent_size: int,
        tuned: bool = False,
    ) -> None:
        self.start_s, self._link = start_s, link
        described = {
            "kind": "live",
            "parent": None,
            "emulated": link.identity.emulated,
            "clock_start_s": start_s,  # the run's time zero, on the clock that `vehicle_clock` maps to
            "autopilot": dataclasses.asdict(link.identity),
        }
        layout = LAYOUT | ({"shadow": {"latent": latent_size}} if latent_size else {})
        layout |= TUNING_LAYOUT if tuned else {}
        self.recorder = Recorder(store, run, {**attributes, **described}, layout, units=UNITS | TUNING_UNITS)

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
        if isinstance(action, RateSetpoint):
            self.add("setpoint", now_s, (action.thrust, *action.rates_rad_s))

    def event(self, now_s: float, kind: str, **details: Any) -> None:
        self.recorder.event(now_s - self.start_s, kind, **details)

    def note_link(self) -> None:
        rates = {name: each._asdict() for name, each in self._link.report().items()}
        self.recorder.update(link_report=rates, vehicle_clock=dict(self._link.clock_fit()))
