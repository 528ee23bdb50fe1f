"""One vehicle for a whole lab day: its connection and its queue, minded by a thread of their own."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterable, Sequence

from ....models.core.errors import InputError
from ....models.quadrotor.vehicle_file import Vehicle
from ....rig.trials.trial import Trial, load_trial
from ..arguments import Json, PathLike
from ..flying import FIRST_HOVER
from ..listing import note
from .campaigns import Entry, Upcoming
from .cockpit import Cockpit, check_trials, parse_faults
from .consent import Consent
from .desk_state import DeskState, Prepared
from .station import ControlProcessEndedError, Target, connected

LOOK_UP_EVERY_S = 0.05
ENDING = ("disarming", "stopping", "arming")  # "arming" also while a run is copied home


class Desk(DeskState):
    """Its methods return at once and are safe from any thread. Its attributes may be read at any time.

    `tell` gets "notice", "problem", "placed", "prompt" and "finished" messages, on the desk's thread. The
    vehicle lands once `attended` has been false for as long as a beat may be missing.
    """

    def __init__(
        self,
        name: str,
        *,
        lab: PathLike | None = None,
        store: PathLike | None = None,
        models: PathLike | None = None,
        tell: Callable[["Desk", Json], object] = lambda desk, message: None,
        attended: Callable[[], bool] = lambda: True,
    ) -> None:
        super().__init__(name, lab, store)
        self._lab, self._models, self._tell, self._attended = lab, models, tell, attended
        self._requests: queue.SimpleQueue[Callable[[Cockpit], None]] = queue.SimpleQueue()
        self._consent = Consent()
        self._refused: Entry | None = None
        self._closing = self._stop_owed = False
        self._reconnect = threading.Event()
        self._thread = threading.Thread(target=self._mind, name=f"desk {name}", daemon=True)
        self._thread.start()

    @property
    def closed(self) -> bool:
        return not self._thread.is_alive()

    def queue(self, trial: Trial, instead_of: Entry | None = None) -> None:
        check_trials([flight for flight, _ in trial.flights()], self.target, self._models)
        if instead_of is None:
            self.campaign.add(trial)
        else:
            self.check_not_flying(instead_of)
            self.campaign.change(instead_of, trial)

    def check_not_flying(self, entry: Entry) -> None:
        if self.flying and self.flying.flight.entry is entry:
            words = self.campaign.words
            raise InputError(
                f"{entry.trial.name} is being {words.gone}. Change it once it has {words.ended}."
            )

    def arm(self, run: str) -> None:
        """The operator's yes to the prepared flight. An emulated vehicle then flies its whole queue."""
        prepared, cockpit = self.prepared, self.cockpit
        if not (prepared and cockpit and prepared.run == run and self.ready):
            raise InputError(
                f"not armed: the checks no longer pass, or the {self.campaign.words.run} has changed."
            )
        self._consent.give(run, self.campaign.flights_left - 1 if cockpit.emulated else 0)

    def stop(self) -> bool:
        """Whether it was sent. If not, and the motors may be turning, it is sent as soon as a link opens."""
        self._consent.withdraw()
        self._stop_owed = self.state == "connecting" or self.stop_unconfirmed
        sent = self._send("stop")
        if sent:
            self._stop_owed = False
        elif self.stop_unconfirmed and self.state != "connecting":
            self.reconnect()
        return sent

    def land(self, reason: str = "") -> None:
        self._consent.withdraw()
        self._send("land", reason=reason or self.campaign.words.by_operator)

    def acknowledge(self) -> None:
        if self.prompts:
            self._send("acknowledge")
            self.prompts = self.prompts[1:]

    def mark(self, label: str) -> None:
        self._send("mark", text=label)

    def note(self, run: str, text: str) -> None:
        """With its time if that run is still in the air, and else as a remark on it."""
        in_the_air = self.flying and self.flying.run == run and self.state not in ENDING and not self.stale_s
        if not (text and in_the_air and self._send("note", text=text)):
            note(run, text, store=self._store.path)

    def _send(self, kind: str, **fields: str) -> bool:
        if cockpit := self.cockpit:
            cockpit.station.send(kind, **fields)
        return cockpit is not None

    def change_settings(self, settings: Sequence[Json]) -> None:
        self._requests.put(lambda cockpit: self._notice(cockpit.change_settings(settings)))

    def allow_faults(self, names: Iterable[str]) -> None:
        self.faults = parse_faults(names)
        self._requests.put(lambda _: setattr(self, "prepared", None))

    def pause(self) -> None:
        """Finish the present flight, then let go of the link, so that the battery can be changed."""
        self._consent.withdraw()
        self.paused = True

    def reconnect(self) -> None:
        """Resume, or start afresh. An emulator of ours is restarted too."""
        if self.flying and not self.paused:
            raise InputError(f"{self.name} is {self.campaign.words.going}. Land it first.")
        self.paused = False
        if not self.flying:
            self._reconnect.set()

    def close(self, reason: str = "the ground station was closed") -> None:
        """Land if need be, and disconnect. `closed` tells when that is done."""
        self._closing = True
        self.land(reason)
        self._reconnect.set()

    def join(self) -> None:
        self._thread.join()

    def _notice(self, text: str, kind: str = "notice") -> None:
        self._tell(self, {"type": kind, "text": text})

    def _mind(self) -> None:
        while not self._closing:
            self.problem, self.faults = "", ()
            try:
                self._connect_and_serve()
            except Exception as error:  # by now the vehicle has been landed, and other vehicles fly on
                self.problem = str(error) if isinstance(error, InputError) else f"it failed: {error!r}"
                self._notice(self.problem, "problem")
            self.cockpit = self.prepared = self.flying = self.telemetry = self._refused = None
            self._consent.withdraw()
            self._drop_rehearsal()
            self._stop_owed = False
            self._reconnect.wait()
            self._reconnect.clear()
        self.campaign.close()

    def _connect_and_serve(self) -> None:
        self.target = Target.resolve(self.name, self._lab, None)  # its files may have been calibrated since
        self.trace.describe(vehicle if isinstance(vehicle := self.target.vehicle, Vehicle) else None)
        with connected(self.target, self._store, shadow=True, models=self._models) as (station, told):
            station.attended = self._attended
            self.cockpit = cockpit = Cockpit(station, told, self.target, self._store, self._models)
            cockpit.introduce(lambda message: self._tell(self, message))
            if self._stop_owed:
                self.stop()
            while self.target.emulator and cockpit.wrong_settings:
                cockpit.change_settings(cockpit.wrong_settings)
            first_hover = cockpit.platform.hovers and not cockpit.has_hovered
            if not self.campaign.entries and (cockpit.emulated or first_hover):
                self.campaign.add(load_trial("lemniscate" if cockpit.emulated else "hover"))
            while not (self._closing or self.paused or self._reconnect.is_set()):
                try:
                    self._step(cockpit)
                except ControlProcessEndedError:
                    raise
                except InputError as error:
                    self._recover(cockpit, error)

    def _step(self, cockpit: Cockpit) -> None:
        for message in cockpit.station.messages(LOOK_UP_EVERY_S):
            self._hear(message)
        prepared = self.prepared if self.ready else None
        agreed = self._consent.use(prepared and prepared.run, time.monotonic())
        if agreed and prepared:
            self._fly(cockpit, prepared)
        elif agreed is False:
            self._notice("Not armed, since a check failed. It will ask again.", "problem")
        with contextlib.suppress(queue.Empty):
            self._requests.get_nowait()(cockpit)
        self._prepare(cockpit)
        self._rehearse(cockpit)

    def _prepare(self, cockpit: Cockpit) -> None:
        upcoming = self.campaign.upcoming
        if upcoming is None or upcoming.entry is self._refused:
            self.prepared = None
            self._consent.withdraw()
        elif cockpit.needs_hover_before(upcoming.trial):
            hover = load_trial("hover").with_values(FIRST_HOVER if cockpit.emulated else {})
            self.campaign.add(hover, before=upcoming.entry)
            self._notice("Rate control needs the hover thrust, so a hover comes first.")
        elif self._stands_still and self._differs(upcoming):
            self.problem, self._refused = "", None
            run = cockpit.prepare(upcoming.trial, upcoming.swept, self.faults, note="")
            self.prepared = Prepared(run, upcoming, cockpit.arming_question(upcoming.trial))

    def _rehearse(self, cockpit: Cockpit) -> None:
        """Once the other checks pass, and again if the vehicle is moved."""
        prepared, telemetry = self.prepared, self.telemetry
        if self._rehearsed is not prepared:
            self._drop_rehearsal()
        if not (prepared and telemetry and telemetry["run"] == prepared.run and self._stands_still):
            return
        moved = self.rehearsal is not None and not self.rehearsal.holds_at(telemetry)
        if (self._rehearsed is None or moved) and all(each["ok"] for each in telemetry["checks"]):
            self._drop_rehearsal()
            self.rehearsal, self._rehearsed = cockpit.rehearsal_of(prepared.flight.trial, telemetry), prepared
            if self.rehearsal:
                self.rehearsal.run_beside()
        if self.rehearsal and self.rehearsal.pending:
            self._consent.hold(time.monotonic())

    def _drop_rehearsal(self) -> None:
        self._rehearsed, rehearsal, self.rehearsal = None, self.rehearsal, None
        if rehearsal:
            rehearsal.cancel()

    @property
    def _stands_still(self) -> bool:
        return self.telemetry is not None and self.telemetry["state"] == "idle"

    def _differs(self, upcoming: Upcoming) -> bool:
        return self.prepared is None or self.prepared.flight.entry is not upcoming.entry

    def _hear(self, message: Json) -> None:
        match message["type"]:
            case "telemetry":
                self.telemetry, self._heard_s = message, time.monotonic()
                if self.flying and message["state"] != "idle":
                    self.trace.add(message)
                elif {"link", "autopilot"} <= {each["name"] for each in self.checks if each["ok"]}:
                    self.stop_unconfirmed = False
            case "alarm":
                self.trace.alarms = [*self.trace.alarms, message["cause"]]
                self._notice(f"ALARM: {message['cause']}.", "problem")
            case "placed":
                self.trace.start(message, self.rehearsal and self.rehearsal.told)
                self._tell(self, message)
            case "prompt":
                self.prompts = [*self.prompts, message["text"]]
                self._tell(self, {"type": "prompt"})
            case "finished":  # a stop or a landing, on the ground, ends the prepared flight
                self.prepared = None

    def _fly(self, cockpit: Cockpit, prepared: Prepared) -> None:
        self.flying = prepared
        outcome = self.target.bring_home(cockpit.fly(prepared.run, self.rehearsal, self._hear), self._store)
        self.outcome, self.prompts, self.prepared = outcome, [], None
        self.stop_unconfirmed = not outcome["stop_confirmed"]
        self._consent.hold(time.monotonic())
        try:
            if outcome["status"] == "complete":
                self.campaign.advance(prepared.flight.entry)
            else:
                self._consent.withdraw()
        finally:
            self.flying = None
            self._tell(self, outcome | {"type": "finished"})

    def _recover(self, cockpit: Cockpit, error: InputError) -> None:
        """The control process refused something. If it might be in the air, it is landed and seen down."""
        self._consent.withdraw()
        self._notice(str(error), "problem")
        if self.flying:
            cockpit.station.send("land", reason=str(error))
            for message in cockpit.station.messages():
                self._hear(message)
                if message["type"] == "finished" or (self._stands_still and not message.get("run")):
                    break
            self.flying = None
        elif upcoming := self.campaign.upcoming:  # asking again would only be refused again
            self.problem, self._refused, self.prepared = str(error), upcoming.entry, None
