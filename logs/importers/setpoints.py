"""The Crazyflie's logged setpoint, which reads (0, 0, 0) whenever no position is asked for."""

import numpy as np

from .draft import DraftStream
from .wording import samples_at

# An export that resamples the setpoint blends the zeros into their neighbours.
BLENDED_S = 0.1


def mark_unset_reference(reference: DraftStream) -> list[str]:
    if "position" not in reference.signals:
        return []
    time_s = reference.time_s
    unset_s = time_s[(reference.signals["position"] == 0).all(axis=1)]
    if not len(unset_s):
        return []
    unset = np.searchsorted(unset_s, time_s + BLENDED_S) > np.searchsorted(unset_s, time_s - BLENDED_S)
    for values in reference.signals.values():
        values[unset] = np.nan
    return [f"reference: {samples_at(time_s, unset)} left out, as no position was asked for."]
