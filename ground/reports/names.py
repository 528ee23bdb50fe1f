"""Parameters' names and units as a reader expects them."""

from ...logs.store import Run
from ...models.core.signals import MOTOR_ORDER

NOUNS = {"quadrotor": "flight", "rover": "drive"}  # what a platform's run is called


def run_in_words(run: Run) -> str:
    attributes = run.attributes
    nature = (
        "simulated"
        if attributes["kind"] == "simulated"
        else "emulated"
        if attributes["emulated"]
        else "recorded"
    )
    return (
        f"the {nature} {NOUNS[attributes['platform']]} {(attributes.get('source') or {}).get('file', run.id)}"
    )


def parameter_title(label: str) -> str:
    stem, _, ending = label.rpartition("_")
    if ending.isdigit():
        return f"η, {MOTOR_ORDER[int(ending) - 1]}"
    words = f"{stem}, {ending}" if ending in ("x", "y", "z") else label
    return words.replace("_", " ").capitalize()


def typeset_units(units: str) -> str:
    return "" if units == "1" else units.replace("^2", "²").replace(" ", "·")
