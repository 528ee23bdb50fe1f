"""From a stored run, or an airframe, to an ensemble that is ready to fly in closed loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....calibration.flight.refinement import refine_vehicle
from ....logs.store import Store, read_events
from ....models.core.errors import InputError
from ....models.core.seeds import generator, log_uniform
from ....models.core.timeline import TICK_HZ
from ....models.ensemble.closed_loop import Controller
from ....models.ensemble.decoding import SLOWEST_TRAINED_HZ, watched_signals
from ....models.ensemble.flying_models import FlyingModels
from ....models.ensemble.members import ENSEMBLES, MEMBERS, draw_prior
from ....models.ensemble.robustness import with_settled_trim
from ....models.ensemble.stock_loop import CANDIDATES, Tracked, fitted_to, over_a_link, with_stock_loops
from ....models.networks.network import load_policy
from ....models.quadrotor.disturbances import Disturbances
from ....models.quadrotor.parameters import Parameters
from ....models.quadrotor.population import BROAD, draw_air, draw_airframes
from ....models.quadrotor.settings import OuterGains
from ....models.quadrotor.vehicle_file import Vehicle
from ....rig.trials.trial import Trial
from ..arguments import Json, one_of
from ..common.on_board_policy import check_same_policy
from .airframes import Airframe, flights_of
from .flight import Flight, Settings
from .tracking import tracking_of, trial_span

INNER_LOOPS = ("stock", "learned")
CHANGES_THE_LOAD = ("payload", "weak_rotor", "battery_sag")
FILE_DOUBT = 1.15  # a vehicle file's numbers may be off by this factor, but for mass and size
REMEMBERED_TICKS = 6000  # three times the adapter's memory
HIGHEST_HOVER = 0.92  # of full command
MOST_SEARCHED_FOR_A_LOOP = 30
SHORTEST_TRACKED_S, LONGEST_TRACKED_S = 3.0, 20.0


@dataclass(frozen=True, eq=False)
class Source:
    """`models` fly; `vehicles` are the same members with a mass and a size, for forces and payloads."""

    models: FlyingModels
    vehicles: Parameters
    gains: OuterGains  # those that flew the run, else the defaults
    ensemble: str
    inner_loop: str
    run: str | None = None
    emulated: bool = False
    outside_training_range: bool = False
    loop_fitted: bool = False  # a stock loop's gains and latency, to the run's tracking
    passed_over: tuple[str, ...] = ()  # newer flights that were outside the training range

    def as_json(self) -> Json:
        told = ("ensemble", "inner_loop", "emulated", "outside_training_range", "loop_fitted")
        return {"source_run": self.run, "members": len(self.models)} | {
            name: getattr(self, name) for name in told
        }


def latest_sources(
    settings: Settings, airframe: Airframe, inner_loop: str | None = None, members: int = MEMBERS
) -> Iterator[Source]:
    """The decoded ensembles of an airframe's flights that can be trusted, newest first, before any event."""
    _ = settings.decoder  # a decoder that is refused must not read as an airframe that never flew
    runs = flights_of(settings.store, airframe, settings.vehicle and settings.vehicle.mass_kg)
    passed_over = []
    for index, run in enumerate(runs):
        try:
            flight, earlier = settings.flight(run), runs[index + 1 :][:MOST_SEARCHED_FOR_A_LOOP]
            source = source_of(flight, "decoded", inner_loop, members, before_events=True, earlier=earlier)
        except InputError:
            continue
        if source.outside_training_range:
            passed_over.append(run)
        else:
            yield replace(source, passed_over=tuple(passed_over))


