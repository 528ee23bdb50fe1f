"""The verdict, in plain words: what vehicle this was, how well its mirror predicts, and what looks wrong."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...calibration.flight.findings import Finding, figure, mass_in_words
from ...models.ensemble.decoding import SLOWEST_TRAINED_HZ
from ...models.ensemble.estimates import INTERVAL, Estimate
from .contents import Contents, Decoding
from .next_time import log_next_time

HOLDING_COVERAGE = (0.80, 0.97)
NOTABLE_POSITION_GAIN = 0.05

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
    """The flight's diagnosis, then what its mirror shows, then what could not be done."""
    not_done = [Finding("not_done", f"Not done: {reason}") for reason in contents.skipped]
    return [*contents.diagnosis, *_mirror_faults(contents), *not_done]


def verdict(contents: Contents) -> Verdict:
    return Verdict(
        _vehicle(contents, contents.decoding) if contents.decoding else "It could not be decoded.",
        _prediction(contents),
        [each.message for each in all_findings(contents)],
        [each["message"] for each in log_next_time(contents.run)],
    )


def _with_interval(estimate: Estimate, factor: float, units: str) -> str:
    median, low, high = (figure(factor * value) for value in (estimate.median, estimate.low, estimate.high))
    return f"{median} {units} (90%: {low} to {high})"


def _vehicle(contents: Contents, decoding: Decoding) -> str:
    log, parameters = contents.log, decoding.parameters
    if contents.vehicle is not None:
        opening = f"Read as {contents.vehicle.name}, {mass_in_words(contents.vehicle.mass_kg)}."
    elif log.slowest_rate_hz < SLOWEST_TRAINED_HZ:
        opening = "With no vehicle file, its size is unknown."
    else:
        mass = parameters["mass"]
        sizes = f"{mass_in_words(mass.low)} to {mass_in_words(mass.high)}"
        opening = f"With no vehicle file its size is a guess: it turns like a quadrotor of {sizes}."
    hover = float(np.median(decoding.members.hover_commands()))
    if log.top_speed_rad_s is not None:
        return (
            f"{opening} It hovers at {hover * log.top_speed_rad_s:.0f} rad/s{_drag(decoding)}. "
            "Measured speeds do not show the motor lag or the thrust in reserve; "
            "log motor commands for those."
        )
    if log.slowest_rate_hz < SLOWEST_TRAINED_HZ:
        return f"{opening} It hovers at {hover:.0%} of full command. The log is too slow to tell more."
    low, median, high = np.quantile(decoding.completed.thrust_to_weight, INTERVAL)
    lag = parameters["motor_time_constant"]
    curve_known = contents.vehicle is not None and contents.vehicle.thrust_linearity is not None
    lifts = "It can lift" if curve_known else "If its thrust keeps rising as it does near hover, it can lift"
    return (
        f"{opening} It hovers at {hover:.0%} of full command{_drag(decoding)}. "
        f"{lifts} about {figure(median)} times its weight (90%: {figure(low)} to {figure(high)})"
        + (f", and its motors lag by {_with_interval(lag, 1000, 'ms')}." if lag.source == "decoded" else ".")
    )


def _drag(decoding: Decoding) -> str:
    drag = decoding.combinations["drag_per_mass_x"]
    return (
        f", and drag slows it by {figure(drag.median)} m/s² for each m/s" if drag.source == "decoded" else ""
    )


def _prediction(contents: Contents) -> str:
    if not contents.comparisons:
        return "It has no mirror that can be scored. `mirrorrig analyze` makes them where the flight allows."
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
        f"Its 90% bands hold the real flight {coverage:.0%} of the time, so they are {trust}."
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
                "The vehicle changed, or flew harder than in what the mirror has seen.",
                {"quantities": narrow},
            )
        if (share := mirror.prediction.diverged_share) > 0:
            yield Finding(
                "diverged",
                f"{share:.1%} of its models' windows diverged, and are left out of its mean and bands.",
                {"share": share},
            )
        column = mirror.members.attributes["allowances_columns"].index("position_gain_x")
        gain = float(np.median(mirror.members["allowances"][..., column]))
        if abs(gain - 1) > NOTABLE_POSITION_GAIN:
            yield Finding(
                "position_scale",
                f"The log's horizontal position moves {gain:.0%} as far as its velocity says. "
                "The state estimate disagrees with itself.",
                {"ratio": gain},
            )
