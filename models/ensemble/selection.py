"""The one number by which to choose between models of a flying vehicle."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import InputError

# No other error clearly picks a better model to tune on: `study flight --experiment horizon`.
RANK_BY, RANK_AT_S = "position", 0.3
WITHOUT_POSITION = "rate"


def ranking_score(
    leads_s: Sequence[float],
    errors: Mapping[str, Sequence[float] | None],
    quantity: str | None = None,
    horizon_s: float | None = None,
) -> dict[str, Any]:
    """From each quantity's error by lead. The default horizon gives way to the nearest stored lead."""
    scored = {name: each for name, each in errors.items() if each is not None}
    if quantity is None:
        quantity = RANK_BY if RANK_BY in scored else WITHOUT_POSITION
    quantity = quantity.strip().lower()
    if quantity not in scored:
        raise InputError(
            f"--rank-by is {quantity}, which this mirror lacks. Give one of {', '.join(scored)}."
        )
    apart_s = np.abs(np.subtract(leads_s, RANK_AT_S if horizon_s is None else horizon_s)).round(6)
    if horizon_s is not None and not (apart_s == 0).any():
        held = ", ".join(f"{each:g}" for each in leads_s)
        raise InputError(
            f"--rank-at is {horizon_s:g} s, and this mirror holds {held}. "
            "Give one of those, or mirror with another --horizon."
        )
    lead = int(apart_s.argmin())
    return {"quantity": quantity, "horizon_s": leads_s[lead], "error": scored[quantity][lead]}
