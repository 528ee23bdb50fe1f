"""What the store holds."""

from ...logs.store import Store
from .arguments import Json, PathLike

LISTED = ("id", "kind", "status", "parent", "vehicle_id", "emulated", "duration_s", "created", "ensemble")


def runs(*, store: PathLike | None = None) -> list[Json]:
    """The store's runs, oldest first."""
    return [{key: run.get(key) for key in LISTED} for run in Store(store).runs()]
