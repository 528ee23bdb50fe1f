"""The verdict, in plain words: what vehicle this was, how well its mirror predicts, and what looks wrong."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...models.core.signals import GRAVITY_M_S2, MOTOR_ORDER
from ...models.ensemble.decoding import SLOWEST_TRAINED_HZ
from ...models.ensemble.estimates import INTERVAL, Estimate
from ...models.quadrotor.parameters import thrust_for_command
from .contents import Contents, Decoding

HOLDING_COVERAGE = (0.80, 0.97)
NOTABLE_THRUST_ERROR = 0.08
NOTABLE_FACTOR = 1.25
NOTABLE_IMBALANCE = 0.07
NOTABLE_SATURATION = 0.02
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


def verdict(contents: Contents) -> Verdict:
    decoding, findings = contents.decoding, []
    if decoding is not None:
        findings += [
            *_doubts(contents, decoding),
            *_against_the_file(contents, decoding),
            *_uneven_rotors(decoding),
        ]
    findings += [
        *_impacts(contents),
        *_saturation(contents),
        *_mirror_faults(contents),
        *_data_faults(contents),
    ]
    return Verdict(
        _vehicle(contents, decoding) if decoding else "It could not be decoded.",
        _prediction(contents),
        findings,
    )


def figure(value: float) -> str:
    """Two significant digits, with no exponent."""
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def _mass(kilograms: float) -> str:
    return f"{kilograms * 1000:.0f} g" if kilograms < 1 else f"{kilograms:.2f} kg"


def _with_interval(estimate: Estimate, factor: float, units: str) -> str:
    median, low, high = (figure(factor * value) for value in (estimate.median, estimate.low, estimate.high))
    return f"{median} {units} (90%: {low} to {high})"


def _vehicle(contents: Contents, decoding: Decoding) -> str:
    log, parameters = contents.log, decoding.parameters
    if contents.vehicle is not None:
        opening = f"Read as {contents.vehicle.name}, {_mass(contents.vehicle.mass_kg)}."
    else:
        mass = parameters["mass"]
        sizes = f"{_mass(mass.low)} to {_mass(mass.high)}"
        opening = f"With no vehicle file its size is a guess: it turns like a quadrotor of {sizes}."
    hover = float(np.median(decoding.members.hover_commands()))
    if log.top_speed_rad_s is not None:
        return (
            f"{opening} It hovers at {hover * log.top_speed_rad_s:.0f} rad/s{_drag(decoding)}. "
            "Measured speeds do not show the motor lag or the thrust in reserve; "
            "log motor commands for those."
        )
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


def _doubts(contents: Contents, decoding: Decoding) -> Iterator[str]:
    if decoding.outside_range:
        yield (
            "This flight is outside the decoder's training range, so do not trust the parameters. "
            "Check the motor order, the axes and the units."
        )
    if (slowest_hz := contents.log.slowest_rate_hz) < SLOWEST_TRAINED_HZ:
        yield (
            f"Its motors or IMU are logged at {slowest_hz:.0f} Hz, and the decoder needs 50 Hz, "
            "so do not trust the motor lag or the inertia. Log them faster."
        )
    wanted = {"authority_x": "roll authority", "authority_y": "pitch authority"} | (
        {} if contents.log.measured else {"motor_time_constant": "motor lag"}
    )
    if untold := [words for name, words in wanted.items() if decoding.combinations[name].source == "prior"]:
        yield (
            f"The flight was too gentle to tell the {' or the '.join(untold)}. "
            "Quick changes of height and tilt would tell."
        )


def _against_the_file(contents: Contents, decoding: Decoding) -> Iterator[str]:
    if contents.vehicle is None:
        return
    given, nominal = contents.vehicle.given(), contents.vehicle.parameters()
    if "thrust_coefficient" in given and (contents.log.measured or "top_speed" in given):
        # Compared at hover, where the flight measured it, and not at full thrust.
        hover, scale = decoding.members.hover_commands(), contents.log.top_speed_rad_s
        fractions = (
            (hover * scale / nominal.top_speed) ** 2
            if scale
            else thrust_for_command(hover, nominal.thrust_linearity)
        )
        low, excess, high = np.quantile(
            (fractions * nominal.dynamics().thrust_per_mass).sum(axis=1) / GRAVITY_M_S2, INTERVAL
        )
        if abs(excess - 1) > NOTABLE_THRUST_ERROR and not low < 1 < high:
            yield (
                "Its thrust does not match the vehicle file. "
                f"Either it weighs {_mass(excess * contents.vehicle.mass_kg)}, "
                f"not {_mass(contents.vehicle.mass_kg)}, or its rotors are {abs(1 / excess - 1):.0%} "
                f"{'weaker' if excess > 1 else 'stronger'} than the file says. A flight cannot tell which."
            )
    checked = {
        "motor_time_constant": ("motor_time_constant", "motor lag"),
        "inertia_x": ("inertia", "roll inertia"),
        "inertia_y": ("inertia", "pitch inertia"),
        "drag_x": ("drag", "forward drag"),
    }
    for name, (key, words) in checked.items():
        estimate = decoding.parameters[name]
        if (
            key in given
            and estimate.source == "decoded"
            and estimate.nominal
            and not estimate.low <= estimate.nominal <= estimate.high
        ):
            factor = estimate.median / estimate.nominal
            if not 1 / NOTABLE_FACTOR < factor < NOTABLE_FACTOR:
                yield f"Its {words} is {figure(factor)} times the vehicle file's."


def _uneven_rotors(decoding: Decoding) -> Iterator[str]:
    effort = np.median(decoding.completed.hover_speeds() ** 2, axis=0)
    rotor = int(effort.argmax())
    excess = effort[rotor] / np.delete(effort, rotor).mean() - 1
    if excess > NOTABLE_IMBALANCE:
        yield (
            f"The {MOTOR_ORDER[rotor]} rotor works {excess:.0%} harder than the others to hover: "
            "it is weak or tilted, or the load sits towards it."
        )


def _impacts(contents: Contents) -> Iterator[str]:
    if spans := contents.impacts():
        yield (
            f"It hit something or tumbled {len(spans)} time{'s' * (len(spans) > 1)}, first at "
            f"{spans[0].start_s:.1f} s. "
            "Each impact, and the second after it, is left out."
        )


def _saturation(contents: Contents) -> Iterator[str]:
    log = contents.log
    shares = (log.motors[log.airborne] > 0.99).mean(axis=0)
    if not log.measured and shares.max() > NOTABLE_SATURATION:
        yield (
            f"The {MOTOR_ORDER[shares.argmax()]} motor was at full command for {shares.max():.0%} of the "
            "flight."
        )


def _mirror_faults(contents: Contents) -> Iterator[str]:
    for comparison in contents.comparisons[:1]:
        mirror = comparison.mirrors[-1]
        if narrow := [
            name for name, each in comparison.scores[-1].items() if each.coverage_90[-1] < HOLDING_COVERAGE[0]
        ]:
            yield (
                f"The {mirror.ensemble} mirror's bands are too narrow for {', '.join(narrow)}. "
                "The vehicle changed, or flew harder than in what the mirror has seen."
            )
        if mirror.prediction.diverged_share > 0:
            yield (
                f"{mirror.prediction.diverged_share:.1%} of its models' windows diverged, and are left "
                "out of its mean and bands."
            )
        column = mirror.members.attributes["allowances_columns"].index("position_gain_x")
        gain = float(np.median(mirror.members["allowances"][..., column]))
        if abs(gain - 1) > NOTABLE_POSITION_GAIN:
            yield (
                f"The log's horizontal position moves {gain:.0%} as far as its velocity says. "
                "The state estimate disagrees with itself."
            )


def _data_faults(contents: Contents) -> Iterator[str]:
    if spans := contents.unscored_flight():
        yield (
            f"Gaps or bad samples interrupt the flight {len(spans)} time{'s' * (len(spans) > 1)}. "
            "No fit or score crosses them; the report lists them."
        )
    if not contents.log.has_state:
        yield (
            "The log has no position, velocity and attitude, so only body rates are mirrored, as if from "
            "a hover."
        )
    for reason in contents.skipped:
        yield f"Not done: {reason}"
