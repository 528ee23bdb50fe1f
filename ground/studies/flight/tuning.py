"""Gain tuning: the online tuner against Naive and Baseline gains, on unstressed and on stressed vehicles."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.progress import Progress
from ....models.core.references import lemniscate
from ....models.ensemble.tuning.gains import BASELINE, NAIVE
from ....models.ensemble.tuning.offline import best_single_gains, judge_of_a_fleet
from ....models.ensemble.tuning.rollouts import FLIES_WITHIN_M
from ....models.ensemble.tuning.tuner import UPDATE_EVERY_S, stretch_ahead
from ...reports.exhibits import Estimate, Figure, Panel, Published, Series, Table
from ..results import Result, bootstrap, change, mean
from .cohort import ENSEMBLES, Networks, Size, draw_class
from .tuned_flights import STEP_S, Flown, fly_conditions

SPEEDS_M_S, USUAL_SPEED_M_S = (1.0, 2.0, 3.0), 2.0
FLIGHT_S, QUICK_FLIGHT_S = 12.0, 6.0
AT_FULL_SPEED_S = 4.0
BASELINE_VEHICLES = 256
LOST_HEADING_RAD = 0.5

TITLES = {
    "naive": "Naive",
    "baseline": "Baseline",
    "decoded": "Tuned, decoded",
    "prior": "Tuned, prior",
    "true": "Tuned, true θ",
}
# The vehicles' class, the rival, and the published changes against it.
EXPERIMENTS = {
    "nominal": ("unstressed", "naive", {"position": -0.34, "peak": -0.18}),
    "stressed": ("stressed", "baseline", {"position": -0.23, "heading": -0.45}),
}
MEASURES = {"position": "Position RMSE", "peak": "Peak error", "heading": "Heading RMSE"}

Flights = Mapping[str, Flown]


def gain_tuning(size: Size, seed: int, networks: Networks, progress: Progress) -> list[Result]:
    speeds = (USUAL_SPEED_M_S,) if size.quick else SPEEDS_M_S
    duration_s, results = QUICK_FLIGHT_S if size.quick else FLIGHT_S, []
    fixed, tuned = {"naive": NAIVE, "baseline": BASELINE}, dict.fromkeys(map(str, ENSEMBLES), NAIVE)
    for name, (kind, _, _) in EXPERIMENTS.items():
        setup, flights = draw_class(kind, size.vehicles, seed)[1], {}
        for index, speed in enumerate(speeds):
            progress(f"Tuning {kind} vehicles", index / len(speeds))
            with np.errstate(all="ignore"):  # a lost vehicle's numbers overflow
                flights[speed] = fly_conditions(
                    setup, lemniscate(speed, duration_s), fixed, tuned, networks, seed
                )
        more = {} if size.quick or name != "nominal" else {"baseline_check": check_baseline(seed)}
        results.append(_result(name, flights, duration_s, more))
    return results


def check_baseline(seed: int, vehicles: int = BASELINE_VEHICLES, **search: int) -> dict[str, Any]:
    """Search again, on vehicles that are not scored, and say how much Baseline costs beyond it."""
    dynamics = draw_class("unstressed", vehicles, seed + 1)[1].dynamics
    judge = judge_of_a_fleet(dynamics, stretch_ahead(lemniscate(USUAL_SPEED_M_S), AT_FULL_SPEED_S))
    found = best_single_gains(judge, seed, **search)
    ours, best = judge(np.log(np.vstack([BASELINE.matrix(), found.matrix()]))[None])[0]
    return {
        "gains": BASELINE.first_as_json(),
        "found": found.first_as_json(),
        "excess_cost": np.expm1(ours - best),
    }


def _errors(flown: Flown) -> dict[str, FloatArray]:
    """For each vehicle. A lost one counts as only just lost, which flatters the gains that lose most."""
    position_m = np.nan_to_num(flown.position_m, nan=FLIES_WITHIN_M)
    heading_rad = np.nan_to_num(flown.heading_rad, nan=LOST_HEADING_RAD)
    return {
        "position": np.sqrt((position_m**2).mean(axis=1)),
        "peak": position_m.max(axis=1),
        "heading": np.sqrt((heading_rad**2).mean(axis=1)),
    }


def _numbers(flights: Flights, rival: str) -> dict[str, Any]:
    errors = {name: _errors(each) for name, each in flights.items()}
    kept = ~flights["baseline"].lost

    def changes(name: str, rows: Any = slice(None)) -> dict[str, Estimate]:
        return {
            f"{key}_change": change(errors[name][key][rows], errors[rival][key][rows]) for key in MEASURES
        }

    def share_of_gain(name: str) -> Estimate:
        samples = (errors[each]["position"] for each in (rival, name, "true"))
        return bootstrap(lambda theirs, ours, best: (theirs - ours).mean() / (theirs - best).mean(), *samples)

    conditions = {
        name: {
            "position_rmse_m": mean(errors[name]["position"]),
            "peak_error_m": mean(errors[name]["peak"]),
            "heading_rmse_rad": mean(errors[name]["heading"]),
            **changes(name),
            "lost": int(flown.lost.sum()),
            "lost_that_baseline_flies": int((flown.lost & kept).sum()),
            "fell_back": int(flown.fallen_back.sum()),
        }
        | ({"share_of_true_gain": share_of_gain(name)} if name in ENSEMBLES else {})
        for name, flown in flights.items()
    }
    survivors = {"vehicles": int(kept.sum())} | changes("decoded", kept)
    beside = {
        f"position_change_against_{name}": change(errors["decoded"]["position"], errors[name]["position"])
        for name in ("prior", "true")
    }
    return conditions["decoded"] | beside | {"conditions": conditions, "where_baseline_flies": survivors}


def _result(name: str, flights: Mapping[float, Flights], duration_s: float, more: dict[str, Any]) -> Result:
    kind, rival, published = EXPERIMENTS[name]
    by_speed = {speed: _numbers(each, rival) for speed, each in flights.items()}
    usual, vehicles = by_speed[USUAL_SPEED_M_S], len(flights[USUAL_SPEED_M_S][rival].lost)
    method = (
        f"The policy flies {vehicles} unseen {kind} vehicles along the lemniscate for {duration_s:g} s, "
        "from an empty adapter. A tuned flight starts from Naive gains, and is advised every "
        f"{UPDATE_EVERY_S:g} s by the tuner and governor that fly live, but with no link and so no "
        "latency. The true θ is flown with motors a quarter slower, as a single model has no spread to "
        "keep it cautious; so a decoded tuner can beat it. Errors cover the whole flight, "
        "tuning included, and are means over vehicles. From the moment that a vehicle is lost, it counts as "
        f"{FLIES_WITHIN_M:g} m and {LOST_HEADING_RAD:g} rad off. Headline figures are at "
        f"{USUAL_SPEED_M_S:g} m/s."
    )
    speeds = {f"{speed:g}": each for speed, each in by_speed.items()}
    return Result(
        name,
        f"Gain tuning, {name}",
        method,
        usual | {"vehicles": vehicles, "against": rival, "by_speed_m_s": speeds} | more,
        [_changes_table(name, usual), _speeds_table(name, by_speed)],
        [_figure(name, flights[USUAL_SPEED_M_S], by_speed)],
        _findings(usual, vehicles, kind, rival, published, more),
    )


def _changes_table(name: str, numbers: Mapping[str, Any]) -> Table:
    _, rival, published = EXPERIMENTS[name]
    rows: list[list[Any]] = [
        [TITLES[condition], *(each[f"{key}_change"].scaled(100) for key in MEASURES), each["lost"]]
        for condition, each in numbers["conditions"].items()
        if condition != rival
    ]
    if (kept := numbers["where_baseline_flies"])["vehicles"] and numbers["conditions"]["baseline"]["lost"]:
        title = f"Tuned, decoded: the {kept['vehicles']} that Baseline flies"
        rows += [
            [
                title,
                *(kept[f"{key}_change"].scaled(100) for key in MEASURES),
                numbers["lost_that_baseline_flies"],
            ]
        ]
    rows += [
        [
            "Published",
            *(Published(100 * published[key]) if key in published else None for key in MEASURES),
            None,
        ]
    ]
    columns = ["Gains", *(f"{title}, %" for title in MEASURES.values()), "Lost"]
    return Table(
        f"tuning-{name}", f"Change against {TITLES[rival]} at {USUAL_SPEED_M_S:g} m/s.", columns, rows
    )


def _speeds_table(name: str, by_speed: Mapping[float, Mapping[str, Any]]) -> Table:
    rows = [
        [
            f"{speed:g}",
            TITLES[condition],
            each["position_rmse_m"].scaled(100),
            each["peak_error_m"].scaled(100),
            each["heading_rmse_rad"].scaled(180 / np.pi),
            each["lost"],
            each["fell_back"] if condition in ENSEMBLES else None,
        ]
        for speed, numbers in by_speed.items()
        for condition, each in numbers["conditions"].items()
    ]
    columns = ["Speed, m/s", "Gains", "RMSE, cm", "Peak, cm", "Heading RMSE, °", "Lost", "Fell back"]
    return Table(f"tuning-{name}-speeds", "Tracking errors at each speed.", columns, rows)


def _figure(name: str, flights: Flights, by_speed: Mapping[float, Mapping[str, Any]]) -> Figure:
    over_time, over_speed = [], []
    for condition, flown in flights.items():
        error_cm = 100 * np.median(np.nan_to_num(flown.position_m, nan=FLIES_WITHIN_M), axis=0)
        over_time.append(
            Series(TITLES[condition], STEP_S * np.arange(1, len(error_cm) + 1)[::3], error_cm[::3])
        )
        rmse_cm = [each["conditions"][condition]["position_rmse_m"].scaled(100) for each in by_speed.values()]
        over_speed.append(Series.of(TITLES[condition], [f"{speed:g} m/s" for speed in by_speed], rmse_cm))
    panels = [
        Panel(f"Median error at {USUAL_SPEED_M_S:g} m/s", "time, s", "error, cm", over_time),
        Panel("Mean RMSE", "peak speed", "RMSE, cm", over_speed, log_y=True),
    ]
    return Figure(f"tuning-{name}-errors", "Position error under each gain set and tuner.", panels)


def _findings(
    usual: Mapping[str, Any],
    vehicles: int,
    kind: str,
    rival: str,
    published: Mapping[str, float],
    more: Mapping[str, Any],
) -> list[str]:
    conditions, kept = usual["conditions"], usual["where_baseline_flies"]
    changes = " and ".join(
        f"{key} {MEASURES[key].split()[1]} by {usual[f'{key}_change'].value:+.0%} (published: {value:+.0%})"
        for key, value in published.items()
    )
    findings = [
        f"On {kind} vehicles, against {TITLES[rival]}, online tuning changes {changes}.",
        f"In position RMSE the decoded tuner gains {usual['share_of_true_gain'].value:.0%} of what the true "
        f"θ gains, and the prior's {conditions['prior']['share_of_true_gain'].value:.0%}. The decoded "
        f"error differs by {usual['position_change_against_prior'].value:+.0%} from the prior's, and by "
        f"{usual['position_change_against_true'].value:+.0%} from the true θ's.",
        f"Baseline loses {conditions['baseline']['lost']} of {vehicles} vehicles. The decoded tuner loses "
        f"{usual['lost']}, and {usual['lost_that_baseline_flies']} of those that Baseline flies.",
    ]
    if 0 < kept["vehicles"] < vehicles:
        findings.append(
            f"On the {kept['vehicles']} that Baseline flies, taken alone, tuning changes position RMSE by "
            f"{kept['position_change'].value:+.0%} and heading RMSE by {kept['heading_change'].value:+.0%}."
        )
    if check := more.get("baseline_check"):
        findings.append(
            f"Baseline's cost differs by {check['excess_cost']:+.1%} from that of the best single gain set "
            f"that a fresh search finds on {BASELINE_VEHICLES} other unstressed vehicles."
        )
    return findings
