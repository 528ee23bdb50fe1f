"""Flying a trial on a real or an emulated vehicle."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...logs.store import Store
from ...models.core.errors import InputError
from ...rig.safety.checks import describe_failing, failing_in
from ...rig.trials.trial import OBSERVER_KEY, Trial, load_trial
from .arguments import Json, PathLike, checked_seed
from .live.cockpit import Cockpit, check_trials, parse_faults
from .live.rehearsal_check import RehearsalCheck
from .live.station import Target, connected
from .live.words import WORDS
from .operators import Operator

CHECKS_SETTLE_S = 5.0  # an estimator takes a moment
FINAL_CHECKS = ("trial", "settings", "observer")  # waiting does not mend these
CATCH_UP_S = 0.15
FIRST_HOVER = {"reference.duration_s": 0.5}


def fly(
    trial: PathLike,
    link: str,
    *,
    yes: bool = False,
    set_parameters: bool = False,
    despite_rehearsal: bool = False,
    inject: Sequence[str] = (),
    values: Mapping[str, Any] | None = None,
    observer: str | None = None,
    from_flight: int = 1,
    note: str = "",
    vehicle: PathLike | None = None,
    lab: PathLike | None = None,
    out: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
    operator: Operator | None = None,
) -> Json:
    """Fly each flight of a trial, store it, and analyze it when it lands.

    `link` is a URI, `emulated:KIND`, or a vehicle in the lab file. `yes` confirms one arming of a real
    vehicle, or all of an emulated one, and skips no check; further armings ask the `operator`. `values`
    changes the trial by dotted keys, and `observer` the one that a rover steers by. An aborted flight ends
    the trial. Returns the last flight, with all of them under `flights`, and the `next_flight` to carry on
    from, as after a battery swap.
    """
    planned = load_trial(trial).with_values(values or {})
    if observer is not None:
        others = {key: each for key, each in planned.swept.items() if key != OBSERVER_KEY}
        planned = planned.with_values({OBSERVER_KEY: observer, "sweep": others})
    flights, target = planned.flights(), Target.resolve(link, lab, vehicle)
    if not 1 <= from_flight <= len(flights):
        raise InputError(
            f"--from-flight is {from_flight}. "
            f"Trial {planned.name} has {WORDS[target.platform].run}s 1 to {len(flights)}."
        )
    total, flights = len(flights), flights[from_flight - 1 :]
    faults, opened = parse_faults(inject), Store(store)
    check_trials([flight for flight, _ in flights], target, models)
    opened.check()  # a folder that is no store is refused before anything starts
    freezes = any(each.kind == "freeze_mocap" for each in planned.events)

    operator, seed = operator or Operator(), checked_seed(seed)
    with contextlib.ExitStack() as connection:
        # Over ssh, a password may be asked for on the terminal, which a spinner would draw over.
        starting = "Starting the emulator (the first time, this compiles the simulator)."
        with operator.waiting(starting) if target.emulator else contextlib.nullcontext():
            station, told = connection.enter_context(
                connected(target, opened, shadow=True, emulated_mocap=freezes, models=models, seed=seed)
            )
        cockpit = Cockpit(station, told, target, opened, models)
        campaign = _Campaign(cockpit, operator, int(yes), faults, note, despite_rehearsal)
        campaign.operator.words = cockpit.platform.words
        cockpit.introduce(campaign.operator.tell)
        campaign.see_to_settings(set_parameters)
        results = []
        if target.emulator and cockpit.needs_hover_before(planned):
            campaign.check_only(flights[0][0])
            first = campaign.fly(load_trial("hover").with_values(FIRST_HOVER), {})
            if first["status"] != "complete":
                flights, results = [], [first]
        for flight, swept in flights:
            try:
                results.append(campaign.fly(flight, swept))
            except InputError as error:
                if not results:
                    raise
                results[-1] = results[-1] | {"stopped": str(error)}
                break
            results[-1] |= _analyzed(
                results[-1], campaign.operator, out=out, models=models, seed=seed, store=store
            )
            if results[-1]["status"] != "complete":
                break
    done = from_flight - 1 + sum(each["status"] == "complete" for each in results)
    return results[-1] | {
        "flights": results,
        "planned_flights": total,
        "next_flight": done + 1 if done < total else None,
    }


@dataclass
class _Campaign:
    """Flights one after another, with an operator who is asked and then waited for."""

    cockpit: Cockpit
    operator: Operator
    confirmations: int
    faults: tuple[str, ...]
    note: str
    despite_rehearsal: bool

    def see_to_settings(self, allowed: bool) -> None:
        """An emulator that this command started is ours to set. Any other needs the operator's word."""
        while settings := self.cockpit.wrong_settings:
            if not (allowed or self.cockpit.target.emulator or self.operator.agrees_to_set(settings)):
                return
            self.operator.tell({"type": "notice", "text": self.cockpit.change_settings(settings)})

    def check_only(self, trial: Trial) -> None:
        """Refuse now what would only be refused after the first hover."""
        self._await_checks(self.cockpit.prepare(trial, {}, self.faults, self.note, as_if_hovered=True))

    def _await_checks(self, run: str) -> Json:
        """Returns the telemetry in which they pass."""
        deadline_s = None
        while True:
            telemetry = self.cockpit.station.wait_for("telemetry", lambda message: message["run"] == run)
            deadline_s = deadline_s or time.monotonic() + CHECKS_SETTLE_S
            failing = failing_in(telemetry)
            if not failing:
                return telemetry
            placed = all(each.name not in ("estimator", "link", "motion capture") for each in failing)
            final = [each for each in failing if each.name in FINAL_CHECKS + ("fence", "run-on") * placed]
            if final or time.monotonic() > deadline_s:
                problems = describe_failing(final or failing)
                raise InputError(f"{self.cockpit.link}: not armed. {problems}")

    def _rehearse(self, trial: Trial, telemetry: Json) -> RehearsalCheck | None:
        if rehearsal := self.cockpit.rehearsal_of(trial, telemetry, self.despite_rehearsal):
            with self.operator.waiting("Rehearsing."):
                rehearsal.run_here()
            if not (check := rehearsal.as_check())["ok"]:
                raise InputError(f"{self.cockpit.link}: not armed. Rehearsal: {check['problem']}")
            self.operator.tell({"type": "notice", "text": f"Rehearsal: {check['says']}"})
        return rehearsal

    def _confirm(self, trial: Trial) -> None:
        if self.confirmations:
            self.confirmations -= not self.cockpit.emulated
        elif not self.operator.confirms_arming(self.cockpit.arming_question(trial)):
            raise InputError(
                f"{self.cockpit.link}: not armed, since nobody confirmed it. "
                "Answer at a terminal, or pass --yes."
            )

    def fly(self, trial: Trial, swept: Json) -> Json:
        run = self.cockpit.prepare(trial, swept, self.faults, self.note)
        rehearsal = self._rehearse(trial, self._await_checks(run))
        self._confirm(trial)
        if rehearsal:  # it may have been moved while the question stood
            heard = [
                each for each in self.cockpit.station.messages(CATCH_UP_S) if each["type"] == "telemetry"
            ]
            if heard and not rehearsal.holds_at(heard[-1]):
                raise InputError(
                    f"{self.cockpit.link}: not armed. It was moved after its rehearsal. Try again."
                )
        doing = f"{self.cockpit.platform.words.going.capitalize()} {trial.name}"
        self.operator.tell({"type": "notice", "text": f"{doing} with {swept}." if swept else f"{doing}."})
        release = self.operator.take_controls(self.cockpit.station)
        try:
            outcome = self.cockpit.fly(run, rehearsal, self.operator.tell)
        finally:
            release()
        outcome = self.cockpit.target.bring_home(outcome, self.cockpit.store)
        self.operator.tell(outcome | {"type": "finished"})
        return outcome | {
            "trial": trial.name,
            "swept": swept,
            "stopped": None,  # why the next flight was not armed
            "position_rmse_m": None,
            "rehearsal": None,
            "mirror": None,
            "report": None,
        }


def _analyzed(outcome: Json, operator: Operator, **options: Any) -> Json:
    from .analysis import analyze
    from .rehearsal_results import score_rehearsal
    from .stored.tracking import tracking_error

    store, run = Store(options["store"]), outcome["run"]
    if run is None or run not in store:
        return {}
    try:
        with operator.waiting(f"Mirroring the {operator.words.run}."):
            analysis = analyze(run, **options)
    except InputError as error:  # the flight itself stands
        analysis = {"skipped": [str(error)]}
    flown, scored = store.read(run), None
    with contextlib.suppress(InputError):  # it ended before its trial began
        rehearsed = flown.attributes.get("rehearsed")
        scored = rehearsed and score_rehearsal(run, rehearsed["run"], store=store.path)
    return (
        analysis
        | tracking_error(flown)
        | {"rehearsal": scored and {key: scored[key] for key in scored if key != "curves"}}
    )
