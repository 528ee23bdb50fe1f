"""Gathering a run, its decoding and its mirrors into a report."""

from collections.abc import Sequence

from ...logs.store.events import EVENTS, read_events
from ...models.core.progress import Progress, quietly
from ..reports.contents import Contents, Mirror, compare_side_by_side
from ..reports.figures import run_figures
from ..reports.page import render_page
from ..reports.run_tables import run_tables
from ..reports.verdict import all_findings, verdict
from .arguments import Json, PathLike
from .common.publishing import Outputs
from .comparing import read_prediction
from .stored.flight import Settings
from .stored.open_run import AnalysisPlatform, RunT, platform_of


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
    platform = platform_of(settings.store, run)
    if others:
        return platform.side_by_side([run, *others], settings, outputs, progress)
    opened = platform.open(settings, run)
    newest, unlike, identity = {}, 0, opened.identity()
    for each in opened.settings.store.runs():
        if each["parent"] == opened.run.id and each["kind"] == "mirror":
            if all(each.get(key) == value for key, value in identity.items()):
                kind = ("mode", "horizon_s", "update_interval_s", "ensemble", "uses_own_past")
                newest[tuple(each[key] for key in kind)] = each["id"]
            else:
                unlike += 1
    left_out = (
        f"showing {unlike} mirror(s) made with another vehicle file, seed, --motors, networks or release."
    )
    return report_run(platform, opened, list(newest.values()), outputs, [left_out] * bool(unlike), progress)


def report_run(
    platform: AnalysisPlatform[RunT],
    opened: RunT,
    mirrors: Sequence[str],
    outputs: Outputs,
    skipped: Sequence[str] = (),
    progress: Progress = quietly,
) -> Json:
    store, run, log = opened.settings.store, opened.run, platform.log_of(opened)
    loaded = [
        Mirror(
            name,
            store.attributes(name),
            read_prediction(store, name),
            store.read(name, ["members"]).recording.streams["members"],
        )
        for name in mirrors
    ]
    comparisons = compare_side_by_side(log, loaded)
    del loaded  # each comparison has its own copy of the windows, and an hour's are 200 MB
    account = platform.account(opened, comparisons)
    reasons = list(dict.fromkeys(each.removeprefix(f"{run.id}: ") for each in [*skipped, *account.skipped]))
    events = read_events(store.read(run.id, [EVENTS]))
    contents = Contents(run, log, comparisons, account, reasons, platform.next_time(run), events)
    said, drawn = verdict(contents), run_figures(contents)
    written = outputs.write(run.id, render_page(contents, said, drawn), drawn, run_tables(contents), progress)
    return {
        "run": run.id,
        **written,
        "verdict": said._asdict(),
        "findings": [each.as_json() for each in all_findings(contents)],
        "log_next_time": list(contents.next_time),
    }
