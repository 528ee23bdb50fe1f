"""What a flight was too gentle to tell, and the manoeuvre that would tell it."""

from collections.abc import Iterator, Mapping, Sequence

from ...models.ensemble.estimates import Estimate
from .findings import Finding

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
# Without these, little else that a flight tells can be trusted.
ESSENTIAL = ("authority_x", "authority_y", "motor_time_constant")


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
    wanted = [name for name in ESSENTIAL if not (measured and name == "motor_time_constant")]
    if untold := [name for name in wanted if combinations[name].source == "prior"]:
        yield too_gentle(untold)
