"""Action replay on the lemniscate, and in a hover that gains a payload."""

from collections.abc import Mapping, Sequence

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.progress import Progress
from ....models.core.references import RAMP_S, SETTLE_S, Reference, hover, lemniscate
from ....models.core.seeds import generator
from ....models.core.signals import MOTOR_ORDER
from ....models.ensemble.action_replay import Actions, Estimators, agreement, replay
from ....models.quadrotor.disturbances import with_payload
from ....models.quadrotor.fleet import Setup
from ....models.quadrotor.parameters import Dynamics
from ....models.quadrotor.simulator import Change, simulate
from ...reports.exhibits import Estimate, Figure, Panel, Published, Series, Table
from ..results import Result, mean
from .cohort import Networks, Size, draw_class

SCORED_FROM_S = SETTLE_S + RAMP_S
SCORED_S = 5.0
LOADED_AFTER_S = 1.0  # into the scored stretch
PAYLOAD_SHARE = 0.1  # 100 g on 1 kg
PAYLOAD_OFFSET_ARMS = 0.5

TITLES = {
    "flow": "Flow",
    "regression_identifiable": "Regression on logarithms",
    "regression_raw": "Regression on raw θ",
    "random": "Random",
    "prior": "Prior",
    "true": "True θ",
}
# RMSE and PCC.
PUBLISHED = {
    "lemniscate": {"flow": (0.032, 0.723), "regression_raw": (0.059, 0.077)},
    "payload": {"flow": (0.031, 0.812)},
}
HOW_SCORED = (
    "K_θ is given the logged gyro, attitude, velocity and thrust and rate commands at 100 Hz, with θ renewed "
    "at 10 Hz from the flight so far. The flow's θ is its members' median, and the prior's likewise. Random "
    "is one vehicle of the prior for each flight. RMSE is of the normalised motor commands. PCC is "
    "Pearson's correlation over time for each motor, averaged over the four."
)
_CHANNELS = {
    "gyro": "gyro",
    "attitude": "estimated_attitude",
    "velocity": "estimated_velocity",
    "thrust_command": "thrust_command",
    "rate_command": "rate_command",
    "motor_command": "motor_command",
}


def action_replay(size: Size, seed: int, networks: Networks, progress: Progress) -> list[Result]:
    estimators = Estimators(networks.decoder, networks.folder, seed)
    vehicles, setup = draw_class("standard", size.vehicles, seed)
    bearing = generator(seed, "payload").uniform(0, 2 * np.pi, len(vehicles))
    offset_m = np.column_stack([np.cos(bearing), np.sin(bearing), 0 * bearing]) * vehicles.arm_length[:, None]
    loaded = with_payload(vehicles, PAYLOAD_SHARE * vehicles.mass, PAYLOAD_OFFSET_ARMS * offset_m).dynamics()
    duration_s, loaded_s = SCORED_FROM_S + SCORED_S, SCORED_FROM_S + LOADED_AFTER_S

    results = []
    for test, reference, after in (
        ("lemniscate", lemniscate(duration_s=duration_s), setup.dynamics),
        ("payload", hover(duration_s), loaded),
    ):
        flights, replays = _fly(setup, reference, Change(loaded_s, after), networks, seed), []
        for index, actions in enumerate(flights):
            progress(f"Action replay, {test}", index / len(flights))
            before_and_after = Dynamics.concatenate([setup.dynamics[[index]], after[[index]]])
            beliefs = estimators.beliefs(actions.latents, f"{test} {index}")
            beliefs["true"] = before_and_after[(actions.time_s > loaded_s).astype(int)]
            replays.append({name: replay(actions, belief) for name, belief in beliefs.items()})
        results.append(_result(test, flights, replays))
    return results


def _fly(setup: Setup, reference: Reference, change: Change, networks: Networks, seed: int) -> list[Actions]:
    adapter = networks.decoder.adapter
    channels = [*_CHANNELS.values(), *adapter.card.latent]
    flights = simulate(
        setup, reference, policy=networks.policy, changes=[change], channels=channels, seed=seed
    )
    scored = np.flatnonzero(flights.time_s >= SCORED_FROM_S - 1e-9)[:-1]
    latents = adapter.latent(flights.channels)
    return [
        Actions(
            time_s=flights.time_s[scored],
            latents=latents[vehicle, scored - 1],
            **{field: flights[channel][vehicle, scored] for field, channel in _CHANNELS.items()},
        )
        for vehicle in range(len(setup.dynamics))
    ]


