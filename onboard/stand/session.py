"""The stand's control process: it holds the link, the load cell and the recorder, for one sweep."""

import contextlib
import dataclasses
import json
import math
from collections.abc import Callable

from ...logs.store import Recorder, Store
from ...models.core.clock import Clock, wait_for
from ...models.core.errors import InputError
from ...models.core.toml_files import Table
from ...rig.links.link import SAMPLE_LAYOUT, Link
from ...rig.links.load_cell import NO_LOAD_CELL, SI_UNITS, STREAM, LoadCell, LoadCellSettings
from ...rig.links.room import Room
from ...rig.links.schemes import link_for
from ...rig.safety.checks import Check, check, describe_failing, guard_check
from ...rig.trials.stand_trial import StandTrial
from ..channel import PROTOCOL_VERSION, Message
from ..control.flight.senses import FlightSenses
from ..control.logbook import live_attributes, rates_of
from ..control.session import TELEMETRY_EVERY_TICKS, TICK_S, Ground
from ..guard import Guarding
from .sweep import Sweep
from .watch import SILENT_S, StandWatch, stand_checks

# No IMU and no state: nothing may take a clamped vehicle's run for a flight.
LAYOUT = {name: SAMPLE_LAYOUT[name] for name in ("motors", "battery")} | {STREAM: dict.fromkeys(SI_UNITS, 1)}
UNITS = {f"{STREAM}/{name}": unit for name, unit in SI_UNITS.items()}
CLAMP_WITHIN_S = 3.0
LAST_RESORT_TICKS = 100


class StandOrders(Table):
    link: str
    store: str
    run: str
    trial: StandTrial
    cell: LoadCellSettings | None = None  # an emulator brings its own
    attributes: dict = {}  # noqa: RUF012 - pydantic copies it. Stored with the run.


