"""What people say about a run afterwards. It is the only attribute of a finished run that changes."""

from ...models.core.errors import InputError
from .disk import FolderLock
from .layout import RECORDING
from .staging import drop_consolidated_index, replace_group
from .store import Store


def add_remark(store: Store, run_id: str, text: str) -> list[str]:
    """Returns all of the run's remarks."""
    folder = store.path / run_id
    if store.attributes(run_id)["status"] == RECORDING:
        raise InputError(f"{folder}: still being recorded. Add the note once it has landed.")
    with store.writing() as staging, FolderLock(folder):
        attributes = store.attributes(run_id)
        remarks = [*attributes.get("remarks", ()), text]
        drop_consolidated_index(store.path, staging)
        replace_group(folder, {**attributes, "remarks": remarks}, staging)
    return remarks
