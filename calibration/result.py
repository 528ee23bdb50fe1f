"""What every calibration returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..models.core.arrays import BoolArray, FloatArray


@dataclass(frozen=True)
class Value:
    """One measured number in SI, with its 90% interval.

    If `key` is a vehicle file's, that key is set. Any other goes into the file's history alone.
    """

    key: str
    title: str
    unit: str
    value: float
    low: float
    high: float
    index: int | None = None  # the axis or rotor, from 0, where the key holds several


@dataclass(frozen=True)
class Residuals:
    """One fit's points. The labels carry the units."""

    title: str
    x_label: str
    y_label: str
    x: FloatArray
    measured: FloatArray
    fitted: FloatArray
    used: BoolArray | None = None  # false where the fit left a point out


@dataclass(frozen=True)
class Calibration:
    part: str  # the command's name, such as "thrust"
    method: str
    source: str  # a file's name, a run's id, or "typed"
    values: Sequence[Value]
    residuals: Sequence[Residuals] = ()
    warnings: Sequence[str] = ()  # reasons to doubt the values
    notes: Sequence[str] = ()  # how the input was read, and what it could not tell
    emulated: bool = False
    details: Mapping[str, Any] = field(default_factory=dict)  # further keys for the JSON, such as "run"
