"""Where the vehicles that a probe found lie, as tables and figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....models.core.arrays import BoolArray, FloatArray
from ....models.ensemble.probing import FLIES_WITHIN_M, Probed
from ....models.quadrotor.parameters import Dynamics
from ...reports.exhibits import Figure, Panel, Series, Table
from ..results import Result, share

DEFINITION = (
    f"A vehicle flies if it stays within {FLIES_WITHIN_M} m of the 2 m/s lemniscate, indoors and on the "
    "default gains. It is hard if K_θ given the true θ flies it and the policy does not."
)
QUANTILES = (0.1, 0.5, 0.9)
TITLES = {
    "motor_time_constant_ms": "Motor lag, ms",
    "motor_delay_ms": "Motor delay, ms",
    "thrust_to_weight": "Thrust-to-weight",
    "highest_hover_speed": "Hardest-working rotor's hover speed, of its top",
    "tilt_authority_rad_m": "Roll and pitch authority, rad/m",
    "yaw_authority_rad_m": "Yaw authority, rad/m",
    "drag_per_mass_1_s": "Lateral drag per mass, 1/s",
    "thrust_linearity": "Thrust linearity",
}


def traits(dynamics: Dynamics) -> dict[str, FloatArray]:
    values = (
        1e3 * dynamics.motor_time_constant,
        1e3 * dynamics.motor_delay,
        dynamics.thrust_to_weight,
        dynamics.hover_speeds().max(axis=1),
        np.sqrt(dynamics.authority[:, :2].prod(axis=1)),
        dynamics.authority[:, 2],
        dynamics.drag_per_mass[:, :2].mean(axis=1),
        dynamics.thrust_linearity,
    )
    return dict(zip(TITLES, values, strict=True))


def where_they_lie(probed: Probed) -> Result:
    surveyed, hard, values = probed.round == 0, probed.hard, traits(probed.dynamics)
    rounds = [hard[probed.round == number] for number in range(probed.round.max() + 1)]
    places = _places(values, hard, surveyed) if hard.any() else {}
    findings = [
        f"{hard.sum()} of the {len(hard)} flyable vehicles that were tried are hard, and so are "
        f"{hard[surveyed].mean():.1%} of those drawn from the prior."
    ]
    for name, place in list(places.items())[:2]:
        (low, _, high), above = place["hard"], place["share_of_prior_below"]
        findings.append(
            f"{TITLES[name]}: most hard ones have {low:.3g} to {high:.3g}, and their median is "
            f"{'above' if above > 0.5 else 'below'} {max(above, 1 - above):.0%} of the prior's."
        )
    by_round = Table(
        "probe-rounds",
        "The search, round by round.",
        ["Round", "Flyable vehicles tried", "Hard", "Share, %"],
        [
            [str(number or "Survey of the prior"), len(each), int(each.sum()), share(each).scaled(100)]
            for number, each in enumerate(rounds)
        ],
    )
    by_trait = Table(
        "probe-traits",
        "Where the hard vehicles lie, with the most telling trait first: the median, and 10% to 90%.",
        ["Trait", "Hard vehicles", "The prior", "Share of the prior below their median, %"],
        [
            [TITLES[name], _span(*each["hard"]), _span(*each["prior"]), 100 * each["share_of_prior_below"]]
            for name, each in places.items()
        ],
    )
    numbers = {
        "tried": len(hard),
        "hard": int(hard.sum()),
        "prior_failure_rate": share(hard[surveyed]),
        "rounds": [{"tried": len(each), "hard": int(each.sum())} for each in rounds],
        "traits": places,
    }
    method = (
        f"{DEFINITION} Vehicles drawn from the prior are flown first. Each round then perturbs the latents "
        "of the worst flights so far, decodes those that stay inside the training range, and flies them. The "
        "search seeks failures out, so only the survey says how common they are."
    )
    tables = [by_round, by_trait] if places else [by_round]
    figures = [_map(probed, values, list(places or TITLES))]
    return Result("probe", "Where the policy fails", method, numbers, tables, figures, findings)


def _places(values: Mapping[str, FloatArray], hard: BoolArray, surveyed: BoolArray) -> dict[str, Any]:
    places = {}
    for name, each in values.items():
        middle, prior = np.median(each[hard]), each[surveyed]
        places[name] = {
            "hard": np.quantile(each[hard], QUANTILES),
            "prior": np.quantile(prior, QUANTILES),
            "share_of_prior_below": ((prior < middle).mean() + (prior <= middle).mean()) / 2,
        }
    return dict(sorted(places.items(), key=lambda item: -abs(item[1]["share_of_prior_below"] - 0.5)))


def _span(low: float, middle: float, high: float) -> str:
    return f"{middle:.3g} ({low:.3g} to {high:.3g})"


def _map(probed: Probed, values: Mapping[str, FloatArray], most_telling: list[str]) -> Figure:
    def panel(title: str, x: FloatArray, y: FloatArray, x_label: str, y_label: str, log: bool) -> Panel:
        groups = (("flown", ~probed.hard, "prior"), ("hard", probed.hard, "nominal"))
        series = [Series(name, x[rows], y[rows], style="points", colour=hue) for name, rows, hue in groups]
        log_x, log_y = (log and bool(each.min() > 0 and each.max() > 8 * each.min()) for each in (x, y))
        return Panel(title, x_label, y_label, [each for each in series if np.size(each.x)], log_x, log_y)

    first, *others = most_telling[:4]
    panels = [panel("", values[first], values[each], TITLES[first], TITLES[each], True) for each in others]
    surveyed = probed.latents[probed.round == 0]
    standard = (probed.latents - surveyed.mean(axis=0)) / (surveyed.std(axis=0) + 1e-9)
    axes = np.linalg.svd(standard, full_matrices=False)[2]
    x, y = (standard @ axes[[0, min(1, len(axes) - 1)]].T).T
    panels.append(panel("In the latent", x, y, "First principal component", "Second", False))
    caption = "Every flyable vehicle that was tried, by its most telling traits and by its latent."
    return Figure("probe-map", caption, panels, row_height_px=340)
