"""Which horizon and update interval of a mirror best predict how gains tuned on a model really fly?"""

from typing import Any, NamedTuple

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.errors import InputError
from ....models.core.progress import Progress
from ....models.core.timeline import TICK_HZ
from ....models.ensemble.prediction import QUANTITIES
from ....models.ensemble.ranking import picks, pooled_spearman, regrets, spearman
from ....models.ensemble.scoring import by_update_interval
from ....models.ensemble.selection import RANK_AT_S, RANK_BY
from ....models.ensemble.tuning.rollouts import FLIES_WITHIN_M
from ...reports.exhibits import Figure, Panel, Series, Table
from ..agreement import Agreement, agreement, regret_difference
from ..results import Result, mean
from .candidates import CANDIDATES, DECODED_AFTER_S, LEADS_S, WINDOW_EVERY_S, WRONG_BY, judge_candidates
from .cohort import Networks, Size

INTERVALS_S = (0.05, 0.1, 0.5, 2.0)
USUAL_INTERVAL_S = 0.1
FLIGHT_S, QUICK_FLIGHT_S = 10.0, 4.0
QUICK_VEHICLES = 10
GENERATIONS, QUICK_GENERATIONS = 12, 4


class Protocol(NamedTuple):
    quantity: str
    horizon_s: float
    update_interval_s: float = USUAL_INTERVAL_S

    def __str__(self) -> str:
        return f"{self.quantity} {self.horizon_s:g} s ahead, restarted every {self.update_interval_s:g} s"

    @property
    def place(self) -> tuple[int, int, int]:
        return (
            INTERVALS_S.index(self.update_interval_s),
            list(QUANTITIES).index(self.quantity),
            LEADS_S.index(self.horizon_s),
        )


DEFAULT = Protocol(RANK_BY, RANK_AT_S)
RIVALS = {
    "one_step": Protocol("position", 0.01),
    "horizons_end": Protocol("position", 0.5),
    "long": Protocol("position", 2.0),
    "rare_restarts": DEFAULT._replace(update_interval_s=2.0),
    "rate": Protocol("rate", 0.05),
}


def horizon_choice(size: Size, seed: int, networks: Networks, progress: Progress) -> Result:
    flight_s, generations = (QUICK_FLIGHT_S, QUICK_GENERATIONS) if size.quick else (FLIGHT_S, GENERATIONS)
    vehicles = min(size.vehicles, QUICK_VEHICLES) if size.quick else size.vehicles
    judged = judge_candidates(vehicles, flight_s, generations, seed, networks, progress)
    kept = [vehicle for vehicle, errors in enumerate(judged.errors) if len(errors)]
    if len(kept) < 2:
        raise InputError("under two vehicles stayed in the air for long enough to be mirrored.")
    # (interval, quantity, horizon, vehicle, candidate)
    scores = np.array(
        [
            np.stack([judged.errors[each][:: round(every / WINDOW_EVERY_S)].mean(0) for each in kept], 2)
            for every in INTERVALS_S
        ]
    )
    tracking_m, lost = judged.tracking_m[kept], judged.lost[kept]
    leads = np.rint(np.array(LEADS_S) * TICK_HZ).astype(np.int64)
    until_restart = np.apply_along_axis(by_update_interval, 0, scores[DEFAULT.place[:2]], leads)
    grid, restarted = _measures(scores, tracking_m), _measures(until_restart, tracking_m)
    best = least_regret(scores, tracking_m)
    protocols = {"default": DEFAULT, "best_here": best} | RIVALS
    agreements = {name: agreement(scores[each.place], tracking_m) for name, each in protocols.items()}
    numbers: dict[str, Any] = {
        name: each._asdict()
        | agreements[name].numbers()
        | {
            "regret_beyond_default": regret_difference(agreements[name], agreements["default"]),
            "picks_lost": int(lost[np.arange(len(kept)), picks(scores[each.place])].sum()),
        }
        for name, each in protocols.items()
    }
    numbers |= {
        "vehicles": len(kept),
        "candidates": CANDIDATES,
        "random_pick": {
            "mean_regret": mean(tracking_m.mean(axis=1) - tracking_m.min(axis=1)),
            "picks_lost": float(lost.mean(axis=1).sum()),
        },
        "grid": {"update_interval_s": INTERVALS_S, "quantity": list(QUANTITIES), "horizon_s": LEADS_S} | grid,
        "until_restart": {"update_interval_s": LEADS_S} | restarted,
    }
    return Result(
        "horizon",
        "Which horizon ranks models",
        _method(len(kept), flight_s),
        numbers,
        [_protocols_table(protocols, agreements, numbers), _grid_table(grid, restarted)],
        [_figure(grid)],
        _findings(protocols, agreements, numbers),
    )


def least_regret(scores: FloatArray, tracking_m: FloatArray) -> Protocol:
    regret_m = regrets(scores, tracking_m).mean(axis=-1)
    interval, quantity, lead = np.unravel_index(regret_m.argmin(), regret_m.shape)
    return Protocol(list(QUANTITIES)[quantity], LEADS_S[lead], INTERVALS_S[interval])


