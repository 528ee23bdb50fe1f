"""`mirrorrig hil`."""

import json
import shlex
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from .. import api
from . import options
from .output import printable, refusing_bad_input

CONFIRMATION = "off"
SLIPS_SAID_EVERY_S = 5.0
SLIPS = {
    "restart": "The autopilot has restarted, so the vehicle is back where it began.",
    "lost_contact": "The autopilot is gone. The vehicle waits for it.",
    "skipped_frames": "The autopilot skipped frames.",
    "repeated_frames": "The autopilot waited a second for a reply, and asked again.",
    "fell_behind": "The simulation has fallen a second behind the clock. Close other programs.",
    "malformed_packets": "Something sends what is not in the autopilot's protocol. Check the ports.",
    "packets_from_another_autopilot": "A second autopilot sends to this port, and is ignored. End it.",
    "no_simulator": "What sends MAVLink to this plant is no SITL build, so no link gets through to it.",
}


def hil(
    autopilot: Annotated[str, Argument(metavar="AUTOPILOT", help="px4 or ardupilot.")],
    vehicle: Annotated[
        str | None,
        Option(metavar="FILE|NAME", help="A quadrotor or, for ArduPilot, a rover.", show_default="quad-1kg"),
    ] = None,
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="Be a member of this run's decoded ensemble.")
    ] = None,
    member: Annotated[int | None, Option(metavar="N", help="Which one, from 0.", show_default="0")] = None,
    position: Annotated[str, Option(metavar="gps|vision", help="What tells it where it is.")] = "gps",
    device: Annotated[
        str | None, Option(metavar="DEVICE[:BAUD]", help="A PX4 board's serial port.", show_default="SITL")
    ] = None,
    host: Annotated[str | None, Option(help="Where to listen for SITL.", show_default="loopback")] = None,
    port: Annotated[
        int | None, Option(help="For SITL's physics; 0 takes free ones.", show_default="4560; ardupilot 9002")
    ] = None,
    mavlink_port: Annotated[
        int | None, Option(help="For SITL's MAVLink, on UDP.", show_default="14540; ardupilot 14551")
    ] = None,
    speed: Annotated[float, Option(help="Times real time, or inf. `fly` needs 1.")] = 1.0,
    write_parameters: Annotated[
        Path | None, Option(metavar="FILE", help="Write ArduPilot parameters that suit the vehicle.")
    ] = None,
    fault: Annotated[
        list[str] | None, Option(metavar="KIND:DETAILS", help="Such as 'wind: at_s=5, velocity_m_s=[3,0,0]'.")
    ] = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Be the simulated vehicle behind a real PX4 or ArduPilot, until stopped."""
    stopped, said_s = threading.Event(), {}

    def ready(told: dict) -> None:
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # so that a board is disarmed
            signal.signal(ending, lambda *_: stopped.set())
        words = _instructions(told, vehicle, write_parameters)
        print(json.dumps(told) if as_json else "\n".join(map(printable, words)), flush=True)

    def slipped(kind: str, _: int) -> None:
        if kind not in said_s or time.monotonic() - said_s[kind] > SLIPS_SAID_EVERY_S:
            said_s[kind] = time.monotonic()
            print(SLIPS[kind], file=sys.stderr, flush=True)

    with refusing_bad_input():
        result = api.hil(
            autopilot,
            ready=ready,
            stopped=stopped.is_set,
            slipped=slipped,
            propellers_are_off=_propellers_are_off,
            vehicle=vehicle,
            run=run,
            member=member,
            position=position,
            device=device,
            host=host,
            port=port,
            mavlink_port=mavlink_port,
            speed=speed,
            write_parameters=write_parameters,
            faults=fault or (),
            models=models,
            seed=seed,
            store=store,
        )
    slips = ", ".join(f"{kind.replace('_', ' ')} {count}" for kind, count in result["slips"].items())
    print(f"Simulated {result['simulated_s']:.1f} s. Slips: {slips or 'none'}.", file=sys.stderr)


def _propellers_are_off(board: str) -> bool:
    """Only a person at a terminal can say so: no option and no pipe answers this."""
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed earlier answers nothing
    question = f"Trials will arm {board}. Take its propellers off, and then type {CONFIRMATION}: "
    print(printable(question), end="", file=sys.stderr, flush=True)
    return sys.stdin.buffer.readline().strip().lower() == CONFIRMATION.encode()


def _instructions(told: dict, vehicle: str | None, parameters: Path | None) -> list[str]:
    what = f"member {told['member']} of {told['run']}" if told["run"] else told["vehicle"]
    lines = [
        told["link"],
        f"The plant is {what}, with {told['position'].replace('gps', 'GPS')}. Ctrl-C ends it.",
    ]
    if told.get("outside_training_range"):
        lines.append(
            "That flight is unlike any that the decoder was trained on, so the member may be far off."
        )
    is_rover = told["platform"] == "rover"
    if told["autopilot"] == "ardupilot":
        host = told["host"].replace("0.0.0.0", "THIS_COMPUTER")
        defaults = f" --defaults {shlex.quote(str(parameters.absolute()))}" if parameters else ""
        lines.append(
            f"Start SITL, in an empty folder: ardu{'rover' if is_rover else 'copter'} --model JSON "
            f"--sim-address {host} --sim-port-out {told['port']} "
            f"--serial0 udpclient:{host}:{told['mavlink_port']}{defaults}"
        )
    elif not told["board"]:
        ports = f"TCP {told['port']} and UDP {told['mavlink_port']}"
        lines.append(f"Start SITL, for {ports}: make px4_sitl none_iris")
    fly = ["fly", "lemniscate" if is_rover else "hover", "--link", told["link"], "--set-parameters"]
    fly += ["--vehicle", vehicle or told["vehicle"]] if vehicle or not told["run"] else []
    return [*lines, f"Once it has a position: mirrorrig {shlex.join(fly)}"]


def register(app: Typer) -> None:
    app.command()(hil)
