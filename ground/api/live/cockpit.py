"""The steps of a flight on a connected vehicle. `fly` and the ground station both take them."""

import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

from ....logs.store import Store, run_id
from ....models.core.errors import InputError
from ....models.core.events import NEEDS
from ....models.quadrotor.vehicle_file import Vehicle
from ....rig.safety.fence import Fence
from ....rig.trials.trial import Trial
from ..arguments import Json, PathLike, one_of
from ..common.on_board_policy import check_same_policy
from ..importing import vehicle_attributes
from .platforms import PLATFORMS
from .rehearsal_check import RehearsalCheck
from .station import ControlProcessEndedError, Station, Target


def parse_faults(names: Iterable[str]) -> tuple[str, ...]:
    spellings = [each.replace("_", "-") for each in NEEDS]
    return tuple(one_of("--inject", name, spellings).replace("-", "_") for name in names)


def describe_timing(identity: Json) -> str:
    """Of a policy that runs on the computer that holds the link; else empty."""
    if not (timing := identity.get("timing")):
        return ""
    return (
        f"The policy's loop runs at {timing['rate_hz']:.0f} Hz there: a step takes "
        f"{1e3 * timing['median_step_s']:.2f} ms ({1e3 * timing['p99_step_s']:.2f} at the 99th percentile), "
        f"and its longest gap is {1e3 * timing['longest_gap_s']:.0f} ms."
    )


def check_trials(flights: Sequence[Trial], target: Target, models: PathLike | None) -> None:
    """Refuse now what this vehicle could never do."""
    platform, vehicle = PLATFORMS[target.platform], target.vehicle
    for flight in flights:
        # With no file, only connecting tells a quadrotor from an ArduRover.
        if vehicle or not platform.hovers:
            flight.check_suits(platform.name)
        if vehicle is None and any(each.kind == "payload" and each.fraction for each in flight.events):
            raise InputError(
                f"trial {flight.name}: its payload is a fraction of the vehicle's mass. "
                "Give --vehicle, or mass_kg."
            )
    if target.companion is None:
        platform.check_files(flights, models)


