"""Simulated runs of an ensemble, stored beside the run that they imitate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...calibration.flight.refinement import refined_ensemble
from ...logs.store import run_id
from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.filters import band_pass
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
from ...models.quadrotor.airborne import motors_running
from .arguments import Json, PathLike, one_of
from .flight import Flight, Settings

GUST_BAND_HZ = (4.0, 8.0)
LEAST_OVERLAP_TICKS = 300
SAME_FLIGHT_LIKENESS = 0.93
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
        if flight.is_real and not other.is_real:
            raise InputError(
                f"{other.run.id}: simulated or emulated, so it says nothing of a real vehicle. "
                "Fit on real flights."
            )
        names = {each.run.attributes["vehicle_id"] for each in (flight, other)} - {None}
        if len(names) > 1:
            raise InputError(
                f"{other.run.id}: a flight of another vehicle ({' and '.join(sorted(names))}). "
                "Fit on this one's."
            )
        if other.run.id == flight.run.id or _share_samples(flight, other):
            raise InputError(
                f"{other.run.id}: holds the very flight that would be scored. "
                "Fit on other flights, or leave out --fit-on to use this one's own past."
            )
    return [others[name] for name in sorted(others)]


def _share_samples(one: Flight, other: Flight) -> bool:
    """Whether two runs are copies or cuts of one flight, however rounded or thinned.

    Two flights of one path turn alike, but never meet the same gusts, so the gyro's quick part tells.
    """
    quick = [np.nan_to_num(band_pass(flight.log.gyro, *GUST_BAND_HZ)) for flight in (one, other)]
    size = len(quick[0]) + len(quick[1])

    def sliding_sum(first: FloatArray, second: FloatArray) -> FloatArray:
        spectra = np.fft.rfft(first, size, axis=0) * np.fft.rfft(second, size, axis=0).conj()
        return np.fft.irfft(spectra.sum(axis=1), size)

    present = [np.ones_like(each) for each in quick]
    overlap_ticks = sliding_sum(present[0], present[1]) / 3
    energies = np.abs(sliding_sum(quick[0] ** 2, present[1]) * sliding_sum(present[0], quick[1] ** 2))
    likeness = sliding_sum(quick[0], quick[1]) / np.sqrt(energies + 1e-6)
    return bool((likeness[overlap_ticks > LEAST_OVERLAP_TICKS] > SAME_FLIGHT_LIKENESS).any())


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
    fitted_to = [other.identity() for other in fit_on] if learned else []  # they may gain onboard logs
    name, store = run_id(f"mirror-{ensemble}", attributes, *fitted_to), flight.settings.store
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
        np.median(
            ticks
            if plan.mode == "closed-loop"
            else ticks[motors_running(flight.log.motors, flight.log.idle_limit)]
        )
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
    return Controller.from_json(stored, flight.policy if flight.policy_sha256 else None)