def source_of(
    flight: Flight,
    ensemble: str = "decoded",
    inner_loop: str | None = None,
    members: int = MEMBERS,
    before_events: bool = False,
    earlier: Sequence[str] = (),
) -> Source:
    """A run's vehicle as it ended, or else as it was before a trial's events changed it.

    `inner_loop` is "stock" or "learned"; by default, the one that flew the run. If the run does not show a
    stock loop, that is fitted to the first of the `earlier` runs that does.
    """
    ensemble, settings = one_of("--ensemble", ensemble, ENSEMBLES), flight.settings
    stored, trial = flight.run.attributes.get("controller"), _live_trial(flight)
    flown_by = "learned" if stored and stored["policy_sha256"] else trial.inner_loop if trial else "stock"
    if inner_loop is None and flown_by == "learned":
        on_board_hash = (flight.run.attributes.get("autopilot") or {}).get("policy_hash")
        check_same_policy(on_board_hash, settings.models, f"{flight.run.id} was flown by")
    inner_loop = str(one_of("--inner-loop", inner_loop or flown_by, INNER_LOOPS))
    controller = Controller.from_json(stored, None) if stored else None
    fits_loop = ensemble in ("decoded", "refined") and inner_loop == "stock"
    showing = (_tracked(settings.store, run) for run in (flight.run.id, *earlier) if fits_loop)
    tracked = next(filter(None, showing), None)

    vehicles, air, outside_range = _members(flight, ensemble, before_events)
    rows = np.arange(CANDIDATES if tracked else members) % len(vehicles)
    if controller and inner_loop == flown_by:  # a simulated run records its controller in full
        policy = flight.policy if inner_loop == "learned" else None
        models = FlyingModels(vehicles.dynamics(), air, controller.sensors, policy, controller.belief)[rows]
    else:
        models = _live_models(vehicles[rows], air.share(rows), inner_loop, settings)
    if tracked:
        models, survivors = fitted_to(models, tracked, members, settings.seed)
        rows = rows[survivors]
    gains = controller.outer_gains if controller else trial.outer_gains() if trial else OuterGains()
    return Source(
        models,
        vehicles[rows],
        gains,
        ensemble,
        inner_loop,
        flight.run.id,
        not flight.is_real,
        outside_range,
        tracked is not None,
    )


def with_adapter_of(flight: Flight, source: Source) -> Source:
    """Have the policy's adapter start as the flight left it, if it is the one that decodes."""
    policy, decoder = source.models.policy, flight.settings.decoder
    if (
        policy is None
        or policy.adapter is None
        or source.ensemble in ("nominal", "prior")
        or flight.log.measured
    ):
        return source
    if policy.adapter.card.sha256 != decoder.adapter.card.sha256:
        return source
    log, adapter = flight.log, decoder.adapter.for_batch(1)
    ticks = np.flatnonzero(log.usable & (log.time_s < _end_of_evidence_s(flight, False)))[-REMEMBERED_TICKS:]
    unbroken = np.diff(ticks, prepend=-2) == 1
    signals = watched_signals(log.gyro[ticks], log.accel[ticks], log.motors[ticks], unbroken, measured=False)
    state = adapter.initial_state(1)
    for inputs in adapter.join_inputs(signals)[:, None]:
        state = adapter.step(inputs, state)[1]
    dynamics = with_settled_trim(source.models.dynamics)
    return replace(source, models=replace(source.models, dynamics=dynamics, adapter_state=state.copy()))


def unflown_source(settings: Settings, inner_loop: str, emulated: bool, members: int = MEMBERS) -> Source:
    """With no flight to go on: the vehicle file, in doubt, and the prior for all that it leaves out."""
    vehicles, air = _unseen(settings.vehicle, CANDIDATES, settings.seed)
    # A vehicle that cannot hover never reaches its trial: the supervisor gives the take-off up.
    hovering = np.argsort(vehicles.dynamics().hover_commands().max(axis=1) > HIGHEST_HOVER, kind="stable")
    vehicles, air = vehicles[hovering[:members]], air[hovering[:members]]
    ensemble = "nominal" if settings.vehicle else "prior"
    models = _live_models(vehicles, air, inner_loop, settings)
    return Source(models, vehicles, OuterGains(), ensemble, inner_loop, emulated=emulated)


