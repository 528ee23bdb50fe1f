"""What a report is made from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ...calibration.flight.findings import Finding
from ...logs.importers.wording import spans
from ...logs.store import Run
from ...models.core.signals import Stream
from ...models.core.tick_log import TickLog
from ...models.core.words import counted
from ...models.ensemble.members import ENSEMBLES
from ...models.ensemble.prediction import Prediction
from ...models.ensemble.scoring import Score, scorable, score
from .exhibits import Figure, Table
from .names import NOUNS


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
        noun = NOUNS[self.attributes["platform"]]
        if self.uses_own_past:
            return (
                f"this {noun}'s first half"
                if self.ensemble == "refined"
                else f"this {noun}, up to each window"
            )
        count = len(self.attributes["fit_on"])
        return counted(count, f"other {noun}") if count else f"no {noun}"


@dataclass(frozen=True, eq=False)
class Comparison:
    """Mirrors that ran alike, least informed first, each cut to the windows that they all share."""

    mirrors: Sequence[Mirror]
    scores: Sequence[Mapping[str, Score]]

    @property
    def attributes(self) -> Mapping[str, Any]:
        return self.mirrors[-1].attributes


@dataclass(frozen=True, eq=False)
class Account:
    """What a platform has to say about one run, beside its mirrors."""

    template: str  # it extends report.html
    values: Mapping[str, Any]  # for that template
    vehicle: str  # the verdict's first part
    findings: Sequence[Finding]
    figures: Sequence[Figure]
    tables: Sequence[Table]
    skipped: Sequence[str]


@dataclass(frozen=True, eq=False)
class Contents:
    run: Run
    log: TickLog
    comparisons: Sequence[Comparison]
    account: Account
    skipped: Sequence[str]
    next_time: Sequence[Mapping[str, Any]]
    events: Sequence[Mapping[str, Any]]

    @property
    def noun(self) -> str:
        return NOUNS[self.run.attributes["platform"]]

    @property
    def slips(self) -> list[str]:
        """Where a plant and its autopilot lost step: a sentence for each kind."""
        by_kind = defaultdict(list)
        for event in self.events:
            if event["kind"] == "plant":
                by_kind[event["slip"]].append(event)
        return [
            f"{kind.replace('_', ' ')} ({sum(each['count'] for each in told)}), "
            f"at {spans((each['time_s'],) * 2 for each in told)}."
            for kind, told in by_kind.items()
        ]


def compare_side_by_side(log: TickLog, mirrors: Sequence[Mirror]) -> list[Comparison]:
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
