"""The Zarr store of runs."""

from .events import read_events
from .ids import run_id
from .recorder import Recorder
from .store import Run, Store

__all__ = ["Recorder", "Run", "Store", "read_events", "run_id"]
