"""Simulated runs of an ensemble, stored beside the run that they imitate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...calibration.flight.refinement import refined_ensemble
from ...logs.store import run_id
from ...models.core.errors import InputError
from ...models.core.references import Reference
from ...models.core.signals import Recording
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.closed_loop import Controller, mirror_closed_loop
from ...models.ensemble.decoding import pooled_members
from ...models.ensemble.members import (
    ENSEMBLES,
    MEMBERS,
    Ensemble,
    decoded_ensemble,
    nominal_ensemble,
    prior_ensemble,
)
from ...models.ensemble.motor_driven import mirror_motor_driven
from ...models.ensemble.prediction import Schedule
from ...models.networks.network import load_policy
from ...models.quadrotor.airborne import motors_running
from ...models.quadrotor.flight_log import RATE
from .arguments import Json, PathLike, one_of
from .flight import Flight, Settings

DEFAULT_SCHEDULES = {"motor-driven": Schedule(0.5, 0.1), "closed-loop": Schedule(2.0, 1.0)}


@dataclass(frozen=True)
class Plan:
    """How a mirror runs, whatever its ensemble."""

    mode: str
    schedule: Schedule

    @classmethod
    def checked(cls, mode: str, horizon_s: float | None, update_interval_s: float | None) -> "Plan":
        mode = one_of("--mode", mode, DEFAULT_SCHEDULES)
        default = DEFAULT_SCHEDULES[mode]
        horizon_s = default.horizon_s if horizon_s is None else horizon_s
        return cls(
            mode,
            Schedule(
                horizon_s, default.update_interval_s if update_interval_s is None else update_interval_s
            ),
        )


def mirror(
    run: str,
    *,
    ensemble: str = "decoded",
    fit_on: Sequence[str] = (),
    mode: str = "motor-driven",
    horizon_s: float | None = None,
    update_interval_s: float | None = None,
    motors: str | None = None,
    vehicle: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
) -> Json:
    """Simulate an ensemble beside a run, and store the result as a run of its own.

    "decoded" and "refined" come from the runs in `fit_on`. Without any, they come from this flight's own
    past, and say so: "decoded" from all that precedes each window, "refined" from the first half alone.
    """
    plan, ensemble = (
        Plan.checked(mode, horizon_s, update_interval_s),
        one_of("--ensemble", ensemble, ENSEMBLES),
    )
    if fit_on and ensemble in ("nominal", "prior"):
        raise InputError(
            f"the {ensemble} ensemble sees no flight. Leave out --fit-on, or choose decoded or refined."
        )
    flight = Settings(store, vehicle, motors, models, seed).flight(run)
    return mirror_flight(flight, ensemble, flights_to_fit_on(flight, fit_on), plan)


def flights_to_fit_on(flight: Flight, runs: Sequence[str]) -> list[Flight]:
    others = {other.run.id: other for other in map(flight.alike, [runs] if isinstance(runs, str) else runs)}
    for other in others.values():
        if _share_samples(flight, other):
            raise InputError(
                f"{other.run.id}: holds the very flight that would be scored. "
                "Fit on other flights, or leave out --fit-on to use this one's own past."
            )
    return [others[name] for name in sorted(others)]


def _share_samples(one: Flight, other: Flight) -> bool:
    """Whether two runs are imports or cuts of one log. Different flights never repeat a gyro's readings."""
    readings = []
    for flight in (one, other):
        gyro = flight.log.state[:, RATE]
        triples = (gyro[:-2] + np.pi * gyro[1:-1] + np.e * gyro[2:]) @ (1.0, np.sqrt(2), np.sqrt(3))
        readings.append(np.unique(triples[np.isfinite(triples)].round(9)))
    return len(np.intersect1d(*readings, assume_unique=True)) > 0.1 * min(map(len, readings))


def mirror_flight(flight: Flight, ensemble: str, fit_on: Sequence[Flight], plan: Plan) -> Json:
    learned = ensemble in ("decoded", "refined")
    described = {
        "parent": flight.run.id,
        "ensemble": ensemble,
        "mode": plan.mode,
        "horizon_s": plan.schedule.horizon_s,
        "update_interval_s": plan.schedule.update_interval_s,
        "fit_on": [other.run.id for other in fit_on] if learned else [],
        "uses_own_past": learned and not fit_on,
    }
    attributes = described | flight.identity()
    name, store = run_id(f"mirror-{ensemble}", attributes), flight.settings.store
    if name not in store:
        with flight.explaining():
            controller = _controller_of(flight) if plan.mode == "closed-loop" else None
            members = _ensemble_for(flight, ensemble, fit_on, plan)
            if controller is None:
                prediction = mirror_motor_driven(flight.log, members, plan.schedule, flight.settings.seed)
            else:
                reference = Reference.from_stream(flight.run.recording.streams["reference"])
                prediction = mirror_closed_loop(
                    flight.log, reference, controller, members, plan.schedule, flight.settings.seed
                )
        recording = Recording({"prediction": prediction.stream(), "members": members.stream()})
        store.write(
            name, attributes | {"kind": "mirror", "emulated": flight.run.attributes["emulated"]}, recording
        )
    return {"run": name} | described


def _ensemble_for(flight: Flight, name: str, fit_on: Sequence[Flight], plan: Plan) -> Ensemble:
    if name == "nominal":
        if flight.vehicle is None:
            raise InputError(
                "the nominal ensemble is the vehicle file, and this run has none. Give --vehicle."
            )
        return nominal_ensemble(flight.vehicle.parameters(), flight.log.top_speed_rad_s)
    if name == "prior":
        return prior_ensemble(flight.settings.seed)
    if fit_on:
        members = pooled_members([other.decoded for other in fit_on])
        if name == "decoded":
            return decoded_ensemble(members[:MEMBERS])
        return refined_ensemble(members, [other.log for other in fit_on], plan.schedule.horizon_s)
    if name == "decoded":
        return decoded_ensemble(flight.decoded.over_time[0], flight.decoded.updates[0])

    # The split may read the future of the named inputs alone.
    ticks = np.arange(len(flight.log.time_s))
    halfway = int(
        np.median(ticks if plan.mode == "closed-loop" else ticks[motors_running(flight.log.motors)])
    )
    halfway -= halfway % (TICK_HZ // 10)
    members = pooled_members([flight.decoded.until(halfway)])
    return refined_ensemble(members, [flight.log.until(halfway)], plan.schedule.horizon_s).from_tick(halfway)


def _controller_of(flight: Flight) -> Controller:
    stored = flight.run.attributes.get("controller")
    if stored is None or flight.log.measured:
        raise InputError(
            "a closed-loop mirror needs motor commands, and the reference and controller that flew the run, "
            "which only a simulated run records in full. Use --mode motor-driven."
        )
    policy = load_policy(flight.settings.models) if stored["policy_sha256"] else None
    if policy is not None and policy.network.card.sha256 != stored["policy_sha256"]:
        raise InputError(
            f"another policy flew it than the one in {flight.settings.models}. Give its folder with --models."
        )
    return Controller.from_json(stored, policy)
