"""The robustness experiments' scores, tables and figures."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.ensemble.robustness import KEPT_S
from ...reports.exhibits import Estimate, Figure, Panel, Published, Series, Table
from ..results import Result, mean, median

PERTURBED = "truth ±20%"
AXES = {"lateral": slice(0, 2), "vertical": slice(2, 3)}
COLUMNS = ("Ensemble", "Lateral coverage", "Vertical coverage", "Lateral width, mm", "Vertical width, mm")


@dataclass(frozen=True, eq=False)
class Envelopes:
    """By direction, errors as (vehicle, time, axis). A band is three such: low, median and high."""

    truth: Mapping[str, FloatArray]
    bands: Mapping[str, Mapping[str, FloatArray]]  # by ensemble, which may have one band for all vehicles

    def _by_vehicle(self, values: FloatArray, direction: str) -> FloatArray:
        return np.broadcast_to(values, self.truth[direction].shape)[:, 1:].mean(axis=(1, 2))

    def coverage(self, name: str, direction: str) -> FloatArray:
        (low, _, high), truth = self.bands[name][direction], self.truth[direction]
        return self._by_vehicle((low <= truth) & (truth <= high), direction)

    def width_m(self, bands: Mapping[str, FloatArray], direction: str) -> FloatArray:
        return self._by_vehicle(bands[direction][2] - bands[direction][0], direction)

    def scores(self, name: str) -> dict[str, dict[str, Estimate]]:
        return {
            "coverage": {each: mean(self.coverage(name, each)) for each in AXES},
            "width_m": {each: median(self.width_m(self.bands[name], each)) for each in AXES},
        }


def _rows(scores: Mapping[str, Mapping[str, Mapping[str, Estimate]]]) -> list[list]:
    return [
        [name, *each["coverage"].values(), *(width.scaled(1000) for width in each["width_m"].values())]
        for name, each in scores.items()
    ]


def _covered(scores: Mapping[str, Mapping[str, Estimate]]) -> str:
    lateral, vertical = (each.value for each in scores["coverage"].values())
    return f"{lateral:.2f} laterally and {vertical:.2f} vertically"


def _over_time(envelopes: Envelopes, vehicle: int, names: tuple[str, ...]) -> list[Panel]:
    panels = []
    for direction, truth in envelopes.truth.items():
        time_s = np.arange(truth.shape[1]) * KEPT_S
        shaded = [
            Series(name, time_s, None, *envelopes.bands[name][direction][::2, vehicle, :, 0])
            for name in names
        ]
        real = Series("real", time_s, truth[vehicle, :, 0])
        panels.append(Panel(direction.capitalize(), "time, s", "error, m", [*shaded, real]))
    return panels


def step_result(
    steps: Envelopes, weighed: Mapping[str, FloatArray], rotorpy: Envelopes | str, method: str
) -> Result:
    scores = {name: steps.scores(name) for name in steps.bands}
    ratios = {
        name: {
            each: median(steps.width_m(steps.bands["decoded"], each) / steps.width_m(rival, each))
            for each in AXES
        }
        for name, rival in {"width_ratio": steps.bands[PERTURBED], "width_ratio_if_weighed": weighed}.items()
    }
    published = ["published", Published("inside"), Published("wider, and offset"), None, None]
    tables = [
        Table(
            "step-robustness",
            "90% bands under step forces. Widths are medians over vehicles.",
            COLUMNS,
            [*_rows(scores), published],
        ),
        Table(
            "step-widths",
            "The decoded band's width over a rival's. The second row scales out the rival's error of mass.",
            ("Rival", "Lateral", "Vertical"),
            [
                [label, *each.values()]
                for label, each in zip((PERTURBED, "the same, weighed"), ratios.values(), strict=True)
            ],
        ),
    ]
    lateral, vertical = (each.value for each in ratios["width_ratio"].values())
    findings = [
        f"Under step forces the decoded 90% bands cover {_covered(scores['decoded'])}, at {lateral:.2f} and "
        f"{vertical:.2f} of the width of the {PERTURBED}."
    ]
    if isinstance(rotorpy, str):
        foreign = {"left_out": rotorpy}
        findings.append(rotorpy)
    else:
        foreign = {name: rotorpy.scores(name) for name in ("decoded", "prior", "true")}
        caption = (
            "The same, when RotorPy with its aerodynamics on flies both the lemniscate and the steps. "
            "There “true” is the same airframe in our physics, with linear drag and no other aerodynamics."
        )
        tables.append(Table("step-rotorpy", caption, COLUMNS, _rows(foreign)))
        findings.append(f"When RotorPy simulates the true vehicle they cover {_covered(foreign['decoded'])}.")
    widths = steps.width_m(steps.bands["decoded"], "vertical")
    panels = _over_time(steps, int(np.argsort(widths)[len(widths) // 2]), (PERTURBED, "decoded"))
    figure = Figure("step-robustness", "The vehicle whose vertical band is of median width.", panels)
    numbers = {name.replace(PERTURBED, "perturbed"): each for name, each in scores.items()}
    return Result(
        "step_robustness",
        "Step robustness",
        method,
        numbers | ratios | {"rotorpy": foreign},
        tables,
        [figure],
        findings,
    )


def gaussian_result(
    shaken: Envelopes, sigmas: FloatArray, finals: Mapping[str, FloatArray], method: str
) -> Result:
    scores = {name: shaken.scores(name) for name in shaken.bands}
    published = ["published", Published("matches"), Published("too broad, and shifted"), None, None]
    by_sigma, panels = [], []
    for sigma in np.unique(sigmas):
        chosen = sigmas == sigma
        by_sigma.append([f"{sigma:.1%}", *(mean(shaken.coverage("decoded", each)[chosen]) for each in AXES)])
        for direction, axes in AXES.items():
            errors = {name: each[chosen][..., axes] for name, each in finals.items()}
            shares = np.linspace(0.02, 0.98, 49)
            series = [Series(name, np.quantile(each, shares), shares) for name, each in errors.items()]
            panels.append(
                Panel(
                    f"{direction.capitalize()}, σ {sigma:.1%} of the weight",
                    "final error, m",
                    "share below",
                    series,
                )
            )
    return Result(
        "gaussian_robustness",
        "Monte-Carlo robustness",
        method + " The forces then set most of a band's width, so even the prior can do well here.",
        scores,
        [
            Table(
                "gaussian-robustness",
                "90% bands under Gaussian forces.",
                COLUMNS,
                [*_rows(scores), published],
            ),
            Table(
                "gaussian-by-sigma",
                "The decoded bands, at each σ.",
                ("σ, of the weight", *COLUMNS[1:3]),
                by_sigma,
            ),
        ],
        [
            Figure(
                "gaussian-envelopes",
                "The first vehicle at the largest σ.",
                _over_time(shaken, int(sigmas.argmax()), ("decoded",)),
            ),
            Figure("gaussian-final-errors", "Final errors, over all vehicles.", panels),
        ],
        [f"Under Gaussian forces the decoded 90% bands cover {_covered(scores['decoded'])}."],
    )
