"""Flying a trial on a real or an emulated vehicle."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ...logs.store import Store, run_id
from ...models.core.errors import InputError
from ...models.core.events import NEEDS
from ...models.quadrotor.vehicle_file import Vehicle
from ...rig.trials.trial import Trial, load_trial
from .arguments import Json, PathLike, checked_seed, one_of
from .importing import vehicle_attributes
from .operators import Operator
from .station import ControlProcessEndedError, Station, Target, connected

CHECKS_SETTLE_S = 5.0  # an estimator takes a moment
FINAL_CHECKS = ("trial", "settings")  # waiting does not mend these
FIRST_HOVER = {"reference.duration_s": 0.5}


def fly(
    trial: PathLike,
    link: str,
    *,
    yes: bool = False,
    set_parameters: bool = False,
    inject: Sequence[str] = (),
    values: Mapping[str, Any] | None = None,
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
    changes the trial by dotted keys. An aborted flight ends the trial. Returns the last flight, with all of
    them under `flights`, and the `next_flight` to carry on from, as after a battery swap.
    """
    planned = load_trial(trial).with_values(values or {})
    flights, target = planned.flights(), Target.resolve(link, lab, vehicle)
    if not 1 <= from_flight <= len(flights):
        raise InputError(
            f"--from-flight is {from_flight}. Trial {planned.name} has flights 1 to {len(flights)}."
        )
    total, flights = len(flights), flights[from_flight - 1 :]
    faults = tuple(
        one_of("--inject", kind, [each.replace("_", "-") for each in NEEDS]).replace("-", "_")
        for kind in inject
    )
    described, opened = target.vehicle, Store(store)
    if described is None and any(
        each.kind == "payload" and each.fraction for flight, _ in flights for each in flight.events
    ):
        raise InputError(
            f"trial {planned.name}: its payload is a fraction of the vehicle's mass. "
            "Give --vehicle, or mass_kg."
        )
    opened.runs()  # a folder that is no store is refused before anything starts
    freezes = any(each.kind == "freeze_mocap" for each in planned.events)

    with connected(
        target, opened, shadow=True, emulated_mocap=freezes, models=models, seed=checked_seed(seed)
    ) as (station, told):
        campaign = _Campaign(
            station, told, target, described, opened, operator or Operator(), int(yes), faults, note
        )
        campaign.see_to_settings(set_parameters)
        results = []
        if target.emulator and planned.control == "rates" and not campaign.has_hovered():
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
    station: Station
    told: Json
    target: Target
    vehicle: Vehicle | None
    store: Store
    operator: Operator
    confirmations: int
    faults: tuple[str, ...]
    note: str
    changed_settings: list[Json] = field(default_factory=list)

    @property
    def _emulated(self) -> bool:
        return self.told["identity"]["emulator_port"] is not None

    def see_to_settings(self, allowed: bool) -> None:
        """An emulator that this command started is ours to set. Any other needs the operator's word."""
        while settings := [each for each in self.told["wrong_settings"] if each not in self.changed_settings]:
            if not (allowed or self.target.emulator or self.operator.agrees_to_set(settings)):
                return
            self.station.send("set_parameters", names=[each["name"] for each in settings])
            self.told = self.station.wait_for("connected")
            self.changed_settings += settings
            changes = ", ".join(
                f"{each['name']} from {each['actual']:g} to {each['needed']:g}" for each in settings
            )
            self.operator.tell({"type": "notice", "text": f"Set {changes}."})

    def has_hovered(self) -> bool:
        """Whether this board, under this vehicle file, has measured its hover thrust in a whole flight."""
        identity, name = self.told["identity"], self.vehicle.name if self.vehicle else None
        return any(
            run["status"] == "complete"
            and run.get("hover_thrust")
            and (run["emulated"], run["vehicle_id"]) == (self._emulated, name)
            and all(run["autopilot"][key] == identity[key] for key in ("kind", "serial"))
            for run in self.store.runs()
        )

    def check_only(self, trial: Trial) -> None:
        """Refuse now what would only be refused after the first hover."""
        self._prepare(trial, {}, hovered=True)

    def _prepare(self, trial: Trial, swept: Json, hovered: bool) -> str:
        run = run_id(
            f"{trial.name}-{datetime.now(UTC):%Y%m%d-%H%M%S}", time.time_ns(), self.told["identity"]["serial"]
        )
        if self.vehicle is not None:
            trial = trial.model_copy(
                update={"events": tuple(each.for_vehicle(self.vehicle.mass_kg) for each in trial.events)}
            )
        attributes = vehicle_attributes(self.vehicle) | {
            "link": self.target.entry.link,
            "swept": swept,
            "operator_note": self.note,
            "changed_settings": self.changed_settings,
        }
        orders = {
            "run": run,
            "trial": trial.model_dump(mode="json", exclude_none=True),
            "hovered_before": hovered,
            "confirmed_faults": self.faults,
            "attributes": attributes,
        }
        self.station.send("prepare", orders=orders)
        self._await_checks(run)
        return run

    def _await_checks(self, run: str) -> None:
        deadline_s = None
        while True:
            telemetry = self.station.wait_for("telemetry", lambda message: message["run"] == run)
            deadline_s = deadline_s or time.monotonic() + CHECKS_SETTLE_S
            failing = [each for each in telemetry["checks"] if not each["ok"]]
            if not failing:
                return
            placed = all(each["name"] not in ("estimator", "link", "motion capture") for each in failing)
            final = [each for each in failing if each["name"] in FINAL_CHECKS + ("fence",) * placed]
            if final or time.monotonic() > deadline_s:
                problems = " ".join(
                    f"{each['name'].capitalize()}: {each['problem']}" for each in final or failing
                )
                raise InputError(f"{self.target.entry.link}: not armed. {problems}")

    def _confirm(self, trial: Trial) -> None:
        identity = self.told["identity"]
        nature = "EMULATED" if self._emulated else "REAL"
        what = f"the {nature} {identity['kind']} on {self.target.entry.link}"
        lab = self.target.lab
        fence = "the lab's fence" if lab.fence else "NO lab fence (2 m around where it stands)"
        seen = "motion capture" if lab.mocap and self.target.entry.body else "no motion capture"
        if self.confirmations:
            self.confirmations -= not self._emulated
        elif not self.operator.confirms_arming(
            f"Arm {what} and fly {trial.name} at {trial.height_m:g} m, with {fence} and {seen}?"
        ):
            raise InputError(
                f"{self.target.entry.link}: not armed, since nobody confirmed it. "
                "Answer at a terminal, or pass --yes."
            )

    def fly(self, trial: Trial, swept: Json) -> Json:
        run = self._prepare(trial, swept, self.has_hovered())
        self._confirm(trial)
        self.operator.tell(
            {"type": "notice", "text": f"Flying {trial.name}{f' with {swept}' if swept else ''}."}
        )
        release = self.operator.take_controls(self.station)
        try:
            self.station.send("confirm", run=run)
            outcome = self._follow(run)
        finally:
            release()
        if companion := self.target.companion:
            try:
                companion.fetch_runs(self.store)
            except InputError as error:
                outcome["reasons"].append(
                    f"the run is still on the companion: {error} Then run `mirrorrig fetch`."
                )
        self.operator.tell(outcome | {"type": "finished"})
        return outcome | {
            "trial": trial.name,
            "swept": swept,
            "position_rmse_m": None,
            "mirror": None,
            "report": None,
        }

    def _follow(self, run: str) -> Json:
        reasons = [
            "contact with the control process was lost in flight; "
            "it, or else the vehicle itself, lands or stops"
        ]
        try:
            for message in self.station.messages():
                if message["type"] == "finished":
                    return {key: value for key, value in message.items() if key not in ("type", "version")}
                self.operator.tell(message)
        except ControlProcessEndedError as error:
            reasons.append(str(error).rstrip("."))
        return {
            "run": run,
            "status": "interrupted",
            "reasons": reasons,
            "hover_thrust": None,
            "stop_confirmed": False,
        }


def _analyzed(outcome: Json, operator: Operator, **options: Any) -> Json:
    from .analysis import analyze
    from .tracking import tracking_error

    store, run = Store(options["store"]), outcome["run"]
    if run is None or run not in store:
        return {}
    operator.tell({"type": "notice", "text": "Mirroring the flight."})
    try:
        analysis = analyze(run, **options)
    except InputError as error:  # the flight itself stands
        analysis = {"skipped": [str(error)]}
    return analysis | tracking_error(store.read(run))
