"""The Zarr store of runs."""

from .ids import run_id
from .store import Run, Store

__all__ = ["Run", "Store", "run_id"]
