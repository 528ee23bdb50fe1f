"""`mirrorrig calibrate stand`, and the control process that it starts."""

from typing import Annotated

import typer
from typer import Option

from .. import api
from ..api.arguments import Json
from ..api.operators import Controls
from . import calibrate, options
from .live import LINK_HELP, NOT_AS_PLANNED_STATUS, LabFile
from .output import run
from .terminal_operator import TerminalOperator


def register(app: typer.Typer) -> None:
    calibrate.app.command()(stand)
    app.command(hidden=True)(onboard_stand)


class StandOperator(TerminalOperator):
    """On a stand there is nothing to land: the first Ctrl-C stops."""

    INTERRUPTING = "Ctrl-C stops the motors."

    def _end(self, controls: Controls, at_once: bool) -> None:
        controls.send("stop")

    def tell(self, message: Json) -> None:
        if message["type"] == "progress":
            level, thrust_n = max(message["commands"]), message["thrust_n"]
            reading = f"{level:.0%} gives {thrust_n:.3g} N" if level else "at rest"
            self._say(f"Step {message['step']} of {message['steps']}: {reading}")
        elif message["type"] == "finished":
            self._say("; ".join([f"Sweep {message['status']}", *message["reasons"]]) + ".")
        else:
            super().tell(message)


def stand(
    link: Annotated[str | None, Option(metavar="URI", help=LINK_HELP)] = None,
    yes: Annotated[bool, Option("--yes", help="Confirm that it is clamped. It skips no check.")] = False,
    top: Annotated[float | None, Option(help="The highest command, from 0.2 to 1.", show_default="1")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="On the way up.", show_default="8")] = None,
    hold: Annotated[float | None, Option(metavar="S", help="Each step's time.", show_default="1.5")] = None,
    rotor: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Turn only these, as in front-right.", show_default="all"),
    ] = None,
    from_run: Annotated[
        str | None, Option(metavar="RUN", help="Fit a stored sweep, and turn no motor.")
    ] = None,
    note: Annotated[str, Option(metavar="TEXT", help="Stored with the run.")] = "",
    vehicle: calibrate.Vehicle = None,
    save_as: calibrate.SaveAs = None,
    out: calibrate.Out = None,
    lab: LabFile = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Sweep a clamped vehicle's motors over a load cell, and fit as `thrust` does. Ctrl-C stops them."""

    def work(_: object) -> Json:
        return api.calibrate_stand(
            link,
            from_run=from_run,
            yes=yes,
            top=top,
            steps=steps,
            hold_s=hold,
            rotors=rotor,
            note=note,
            vehicle=vehicle,
            save_as=save_as,
            out=out,
            lab=lab,
            seed=seed,
            store=store,
            operator=StandOperator(),
        )

    if run(work, as_json, calibrate.calibrated, bar=False)["status"] != "complete" and not from_run:
        raise SystemExit(NOT_AS_PLANNED_STATUS)


def onboard_stand() -> None:
    """The stand's control process. `calibrate stand` starts it, here or over ssh."""
    from ...onboard.stand.process import serve

    serve()
