"""What a report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ...calibration.flight.findings import Finding
from ...logs.store import Run
from ...models.core.signals import Stream
from ...models.ensemble.estimates import Estimate
from ...models.ensemble.members import ENSEMBLES
from ...models.ensemble.prediction import Prediction
from ...models.ensemble.scoring import Score, scorable, score
from ...models.quadrotor.flight_log import FlightLog
from ...models.quadrotor.parameters import Dynamics
from ...models.quadrotor.vehicle_file import Vehicle


@dataclass(frozen=True, eq=False)
class Mirror:
    id: str
    attributes: Mapping[str, Any]
    prediction: Prediction
    members: Stream

    @property
    def ensemble(self) -> str:
        return self.attributes["ensemble"]

    @property
    def uses_own_past(self) -> bool:
        return self.attributes["uses_own_past"]

    @property
    def label(self) -> str:
        return f"{self.ensemble} (own past)" if self.uses_own_past else self.ensemble

    @property
    def has_seen(self) -> str:
        if self.uses_own_past:
            return (
                "this flight's first half" if self.ensemble == "refined" else "this flight, up to each window"
            )
        count = len(self.attributes["fit_on"])
        return f"{count} other flight{'s' * (count > 1)}" if count else "no flight"


@dataclass(frozen=True, eq=False)
class Comparison:
    """Mirrors that ran alike, least informed first, each cut to the windows that they all share."""

    mirrors: Sequence[Mirror]
    scores: Sequence[Mapping[str, Score]]

    @property
    def attributes(self) -> Mapping[str, Any]:
        return self.mirrors[-1].attributes


@dataclass(frozen=True, eq=False)
class Decoding:
    over_time: Stream
    decoded: Mapping[str, Estimate]  # at the end of the flight
    refined: Mapping[str, Estimate] | None
    combinations: Mapping[str, Estimate]  # these and `members` are refined, if the flight allowed that
    members: Dynamics
    completed: Dynamics  # the same, along the vehicle file's thrust curve if it has one

    @property
    def parameters(self) -> Mapping[str, Estimate]:
        return self.refined or self.decoded


@dataclass(frozen=True, eq=False)
class Contents:
    run: Run
    vehicle: Vehicle | None
    log: FlightLog
    decoding: Decoding | None
    comparisons: Sequence[Comparison]
    diagnosis: Sequence[Finding]
    skipped: Sequence[str]


def compare_side_by_side(log: FlightLog, mirrors: Sequence[Mirror]) -> list[Comparison]:
    """One comparison for each way of running, the one with the most mirrors first."""
    groups: dict[tuple, list[Mirror]] = {}
    for mirror in sorted(
        mirrors, key=lambda mirror: (ENSEMBLES.index(mirror.ensemble), not mirror.uses_own_past)
    ):
        groups.setdefault(
            tuple(mirror.attributes[key] for key in ("mode", "horizon_s", "update_interval_s", "motors")), []
        ).append(mirror)
    comparisons = []
    for group in sorted(groups.values(), key=len, reverse=True):
        shared = reduce(np.intersect1d, [mirror.prediction.starts for mirror in group])
        shared = shared[scorable(log, shared, group[0].prediction.leads[-1])]
        if len(shared):
            cut = [
                Mirror(m.id, m.attributes, m.prediction[np.isin(m.prediction.starts, shared)], m.members)
                for m in group
            ]
            comparisons.append(Comparison(cut, [score(log, mirror.prediction) for mirror in cut]))
    return comparisons
