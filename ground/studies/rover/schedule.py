"""The offline protocol that best predicts closed loop under the user's own sensing schedule."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.errors import InputError
from ....models.core.words import counted
from ....models.ensemble.ranking import pooled_spearman
from ....models.rover.catalogue import SIX
from ....models.rover.conditions import NOMINAL, SWEEPS, Condition
from ....models.rover.observer import STEP_S
from ....models.rover.world import LANDMARKS, STEPS
from ...reports.exhibits import Figure, Table
from ..agreement import agreement, regret_difference, spearman_difference
from ..results import Result
from .cells import still_standing
from .grid import lines_of, panel_of
from .measuring import CROSS_TRACK, REPLAY, Protocol, Task
from .plan import HEADLINES, Measurements, Plan

VARIED = ("sigma_range", "gyro_bias")  # the sweeps that are no part of a schedule
SHOWN_BEST = 3


def checked_schedule(
    outage_s: float | None, period_s: float | None, sighting_interval_s: float | None, landmarks: int | None
) -> Condition:
    """What is not given is as in the nominal condition."""

    def steps(option: str, seconds: float | None, usual: int, least: int) -> int:
        count = usual if seconds is None else seconds / STEP_S
        if not least - 1e-6 <= count <= STEPS + 1e-6 or abs(count - round(count)) > 1e-6:
            raise InputError(
                f"{option} is {seconds:g}. Give a multiple of {STEP_S:g} s, from {least * STEP_S:g} to "
                f"{STEPS * STEP_S:g}, which is the length of an episode."
            )
        return round(count)

    outage = steps("--outage", outage_s, NOMINAL.outage_steps, 0)
    period = steps("--outage-period", period_s, NOMINAL.outage_period, 1)
    if outage >= period:
        raise InputError(
            f"an outage of {outage * STEP_S:g} s in every {period * STEP_S:g} s leaves no time to see. "
            "Give a shorter --outage, or a longer --outage-period."
        )
    if landmarks is not None and not 1 <= landmarks <= len(LANDMARKS):
        raise InputError(f"--landmarks is {landmarks}. Give 1 to {len(LANDMARKS)}, which is the whole map.")
    return Condition(
        outage_steps=outage,
        outage_period=period,
        sighting_interval=steps("--sighting-interval", sighting_interval_s, NOMINAL.sighting_interval, 1),
        landmarks=landmarks or NOMINAL.landmarks,
    )


def _described(schedule: Condition) -> str:
    outages = (
        f"outages of {schedule.outage_steps * STEP_S:g} s in every {schedule.outage_period * STEP_S:g} s"
    )
    return (
        f"{counted(schedule.landmarks, 'landmark')} seen every "
        f"{schedule.sighting_interval * STEP_S:g} s, and {outages if schedule.outage_steps else 'no outages'}"
    )


def tasks(plan: Plan) -> list[Task]:
    """One block to choose on, and the next to check the choice."""
    conditions = tuple(
        replace(
            plan.schedule,
            gyro_bias=each.gyro_bias,
            sigma_range=each.sigma_range,
            sigma_bearing=each.sigma_bearing,
        )
        for sweep, _, each in SWEEPS
        if sweep in VARIED
    )
    offline, episodes = plan.main("corrected").offline, plan.size.schedule_episodes
    return [
        Task("corrected", block, episodes, conditions, (*SIX, *plan.own), offline)
        for block in (plan.first_block, plan.first_block + 1)
    ]


def in_order_of_choice(scores: Mapping[Protocol, FloatArray], outcomes: FloatArray) -> list[Protocol]:
    """By pooled ρ. That rewards telling bad observers apart, so those that pick clearly worse come last."""
    found = {protocol: agreement(each, outcomes) for protocol, each in scores.items()}
    safest = min(found.values(), key=lambda each: each.mean_regret.value)

    def place(protocol: Protocol) -> tuple[bool, float]:
        its = found[protocol]
        return regret_difference(its, safest).low > 0, -np.nan_to_num(its.spearman.value, nan=-1)

    return sorted(found, key=place)


def result(plan: Plan, measurements: Measurements) -> Result:
    task = tasks(plan)[0]
    choosing, fresh = (measurements[each] for each in tasks(plan))
    observers = still_standing(choosing, task.observers)
    outcomes, fresh_outcomes = (each.cells(CROSS_TRACK, observers) for each in (choosing, fresh))
    chosen_by = {
        each.key: float(pooled_spearman(choosing.cells(each.key, observers), outcomes))
        for each in task.offline
    }
    order = in_order_of_choice({each: choosing.cells(each.key, observers) for each in task.offline}, outcomes)
    best, listed = order[0], [each for each in order if each in (*order[:SHOWN_BEST], *HEADLINES)]
    checked = {each: agreement(fresh.cells(each.key, observers), fresh_outcomes) for each in listed}
    rival = REPLAY if best != REPLAY else order[1]
    lead = spearman_difference(
        fresh.cells(best.key, observers), fresh.cells(rival.key, observers), fresh_outcomes
    )
    verdict = "clearly better" if lead.low > 0 else "worse" if lead.high < 0 else "not clearly different"
    rows = [
        [str(each), chosen_by[each.key], found.spearman, found.wrong_picks, found.mean_regret]
        for each, found in checked.items()
    ]
    columns = [
        "Score",
        "ρ where chosen",
        "ρ on fresh seeds",
        f"Wrong picks of {len(outcomes)}",
        "Mean regret, m",
    ]
    # The best of many owes some of its lead to luck. Replay stands unless it is clearly beaten.
    beats_replay = lead.low > 0 or regret_difference(checked[best], checked[REPLAY]).high < 0
    advised = best if beats_replay else REPLAY
    is_rollout = best.kind in ("rollout", "policy_coupled")
    numbers = {
        "outage_s": round(plan.schedule.outage_steps * STEP_S, 6),
        "outage_period_s": round(plan.schedule.outage_period * STEP_S, 6),
        "sighting_interval_s": round(plan.schedule.sighting_interval * STEP_S, 6),
        "landmarks": plan.schedule.landmarks,
        "protocol": best.key,
        "horizon_steps": best.horizon if is_rollout else None,
        "update_interval_steps": best.interval if is_rollout and best.interval else None,
        "spearman_where_chosen": chosen_by,
        "fresh": {each.key: found.numbers() for each, found in checked.items()},
        "rival": rival.key,
        "lead_over_rival": lead,
        "advised": advised.key,
    }
    advice = (
        f"With {_described(plan.schedule)}, the offline protocol that best predicts closed loop is "
        f"{best.in_words}. On fresh seeds it agrees at ρ = {checked[best].spearman.value:.2f}, which is "
        f"{verdict} {'from' if 'different' in verdict else 'than'} {rival.in_words}, at "
        f"{checked[rival].spearman.value:.2f}."
    )
    if advised != best:
        advice += " So use replay, which costs least."
    elif best != REPLAY and not lead.low > 0:
        advice += " Its picks have clearly less regret than replay's."
    panel = panel_of("Rollouts under this schedule", lines_of(plan.size, chosen_by), chosen_by[REPLAY.key])
    return Result(
        "recommendation",
        "The protocol for your sensing schedule",
        "Give your schedule with --sighting-interval, --outage, --outage-period and --landmarks. It holds in "
        f"corrected mode, offline and in closed loop, over {len(outcomes)} conditions of range noise and "
        f"gyro bias, for {len(observers)} observers. Of {len(order)} protocols, the one with the highest "
        "pooled ρ on one block of seeds is chosen, unless its picks have clearly more regret than another's. "
        "It is then checked on the next block.",
        numbers,
        [
            Table(
                "recommendation",
                "The best protocols, and the paper's, in the order of choice.",
                columns,
                rows,
            )
        ],
        [Figure("recommendation-grid", "Agreement with closed loop, where the choice was made.", [panel])],
        [advice],
    )
