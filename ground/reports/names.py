"""Parameters' names and units as a reader expects them."""

from ...models.core.signals import MOTOR_ORDER


def parameter_title(label: str) -> str:
    stem, _, ending = label.rpartition("_")
    if ending.isdigit():
        return f"η, {MOTOR_ORDER[int(ending) - 1]}"
    words = f"{stem}, {ending}" if ending in ("x", "y", "z") else label
    return words.replace("_", " ").capitalize()


def typeset_units(units: str) -> str:
    return "" if units == "1" else units.replace("^2", "²").replace(" ", "·")
