"""A whole study: its experiments' results, as one page and as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..reports.cells import footnote, written
from ..reports.exhibits import Figure, Table
from ..reports.screen import plotly_json
from ..reports.templates import render
from .results import Result, as_json


@dataclass(frozen=True)
class Study:
    title: str
    about: str
    results: Sequence[Result]
    left_out: Sequence[str]  # a sentence for each experiment or run that is missing, with the reason
    facts: Mapping[str, str]  # what is needed to repeat it
    diverged: Mapping[str, str] = field(default_factory=dict)  # from a model's name to what went wrong

    @property
    def figures(self) -> list[Figure]:
        return [figure for result in self.results for figure in result.figures]

    @property
    def tables(self) -> list[Table]:
        return [table for result in self.results for table in result.captioned_tables]

    def page(self) -> str:
        charts = {figure.name: plotly_json(figure) for figure in self.figures}
        return render("study.html", study=self, charts=charts)

    def as_json(self) -> dict[str, Any]:
        """Each result's numbers under its name."""
        return {result.name: as_json(result.numbers) for result in self.results} | self.in_words()

    def in_words(self) -> dict[str, Any]:
        """The findings and the tables as they are printed."""
        sections = [
            {
                "name": result.name,
                "title": result.title,
                "source": result.source,
                "findings": list(result.findings),
                "tables": [_printed(table) for table in result.captioned_tables],
            }
            for result in self.results
        ]
        return {"sections": sections, "left_out": list(self.left_out), "diverged": dict(self.diverged)}


def _printed(table: Table) -> dict[str, Any]:
    return {
        "caption": f"{table.caption} {footnote(table)}".rstrip(),
        "columns": list(table.columns),
        "rows": [[str(written(cell)) for cell in row] for row in table.rows],
    }
