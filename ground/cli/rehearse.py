"""`mirrorrig rehearse`, and `score` for the flight that follows it."""

from typing import Annotated

import typer
from rich.console import Group, RenderableType
from typer import Argument, Option

from .. import api
from . import options
from .layout import Result, labelled, listed, ranged, table
from .live import LINK_HELP, LabFile
from .output import run

NO_GO_STATUS = 1


def register(app: typer.Typer) -> None:
    for command in (rehearse, score):
        app.command()(command)


def rehearse(
    trial: Annotated[str, Argument(metavar="TRIAL", help="A trial file, or a bundled trial's name.")],
    vehicle: options.Quadrotor = None,
    link: Annotated[str | None, Option(metavar="URI", help=f"{LINK_HELP} It is not opened.")] = None,
    flight: Annotated[
        str | None,
        Option("--run", metavar="RUN", help="The flight to decode.", show_default="the airframe's latest"),
    ] = None,
    emulated: Annotated[
        bool, Option("--emulated", help="That vehicle, or that link, is an emulator's.")
    ] = False,
    lab: LabFile = None,
    take_off: Annotated[
        tuple[float, float, float], Option(metavar="X Y Z", help="Where it stands, in the fence's frame.")
    ] = (0.0, 0.0, 0.0),
    values: options.TrialValues = None,
    check: Annotated[bool, Option("--check", help="Exit with status 1 on a no-go.")] = False,
    models: options.Models = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Fly a trial on the airframe's latest ensemble, and say go or no-go."""
    from ...rig.trials.trial import parse_values

    which = {"vehicle": vehicle, "link": link, "run": flight, "emulated": emulated}
    where = {"lab": lab, "take_off": take_off, "models": models, "seed": seed, "store": store}
    result = run(
        lambda progress: api.rehearse(
            trial, values=parse_values(values or ()), progress=progress, **which, **where
        ),
        as_json,
        _rehearsed,
    )
    if check and not result["go"]:
        raise SystemExit(NO_GO_STATUS)


def score(
    flight: options.Run,
    rehearsal: Annotated[
        str | None,
        Argument(metavar="[REHEARSAL]", help="By default, the newest of its trial from before it flew."),
    ] = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Score a flight against the rehearsal that was stored before it."""
    run(lambda _: api.score_rehearsal(flight, rehearsal, store=store), as_json, _scored)


def _rehearsed(result: Result) -> RenderableType:
    told = labelled(
        [
            ("GO" if result["go"] else "NO-GO", result["reason"]),
            ("Ensemble", f"{result['ensemble']}: {result['basis']}"),
            ("Tracking RMSE", ranged(result["position_rmse_m"])),
            ("Peak error", ranged(result["peak_error_m"])),
            ("To the fence", ranged(result["clearance_m"], ".2f")),
            ("Saturated", ranged(result["saturated_share"], ".0%", " of the time")),
            *listed("Notes", result["notes"]),
            ("Stored as", result["rehearsal"]),
        ]
    )
    if len(result["flights"]) == 1:
        return told
    rows = [
        (
            ", ".join(f"{key}={value}" for key, value in each["swept"].items()),
            "go" if each["go"] else "NO-GO",
            f"{each['fence_chance']:.0%}",
            ranged(each["position_rmse_m"]),
        )
        for each in result["flights"]
    ]
    return Group(table(("flight", "verdict", "touches the fence", "RMSE"), rows), "", "The riskiest:", told)


def _scored(result: Result) -> RenderableType:
    coverage = result["coverage_90"]
    return labelled(
        [
            ("Rehearsal", result["rehearsal"]),
            (
                "Inside the 90% band",
                f"{coverage['lateral']:.0%} laterally, {coverage['vertical']:.0%} vertically",
            ),
            *(
                (label, f"{result[key]['real']:.3f} m; predicted {ranged(result[key])}")
                for label, key in (("Tracking RMSE", "position_rmse_m"), ("Peak error", "peak_error_m"))
            ),
        ]
    )
