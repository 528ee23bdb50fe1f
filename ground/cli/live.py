"""The commands that talk to a vehicle."""

import contextlib
import json
import os
import threading
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .. import api
from . import options, views
from .output import printable, refusing_bad_input, run
from .terminal_operator import TerminalOperator

NOT_AS_PLANNED_STATUS = 1

EMULATORS = "crazyflie, px4, px4-dds, ardupilot, rover or ardurover"
LINK_HELP = f"A URI, a vehicle in the lab file, or emulated:KIND, where KIND is {EMULATORS}."
Link = Annotated[str, Option(metavar="URI", help=LINK_HELP)]
LabFile = Annotated[
    Path | None, Option(metavar="FILE", help="The lab file.", show_default="lab.toml, if it is here")
]


def register(app: typer.Typer) -> None:
    for command in (demo, fly, init, doctor, emulate, onboard):
        app.command()(command)


def _exit_unless_complete(result: dict) -> None:
    if result["next_flight"] is not None:
        raise SystemExit(NOT_AS_PLANNED_STATUS)


def demo(
    out: options.ReportFile = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Fly an emulated Crazyflie that has a weak rotor, then analyze that flight."""
    _exit_unless_complete(
        run(
            lambda _: api.demo(out=out, seed=seed, store=store, operator=TerminalOperator()),
            as_json,
            views.flown,
            bar=False,
        )
    )


def fly(
    trial: Annotated[
        str,
        Argument(
            metavar="TRIAL",
            help="A trial file, or a bundled one, such as hover, step, lemniscate, identify or odometry.",
        ),
    ],
    link: Link,
    yes: Annotated[
        bool, Option("--yes", help="Confirm one arming, or each of an emulator's. It skips no check.")
    ] = False,
    set_parameters: Annotated[
        bool, Option("--set-parameters", help="Set the firmware parameters that safety needs.")
    ] = False,
    despite_rehearsal: Annotated[
        bool,
        Option("--despite-rehearsal", help="Fly although the rehearsal expects the fence or the ground."),
    ] = False,
    inject: Annotated[
        list[str] | None, Option(metavar="FAULT", help="Allow this fault of the trial on a real vehicle.")
    ] = None,
    values: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change the trial, as in reference.speed_m_s=2."),
    ] = None,
    observer: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What a rover steers by: a name, FILE.onnx or FILE.py:CLASS.",
            show_default="AEKF",
        ),
    ] = None,
    from_flight: Annotated[
        int, Option(metavar="N", help="Carry a sweep or its repeats on from this flight.")
    ] = 1,
    note: Annotated[str, Option(metavar="TEXT", help="Stored with each run.")] = "",
    vehicle: options.Vehicle = None,
    lab: LabFile = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Fly or drive a trial, record it, and mirror it. Ctrl-C lands; a second Ctrl-C stops the motors."""

    def work(_: object) -> dict:
        from ...rig.trials.trial import parse_values

        return api.fly(
            trial,
            link,
            yes=yes,
            set_parameters=set_parameters,
            despite_rehearsal=despite_rehearsal,
            inject=inject or (),
            values=parse_values(values or ()),
            observer=observer,
            from_flight=from_flight,
            note=note,
            vehicle=vehicle,
            lab=lab,
            models=models,
            seed=seed,
            store=store,
            operator=TerminalOperator(),
        )

    _exit_unless_complete(run(work, as_json, views.flown, bar=False))


def init(
    link: Link,
    name: Annotated[str | None, Option(help="What to call the vehicle.", show_default="my-KIND")] = None,
    folder: Annotated[Path, Option(metavar="DIR", help="Where the files go.")] = Path(),
    as_json: options.AsJson = False,
) -> None:
    """Write a vehicle file and a lab file from what the vehicle reports."""
    run(lambda _: api.init(link, name=name, folder=folder), as_json, views.initialised)


def doctor(
    link: Annotated[str | None, Option(metavar="URI", help=LINK_HELP)] = None,
    fix: Annotated[bool, Option("--fix", help="Set the firmware parameters that are wrong.")] = False,
    lift: Annotated[
        float, Option(metavar="S", help="Time to lift the vehicle, which checks motion capture's axes.")
    ] = 0.0,
    vehicle: options.Vehicle = None,
    lab: LabFile = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Check drivers, permissions, firmware settings, rates and motion capture. It never arms."""
    result = run(
        lambda _: api.doctor(
            link, fix=fix, lift_s=lift, vehicle=vehicle, lab=lab, store=store, operator=TerminalOperator()
        ),
        as_json,
        views.doctored,
        bar=False,
    )
    if not result["ok"]:
        raise SystemExit(NOT_AS_PLANNED_STATUS)


def emulate(
    kind: Annotated[str, Argument(metavar="KIND", help=f"{EMULATORS}.")],
    port: Annotated[
        int, Option(help="On loopback; for the serial rover, its room's.", show_default="a free one")
    ] = 0,
    vehicle: options.Vehicle = None,
    fault: Annotated[
        list[str] | None, Option(metavar="KIND:DETAILS", help="Such as 'packet_loss: at_s=5, fraction=0.2'.")
    ] = None,
    models: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="The policy on board. Given what `export firmware` wrote, it runs that C."
        ),
    ] = None,
    edited_c: Annotated[
        bool, Option("--edited-c", help="Run the C in --models though it is not as exported. Read it first.")
    ] = False,
    seed: options.Seed = 0,
    until_input_ends: Annotated[bool, Option("--until-input-ends", hidden=True)] = False,
    as_json: options.AsJson = False,
) -> None:
    """Run an emulated vehicle behind its real wire protocol, until stopped."""
    stopped = threading.Event()

    def watch_input() -> None:
        while os.read(0, 1024):
            pass
        stopped.set()

    def ready(told: dict) -> None:
        words = f"{told['link']}\nAn emulated {kind} runs {told['vehicle']} there. Ctrl-C ends it."
        print(json.dumps(told) if as_json else printable(words), flush=True)

    if until_input_ends:
        threading.Thread(target=watch_input, daemon=True).start()
    with refusing_bad_input(), contextlib.suppress(KeyboardInterrupt):
        api.emulate(
            kind,
            ready=ready,
            stopped=stopped.is_set,
            vehicle=vehicle,
            port=port,
            faults=fault or (),
            models=models,
            edited_c=edited_c,
            seed=seed,
        )


def onboard(as_json: options.AsJson = True) -> None:
    """The control process. `fly` starts it, here or over ssh, and talks to it in JSON lines."""
    from ...onboard.control.process import serve

    serve()
