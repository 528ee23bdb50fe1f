"""Storing a rehearsal. It needs no simulator, so a ground station can do it just before arming."""

import numpy as np

from ....logs.store import Store, run_id
from ....models.core.arrays import FloatArray
from ....models.core.signals import Recording, Signal, Stream
from ....models.ensemble.intervals import INTERVAL
from ..arguments import Json

STREAM = "rehearsal"
EDGES = ("low", "median", "high")
KEPT_ELSEWHERE = ("curves", "trial", "made_with", "swept", "rehearsal", "flights")


def keep_rehearsal(told: Json, store: Store) -> str:
    """Given what `rehearse` returns. Returns the run's id."""
    attributes = told["made_with"] | {
        "kind": "simulated",
        "parent": None,
        "vehicle_id": told["airframe"]["vehicle"],
        "emulated": told["emulated"],
        "trial": told["trial"],
        "ensemble": told["ensemble"],
        "rehearsal": {key: value for key, value in told.items() if key not in KEPT_ELSEWHERE},
    }
    name = run_id(f"rehearsal-{told['trial']['name']}", attributes)
    store.write(name, attributes, _recording_of(told["curves"]))
    return name


def _recording_of(curves: Json) -> Recording:
    def by_time(name: str) -> FloatArray:
        return np.moveaxis(np.array([curves[name][edge] for edge in EDGES]), -1, 0)

    signals = {
        "quantile": Signal(np.array(INTERVAL), "1", ("quantile",)),
        "error": Signal(by_time("error_m"), "m", ("time", "quantile", "xyz")),
        "distance": Signal(by_time("distance_m"), "m", ("time", "quantile")),
        "saturation_chance": Signal(np.array(curves["saturation_chance"]), "1", ("time",)),
    }
    return Recording({STREAM: Stream(np.array(curves["time_s"]), signals)})
