"""One run's parameters and scores, as tables for a paper."""

from ...models.ensemble import estimates
from ...models.ensemble.prediction import UNITS
from .contents import Comparison, Contents, Decoding
from .exhibits import Cell, Estimate, Table
from .names import parameter_title, typeset_units


def run_tables(contents: Contents) -> list[Table]:
    attributes = contents.run.attributes
    nature = (
        "simulated"
        if attributes["kind"] == "simulated"
        else "emulated"
        if attributes["emulated"]
        else "recorded"
    )
    flight = f"the {nature} flight {(attributes.get('source') or {}).get('file', contents.run.id)}"
    tables = [_parameters(contents.decoding, flight)] if contents.decoding else []
    return tables + [_scores(each, flight, index) for index, each in enumerate(contents.comparisons)]


def _cell(estimate: estimates.Estimate) -> Cell:
    return (
        estimate.median
        if estimate.source == "measured"
        else Estimate(estimate.median, estimate.low, estimate.high)
    )


def _parameters(decoding: Decoding, flight: str) -> Table:
    ensembles = {"Decoded": decoding.decoded} | ({"Refined": decoding.refined} if decoding.refined else {})
    rows = [
        [
            parameter_title(name),
            typeset_units(estimate.units),
            estimate.nominal,
            *(_cell(each[name]) for each in ensembles.values()),
            decoding.parameters[name].source,
        ]
        for name, estimate in decoding.decoded.items()
    ]
    caption = f"The parameters of {flight}: medians and 90% intervals."
    return Table("parameters-table", caption, ["Parameter", "Units", "Nominal", *ensembles, "Source"], rows)


def _scores(comparison: Comparison, flight: str, index: int) -> Table:
    ran, first = comparison.attributes, comparison.scores[0]
    rows: list[list[Cell]] = [
        [
            "nothing changes",
            "no flight",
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
        f"Mean error of {ran['mode']} mirrors of {flight}, {ran['horizon_s']:g} s ahead and restarted every "
        f"{ran['update_interval_s']:g} s. After each error is how often the 90% band held the real value."
    )
    return Table(f"scores-{index}", caption, ["Ensemble", "Has seen", *headings], rows)