class Cockpit:
    def __init__(
        self, station: Station, told: Json, target: Target, store: Store, models: PathLike | None
    ) -> None:
        self._models = models and str(models)
        self.station, self.target, self.store = station, target, store
        self.link, self.vehicle, self.identity = target.entry.link, target.vehicle, told["identity"]
        self.emulated: bool = self.identity["emulator_port"] is not None
        self.platform = PLATFORMS[self.identity.get("platform", target.platform)]
        if self.platform.hovers:
            target.lab.flight_fence()
        self._wrong_settings: list[Json] = told["wrong_settings"]
        self.changed_settings: list[Json] = []
        self.last_flight = self._find_last_flight()

    @property
    def wrong_settings(self) -> list[Json]:
        """Those that have not been tried yet."""
        return [each for each in self._wrong_settings if each not in self.changed_settings]

    def change_settings(self, settings: Sequence[Json]) -> str:
        """Returns what was done, in words."""
        self.station.send("set_parameters", names=[each["name"] for each in settings])
        self._wrong_settings = self.station.wait_for("connected")["wrong_settings"]
        self.changed_settings += settings
        changes = (f"{each['name']} from {each['actual']:g} to {each['needed']:g}" for each in settings)
        return f"Set {', '.join(changes)}."

    def _find_last_flight(self) -> str | None:
        """The newest whole flight of this board, under this vehicle file, that measured its hover thrust."""
        name = self.vehicle.name if self.vehicle else None
        flights = (
            (run["created"], run["id"])
            for run in self.store.each_run()
            if run["status"] == "complete"
            and run.get("hover_thrust")
            and (run["emulated"], run["vehicle_id"]) == (self.emulated, name)
            and all(run["autopilot"][key] == self.identity[key] for key in ("kind", "serial"))
        )
        return max(flights, default=("", None))[1]

    @property
    def has_hovered(self) -> bool:
        return self.last_flight is not None

    def introduce(self, tell: Callable[[Json], object]) -> None:
        if timing := describe_timing(self.identity):
            tell({"type": "notice", "text": timing})

    def needs_hover_before(self, trial: Trial) -> bool:
        return self.platform.hovers and trial.control == "rates" and not self.has_hovered

    def prepare(
        self, trial: Trial, swept: Json, faults: Sequence[str], note: str, as_if_hovered: bool = False
    ) -> str:
        """Ask for one flight, and return its run's id. Its checks then come with the telemetry."""
        if trial.inner_loop == "learned" and not self.emulated and self.target.companion is None:
            check_same_policy(self.identity.get("policy_hash"), self._models, "the vehicle carries")
        run = run_id(
            f"{trial.name}-{datetime.now(UTC):%Y%m%d-%H%M%S}", time.time_ns(), self.identity["serial"]
        )
        if isinstance(self.vehicle, Vehicle):
            trial = trial.model_copy(
                update={"events": tuple(each.for_vehicle(self.vehicle.mass_kg) for each in trial.events)}
            )
        attributes = vehicle_attributes(self.vehicle) | {
            "link": self.link,
            "swept": swept,
            "operator_note": note,
            "changed_settings": self.changed_settings,
        }
        orders = {
            "run": run,
            "trial": trial.model_dump(mode="json", exclude_none=True),
            "hovered_before": as_if_hovered or self.has_hovered,
            "confirmed_faults": faults,
            "attributes": attributes,
        }
        self.station.send("prepare", orders=orders)
        return run

    def rehearsal_of(self, trial: Trial, telemetry: Json, overruled: bool = False) -> RehearsalCheck | None:
        """From where it stands now, not yet run. A first hover has nothing to be rehearsed on."""
        if not self.has_hovered:
            return None
        planned = {"trial": trial.model_dump(mode="json", exclude_none=True)}
        places = {"models": self._models, "store": str(self.store.path), "keep": False}
        return RehearsalCheck(planned | places | self.placing(telemetry), overruled)

    def placing(self, telemetry: Json) -> Json:
        """Which machine stands where, as `rehearse` takes it."""
        board, fence = {key: self.identity[key] for key in ("kind", "serial")}, self.target.lab.fence
        return {
            "vehicle": vehicle_attributes(self.vehicle)["vehicle"],
            "airframe": board | {"emulated": self.emulated},
            "fence": (fence or Fence().around(telemetry["position"])).model_dump(mode="json"),
            "take_off": telemetry["position"],
            "heading_rad": telemetry["heading_rad"],
        }

    def arming_question(self, trial: Trial) -> str:
        what = f"the {'EMULATED' if self.emulated else 'REAL'} {self.identity['kind']} on {self.link}"
        lab = self.target.lab
        fence = "the lab's fence" if lab.fence else "NO lab fence (2 m around where it stands)"
        mark = self.target.entry.start_pose
        own_cameras = self.emulated and self.platform.needs_cameras and not mark
        seen = (
            "motion capture" if own_cameras or (lab.mocap and self.target.entry.body) else "no motion capture"
        )
        if mark:
            seen += f", from its mark at ({mark.x_m:g}, {mark.y_m:g}) facing {mark.heading_deg:g}°"
        return f"Arm {what} and {self.platform.deed(trial)}, with {fence} and {seen}?"

    def fly(self, run: str, rehearsal: RehearsalCheck | None, tell: Callable[[Json], None]) -> Json:
        """Arm, and pass on each message until the motors are off. Returns how it went."""
        reasons = [
            "contact with the control process was lost in flight; "
            "it, or else the vehicle itself, lands or stops"
            if self.platform.hovers
            else "contact with the control process was lost; it, its guard or the firmware stops the wheels"
        ]
        stop_confirmed = False
        self.station.send("confirm", run=run, attributes=rehearsal.keep(self.store) if rehearsal else {})
        try:
            for message in self.station.messages():
                if message["type"] == "finished":
                    if message["status"] == "complete" and message["hover_thrust"]:
                        self.last_flight = run
                    return {key: value for key, value in message.items() if key not in ("type", "version")}
                if message["type"] == "stopped":  # the last words of a guard
                    stop_confirmed = message["stop_confirmed"]
                    reasons = ["the control process died or froze, so the guard process sent the stop"]
                tell(message)
        except ControlProcessEndedError as error:
            reasons.append(str(error).rstrip("."))
        return {
            "run": run,
            "status": "interrupted",
            "reasons": reasons,
            "hover_thrust": None,
            "stop_confirmed": stop_confirmed,
        }
