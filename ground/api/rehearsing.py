"""Flying a trial on an airframe's latest ensemble, before its motors start."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

from ...logs.store.store import oldest_first
from ...models.core.errors import InputError
from ...models.core.events import Event
from ...models.core.progress import Progress, quietly
from ...models.core.references import HOVER_HEIGHT_M, REFERENCE_RATE_HZ
from ...models.core.toml_files import Table, describe_invalid
from ...models.ensemble.flying_models import Handover
from ...models.ensemble.members import MEMBERS
from ...models.ensemble.rehearsal import Rehearsed, rehearse_on, trailing
from ...models.ensemble.stock_loop import autopilot_position_gains
from ...models.quadrotor.vehicle_file import Vehicle
from ...rig.safety.faults import BRAKING_S, MOCAP_GAP_S, STATE_TIMEOUT_S
from ...rig.safety.fence import Fence
from ...rig.trials.trial import Trial, load_trial
from .arguments import Json, PathLike
from .importing import vehicle_attributes
from .live.rehearsal_store import keep_rehearsal
from .live.station import Target
from .rehearsal_results import judged
from .scanning import lab_at
from .stored.airframes import Airframe
from .stored.ensembles import Source, latest_sources, source_of, unflown_source
from .stored.flight import METHOD_REVISION, Settings

MEMBERS_BY_LOOP = {"stock": 4 * MEMBERS, "learned": MEMBERS}  # the policy costs far more a member
MOST_REHEARSED_S = 3600.0
FARTHEST_TAKE_OFF_M = 1e5
# Under position control, the time constant, in s, of each quarter of the members. A Crazyflie's PID cascade
# asks for 2 m/s for each metre of error, up to 1.1 m/s. PX4 and ArduPilot take the path's velocity.
TRAILING_S = {
    "crazyflie": (0.45, 0.5, 0.5, 0.55),
    "px4": (0.0,),
    "ardupilot": (0.0,),
    None: (0.0, 0.0, 0.25, 0.5),
}
TRAILING_M_S = 1.1

TableT = TypeVar("TableT", bound=Table)


@dataclass(frozen=True)
class _Room:
    fence: Fence
    take_off: tuple[float, float, float]
    heading_rad: float


def rehearse(
    trial: PathLike | Mapping[str, Any],
    *,
    vehicle: PathLike | Mapping[str, Any] | None = None,
    link: str | None = None,
    run: str | None = None,
    airframe: Mapping[str, Any] | None = None,
    emulated: bool = False,
    lab: PathLike | None = None,
    fence: Mapping[str, Any] | None = None,
    take_off: Sequence[float] = (0.0, 0.0, 0.0),
    heading_rad: float = 0.0,
    values: Mapping[str, Any] | None = None,
    keep: bool = True,
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
    progress: Progress = quietly,
) -> Json:
    """Predict a trial's error, saturation and chance of touching the fence, and say `go` or not, and why.

    The airframe is named by `vehicle`, by `link` (which is not opened), by the `run` to decode, or by
    `airframe`, a dict of `vehicle` (its name), `emulated`, and the autopilot's `kind` and `serial`. The trial
    and the vehicle may be dicts, as a run stores them. `fence` and `take_off` are in the world frame. With
    `keep`, the prediction is stored as the run `rehearsal`, for `score_rehearsal`. Of a sweep, the riskiest
    flight is returned, and all are listed under `flights`.
    """
    planned = _table(Trial, "the trial", trial) if isinstance(trial, Mapping) else load_trial(trial)
    flights = _different_flights(planned.with_values(values or {}))
    if not (vehicle or link or run or airframe):
        raise InputError("which airframe is to fly it? Give --vehicle, --link or --run.")
    if len(take_off) != 3 or not all(abs(each) < FARTHEST_TAKE_OFF_M for each in (*take_off, heading_rad)):
        raise InputError(f"--take-off is {take_off}. Give x, y and z in metres, in the fence's frame.")

    vehicle_file = None if isinstance(vehicle, Mapping) else vehicle
    target = Target.resolve(link, lab, vehicle_file) if link else None
    settings = Settings(store, target.vehicle_source if target else vehicle_file, None, models, seed)
    if isinstance(vehicle, Mapping):
        settings.vehicle = _table(Vehicle, "the vehicle", vehicle)
    machine = _airframe(settings, airframe, target, run, emulated)
    place = (float(take_off[0]), float(take_off[1]), float(take_off[2]))
    if fence:
        walls = _table(Fence, "the fence", fence)
    else:
        walls = (target.lab if target else lab_at(lab)).flight_fence()
    room = _Room(walls or Fence().around(place), place, heading_rad)

    sources: dict[str, Source] = {}
    results = []
    for index, (flight, swept) in enumerate(flights):
        if flight.inner_loop not in sources:
            progress("Decoding the airframe's latest flight", None)
            sources[flight.inner_loop] = _source(settings, machine, run, flight.inner_loop)

        def share(doing: str, fraction: float | None, done: int = index) -> None:
            progress(doing, (done + (fraction or 0.0)) / len(flights))

        told = _rehearsed(flight, sources[flight.inner_loop], machine, room, settings, share)
        results.append(
            told | {"swept": swept, "rehearsal": keep_rehearsal(told, settings.store) if keep else None}
        )
    riskiest = max(
        results, key=lambda each: (not each["go"], each["fence_chance"], each["position_rmse_m"]["median"])
    )
    listed = ("rehearsal", "swept", "go", "reason", "fence_chance", "position_rmse_m")
    return riskiest | {"flights": [{key: each[key] for key in listed} for each in results]}


def _different_flights(trial: Trial) -> list[tuple[Trial, Json]]:
    """Each with its swept values. Repeats are rehearsed once."""
    trial.check_suits(Vehicle.PLATFORM)
    flights = list({each.model_dump_json(): (each, swept) for each, swept in trial.flights()}.values())
    if (total_s := sum(each.reference.duration_s for each, _ in flights)) > MOST_REHEARSED_S:
        raise InputError(
            f"trial {trial.name}: its different flights last {total_s:.0f} s, and at most "
            f"{MOST_REHEARSED_S:.0f} s are rehearsed at once. Split its sweep."
        )
    return flights


def _table(kind: type[TableT], what: str, given: Mapping[str, Any]) -> TableT:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{what}: {describe_invalid(error)}") from None


def _airframe(
    settings: Settings,
    given: Mapping[str, Any] | None,
    target: Target | None,
    run: str | None,
    emulated: bool,
) -> Airframe:
    name = settings.vehicle.name if settings.vehicle else None
    if given:
        return Airframe(
            given.get("vehicle") or name, bool(given.get("emulated")), given.get("kind"), given.get("serial")
        )
    if target is None and run:
        attributes = settings.flight(run).run.attributes
        return replace(
            _flown_by(attributes), emulated=attributes["emulated"] or attributes["kind"] == "simulated"
        )
    if target is None or target.emulator:
        return Airframe(name, emulated or target is not None, target and target.emulator)
    # A link is not opened here, so the board is taken to be the one that last answered on it.
    on_link = oldest_first(
        each
        for each in settings.store.each_run()
        if each.get("link") == target.entry.link and each["emulated"] == emulated
    )
    return replace(_flown_by(on_link[-1]), vehicle=name) if on_link else Airframe(name, emulated)


def _flown_by(run: Mapping[str, Any]) -> Airframe:
    autopilot = run.get("autopilot") or {}
    return Airframe(run["vehicle_id"], run["emulated"], autopilot.get("kind"), autopilot.get("serial"))


def _source(settings: Settings, airframe: Airframe, run: str | None, inner_loop: str) -> Source:
    members = MEMBERS_BY_LOOP[inner_loop]
    if run is None:
        latest = next(latest_sources(settings, airframe, inner_loop, members), None)
        return latest or unflown_source(settings, inner_loop, airframe.emulated, members)
    flight = settings.flight(run)
    if not flight.is_real and not airframe.emulated:
        raise InputError(
            f"{flight.run.id}: simulated or emulated, so it says nothing of a real vehicle. "
            "Give a real flight, or leave out --run."
        )
    if len(names := {flight.run.attributes["vehicle_id"], airframe.vehicle} - {None}) > 1:
        raise InputError(
            f"{flight.run.id}: a flight of another vehicle ({' and '.join(sorted(names))}). Give one of "
            "this one's."
        )
    source = source_of(flight, "decoded", inner_loop, members, before_events=True)
    if source.outside_training_range:
        raise InputError(
            f"{flight.run.id}: outside the decoder's training range, so its ensemble predicts nothing. "
            "Give another --run, or only --vehicle."
        )
    return source


def _takeover(trial: Trial) -> Event | None:
    """The first event at which the supervisor will end the trial, since it can no longer see the vehicle."""

    def blinds(event: Event) -> bool:
        lasts_s = event.duration_s or math.inf
        silent = event.kind == "cut_link" or (event.kind == "packet_loss" and event.fraction == 1)
        stale = silent or (event.delay_s or 0.0) > STATE_TIMEOUT_S
        return (stale and lasts_s > STATE_TIMEOUT_S) or (
            event.kind == "freeze_mocap" and lasts_s > MOCAP_GAP_S
        )

    return min(filter(blinds, trial.events), key=lambda event: event.at_s, default=None)


def _fly(
    trial: Trial, source: Source, kind: str | None, room: _Room, seed: int, progress: Progress
) -> Rehearsed:
    path = trial.reference.path().moved(np.array([0, 0, trial.height_m - HOVER_HEIGHT_M]), room.heading_rad)
    if takeover := _takeover(trial):
        path = path[np.arange(round(takeover.at_s * REFERENCE_RATE_HZ) + 1)]
    models, gains, events, followed = source.models, trial.outer_gains(), trial.events, []
    if trial.control == "position":  # the loop is then on board, and the link carries only the path
        gains = autopilot_position_gains(models.dynamics, seed)
        models = replace(models, handover=Handover(position_offset=models.handover.position_offset))
        events = [each for each in events if each.kind not in ("delay", "packet_loss", "cut_link")]
        followed = [trailing(path, lag_s, TRAILING_M_S) for lag_s in TRAILING_S.get(kind, TRAILING_S[None])]
    return rehearse_on(
        models,
        source.vehicles,
        gains,
        path,
        events,
        followed=followed,
        look_ahead_s=BRAKING_S,
        seed=seed,
        progress=progress,
    )


def _rehearsed(
    trial: Trial, source: Source, airframe: Airframe, room: _Room, settings: Settings, progress: Progress
) -> Json:
    flown = _fly(trial, source, airframe.kind, room, settings.seed, progress)
    notes = []
    if takeover := _takeover(trial):
        notes.append(
            f"The supervisor takes over after the {takeover.kind.replace('_', ' ')} "
            f"at {takeover.at_s:g} s, so the rehearsal ends there."
        )
    if trial.control == "position":
        notes.append("The autopilot's own position gains are not known, so a range of them was flown.")
    if trial.tunes_online:
        notes.append("It is rehearsed on the gains that it starts with; the online tuner will change them.")
    notes += [
        f"The newer flight {run} was outside the decoder's training range, and is passed over. "
        "Check the vehicle for damage."
        for run in source.passed_over[:1]
    ]
    described = {
        "trial": trial.model_dump(mode="json", exclude_none=True),
        "airframe": asdict(airframe),
        "basis": _basis(source, settings.vehicle),
        "fence": room.fence.model_dump(mode="json"),
        "take_off": list(room.take_off),
        "heading_rad": room.heading_rad,
        "seed": settings.seed,
        "made_with": vehicle_attributes(settings.vehicle)
        | {"model_hashes": settings.decoder.hashes, "method_revision": METHOD_REVISION},
    }
    told = judged(flown, room.fence.around((-room.take_off[0], -room.take_off[1], -room.take_off[2])))
    if (
        not told["go"]
        and trial.control == "rates"
        and source.inner_loop == "stock"
        and not source.loop_fitted
    ):
        told["reason"] += " Its rate loop is only guessed: a flight of `identify` would show it."
    return told | {"notes": told["notes"] + notes} | described | source.as_json()


def _basis(source: Source, vehicle: Vehicle | None) -> str:
    if source.run:
        return f"from {source.run}"
    known = f"the file of {vehicle.name}" if vehicle else "the prior, since there is no vehicle file either"
    kind = "emulated" if source.emulated else "real"
    return f"no usable {kind} flight of this airframe in this load yet, so it rests on {known}"
