"""One run's parameters and scores, as tables for a paper."""

from ...models.ensemble.prediction import UNITS
from .contents import Comparison, Contents
from .exhibits import Cell, Table
from .names import NOUNS, run_in_words


def run_tables(contents: Contents) -> list[Table]:
    named = run_in_words(contents.run)
    return [
        *contents.account.tables,
        *(_scores(each, named, index) for index, each in enumerate(contents.comparisons)),
    ]


def _scores(comparison: Comparison, run: str, index: int) -> Table:
    ran, first = comparison.attributes, comparison.scores[0]
    rows: list[list[Cell]] = [
        [
            "nothing changes",
            f"no {NOUNS[ran['platform']]}",
            *(cell for each in first.values() for cell in (each.hold_error[-1], None)),
        ]
    ]
    for mirror, scores in zip(comparison.mirrors, comparison.scores, strict=True):
        has_band = mirror.ensemble != "nominal"
        pairs = [
            (each.error[-1], round(100 * each.coverage_90[-1]) if has_band else None)
            for each in scores.values()
        ]
        rows.append([mirror.ensemble, mirror.has_seen, *(cell for pair in pairs for cell in pair)])
    headings = [each for name in first for each in (f"{name.capitalize()}, {UNITS[name]}", "%")]
    caption = (
        f"Mean error of {ran['mode']} mirrors of {run}, {ran['horizon_s']:g} s ahead and restarted every "
        f"{ran['update_interval_s']:g} s. After each error is how often the 90% band held the real value."
    )
    return Table(f"scores-{index}", caption, ["Ensemble", "Has seen", *headings], rows)
