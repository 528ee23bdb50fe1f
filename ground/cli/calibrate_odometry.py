"""`mirrorrig calibrate odometry`."""

from typing import Annotated

import typer
from typer import Argument, Option

from .. import api
from ..api.arguments import by_role
from . import options
from .calibrate import Column, Out, SaveAs, Unit, Vehicle, calibrated
from .output import run


def register(app: typer.Typer) -> None:
    app.command()(odometry)


def odometry(
    source: Annotated[
        str, Argument(metavar="RUN_OR_FILE", help="A rover's run with motion capture, or a CSV file of one.")
    ],
    column: Column = None,
    unit: Unit = None,
    ticks_per_turn: Annotated[
        float | None,
        Option(metavar="N", help="Of a wheel, for a file in ticks.", show_default="the vehicle file's"),
    ] = None,
    vehicle: Vehicle = None,
    save_as: SaveAs = None,
    out: Out = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """A rover's wheel radii, track width and gyro bias, from a drive under motion capture.

    The roles of a file's columns are time, left, right, x, y, heading (or qx, qy, qz and qw) and gyro.
    """
    run(
        lambda _: api.calibrate_odometry(
            source,
            columns=by_role("--column", column),
            units=by_role("--unit", unit),
            ticks_per_turn=ticks_per_turn,
            vehicle=vehicle,
            save_as=save_as,
            out=out,
            store=store,
        ),
        as_json,
        calibrated,
    )
