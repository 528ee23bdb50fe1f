"""The `mirrorrig` command."""

import atexit
import gc
from typing import Annotated

import typer
from typer import Argument, Option

from .. import api
from . import (
    bundle,
    calibrate,
    calibrate_flight,
    calibrate_odometry,
    companion,
    firmware,
    hil,
    live,
    logs,
    options,
    probe,
    rehearse,
    robustness,
    stand,
    station,
    study,
    study_rover,
    train,
    train_observers,
    tune,
    views,
)
from .contents import ByJob, InFull
from .output import run

app = typer.Typer(
    cls=ByJob,
    help="Tell what vehicle a flight or a drive came from, what it will do next, and how far to trust that. "
    "With no command, the ground station opens.",
    epilog="`mirrorrig COMMAND --help` gives a command's options, which go after its name.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
live.register(app)
logs.register(app)
probe.register(app)
app.add_typer(train.app, name="train", cls=InFull)
app.add_typer(calibrate.app, name="calibrate", cls=InFull)
app.add_typer(study.app, name="study", cls=InFull)
companion.register(app)
station.register(app)
stand.register(app)
rehearse.register(app)
robustness.register(app)
tune.register(app)
calibrate_flight.register(calibrate.app)
calibrate_odometry.register(calibrate.app)
train_observers.register(train.app)
study_rover.register(study.app)
firmware.register(logs.export)
bundle.register(logs.export)
hil.register(app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("mirrorrig"))
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    lab: live.LabFile = None,
    models: options.Models = None,
    store: options.Store = None,
    _: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    station.open_unless_commanded(context, lab=lab, models=models, store=store)


@app.command()
def analyze(
    source: Annotated[str, Argument(metavar="FILE_OR_RUN", help="A log, a folder of logs, or a run's id.")],
    vehicle: options.Vehicle = None,
    columns: options.Columns = None,
    fit_on: Annotated[
        list[str] | None,
        Option(metavar="FILE_OR_RUN", help="Learn from this other log or run. Repeat for more."),
    ] = None,
    horizon: options.Horizon = None,
    update_interval: options.UpdateInterval = None,
    motors: options.Motors = None,
    out: options.ReportFile = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    cluster: options.Cluster = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Import, decode, mirror, compare and report."""
    run(
        lambda progress: api.analyze(
            source,
            vehicle=vehicle,
            columns=columns,
            fit_on=fit_on or (),
            horizon_s=horizon,
            update_interval_s=update_interval,
            motors=motors,
            out=out,
            models=models,
            seed=seed,
            cluster=cluster,
            store=store,
            progress=progress,
        ),
        as_json,
        views.analyzed,
    )


@app.command()
def simulate(
    reference: Annotated[
        str, Argument(metavar="REFERENCE", help="hover, steps, lemniscate or excitation.")
    ] = "lemniscate",
    vehicle: options.Quadrotor = "crazyflie21-brushless",
    inner_loop: Annotated[str, Option(metavar="policy|k-theta", help="What drives the motors.")] = "policy",
    duration: Annotated[float, Option(metavar="S", help="How long to fly.")] = 20.0,
    weak_rotor: Annotated[
        str | None, Option(metavar="NAME", help="A rotor that is 15% weak, such as rear-left.")
    ] = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Fly a simulated quadrotor, and store the flight."""
    run(
        lambda _: api.simulate(
            reference,
            vehicle=vehicle or "",
            inner_loop=inner_loop,
            duration_s=duration,
            weak_rotor=weak_rotor,
            models=models,
            seed=seed,
            store=store,
        ),
        as_json,
        views.simulated,
    )


@app.command()
def decode(
    flight: options.Run,
    motors: options.Motors = None,
    refine: Annotated[
        bool, Option("--refine", help="Also fit the decoded vehicles to the whole flight.")
    ] = False,
    vehicle: options.Quadrotor = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Tell a quadrotor's 19 parameters from its motors and IMU."""
    run(
        lambda _: api.decode(
            flight, motors=motors, refine=refine, vehicle=vehicle, models=models, seed=seed, store=store
        ),
        as_json,
        views.decoded,
    )


@app.command()
def mirror(
    flight: options.Run,
    ensemble: Annotated[str, Option(metavar="NAME", help="nominal, prior, decoded or refined.")] = "decoded",
    fit_on: Annotated[
        list[str] | None,
        Option(metavar="RUN", help="Learn from this other run, not from this one's past. Repeat for more."),
    ] = None,
    mode: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="motor-driven or closed-loop; for a rover, odometry-driven or command-driven.",
            show_default="the first",
        ),
    ] = None,
    horizon: options.Horizon = None,
    update_interval: options.UpdateInterval = None,
    motors: options.Motors = None,
    vehicle: options.Vehicle = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Simulate an ensemble of models beside a run."""
    run(
        lambda _: api.mirror(
            flight,
            ensemble=ensemble,
            fit_on=fit_on or (),
            mode=mode,
            horizon_s=horizon,
            update_interval_s=update_interval,
            motors=motors,
            vehicle=vehicle,
            models=models,
            seed=seed,
            store=store,
        ),
        as_json,
        views.mirrored,
    )


@app.command()
def compare(
    mirror: Annotated[str, Argument(metavar="MIRROR", help="A mirror's id, or the start of one.")],
    rank_by: Annotated[
        str | None,
        Option(metavar="QUANTITY", help="The error to choose between mirrors by.", show_default="position"),
    ] = None,
    rank_at: Annotated[
        float | None, Option(metavar="S", help="And how far ahead.", show_default="0.3")
    ] = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Score a mirror against the run that it imitates."""
    run(
        lambda _: api.compare(mirror, rank_by=rank_by, rank_at_s=rank_at, store=store),
        as_json,
        views.compared,
    )


@app.command()
def report(
    flights: Annotated[
        list[str], Argument(metavar="RUN...", help="A run's id, or the start of one. Several are overlaid.")
    ],
    out: options.ReportFile = None,
    figures: options.Figures = None,
    motors: options.Motors = None,
    vehicle: options.Vehicle = None,
    models: options.Models = None,
    seed: options.Seed = 0,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Write one self-contained HTML file about a run and its mirrors, or about several runs."""
    run(
        lambda progress: api.report(
            *flights,
            out=out,
            figures=figures,
            motors=motors,
            vehicle=vehicle,
            models=models,
            seed=seed,
            store=store,
            progress=progress,
        ),
        as_json,
        study.studied if flights[1:] else views.reported,
    )


def main() -> None:
    # Collecting garbage while libraries load, and again on the way out, is a sixth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app(prog_name="mirrorrig")
