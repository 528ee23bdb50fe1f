"""The main job: import, decode, mirror, compare and report."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...logs.importers import ImportedLog, read_log
from ...logs.importers.formats import find_logs, is_collection
from ...logs.store import Store
from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from ...models.networks import network
from ..jobs.job import Job
from ..jobs.kept import networks_fingerprint
from ..reports.names import NOUNS
from .arguments import Json, PathLike
from .common.folders import each_log_in, folder_result
from .common.publishing import Outputs, checked_target
from .comparing import compare_with
from .importing import check_vehicle, store_log
from .mirroring import mirror_run, runs_to_fit_on
from .reporting import report_run
from .stored.flight import Settings
from .stored.open_run import AskedPlan, CannotAnalyzeError, platform_of


def analyze(
    file_or_run: PathLike,
    *,
    vehicle: PathLike | None = None,
    columns: PathLike | None = None,
    fit_on: Sequence[PathLike] = (),
    horizon_s: float | None = None,
    update_interval_s: float | None = None,
    motors: str | None = None,
    out: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    cluster: str | None = None,
    store: PathLike | None = None,
    progress: Progress = quietly,
) -> Json:
    """Import a log, decode it, mirror it with every ensemble, score those and write the report.

    `mirror` is the most informed mirror that could be made, and `skipped` says what could not be done.
    `findings` is the diagnosis, and `log_next_time` the signals that would allow more. A log with no flight
    is stored, `stopped` says why, and `mirror` and `report` are None.

    A rover's run is not decoded. It gives `odometry`, its faults, and `observers`, their scores on it.

    A folder gives `analyzed`, a result for each log in it, and `skipped`, those that could not be read.
    Its logs are spread over this machine's cores, or over the Dask `cluster` at that address.
    """
    settings, target = Settings(store, vehicle, motors, models, seed), checked_target(out)
    plan = AskedPlan(None, horizon_s, update_interval_s)
    settings.decoder  # noqa: B018 - bad models are refused before the store changes
    if not is_collection(Path(file_or_run)) or (target and len(find_logs(Path(file_or_run))) == 1):
        if cluster:
            raise InputError(f"{file_or_run}: --cluster shares out a folder of logs. Leave it out for one.")
        sources = [read_source(each, columns, settings, progress) for each in [file_or_run, *fit_on]]
        return _analyze_one(sources, settings, plan, target, progress)
    if target is not None:
        raise InputError(f"{file_or_run}: each log in a folder gets its own report. Leave out --out.")
    to_fit_on = [read_source(each, columns, settings, progress) for each in fit_on]
    return _analyze_folder(Path(file_or_run), columns, to_fit_on, settings, plan, cluster, progress)


def read_source(
    source: PathLike, columns: PathLike | None, settings: Settings, progress: Progress
) -> str | ImportedLog:
    """A run's id, or a log that is read and not yet stored."""
    path = Path(source)
    if path.is_dir() and len(logs := find_logs(path)) == 1:
        path = logs[0]
    if not path.is_file() and not path.suffix and len(path.parts) == 1 and settings.store.path.exists():
        return settings.store.resolve(str(source))
    progress(f"Importing {path.name}", None)
    return read_log(path, Path(columns) if columns else None)


def _analyze_folder(
    folder: Path,
    columns: PathLike | None,
    to_fit_on: list[str | ImportedLog],
    settings: Settings,
    plan: AskedPlan,
    cluster: str | None,
    progress: Progress,
) -> Json:
    # A worker has another working folder, and perhaps the shipped networks in another place.
    store = settings.store = Store(settings.store.path.absolute())
    own_models = None if settings.models == network.SHIPPED else settings.models.absolute()
    fitted_on = [each if isinstance(each, str) else each.source["sha256"] for each in to_fit_on]
    networks = [settings.decoder.hashes, networks_fingerprint(settings.models)]
    asked = [store.path, settings.any_vehicle, settings.motors, settings.seed, networks, plan]
    read = [folder.absolute(), *(Path(each).absolute() for each in (own_models, columns) if each)]
    written_in = next(each for each in store.path.parents if each.exists())

    def is_there(analyzed: Json) -> bool:
        runs = [analyzed["run"], *(score["run"] for score in analyzed.get("scores", {}).values())]
        return all(run in store for run in runs) and Path(analyzed["report"] or store.path).exists()

    def one(path: Path, column_map: Path | None) -> Json:
        settings.models = own_models or network.SHIPPED
        return _analyze_one([read_log(path, column_map), *to_fit_on], settings, plan, None, quietly)

    with Job(["analyze", asked, fitted_on], cluster, read, written_in) as job:
        mapped = functools.partial(job.map, doing="Analyzing", progress=progress, still_holds=is_there)
        analyzed, skipped = each_log_in(folder, Path(columns) if columns else None, one, mapped)
    return folder_result("analyzed", analyzed, skipped)


def _stored(sources: list[str | ImportedLog], settings: Settings) -> list[str]:
    """Their runs. All are checked before any is stored, so that bad input leaves the store as it was."""
    logs = [each for each in sources if isinstance(each, ImportedLog)]
    if (
        logs
        and logs[0] is sources[0]
        and any(each.source["sha256"] == logs[0].source["sha256"] for each in logs[1:])
    ):
        raise InputError(
            f"{logs[0].source['file']}: --fit-on holds the very {NOUNS[logs[0].platform]} that would be "
            "scored. Leave it out."
        )
    for each in logs:
        check_vehicle(each, settings.any_vehicle)
        if settings.motors and not each.recording.has("motors", settings.motors):
            raise InputError(
                f"{each.source['file']}: it has no motor {settings.motors}s. Leave out --motors."
            )
    return [
        each if isinstance(each, str) else store_log(each, settings.any_vehicle, settings.store)["run"]
        for each in sources
    ]


def _analyze_one(
    sources: list[str | ImportedLog],
    settings: Settings,
    asked: AskedPlan,
    target: Path | None,
    progress: Progress,
) -> Json:
    """The first source is analyzed, and the rest are fitted on. `sources` is emptied, to free its logs."""
    run, *others = _stored(sources, settings)
    sources.clear()
    platform = platform_of(settings.store, run)
    opened, plan = platform.open(settings, run), asked.on(platform)
    result: Json = {"run": opened.run.id, "mirror": None, "report": None, "stopped": None}
    try:
        log = platform.log_of(opened)
    except CannotAnalyzeError as error:
        return result | {"stopped": str(error), "log_next_time": platform.next_time(opened.run)}
    to_fit_on = runs_to_fit_on(platform, opened, others)

    skipped, scores = [], {}
    with _noting(skipped):
        for told in platform.examine(opened, to_fit_on, progress):
            result |= told
    for index, ensemble in enumerate(platform.ensembles(opened)):
        progress(f"Mirroring with the {ensemble} ensemble", 0.3 + 0.12 * index)
        with _noting(skipped):
            mirrored = mirror_run(platform, opened, ensemble, to_fit_on, plan)
            scores[ensemble] = compare_with(settings.store, mirrored["run"], log)
            result["mirror"] = mirrored["run"]
    progress("Writing the report", 0.9)
    mirrors, outputs = [score["run"] for score in scores.values()], Outputs(target, None, settings.store)
    written = report_run(platform, opened, mirrors, outputs, skipped)
    return result | written | {"scores": scores, "skipped": list(dict.fromkeys(skipped))}


@contextlib.contextmanager
def _noting(skipped: list[str]) -> Iterator[None]:
    try:
        yield
    except CannotAnalyzeError as error:
        skipped.append(str(error))
