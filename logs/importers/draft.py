"""What an importer hands over: signals in our units and frames, before their bad samples are marked."""

from dataclasses import dataclass, field
from typing import Any

from ...models.core.arrays import FloatArray
from ...models.core.signals import Stream


@dataclass
class DraftStream:
    time_s: FloatArray
    signals: dict[str, FloatArray] = field(default_factory=dict)  # named as in STANDARD_SIGNALS
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass
class Draft:
    format: str
    streams: dict[str, DraftStream]
    settings: dict[str, Any]  # JSON: all but the file's bytes that shaped the result
    notes: list[str]
    zero_reference_is_unset: bool
    further_streams: dict[str, Stream] = field(default_factory=dict)  # stored as they are
    platform: str = "quadrotor"


def clock(offset_s: float, rate: float = 1.0) -> dict[str, float]:
    """Describe a source's clock, which reads offset_s + rate × the run's time."""
    return {"offset_s": float(offset_s), "rate": rate}
