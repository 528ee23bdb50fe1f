"""The envelope watch: how soon it notices a rotor that weakens, and how often it alarms for nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.progress import Progress
from ....models.core.references import by_name
from ....models.core.seeds import generator
from ....models.core.signals import MOTOR_ORDER
from ....models.core.timeline import TICK_HZ, TICK_S
from ....models.ensemble.flying_models import FlyingModels
from ....models.ensemble.members import prior_ensemble
from ....models.ensemble.stock_loop import over_a_link, with_stock_loops
from ....models.ensemble.watch import watch_flight
from ....models.quadrotor.disturbances import with_weak_rotor
from ....models.quadrotor.parameters import Dynamics
from ....models.quadrotor.simulator import Change
from ...reports.exhibits import Estimate, Figure, Panel, Series, Table
from ..results import CONFIDENCE, Result, share
from .cohort import ENSEMBLES, Networks, Size, draw_class
from .shadowing import fly_logged, shadow_latents

LOST_FRACTION = 0.2
WITHIN_S, FLOWN_ON_S = 1.0, 1.2
SHAPES = ("hover", "lemniscate", "excitation", "steps")
WIND_M_S, WIND_VEERS_S, GUST_M_S2 = (3.0, 3.0, 0.4), 6.5, 0.1
DECODED_MEMBERS = 8  # the watch reads only their medians
RIVALS_WATCH_S = 5.0
ASTRAY_M = 2.0


@dataclass(frozen=True, eq=False)
class Faulty:
    """One flight that ends in a fault."""

    rows: FloatArray  # time, gyro, accelerometer, motors
    decoded: Dynamics  # `DECODED_MEMBERS` after each second
    truth: Dynamics
    rotor: str
    fault_s: float


def fly_to_a_fault(
    count: int, fault_s: float, seed: int, networks: Networks, shapes: tuple[str, ...] = SHAPES
) -> Iterator[Faulty]:
    """Vehicles take turns at each shape under the policy and under a stock loop, and half meet a wind.

    One that strays before its fault is left out, as the supervisor would have ended its flight.
    """
    everyone, setup = draw_class("standard", count, seed)
    scenes = [(shape, by_policy) for shape in shapes for by_policy in (True, False)]
    for index, (shape, by_policy) in enumerate(scenes):
        rng, rows = generator(seed, f"watch {index}"), slice(index, None, len(scenes))
        vehicles, truth, air = everyone[rows], setup.dynamics[rows], setup.air[rows]
        windy = (np.arange(len(truth)) // 2 % 2)[:, None]
        gusts = GUST_M_S2 * windy * rng.uniform(0.5, 1.0, windy.shape)
        air = air.replace(
            force_gust=air.force_gust + 2 * gusts, torque_gust=air.torque_gust + gusts / 2 * truth.authority
        )
        changes = [
            Change(at_s, air=air.replace(wind=windy * WIND_M_S * rng.uniform(-1, 1, (len(truth), 3))))
            for at_s in np.arange(0.0, fault_s, WIND_VEERS_S)
        ]
        rotors = rng.integers(0, 4, len(truth))
        changes.append(Change(fault_s, with_weak_rotor(vehicles, rotors, LOST_FRACTION).dynamics()))
        models = (
            over_a_link(FlyingModels(truth, air, policy=networks.policy), seed + index)
            if by_policy
            else with_stock_loops(truth, air, seed + index)
        )
        reference = by_name(shape, fault_s + FLOWN_ON_S, step_m=0.4)
        log = fly_logged(replace(models, sensors=setup.sensors[rows]), reference, seed + index, changes)
        latents, time_s = (
            shadow_latents(networks.decoder, log, TICK_HZ),
            np.arange(len(reference.heading)) * TICK_S,
        )
        strayed = (
            np.abs(log["position"] - reference.position[:, None])[time_s < fault_s].max(axis=(0, 2))
            > ASTRAY_M
        )
        for vehicle in np.flatnonzero(~strayed):
            signals = [log[name][:, vehicle] for name in ("gyro", "accel", "motor_command")]
            decoded = networks.decoder.sample(latents[:, vehicle], DECODED_MEMBERS, seed)[0].dynamics()
            yield Faulty(
                np.column_stack([time_s, *signals]),
                decoded,
                truth[[vehicle]],
                MOTOR_ORDER[rotors[vehicle]],
                fault_s,
            )


def watched(flight: Faulty, ensemble: str, seed: int) -> tuple[float, bool, int, float]:
    """The fault's alarm's delay in s, whether it named the rotor, the false alarms, and the sound time."""
    if ensemble == "decoded":
        seconds = len(flight.decoded) // DECODED_MEMBERS
        members = {
            1.0 + k: flight.decoded[k * DECODED_MEMBERS : (k + 1) * DECODED_MEMBERS] for k in range(seconds)
        }
        rows = flight.rows
    else:
        members = {0.0: flight.truth if ensemble == "true" else prior_ensemble(seed).dynamics}
        rows = flight.rows[flight.rows[:, 0] > flight.fault_s - RIVALS_WATCH_S]
    alarms, watched_s = watch_flight(rows, members)
    first = next((each for each in alarms if each.time_s > flight.fault_s), None)
    false = sum(each.time_s <= flight.fault_s for each in alarms)
    delay_s = first.time_s - flight.fault_s if first else np.inf
    return delay_s, first is not None and first.rotor == flight.rotor, false, max(watched_s - FLOWN_ON_S, 0.0)


def _in_ten_minutes(alarms: int, watched_s: float) -> Estimate:
    """With the exact interval of a Poisson count."""
    from scipy.special import gammaincinv

    tail = (1 - CONFIDENCE) / 2
    low, high = gammaincinv(alarms, tail) if alarms else 0.0, gammaincinv(alarms + 1, 1 - tail)
    return Estimate(alarms, float(low), float(high)).scaled(600 / watched_s)


def envelope_watch(size: Size, seed: int, networks: Networks, progress: Progress) -> Result:
    fault_s, shapes = (5.0, SHAPES[1:2]) if size.quick else (21.0, SHAPES)
    outcomes: dict[str, list] = {name: [] for name in ENSEMBLES}
    for done, flight in enumerate(fly_to_a_fault(size.vehicles, fault_s, seed, networks, shapes)):
        progress("Watching rotors weaken", done / size.vehicles)
        for name in ENSEMBLES:
            outcomes[name].append(watched(flight, name, seed))

    numbers, rows, series, after_s = {}, [], [], np.arange(0, FLOWN_ON_S, 0.05)
    for name, each in outcomes.items():
        delay_s, named, false, watched_s = np.array(each).T
        numbers[name] = told = {
            "noticed_within_1_s": share(delay_s <= WITHIN_S),
            "rotor_named": share(named),
            "median_delay_s": float(np.quantile(delay_s, 0.5, method="nearest")),
            "false_alarms_in_10_min": _in_ten_minutes(int(false.sum()), watched_s.sum()),
            "sound_minutes": float(watched_s.sum() / 60),
        }
        rows.append([name, *told.values()])
        series.append(Series(name, after_s, (delay_s[:, None] <= after_s).mean(axis=0)))
    count, ours = len(outcomes["decoded"]), numbers["decoded"]
    columns = (
        "Ensemble",
        "Noticed within 1 s",
        "Right rotor named",
        "Median delay, s",
        "False alarms in 10 min",
        "Sound flight watched, min",
    )
    return Result(
        "watch",
        "The envelope watch",
        f"{count} unseen standard vehicles fly for {fault_s:g} s ({', '.join(shapes)}), half under the "
        f"policy and half under stock rate loops. Half meet gusts and a wind of up to {WIND_M_S[0]:g} m/s "
        f"on each horizontal axis, which jumps every {WIND_VEERS_S:g} s, and half report their motors at 50 "
        f"Hz. Then one rotor loses {LOST_FRACTION:.0%} of its thrust. {size.vehicles - count} more strayed "
        "before that, and are left out. The members are decoded once a second, and any alarm before the "
        f"fault is false. With the prior and the true θ the watch starts {RIVALS_WATCH_S:g} s before the "
        "fault.",
        numbers | {"vehicles": count},
        [
            Table(
                "watch",
                "A rotor loses a fifth of its thrust. The paper has no such experiment.",
                columns,
                rows,
            )
        ],
        [
            Figure(
                "watch",
                "How soon the alarm comes.",
                [Panel("", "time since the fault, s", "share noticed", series)],
                1,
            )
        ],
        [
            f"The watch noticed {ours['noticed_within_1_s'].value:.0%} of weakened rotors within a second, "
            f"with {ours['false_alarms_in_10_min'].value:.2g} false alarms in 10 minutes."
        ],
    )