def _measures(scores: FloatArray, tracking_m: FloatArray) -> dict[str, FloatArray]:
    within = np.ma.masked_invalid(spearman(scores, tracking_m))  # a vehicle that all gains fly alike has none
    return {
        "spearman": pooled_spearman(scores, tracking_m),
        "within_spearman": within.mean(axis=-1).filled(np.nan),
        "mean_regret": regrets(scores, tracking_m).mean(axis=-1),
    }


def _method(vehicles: int, flight_s: float) -> str:
    return (
        f"Each of {vehicles} unseen vehicles, in gusts of its own strength, has {CANDIDATES} candidate "
        f"models: those decoded after {', '.join(f'{each:g}' for each in DECODED_AFTER_S)} s of one flight, "
        f"{len(WRONG_BY)} that lie {WRONG_BY[0]:.0%} to {WRONG_BY[-1]:.0%} of the way from the truth to "
        "another vehicle, and the prior's median. Each mirrors a second flight from its logged motors. The "
        "tuner then chooses gains on each, and the true vehicle flies them under the policy along the "
        f"lemniscate for {flight_s:g} s. The outcome is position RMSE, where a lost vehicle counts as "
        f"{FLIES_WITHIN_M:g} m off. Regret is the RMSE lost by tuning on the model that scores best. "
        "A restart replaces a mirror's whole state, so its update interval changes only how many windows "
        "are scored, unless errors are averaged until the next restart."
    )


def _protocols_table(
    protocols: dict[str, Protocol], agreements: dict[str, Agreement], numbers: dict[str, Any]
) -> Table:
    notes = {"default": " (default)", "best_here": " (best here)"}
    rows: list[list[Any]] = [
        [
            protocols[name].quantity + notes.get(name, ""),
            "{1:g}, {2:g}".format(*protocols[name]),
            each.within_spearman,
            each.spearman,
            each.mean_regret.scaled(100),
            None if name == "default" else numbers[name]["regret_beyond_default"].scaled(100),
            numbers[name]["picks_lost"],
        ]
        for name, each in agreements.items()
    ]
    chance = numbers["random_pick"]
    rows.append(
        ["a random pick", None, None, None, chance["mean_regret"].scaled(100), None, chance["picks_lost"]]
    )
    columns = [
        "Error of",
        "Horizon and interval, s",
        "ρ within a vehicle",
        "ρ pooled",
        "Regret, cm",
        "Beyond the default, cm",
        "Lost",
    ]
    caption = "How well each score picks the model to tune on. The best here is chosen in hindsight."
    return Table("horizon-scores", caption, columns, rows)


def _grid_table(grid: dict[str, FloatArray], restarted: dict[str, FloatArray]) -> Table:
    regret_cm = 100 * grid["mean_regret"][:, DEFAULT.place[1]]
    rows = [[f"{every:g} s", *each.tolist()] for every, each in zip(INTERVALS_S, regret_cm, strict=True)]
    rows.append(["the horizon; mean until then", *(100 * restarted["mean_regret"]).tolist()])
    caption = f"Mean regret in cm of picking by {DEFAULT.quantity} error, at each horizon."
    return Table("horizon-grid", caption, ["Restarted every", *(f"{each:g} s" for each in LEADS_S)], rows)


def _figure(grid: dict[str, FloatArray]) -> Figure:
    def panel(title: str, measure: str, label: str, factor: float = 1.0) -> Panel:
        lines = zip(QUANTITIES, factor * grid[measure][DEFAULT.place[0]], strict=True)
        series = [Series(name, LEADS_S, line, style="joined points") for name, line in lines]
        return Panel(title, "horizon, s", label, series, log_x=True)

    panels = [
        panel("Regret", "mean_regret", "cm", 100),
        panel("Agreement within a vehicle", "within_spearman", "ρ"),
        panel("Agreement, pooled", "spearman", "ρ"),
    ]
    caption = f"Each quantity's error as a score, restarted every {USUAL_INTERVAL_S:g} s."
    return Figure("horizon-agreement", caption, panels, columns=3)


def _findings(
    protocols: dict[str, Protocol], agreements: dict[str, Agreement], numbers: dict[str, Any]
) -> list[str]:
    def regret(name: str) -> str:
        return f"{100 * agreements[name].mean_regret.value:.2f} cm"

    return [
        f"Tuning on the model that best predicts {DEFAULT}, which is compare's default, loses "
        f"{regret('default')} against the best candidate. Picking by {protocols['long'].horizon_s:g} s ahead "
        f"loses {regret('long')}, and picking at random "
        f"{100 * numbers['random_pick']['mean_regret'].value:.2f} cm.",
        f"In hindsight the best score on these vehicles is {protocols['best_here']}, with "
        f"{regret('best_here')}. As the best of many, that figure flatters it.",
        f"Within a vehicle the default's ρ is {agreements['default'].within_spearman.value:.2f}. "
        f"Its picks lose {numbers['default']['picks_lost']} of {numbers['vehicles']} vehicles, and random "
        f"picks {numbers['random_pick']['picks_lost']:.1f}.",
    ]
