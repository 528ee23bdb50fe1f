"""Tables and figures as the files that a paper includes. Importing this loads matplotlib."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ...logs.exporters.tables import Writer, write_rows
from .exhibits import Figure, Table
from .latex import latex_table
from .paper import Drawing

CSV_HEADINGS = ("panel", "series", "x_label", "y_label", "x", "y", "low", "high")


def paper_files(figures: Iterable[Figure], tables: Iterable[Table]) -> dict[str, Writer]:
    """By file name, in the order in which to write them."""
    writers: dict[str, Writer] = {}
    for figure in figures:
        drawing = Drawing(figure)
        writers[f"{figure.name}.pdf"] = partial(drawing.save, "pdf")
        writers[f"{figure.name}.svg"] = partial(drawing.save, "svg")
        writers[f"{figure.name}.csv"] = partial(write_rows, CSV_HEADINGS, _rows(figure))
    for table in tables:
        writers[f"{table.name}.tex"] = partial(_write_latex, table)
    return writers


def _write_latex(table: Table, path: Path) -> None:
    path.write_text(latex_table(table), encoding="utf-8")


def _rows(figure: Figure) -> Iterator[list[object]]:
    """A row a point. Where a line breaks, its numbers are empty."""
    for panel in figure.panels:
        for series in panel.series:
            x = np.asarray(series.x)
            columns = [_column(each, len(x)) for each in (series.y, series.low, series.high)]
            for point in zip(
                x.tolist() if x.dtype.kind == "U" else _column(x, len(x)), *columns, strict=True
            ):
                yield [panel.title, series.name, panel.x_label, panel.y_label, *point]


def _column(values: object, length: int) -> list[float | None]:
    known = np.broadcast_to(np.asarray(values, np.float64), length).tolist()
    return [None if np.isnan(value) else float(f"{value:.7g}") for value in known]
