"""What a flight was too gentle to tell, and the manoeuvre that would tell it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...models.ensemble.coordinates import Coordinates
from ...models.ensemble.estimates import Estimate
from ...models.quadrotor.flight_log import FlightLog
from .findings import Finding
from .physical_fit import felt_and_modelled

# combination → (words, manoeuvre)
MANOEUVRES = {
    "authority_x": ("roll authority", "rock it left and right, about three times a second"),
    "authority_y": ("pitch authority", "rock it forwards and back, about three times a second"),
    "motor_time_constant": ("motor lag", "bounce it up and down, two to four times a second"),
    "authority_z": ("yaw authority", "swing its heading to and fro, once or twice a second"),
    "drag_per_mass_x": ("forward drag", "fly forwards and back at 1 m/s or more, with position logged"),
    "drag_per_mass_y": ("sideways drag", "fly left and right at 1 m/s or more, with position logged"),
    "drag_per_mass_z": ("vertical drag", "climb and sink at 1 m/s or more, as well as flying level"),
}
# Without these, little else that a flight tells can be trusted. Each has the high over low that is no answer.
ESSENTIAL = {"authority_x": 2.0, "authority_y": 2.0, "motor_time_constant": 3.0}
# The channels, in the order of `felt_and_modelled`: (the combination that it shows, title, units)
CHANNELS = (
    ("drag_per_mass_x", "Forward specific force", "m/s²"),
    ("drag_per_mass_y", "Sideways specific force", "m/s²"),
    ("motor_time_constant", "Vertical specific force", "m/s²"),
    ("authority_x", "Roll acceleration", "rad/s²"),
    ("authority_y", "Pitch acceleration", "rad/s²"),
    ("authority_z", "Yaw acceleration", "rad/s²"),
)
FOLLOWED, FOLLOWED_WELL = 0.75, 0.85  # correlations of the model with a channel
# High over low, for a channel that is followed, and followed well. In a hover, gusts and fed-back noise alone
# give wider intervals, about too much authority.
WIDEST = {"motor_time_constant": (2.0, 2.0)} | {f"authority_{axis}": (1.5, 1.75) for axis in "xyz"}


def channel_likeness(members: Coordinates, log: FlightLog) -> dict[str, float]:
    """The model's correlation with each channel, by the combination that it shows. 0 if it was not fitted."""
    felt, modelled = np.nan_to_num(felt_and_modelled(members, log))
    likeness = (felt * modelled).sum(axis=0) / (
        np.linalg.norm(felt, axis=0) * np.linalg.norm(modelled, axis=0) + 1e-9
    )
    return {name: float(each) for (name, _, _), each in zip(CHANNELS, likeness, strict=True)}


def told_by(likeness: Mapping[str, float], combinations: Mapping[str, Estimate]) -> set[str]:
    """The combinations that a flight pins down well enough to calibrate from, or to doubt a bench by."""
    told = set()
    for name, followed in likeness.items():
        each, widest = combinations[name], WIDEST.get(name, (np.inf, np.inf))[followed > FOLLOWED_WELL]
        if each.source == "decoded" and followed > FOLLOWED and each.high < widest * each.low:
            told.add(name)
    # Vertical drag is always rough. It is given to complete the other two, if its channel is followed.
    if {"drag_per_mass_x", "drag_per_mass_y"} <= told and likeness["motor_time_constant"] > FOLLOWED:
        told.add("drag_per_mass_z")
    return told


def too_gentle(combinations: Sequence[str]) -> Finding:
    words, manoeuvres = zip(*(MANOEUVRES[name] for name in combinations), strict=True)
    listed = " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    return Finding(
        "too_little_excitation",
        f"The flight was too gentle to tell the {listed}. To tell: {'; '.join(manoeuvres)}."
        + " The `identify` trial shakes every axis." * any(name in ESSENTIAL for name in combinations),
        {"untold": list(combinations), "manoeuvres": list(manoeuvres)},
    )


def excitation_findings(combinations: Mapping[str, Estimate], measured: bool) -> Iterator[Finding]:
    """No manoeuvre would make measured speeds show the lag."""
    wanted = {
        name: combinations[name] for name in ESSENTIAL if not (measured and name == "motor_time_constant")
    }
    if untold := [
        name
        for name, each in wanted.items()
        if each.source == "prior" or each.high > ESSENTIAL[name] * each.low
    ]:
        yield too_gentle(untold)