def scores_of(
    flights: Sequence[Actions], replays: Sequence[Mapping[str, FloatArray]]
) -> dict[str, FloatArray]:
    """For each estimator, a row of RMSE and PCC for each flight."""
    pairs = list(zip(flights, replays, strict=True))
    return {
        name: np.array([agreement(replayed[name], flown.motor_command) for flown, replayed in pairs])
        for name in replays[0]
    }


def published_for(test: str, estimator: str) -> list[Published | None]:
    known = PUBLISHED.get(test, {}).get(estimator)
    return [Published(value, "hardware") for value in known] if known else [None, None]


def commands_figure(name: str, caption: str, flown: Actions, replayed: Mapping[str, FloatArray]) -> Figure:
    shown = {"Flown": flown.motor_command} | {
        TITLES[key]: replayed[key] for key in ("flow", "regression_raw")
    }
    panels = [
        Panel(
            motor.capitalize(),
            "time, s",
            "command",
            [Series(label, flown.time_s, commands[:, index]) for label, commands in shown.items()],
        )
        for index, motor in enumerate(MOTOR_ORDER)
    ]
    return Figure(name, caption, panels, shared_x=True)


def _result(test: str, flights: Sequence[Actions], replays: Sequence[Mapping[str, FloatArray]]) -> Result:
    scores = scores_of(flights, replays)
    means = {name: {"rmse": mean(each[:, 0]), "pcc": mean(each[:, 1])} for name, each in scores.items()}
    ahead = scores["flow"] - scores["regression_identifiable"]
    against = {"rmse": mean(ahead[:, 0]), "pcc": mean(ahead[:, 1])}
    name, title, flown = {
        "lemniscate": (
            "replay",
            "Action replay",
            f"the first {SCORED_S:g} s at full speed of the 2 m/s lemniscate",
        ),
        "payload": (
            "payload",
            "Action replay under a payload",
            f"{SCORED_S:g} s of hover, {LOADED_AFTER_S:g} s into which a tenth of the vehicle's mass is "
            "added half an arm off-centre",
        ),
    }[test]
    typical = int(np.argsort(scores["flow"][:, 0])[len(flights) // 2])
    rmse, pcc = PUBLISHED[test]["flow"]
    return Result(
        name,
        title,
        f"The policy flies {len(flights)} unseen vehicles, and is scored over {flown}. {HOW_SCORED}",
        means | {"vehicles": len(flights), "flow_less_regression_identifiable": against},
        [
            Table(
                name,
                f"{title}: means over {len(flights)} vehicles.",
                ["θ from", "RMSE", "PCC", "Published RMSE", "Published PCC"],
                [[TITLES[key], *each.values(), *published_for(test, key)] for key, each in means.items()],
            )
        ],
        [
            commands_figure(
                f"{name}-commands",
                "Flown and replayed motor commands, on the vehicle with the flow's median RMSE.",
                flights[typical],
                replays[typical],
            )
        ],
        [
            f"With the flow's θ, RMSE is {means['flow']['rmse'].value:.3f} and PCC "
            f"{means['flow']['pcc'].value:.3f}; published from hardware, {rmse} and {pcc}.",
            "Against the regression on logarithms, the flow "
            f"{_standing(against['rmse'], -1)} on RMSE and {_standing(against['pcc'], 1)} on PCC.",
            f"The prior, which has seen no flight, has an RMSE of {means['prior']['rmse'].value:.3f} and a "
            f"PCC of {means['prior']['pcc'].value:.3f}. The true θ has {means['true']['rmse'].value:.3f} and "
            f"{means['true']['pcc'].value:.3f}, which is how far the policy is from K_θ.",
        ],
    )


def _standing(difference: Estimate, better_sign: int) -> str:
    """A tie, unless the paired difference is both sure and large enough to show in a table."""
    if not (difference.low > 0 or difference.high < 0) or abs(difference.value) < 0.001:
        return "ties"
    return f"{'wins' if difference.value * better_sign > 0 else 'loses'} by {abs(difference.value):.3f}"
