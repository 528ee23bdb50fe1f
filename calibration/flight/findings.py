"""What a diagnosis is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

SLOWEST_JUDGED_HZ = 8.0  # in a slower log, a gust is as sudden as a fault, and the motors are a blur


@dataclass(frozen=True)
class Finding:
    """One thing that looks wrong: its kind and numbers for scripts, and a message for people."""

    kind: str
    message: str
    details: Mapping[str, Any] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "message": self.message, **self.details}


def figure(value: float) -> str:
    """Two significant digits, with no exponent."""
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def mass_in_words(kilograms: float) -> str:
    return f"{kilograms * 1000:.0f} g" if kilograms < 1 else f"{kilograms:.2f} kg"
