"""The verdict, in plain words: what vehicle this was, how well its mirror predicts, and what looks wrong."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...calibration.flight.findings import Finding, figure
from .contents import Contents

HOLDING_COVERAGE = (0.80, 0.97)

ERROR_WORDS = {
    "position": (100, "cm"),
    "velocity": (1, "m/s"),
    "attitude": (180 / np.pi, "°"),
    "rate": (1, "rad/s"),
}


class Verdict(NamedTuple):
    vehicle: str
    prediction: str
    findings: list[str]
    next_time: list[str]


def all_findings(contents: Contents) -> list[Finding]:
    """The run's diagnosis, then what its mirror shows, then what could not be done."""
    not_done = [Finding("not_done", f"Not done: {reason}") for reason in contents.skipped]
    return [*contents.account.findings, *_mirror_faults(contents), *not_done]


def verdict(contents: Contents) -> Verdict:
    return Verdict(
        contents.account.vehicle,
        _prediction(contents),
        [each.message for each in all_findings(contents)],
        [each["message"] for each in contents.next_time],
    )


def _prediction(contents: Contents) -> str:
    if not contents.comparisons:
        return (
            "It has no mirror that can be scored. "
            f"`mirrorrig analyze` makes them where the {contents.noun} allows."
        )
    comparison = contents.comparisons[0]
    mirror, scores = comparison.mirrors[-1], comparison.scores[-1]
    misses = [
        f"{name} by {figure(each.error[-1] * ERROR_WORDS[name][0])} {ERROR_WORDS[name][1]}".replace(" °", "°")
        for name, each in scores.items()
    ]
    ratio = float(np.mean([each.error[-1] / max(each.hold_error[-1], 1e-9) for each in scores.values()]))
    beside_holding = f"{ratio:.0%} of the error" if ratio < 1 else f"{figure(ratio)} times the error"
    coverage = float(np.mean([each.coverage_90[-1] for each in scores.values()]))
    trust = (
        "too narrow"
        if coverage < HOLDING_COVERAGE[0]
        else "too narrow in places"
        if min(each.coverage_90[-1] for each in scores.values()) < HOLDING_COVERAGE[0]
        else "wider than they need be"
        if coverage > HOLDING_COVERAGE[1]
        else "about right"
    )
    return (
        f"{mirror.attributes['horizon_s']:g} s ahead, the {mirror.ensemble} mirror, which has seen "
        f"{mirror.has_seen}, misses "
        f"{', '.join(misses)} on average. That is {beside_holding} of assuming that nothing changes. "
        f"Its 90% bands hold the real {contents.noun} {coverage:.0%} of the time, so they are {trust}."
    )


def _mirror_faults(contents: Contents) -> Iterator[Finding]:
    for comparison in contents.comparisons[:1]:
        mirror = comparison.mirrors[-1]
        if narrow := [
            name for name, each in comparison.scores[-1].items() if each.coverage_90[-1] < HOLDING_COVERAGE[0]
        ]:
            yield Finding(
                "narrow_bands",
                f"The {mirror.ensemble} mirror's bands are too narrow for {', '.join(narrow)}. "
                "The vehicle changed, or moved harder than in what the mirror has seen.",
                {"quantities": narrow},
            )
        if (share := mirror.prediction.diverged_share) > 0:
            yield Finding(
                "diverged",
                f"{share:.1%} of its models' windows diverged, and are left out of its mean and bands.",
                {"share": share},
            )