def _live_models(
    vehicles: Parameters, air: Disturbances, inner_loop: str, settings: Settings
) -> FlyingModels:
    if inner_loop == "stock":
        return with_stock_loops(vehicles.dynamics(), air, settings.seed)
    models = FlyingModels(vehicles.dynamics(), air, policy=load_policy(settings.models))
    return over_a_link(models, settings.seed)


def _unseen(vehicle: Vehicle | None, count: int, seed: int) -> tuple[Parameters, Disturbances]:
    if vehicle is None:
        return draw_prior(count, seed)
    rng = generator(seed, "vehicle file")
    like_it = draw_airframes(
        BROAD, np.full(count, vehicle.mass_kg), np.full(count, vehicle.arm_length_m), rng
    )
    given, exact = vehicle.given(), ("mass", "arm_length", "top_speed", "thrust_linearity")
    if not {"thrust_coefficient", "top_speed"} <= given.keys():  # either alone says nothing of the thrust
        given = {
            name: each for name, each in given.items() if name not in ("thrust_coefficient", "top_speed")
        }
    for name in given.keys() - exact:
        doubt = log_uniform(generator(seed, name), 1 / FILE_DOUBT, FILE_DOUBT, count)
        given[name] = np.multiply.outer(doubt, given[name])
    vehicles = like_it.replace(**given)
    return vehicles, draw_air(vehicles.dynamics(), rng)


def _members(flight: Flight, ensemble: str, before_events: bool) -> tuple[Parameters, Disturbances, bool]:
    if ensemble == "nominal" and flight.vehicle is None:
        raise InputError("the nominal ensemble is the vehicle file, and this run has none. Give --vehicle.")
    if ensemble in ("nominal", "prior"):
        vehicle = flight.vehicle if ensemble == "nominal" else None
        return *_unseen(vehicle, CANDIDATES, flight.settings.seed), False
    decoded, log = flight.decoded, flight.log
    with flight.explaining():
        if (end_s := _end_of_evidence_s(flight, before_events)) < np.inf:
            decoded, log = decoded.until(round(end_s * TICK_HZ)), log.until(round(end_s * TICK_HZ))
        members, outside_range = decoded.at_end
        if ensemble == "refined":
            members = refine_vehicle(members, [log])
    outside_range = outside_range or log.slowest_rate_hz < SLOWEST_TRAINED_HZ
    return flight.completion.parameters(members.dynamics()), members.air(), outside_range


def _live_trial(flight: Flight) -> Trial | None:
    attributes = flight.run.attributes
    return Trial.model_validate(attributes["trial"]) if attributes["kind"] == "live" else None


def _end_of_evidence_s(flight: Flight, before_events: bool) -> float:
    """A live flight's landing is left out: near the ground, the air is not that of a trial."""
    run = flight.settings.store.read(flight.run.id, ["events"])
    changes_s = [each["time_s"] for each in read_events(run) if each["kind"] in CHANGES_THE_LOAD]
    span = trial_span(run)
    return min([span.end_s if span else np.inf, *(changes_s if before_events else ())])


def _tracked(store: Store, run: str) -> Tracked | None:
    """The trial up to its first event. None unless our outer loop flew a stock one, on fixed gains."""
    attributes = store.attributes(run)
    if attributes["kind"] != "live" or "load_cell" in attributes:
        return None
    trial = Trial.model_validate(attributes["trial"])
    if trial.control != "rates" or trial.inner_loop != "stock" or trial.tunes_online:
        return None
    found = tracking_of(store, run)
    if found is None:
        return None
    placed, flown = found
    disturbed_s = min((each.at_s for each in trial.events if each.kind != "note"), default=np.inf)
    ticks = np.arange(min(len(placed.heading), round(min(disturbed_s, LONGEST_TRACKED_S) * TICK_HZ)))
    if len(ticks) < SHORTEST_TRACKED_S * TICK_HZ:
        return None
    return Tracked(
        placed[ticks], trial.outer_gains(), flown["position"][ticks, None], flown["gyro"][ticks, None]
    )
