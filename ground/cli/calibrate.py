"""The `mirrorrig calibrate` commands: the bench's, and the options and the view that all share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Group, RenderableType
from typer import Argument, Option

from .. import api
from ..api.arguments import by_role
from . import options
from .layout import Result, labelled, listed, table
from .output import run

app = typer.Typer(
    help="Measure a vehicle, and put the values into its file.", no_args_is_help=True, rich_markup_mode=None
)

Vehicle = Annotated[
    str | None,
    Option(metavar="FILE|NAME", help="The vehicle file to update. A bundled one is copied to NAME.toml."),
]
SaveAs = Annotated[
    Path | None, Option(metavar="FILE", help="Write the updated vehicle to this new file instead.")
]
Out = Annotated[
    Path | None,
    Option(metavar="FILE", help="Where the residual plot goes.", show_default="reports/PART-SOURCE.html"),
]
BenchFile = Annotated[
    Path, Argument(metavar="FILE", help="An RCbenchmark, Tyto, Bitcraze or plain CSV file.")
]
Column = Annotated[
    list[str] | None, Option(metavar="ROLE=NAME", help="Which column has a role, such as time=Clock.")
]
Unit = Annotated[
    list[str] | None, Option(metavar="ROLE=UNIT", help="A unit that the header leaves open, such as time=ms.")
]


def calibrated(result: Result) -> RenderableType:
    rows = [
        (each["title"], f"{each['value']:.4g}", f"{each['low']:.4g} to {each['high']:.4g}", each["unit"])
        for each in result["values"]
    ]
    facts = [
        *listed("Warnings", result["warnings"]),
        *listed("Notes", result["notes"]),
        ("Source", result["source"] + " (emulated)" * result["emulated"]),
        ("Method", result["method"]),
        *listed("Plot", filter(None, [result["report"]])),
        ("Vehicle file", result["vehicle_file"] or "none was changed"),
    ]
    return Group(table(("", "value", "90% interval", "unit"), rows), "", labelled(facts))


def _typed(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=f"{meaning} Repeat it for more readings.")


@app.command()
def thrust(
    file: BenchFile,
    column: Column = None,
    unit: Unit = None,
    command_range: Annotated[
        tuple[float, float] | None,
        Option(metavar="STOPPED FULL", help="The command's two ends.", show_default="1000 2000 for µs"),
    ] = None,
    rotors: Annotated[
        int | None,
        Option(metavar="N", help="How many push on the load cell.", show_default="one for each speed column"),
    ] = None,
    pole_pairs: Annotated[
        int | None, Option(metavar="N", help="Divides a speed that is logged in electrical turns.")
    ] = None,
    vehicle: Vehicle = None,
    save_as: SaveAs = None,
    out: Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Thrust and torque coefficients, top speed and speed map, from a stand.

    The roles of its columns are thrust, speed, torque, command, voltage and time.
    """
    run(
        lambda _: api.calibrate_thrust(
            file,
            columns=by_role("--column", column),
            units=by_role("--unit", unit),
            command_range=command_range,
            rotors=rotors,
            pole_pairs=pole_pairs,
            vehicle=vehicle,
            save_as=save_as,
            out=out,
        ),
        as_json,
        calibrated,
    )


@app.command()
def lag(
    file: BenchFile,
    column: Column = None,
    unit: Unit = None,
    vehicle: Vehicle = None,
    save_as: SaveAs = None,
    out: Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Spin-up and spin-down time constants, from steps on a stand.

    The roles of its columns are time, command and speed.
    """
    run(
        lambda _: api.calibrate_lag(
            file,
            columns=by_role("--column", column),
            units=by_role("--unit", unit),
            vehicle=vehicle,
            save_as=save_as,
            out=out,
        ),
        as_json,
        calibrated,
    )


@app.command()
def inertia(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="A CSV file of the swing.")] = None,
    period: Annotated[list[str] | None, _typed("S", "Without a file: the time of --swings swings.")] = None,
    swings: Annotated[int, Option(metavar="N", help="Whole swings, there and back, in each --period.")] = 1,
    axis: Annotated[
        str | None, Option(metavar="x|y|z", help="The body axis.", show_default="the one that swings")
    ] = None,
    mass: Annotated[list[str] | None, _typed("KG", "All that swings; else the vehicle file's.")] = None,
    length: Annotated[list[str] | None, _typed("M", "Bifilar: of each string.")] = None,
    spacing: Annotated[list[str] | None, _typed("M", "Bifilar: between the two strings.")] = None,
    pivot_distance: Annotated[
        list[str] | None, _typed("M", "Compound: from the pivot to the centre of mass.")
    ] = None,
    column: Column = None,
    unit: Unit = None,
    vehicle: Vehicle = None,
    save_as: SaveAs = None,
    out: Out = None,
    as_json: options.AsJson = False,
) -> None:
    """The inertia about one axis, from a bifilar or a compound pendulum.

    The roles of its columns are time and swing. A typed value may have a unit and a tolerance: 30+-0.5mm.
    """
    run(
        lambda _: api.calibrate_inertia(
            file,
            period=period,
            swings=swings,
            axis=axis,
            mass=mass,
            length=length,
            spacing=spacing,
            pivot_distance=pivot_distance,
            columns=by_role("--column", column),
            units=by_role("--unit", unit),
            vehicle=vehicle,
            save_as=save_as,
            out=out,
        ),
        as_json,
        calibrated,
    )


@app.command()
def geometry(
    mass: Annotated[list[str] | None, _typed("KG", "Ready to fly.")] = None,
    arm: Annotated[list[str] | None, _typed("M", "From the centre to a rotor's axis.")] = None,
    diagonal: Annotated[list[str] | None, _typed("M", "Or between opposite rotors' axes.")] = None,
    vehicle: Vehicle = None,
    save_as: SaveAs = None,
    out: Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Mass and arm length, typed. With both, --vehicle may name a new file.

    A value may have a unit and a tolerance: 820+-2g.
    """
    run(
        lambda _: api.calibrate_geometry(
            mass=mass, arm=arm, diagonal=diagonal, vehicle=vehicle, save_as=save_as, out=out
        ),
        as_json,
        calibrated,
    )


@app.command()
def imu(
    source: Annotated[str, Argument(metavar="FILE_OR_RUN", help="A flight log, or a run's id.")],
    level: Annotated[
        bool, Option("--level", help="It stood level, so all three accelerometer biases can be told.")
    ] = False,
    columns: options.Columns = None,
    vehicle: Vehicle = None,
    save_as: SaveAs = None,
    out: Out = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """The IMU's bias and noise, from where the vehicle stands still."""
    run(
        lambda _: api.calibrate_imu(
            source, level=level, columns=columns, store=store, vehicle=vehicle, save_as=save_as, out=out
        ),
        as_json,
        calibrated,
    )
