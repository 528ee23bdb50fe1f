"""Running one sweep on a thrust stand, from the ground station's side."""

import contextlib
import time
from collections.abc import Callable
from datetime import UTC, datetime

from ....logs.store import Store, run_id
from ....models.core.errors import InputError
from ....rig.links.load_cell import NO_LOAD_CELL
from ....rig.links.room import LOOPBACK
from ....rig.safety.checks import describe_failing, failing_in
from ....rig.trials.stand_trial import StandTrial
from ..arguments import Json
from ..emulating import emulator_process
from ..importing import vehicle_attributes
from ..operators import Operator
from .station import ANSWER_TIMEOUT_S, ControlProcessEndedError, Station, Target

STAND_COMMAND = "onboard-stand"
CHECKS_SETTLE_S = 6.0  # opening its port restarts many a load cell's Arduino
QUIET_S, MOST_QUIET_SPELLS = 0.5, 6
UNCONFIRMED = "THE MOTORS MAY STILL BE TURNING: nothing confirmed that they stopped. Cut their power."


def run_sweep(
    trial: StandTrial,
    target: Target,
    store: Store,
    operator: Operator,
    *,
    yes: bool,
    note: str,
    seed: int,
    attended: Callable[[], bool],
    check_files: Callable[..., object],
) -> Json:
    """Returns the `run`, its `status`, the `reasons` for an early end, and `stop_confirmed`.

    `check_files` may refuse, once it can be told whether the vehicle is `emulated`.
    """
    link, companion, cell = target.entry.link, target.companion, target.lab.stand
    if cell is None and not (target.emulator or LOOPBACK in link):  # an emulator brings its own
        raise InputError(f"{link}: {NO_LOAD_CELL}")
    run = run_id(f"stand-{datetime.now(UTC):%Y%m%d-%H%M%S}", time.time_ns(), link)
    orders = {
        "link": link,
        "store": companion.store if companion else str(store.path.absolute()),
        "run": run,
        "trial": trial.model_dump(mode="json"),
        "cell": cell.model_dump(mode="json") if cell and not target.emulator else None,
        "attributes": vehicle_attributes(target.vehicle) | {"link": link, "operator_note": note},
    }
    with contextlib.ExitStack() as stack:
        uri = target.emulator and stack.enter_context(
            emulator_process(target.emulator, target.vehicle_source or "", None, seed)
        )
        # However this block is left, the end of its input stops the motors, and closing waits for that.
        station = stack.enter_context(contextlib.closing(Station(companion, STAND_COMMAND, uri or None)))
        station.attended = attended
        station.send("connect", orders=orders | ({"link": uri()} if uri else {}))
        told = station.wait_for("connected")
        check_files(emulated=told["identity"]["emulator_port"] is not None)
        _await_checks(station, link)
        if not (yes or operator.confirms_arming(_question(trial, link, told))):
            raise InputError(
                f"{link}: not started, since nobody confirmed it. Answer at a terminal, or pass --yes."
            )
        operator.tell({"type": "notice", "text": f"Sweeping for {told['duration_s']:.0f} s."})
        release = operator.take_controls(station)
        try:
            station.send("confirm")
            outcome = _follow(station, run, operator)
        finally:
            release()
    outcome = target.bring_home(outcome, store)
    operator.tell(outcome | {"type": "finished"})
    return outcome


def _await_checks(station: Station, link: str) -> None:
    deadline_s = time.monotonic() + CHECKS_SETTLE_S
    while failing := failing_in(station.wait_for("checks")):
        if time.monotonic() > deadline_s:
            raise InputError(f"{link}: not started. {describe_failing(failing)}")


def _question(trial: StandTrial, link: str, told: Json) -> str:
    identity = told["identity"]
    nature = "REAL" if identity["emulator_port"] is None else "EMULATED"
    rotors = "all four rotors" if len(trial.rotors) == 4 else f"the {' and '.join(trial.rotors)} rotor"
    return (
        f"Is the {nature} {identity['kind']} on {link} CLAMPED to the stand? "
        f"Run {rotors} up to {trial.top:.0%}, for {told['duration_s']:.0f} s?"
    )


def _follow(station: Station, run: str, operator: Operator) -> Json:
    outcome = {"run": run, "status": "interrupted", "reasons": [], "stop_confirmed": None}
    quiet_spells = 0  # counted, not timed: a pause of our own must not look like one of theirs
    try:
        while outcome["stop_confirmed"] is None or quiet_spells * QUIET_S < ANSWER_TIMEOUT_S:
            quiet_spells += 1
            for message in station.messages(QUIET_S):
                quiet_spells = 0
                if message["type"] == "finished":
                    return outcome | {key: message[key] for key in message.keys() - {"type", "version"}}
                if message["type"] == "stopped":
                    _take_stop(message, outcome, operator)
                elif message["type"] == "progress":
                    operator.tell(message)
            if quiet_spells == MOST_QUIET_SPELLS and outcome["stop_confirmed"] is None:
                outcome["reasons"].append("the control process froze, or cannot be reached")
                station.process.kill()
        station.process.kill()
    except ControlProcessEndedError as error:
        outcome["reasons"].append(str(error).rstrip("."))
    if outcome["stop_confirmed"] is None:
        text = f"A PX4's or an ArduCopter's motor test times out by itself. Otherwise, {UNCONFIRMED}"
        operator.tell({"type": "notice", "text": text})
    return outcome | {"stop_confirmed": bool(outcome["stop_confirmed"])}


def _take_stop(message: Json, outcome: Json, operator: Operator) -> None:
    outcome["stop_confirmed"] = message["stop_confirmed"]
    if not message["stop_confirmed"]:
        operator.tell({"type": "notice", "text": UNCONFIRMED})
    elif message.get("by_guard"):
        outcome["reasons"].append("the guard process cleared the motor override")
