"""A vehicle's mass and arm length, from typed readings."""

from ...models.core.errors import InputError
from ..result import Calibration
from .findings import Findings, around
from .typed import ARM, MASS, Typed, measure


def measure_geometry(mass: Typed | None, arm: Typed | None, diagonal: Typed | None) -> Calibration:
    """`diagonal` is from a rotor's axis to the opposite one's, which is easier to measure than the arm."""
    if arm is not None and diagonal is not None:
        raise InputError("--arm and --diagonal both give the arm length. Keep one.")
    found = Findings()
    if mass is not None:
        weighed = measure(found, "--mass", "Mass", mass, MASS)
        found.values.append(around("mass_kg", "Mass", "kg", weighed.value, weighed.half_width))
    for option, title, typed, arms in (("--arm", "Arm", arm, 1), ("--diagonal", "Diagonal", diagonal, 2)):
        if typed is not None:
            length = measure(found, option, title, typed, ARM)
            found.values.append(
                around("arm_length_m", "Arm length", "m", length.value / arms, length.half_width / arms)
            )
    if not found.values:
        raise InputError("nothing was measured. Give --mass, and --arm or --diagonal.")
    return found.calibration("geometry", "the mean of typed readings", "typed")
