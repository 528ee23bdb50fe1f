"""Gathering a run, its decoding and its mirrors into a report."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from ...calibration.flight.diagnosis import diagnose
from ...models.core.errors import InputError
from ...models.ensemble.coordinates import Coordinates
from ..reports.contents import Contents, Decoding, Mirror, compare_side_by_side
from ..reports.next_time import log_next_time
from ..reports.page import render_page
from ..reports.verdict import all_findings, verdict
from .arguments import Json, PathLike
from .comparing import read_prediction
from .flight import CannotAnalyzeError, Flight, Settings

RATES_ALONE = (
    "the log has no position, velocity and attitude, so only body rates are mirrored, as if from a hover."
)


def report(
    run: str,
    *,
    out: PathLike | None = None,
    motors: str | None = None,
    vehicle: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
) -> Json:
    """Write one self-contained HTML file about a run and the newest of each kind of mirror that it has.

    It goes to `out`, or else into a folder `reports` beside the store.
    """
    target = checked_target(out)
    flight = Settings(store, vehicle, motors, models, seed).flight(run)
    newest, others, identity = {}, 0, flight.identity()
    for each in flight.settings.store.runs():
        if each["parent"] == flight.run.id and each["kind"] == "mirror":
            if all(each.get(key) == value for key, value in identity.items()):
                kind = ("mode", "horizon_s", "update_interval_s", "ensemble", "uses_own_past")
                newest[tuple(each[key] for key in kind)] = each["id"]
            else:
                others += 1
    left_out = (
        f"showing {others} mirror(s) made with another vehicle file, seed, --motors, networks or release."
    )
    return report_flight(flight, list(newest.values()), target, [left_out] * bool(others))


def checked_target(out: PathLike | None) -> Path | None:
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: a report is an HTML file. Give --out a name that ends in .html.")
    if out is None:
        return None
    folder = next(each for each in Path(out).absolute().parents if each.exists())
    if Path(out).is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{out}: cannot be written. Give --out a file in a folder that can be.")
    return Path(out)


def report_flight(
    flight: Flight, mirrors: Sequence[str], target: Path | None, skipped: Sequence[str] = ()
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
    target = target or store.path.absolute().parent / "reports" / f"{flight.run.id}.html"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(render_page(contents, said), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{target}: {error.strerror}. Give --out a place that can be written.") from None
    return {
        "run": run.id,
        "report": str(target.absolute()),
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
