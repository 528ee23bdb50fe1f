"""Active probing: the policy before and after one round, on hard vehicles that neither has met."""

import numpy as np

from ....models.core.errors import InputError
from ....models.core.progress import Progress
from ....models.core.seeds import generator
from ....models.ensemble.probing import FLIGHT_S, search, track
from ....models.networks.network import policy_with_hash
from ....models.quadrotor.parameters import Dynamics
from ....models.quadrotor.population import BROAD, draw_vehicles
from ...reports.exhibits import Table
from ..results import Result, change, mean, median, share
from .cohort import Networks, Size, draw_class
from .hard_vehicles import DEFINITION, where_they_lie

TITLES = {"before": "Before probing", "after": "After one round", "true_theta": "K_θ given the true θ"}


def active_probing(size: Size, seed: int, networks: Networks, progress: Progress) -> Result:
    earlier = networks.policy.network.card.training.get("continues", {}).get("sha256")
    if earlier is None:
        raise InputError(
            f"the policy in {networks.folder} has had no round of probing. "
            "Run `mirrorrig probe`, then `mirrorrig train policy --probed`."
        )
    before = policy_with_hash(networks.folder, earlier)
    # A seed of its own, so that no --seed finds the vehicles that were trained on.
    rng = generator(seed, "study of probing")
    fresh = int(rng.integers(2**62))
    searched, rounds, flight_s = (64, 1, 6.0) if size.quick else (256, 3, FLIGHT_S)
    probed = search(before, networks.decoder, searched, rounds, fresh, progress, flight_s)
    found = rng.permutation(np.flatnonzero(probed.hard))[: 2 * size.vehicles]
    sets = {
        "hard": probed.dynamics[found],
        "prior": draw_vehicles(BROAD, size.vehicles * (1 if size.quick else 3), rng).dynamics(),
        "ordinary": draw_class("standard", size.vehicles, seed)[1].dynamics,
    }
    ends = np.cumsum([len(each) for each in sets.values()])
    hard, prior, ordinary = np.split(np.arange(ends[-1]), ends[:-1])

    progress("Flying both policies", None)
    vehicles = Dynamics.concatenate(list(sets.values()))
    pilots = {"before": before, "after": networks.policy, "true_theta": None}
    flown = {name: track(vehicles, policy, fresh, duration_s=flight_s) for name, policy in pilots.items()}
    prior = prior[flown["true_theta"].flies[prior]]
    scores = {
        name: {
            "hard_failure_rate": share(~each.flies[hard]),
            "prior_failure_rate": share(~each.flies[prior]),
            "ordinary_failure_rate": share(~each.flies[ordinary]),
            "ordinary_mean_rmse_m": mean(each.rmse_m[ordinary]),
            "ordinary_median_rmse_m": median(each.rmse_m[ordinary]),
        }
        for name, each in flown.items()
    }
    failure_change = change(~flown["after"].flies[hard], ~flown["before"].flies[hard])
    cost = change(flown["after"].rmse_m[ordinary], flown["before"].rmse_m[ordinary])
    table = Table(
        "probing",
        f"Failures on {len(hard)} fresh hard vehicles and {len(prior)} flyable ones from the prior, and "
        f"failures and tracking on {len(ordinary)} ordinary ones. The paper leaves probing as future work.",
        ["", "Hard, %", "Prior, %", "Ordinary, %", "Mean RMSE, cm", "Median RMSE, cm"],
        [[TITLES[name], *(each.scaled(100) for each in row.values())] for name, row in scores.items()],
    )
    rates = [scores[name]["hard_failure_rate"].value for name in ("before", "after")]
    finding = (
        f"One round of probing takes the failure rate on {len(hard)} fresh hard vehicles from {rates[0]:.0%} "
        f"to {rates[1]:.0%}, and changes the mean RMSE on ordinary ones by {cost.value:+.1%}."
        if len(hard)
        else "The search found no hard vehicle."
    )
    places = where_they_lie(probed)
    method = (
        f"{DEFINITION} A new search, with a seed that training never used, finds hard vehicles for the "
        "earlier policy. All are then flown again in other noise, so that bad luck does not count. "
        f"The prior's vehicles are drawn without regard to either policy. Flights last {flight_s:g} s."
    )
    numbers = {
        "vehicles": {"hard": len(hard), "prior": len(prior), "ordinary": len(ordinary)},
        "failure_change": failure_change,
        "ordinary_rmse_change": cost,
        **scores,
        "search": places.numbers,
    }
    findings = [finding, *places.findings[1:]]
    return Result(
        "probing", "Active probing", method, numbers, [table, *places.tables[1:]], places.figures, findings
    )
