"""Where a report and its files for a paper go. Both places are checked before any work is done."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ....logs.store import Store
from ....models.core.errors import InputError
from ....models.core.files import write_whole
from ....models.core.progress import Progress, quietly
from ...reports.exhibits import Figure, Table
from ..arguments import Json, PathLike

if TYPE_CHECKING:
    from ...studies.study import Study


@dataclass(frozen=True)
class Outputs:
    page: Path | None
    folder: Path | None
    store: Store

    @classmethod
    def checked(cls, out: PathLike | None, figures: PathLike | None, store: Store) -> "Outputs":
        store.check()
        folder = None if figures is None else Path(figures).expanduser().absolute()
        if folder is not None and not can_hold_files(folder):
            raise InputError(f"{figures}: cannot hold files. Give --figures a folder that can be written.")
        if folder is not None and folder.resolve().is_relative_to(store.path.resolve()):
            raise InputError(f"{figures}: inside the store, which holds only runs. Give another --figures.")
        return cls(checked_target(out), folder, store)

    def write(
        self,
        stem: str,
        page: str,
        figures: Sequence[Figure],
        tables: Sequence[Table],
        progress: Progress = quietly,
    ) -> Json:
        """Without a name of its own, the page is `stem`.html in a folder `reports` beside the store."""
        target = (self.page or self.store.path.absolute().parent / "reports" / f"{stem}.html").absolute()
        write_whole(target, page)
        if self.folder is None:
            return {"report": str(target)}
        progress("Drawing the figures", None)
        from ...reports.paper_files import paper_files  # matplotlib takes half a second
        from ..exporting import write_all

        writers = paper_files(figures, tables)
        write_all(self.folder, writers, "--figures")
        return {"report": str(target), "figures": [str(self.folder / name) for name in writers]}

    def write_study(self, stem: str, study: "Study", progress: Progress) -> Json:
        return self.write(stem, study.page(), study.figures, study.tables, progress)


def checked_target(out: PathLike | None) -> Path | None:
    if out is None:
        return None
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: a report is an HTML file. Give --out a name that ends in .html.")
    if Path(out).is_dir() or not can_hold_files(Path(out).absolute().parent):
        raise InputError(f"{out}: cannot be written. Give --out a file in a folder that can be.")
    return Path(out)


def can_hold_files(folder: Path) -> bool:
    """As it is, or once it has been made."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))  # noqa: PTH110 - never raises
    return nearest.is_dir() and os.access(nearest, os.W_OK)
