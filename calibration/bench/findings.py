"""Gathering a calibration's results, as one fit after another adds to them."""

from dataclasses import dataclass, field
from typing import Any

from ..result import Calibration, Residuals, Value


@dataclass
class Findings:
    values: list[Value] = field(default_factory=list)
    residuals: list[Residuals] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    def calibration(self, part: str, method: str, source: str) -> Calibration:
        return Calibration(part, method, source, **vars(self))


def around(
    key: str, title: str, unit: str, value: float, half_width: float, index: int | None = None
) -> Value:
    return Value(key, title, unit, float(value), float(value - half_width), float(value + half_width), index)
