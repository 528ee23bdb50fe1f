"""The units that a log, a bench file or a load cell may use, each with its size in SI."""

import math
from collections.abc import Mapping

from ..models.core.signals import GRAVITY_M_S2

TIME = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
LENGTH = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "ft": 0.3048}
VELOCITY = {f"{unit}/s": size for unit, size in LENGTH.items()} | {"km/h": 1 / 3.6}
ACCELERATION = {f"{unit}/s^2": size for unit, size in LENGTH.items()} | {
    "g": GRAVITY_M_S2,
    "mg": GRAVITY_M_S2 / 1000,
}
ANGLE = {"rad": 1.0, "deg": math.pi / 180}
RATE = {"rad/s": 1.0, "mrad/s": 1e-3, "deg/s": math.pi / 180, "rpm": math.pi / 30, "rev/s": 2 * math.pi}
VOLTAGE = {"V": 1.0, "mV": 1e-3}

_POUND_KG = 0.45359237
_WEIGHTS_KG = {"kg": 1.0, "g": 1e-3, "lb": _POUND_KG, "oz": _POUND_KG / 16}
# Standard gravity defines the gram-force, wherever the stand is.
FORCE = {"N": 1.0, "mN": 1e-3} | {
    name + f: mass_kg * GRAVITY_M_S2 for name, mass_kg in _WEIGHTS_KG.items() for f in ("f", "")
}
BENCH_LENGTH = LENGTH | {"in": 0.0254}
TORQUE = {
    spelling: newtons * metres
    for force, newtons in FORCE.items()
    for length, metres in BENCH_LENGTH.items()
    for spelling in ([f"{force}·{length}"] + [f"{length}·{force}"] * (length in ("in", "ft")))
}


def listed_units(sizes: Mapping[str, float]) -> str:
    """The choices, for a message. Those of torque are too many to list."""
    if sizes is TORQUE:
        return "a force times a length, such as Nm, Nmm, gfcm or ozfin"
    return "one of " + ", ".join(sizes)
