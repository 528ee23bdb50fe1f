"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

AsJson = Annotated[bool, Option("--json", help="Print one JSON value, and nothing else, on standard output.")]
Store = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where runs are kept.", show_default="$MIRRORRIG_STORE, else runs.zarr"),
]
Run = Annotated[str, Argument(metavar="RUN", help="A run's id, or the start of one.")]
Vehicle = Annotated[
    str | None,
    Option(
        metavar="FILE|NAME", help="A vehicle file, or crazyflie21, crazyflie21-brushless, quad-1kg or rover."
    ),
]
Quadrotor = Annotated[
    str | None,
    Option(metavar="FILE|NAME", help="A vehicle file, or crazyflie21, crazyflie21-brushless or quad-1kg."),
]
Columns = Annotated[
    Path | None, Option(metavar="FILE", help="A column map, for a CSV file in no known layout.")
]
Motors = Annotated[
    str | None,
    Option(metavar="command|speed", help="Which motor signal to read.", show_default="commands, if logged"),
]
Models = Annotated[
    Path | None,
    Option(metavar="DIR", help="A folder of networks from `train`.", show_default="the shipped ones"),
]
Ensemble = Annotated[str, Option(metavar="E", help="nominal, prior, decoded or refined.")]
TrialValues = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the trial, as `fly` does.")
]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Cluster = Annotated[
    str | None,
    Option(
        metavar="ADDRESS", help="A Dask scheduler to send the work to.", show_default="this machine's cores"
    ),
]
Horizon = Annotated[
    float | None,
    Option(metavar="S", help="How far each window predicts.", show_default="0.5; closed-loop and rovers 2"),
]
UpdateInterval = Annotated[
    float | None,
    Option(
        metavar="S",
        help="How often a window restarts from the measured state.",
        show_default="0.1; closed-loop 1; rovers 0.5",
    ),
]
ReportFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="Where the report goes.", show_default="reports/RUN.html, beside the store"),
]
StudyFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="Where the report goes.", show_default="in reports/, beside the store"),
]
Figures = Annotated[
    Path | None,
    Option(metavar="DIR", help="Also write each figure as PDF, SVG and CSV, and each table as LaTeX."),
]