class StandSession:
    """Connects at once. `tick` it until it returns false, and `close` it whatever happens."""

    def __init__(
        self,
        orders: StandOrders,
        ground: Ground,
        clock: Clock,
        start_guard: Callable[[str, bytes], Guarding],
        make_link: Callable[[str, Clock], Link] = link_for,
    ) -> None:
        self.sweep: Sweep | None = None
        self._orders, self._ground, self._clock = orders, ground, clock
        self._signalled: list[str] = []
        self._recorder: Recorder | None = None
        self._ticks, self._guarded = 0, False
        self._heard_s = self._ticked_s = self._start_s = -math.inf
        with contextlib.ExitStack() as opened:
            self.link = link = opened.enter_context(contextlib.closing(make_link(orders.link, clock)))
            link.open(with_mocap=False)
            port = link.identity.emulator_port
            self._room = opened.enter_context(contextlib.closing(Room(port))) if port else None
            self._cell = opened.enter_context(contextlib.closing(LoadCell(self._cell_settings(), clock)))
            self._senses, self._watch = FlightSenses(link, None, clock), StandWatch(self._cell)
            request = link.motor_test.clearing_request
            self._guard = start_guard(orders.link, request) if request else None
            self._opened = opened.pop_all()
        self._steps = orders.trial.plan("torque" in self._cell.settings.columns)
        ground.send(
            "connected",
            identity=dataclasses.asdict(link.identity),
            duration_s=sum(step.hold_s for step in self._steps),
        )

    def interrupt(self, reason: str) -> None:
        """For signal handlers."""
        self._signalled.append(reason)

    def checks(self) -> list[Check]:
        refusal = self.link.motor_test.refusal
        return [
            *stand_checks(self._senses.view, self._cell, self._clock.now_s()),
            check("motor test", (not refusal, refusal)),
            guard_check(self._guarded),
        ]

    def tick(self) -> bool:
        """Returns whether there is more to do."""
        ended, heard, now_s = self._ground.ended, self._ground.receive(), self._clock.now_s()
        stalled, self._ticked_s = now_s - self._ticked_s > SILENT_S, now_s
        self._heard_s = now_s if heard else self._heard_s
        self._sense()
        self._guarded = self._guard is None or self._guard.beat(self.sweep is not None)
        endings = [each for each in heard if each["type"] in ("stop", "land")]
        reasons = [
            *self._signalled[:1],
            *[str(each.get("reason", "the operator stopped it")) for each in endings[:1]],
            *["the ground station went away"] * ended,
        ]
        if self.sweep is None:
            return not reasons and self._wait(heard)
        for note in (each for each in heard if each["type"] == "note"):
            assert self._recorder
            self._recorder.event(now_s - self._start_s, "note", text=str(note.get("text", "")))
        reasons += ["the control process stalled"] * stalled
        self.sweep.tick(now_s, reasons or self._faults(self.sweep, now_s))
        return self.sweep.stop_confirmed is None

    def close(self) -> None:
        """Motors first, then the radio, which the guard may need, and only then the disk."""
        sweep = self.sweep
        try:
            if sweep and sweep.stop_confirmed is None:
                self._stop_after_failure(sweep)
        finally:
            if self._guard:
                self._guard.leave(sweep is None or bool(sweep.stop_confirmed), self._opened.close)
            self._opened.close()
        outcome = {"run": None, "status": "aborted", "reasons": ["it was stopped before it began"]}
        if sweep and self._recorder:
            self._ground.send("stopped", stop_confirmed=bool(sweep.stop_confirmed))
            outcome = self._finish(sweep, self._recorder)
        self._ground.send("finished", **outcome)

    def _cell_settings(self) -> LoadCellSettings:
        room, answers = self._room, []

        def clamped() -> object:
            assert room
            room.send({"stand": True})
            answers.extend(room.receive())
            return answers

        if room and not wait_for(self._clock, clamped, CLAMP_WITHIN_S):
            raise InputError(f"{self._orders.link}: the emulator cannot be clamped. Let it land first.")
        if not (self._orders.cell or answers):
            raise InputError(f"{self._orders.link}: {NO_LOAD_CELL}")
        return self._orders.cell or LoadCellSettings.model_validate(json.loads(answers[0]))

    def _sense(self) -> None:
        for sample in self._senses.poll() + self._cell.poll():
            self._watch.take(sample)
            if self._recorder and sample.stream in LAYOUT and sample.time_s >= self._start_s:
                self._recorder.add(sample.stream, sample.time_s - self._start_s, sample.values)
        self._ticks += 1
        if self._ticks % TELEMETRY_EVERY_TICKS == 0:
            checks = [] if self.sweep else [each._asdict() for each in self.checks()]
            self._ground.send("checks", droppable=True, checks=checks)
            if self._room:
                self._room.send({"stand": True})
                self._room.receive()

    def _wait(self, heard: list[Message]) -> bool:
        for message in heard:
            if message["type"] == "confirm" and message.get("version") == PROTOCOL_VERSION:
                if problems := describe_failing(self.checks()):
                    raise InputError(f"{self._orders.link}: not started. {problems}")
                self._begin()
                break
        return True

    def _begin(self) -> None:
        orders = self._orders
        attributes = orders.attributes | {
            **live_attributes(self.link),
            "trial": orders.trial.model_dump(mode="json"),
            "load_cell": self._cell.settings.model_dump(mode="json", exclude_none=True),
        }
        self._recorder = Recorder(Store(orders.store), orders.run, attributes, LAYOUT, units=UNITS)
        self._sense()  # making the run took a while, with the motors off
        self._start_s = self._ticked_s = self._heard_s = self._clock.now_s()
        self.sweep = Sweep(
            self._steps, self.link, self._watch, self._recorder, self._start_s, self._ground.send
        )

    def _faults(self, sweep: Sweep, now_s: float) -> list[str]:
        assert self._recorder
        others = (
            self.link.motor_test.refusal,
            self._recorder.failure,
            not self._guarded and "the guard process stopped answering",
        )
        watched = self._watch.faults(now_s, sweep.commands, now_s - self._heard_s)
        return [fault.rstrip(".") for fault in others if fault] + watched

    def _stop_after_failure(self, sweep: Sweep) -> None:
        """With as little as may have failed. The guard, or the autopilot's time-out, stands behind it."""
        sweep.stop(self._clock.now_s(), "the control process failed")
        for _ in range(LAST_RESORT_TICKS):
            self._clock.sleep(TICK_S)
            if self._guard:
                self._guard.beat(True)
            with contextlib.suppress(Exception):
                self.link.motor_test.release()
                for sample in self.link.poll():
                    self._watch.take(sample)
                sweep.tick(self._clock.now_s(), [])
            if sweep.stop_confirmed is not None:
                return

    def _finish(self, sweep: Sweep, recorder: Recorder) -> Message:
        status = "aborted" if sweep.reasons else "complete"
        told = {"reasons": sweep.reasons, "load_cell_lines": self._cell.lines.counts}
        recorder.update(**told, stop_confirmed=bool(sweep.stop_confirmed), link_report=rates_of(self.link))
        recorder.finish(status)
        return {"run": self._orders.run, "status": status, **told}
