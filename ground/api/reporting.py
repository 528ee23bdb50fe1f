"""Gathering a run, its decoding and its mirrors into a report."""

import contextlib
from collections.abc import Sequence

from ...calibration.flight.diagnosis import diagnose
from ...models.core.progress import Progress, quietly
from ...models.ensemble.coordinates import Coordinates
from ..reports.contents import Contents, Decoding, Mirror, compare_side_by_side
from ..reports.figures import run_figures
from ..reports.next_time import log_next_time
from ..reports.page import render_page
from ..reports.run_tables import run_tables
from ..reports.verdict import all_findings, verdict
from .arguments import Json, PathLike
from .comparing import read_prediction
from .flight import CannotAnalyzeError, Flight, Settings
from .publishing import Outputs

RATES_ALONE = (
    "the log has no position, velocity and attitude, so only body rates are mirrored, as if from a hover."
)


def report(
    run: str,
    *others: str,
    out: PathLike | None = None,
    figures: PathLike | None = None,
    motors: str | None = None,
    vehicle: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
    progress: Progress = quietly,
) -> Json:
    """Write one self-contained HTML file about a run and the newest of each kind of mirror that it has.

    It goes to `out`, or else into a folder `reports` beside the store. With `others`, it overlays the runs
    by condition instead. `figures` is a folder for its figures and tables as PDF, SVG, CSV and LaTeX.
    """
    settings = Settings(store, vehicle, motors, models, seed)
    outputs = Outputs.checked(out, figures, settings.store)
    if others:
        from .recorded_runs import compare_runs

        return compare_runs([run, *others], settings, outputs, progress, with_replay=False)
    flight = settings.flight(run)
    newest, unlike, identity = {}, 0, flight.identity()
    for each in flight.settings.store.runs():
        if each["parent"] == flight.run.id and each["kind"] == "mirror":
            if all(each.get(key) == value for key, value in identity.items()):
                kind = ("mode", "horizon_s", "update_interval_s", "ensemble", "uses_own_past")
                newest[tuple(each[key] for key in kind)] = each["id"]
            else:
                unlike += 1
    left_out = (
        f"showing {unlike} mirror(s) made with another vehicle file, seed, --motors, networks or release."
    )
    return report_flight(flight, list(newest.values()), outputs, [left_out] * bool(unlike), progress)


def report_flight(
    flight: Flight,
    mirrors: Sequence[str],
    outputs: Outputs,
    skipped: Sequence[str] = (),
    progress: Progress = quietly,
) -> Json:
    store, log = flight.settings.store, flight.log
    loaded = [
        Mirror(
            name,
            store.attributes(name),
            read_prediction(store, name),
            store.read(name, ["members"]).recording.streams["members"],
        )
        for name in mirrors
    ]
    decoding, best, outside_range = None, None, False
    try:
        best, outside_range = flight.decoded.at_end
        with contextlib.suppress(CannotAnalyzeError):  # too short a flight; the decoded members stand
            best = flight.refined
        decoding = _decoding_of(flight, best)
    except CannotAnalyzeError as error:
        skipped = [*skipped, str(error)]
    if not log.has_state:
        skipped = [*skipped, RATES_ALONE]
    reasons = list(dict.fromkeys(reason.removeprefix(f"{flight.run.id}: ") for reason in skipped))
    run = flight.run
    diagnosis = diagnose(
        run.recording, log, flight.completion, best, outside_range, run.attributes.get("source")
    )
    contents = Contents(
        run, flight.vehicle, log, decoding, compare_side_by_side(log, loaded), diagnosis, reasons
    )
    said = verdict(contents)
    drawn = run_figures(contents)
    written = outputs.write(run.id, render_page(contents, said, drawn), drawn, run_tables(contents), progress)
    return {
        "run": run.id,
        **written,
        "verdict": said._asdict(),
        "findings": [each.as_json() for each in all_findings(contents)],
        "log_next_time": log_next_time(run),
    }


def _decoding_of(flight: Flight, best: Coordinates) -> Decoding:
    members = flight.decoded.at_end[0]
    completion, dynamics = flight.completion, best.dynamics()
    return Decoding(
        over_time=flight.decoded_stream,
        decoded=completion.theta(members.dynamics()),
        refined=None if best is members else completion.theta(dynamics),
        combinations=completion.combinations(dynamics),
        members=dynamics,
        completed=completion.parameters(dynamics).dynamics(),
    )
