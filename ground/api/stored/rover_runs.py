"""Ranking observers on recorded drives: `study rover --runs`."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ....calibration.drive_faults import steering_observer
from ....logs.store import Run, run_id
from ....models.core.errors import InputError
from ....models.core.progress import Progress
from ....models.ensemble.driving.observer_scores import score_observer
from ....models.rover.catalogue import NAMES, OURS, OURS_WITH_RESIDUAL, load_observer
from ....models.rover.observer import Observer, why_unsuited
from ....models.rover.protocols import BLIND, HORIZONS, INTERVALS
from ....models.rover.python_files import file_and_class
from ....rig.safety.faults import Fault
from ...studies.rover.recorded import Scored, Steered, recorded_results
from ...studies.study import Study
from ..arguments import Json, PathLike
from ..common.publishing import Outputs
from .flight import Settings
from .open_run import CannotAnalyzeError
from .rover_run import RoverRun
from .tracking import tracking_error

LOSING_ITS_WAY = (Fault.NEAR_FENCE, Fault.RUN_ON, Fault.FAR_OUTSIDE, Fault.BAD_ESTIMATE, Fault.BAD_OUTPUT)


def rank_on_runs(
    runs: Sequence[str],
    observers: Sequence[str],
    outputs: Outputs,
    *,
    models: PathLike | None,
    seed: int,
    progress: Progress,
) -> Json:
    """`observers` are the user's own. They join the built-in ones."""
    folder = Path(models).expanduser() if models else None
    ranked = built_in_observers(folder)
    for given in dict.fromkeys(observers):
        observer = load_observer(given, models=folder)
        if given.strip().upper() not in NAMES:
            ranked[given if observer.name in ranked else observer.name] = observer
    return rank_opened(runs, ranked, Settings(outputs.store.path, seed=seed), outputs, progress, observers)


def built_in_observers(models: Path | None) -> dict[str, Observer]:
    return {name: load_observer(name, models=models) for name in NAMES}


def rank_opened(
    runs: Sequence[str],
    observers: dict[str, Observer],
    settings: Settings,
    outputs: Outputs,
    progress: Progress,
    given: Sequence[str] = (),
) -> Json:
    """A run that cannot be scored, or that repeats another, is left out by name."""
    usable, left_out = [], []
    for opened in {each.run.id: each for each in (RoverRun.open(settings, run) for run in runs)}.values():
        try:
            opened.drive  # noqa: B018 - it says what is missing
        except CannotAnalyzeError as error:
            left_out.append(str(error))
            continue
        if original := next((each for each in usable if opened.repeats(each)), None):
            left_out.append(f"{opened.run.id}: it holds the same drive as {original.run.id}.")
        else:
            usable.append(opened)
    if not usable:
        raise InputError(" ".join(left_out[:5]))

    scored = []
    for index, opened in enumerate(usable):
        progress("Replaying the observers", index / len(usable))
        others = [each for each in usable if each is not opened and _rig(each) == _rig(opened)]
        scored.append(score_run(opened, observers, others, whole_grid=True))
    steered = [_steered(each.run, observers, left_out) for each in usable]
    results = recorded_results(scored, steered)
    ids = [each.run.id for each in usable]
    study = Study(
        "The rover study, from recorded drives",
        f"From {len(ids)} drive(s), against motion capture. No setting comes from what it is scored on.",
        results,
        [*left_out, *dict.fromkeys(reason for each in scored for reason in each.unsuited_in_words())],
        {"Runs": " ".join(ids), "Software": f"mirrorrig {version('mirrorrig')}"},
        {name: each.fault for run in scored for name, each in run.scores.items() if each.fault},
    )
    stem = run_id("study-rover-runs", sorted(ids), list(given))
    return {"runs": ids} | study.as_json() | outputs.write_study(stem, study, progress)


def score_run(
    opened: RoverRun, observers: dict[str, Observer], others: Sequence[RoverRun], whole_grid: bool
) -> Scored:
    """Ours chooses its own noise settings. All the rest get those that the EKF chooses."""
    drive, scores, unsuited, noise, by_chooser = opened.drive, {}, {}, {}, {}
    for name, observer in observers.items():
        if reason := why_unsuited(observer, drive.drives.briefing):
            unsuited[name] = reason.removeprefix(f"{observer.name} ")
            continue
        chooser = OURS if name.partition(":")[0] in (OURS, OURS_WITH_RESIDUAL) else "EKF"
        if chooser not in by_chooser:
            by_chooser[chooser] = opened.told(load_observer(chooser), others)
        told = by_chooser[chooser][0]
        noise[name] = told.noise
        scores[name] = score_observer(observer, drive, told, HORIZONS, INTERVALS if whole_grid else (BLIND,))
    source = next(iter(by_chooser.values()))[1]
    return Scored(opened.run.id, _nature(opened), drive, scores, unsuited, noise, source)


def _nature(opened: RoverRun) -> str:
    return "real" if opened.is_real else "emulated"


def _rig(opened: RoverRun) -> tuple[str, str | None]:
    """Runs that may lend each other their noise settings: of one dataset's kind, or of one vehicle."""
    attributes = opened.run.attributes
    return _nature(opened), (attributes.get("source") or {}).get("format") or attributes["vehicle_id"]


def _steered(run: Run, observers: dict[str, Observer], left_out: list[str]) -> Steered | None:
    attributes, trial = run.attributes, dict(run.attributes.get("trial") or {})
    if not (steering := steering_observer(run)):
        return None
    file, class_name = file_and_class(steering) or (Path(steering), "")
    spellings = {each.casefold() for each in (steering, class_name, file.stem)}
    name = next((each for each in observers if each.casefold() in spellings), None)
    if name is None:
        left_out.append(
            f"{run.id}: not in closed loop's ranking. Give --observer {steering}, which steered it."
        )
        return None
    # A drive that the fence ended is that observer's failure. One that a person or a link ended is nobody's.
    if attributes["status"] != "complete" and not any(
        fault.cause in str(attributes.get("reasons")) for fault in LOSING_ITS_WAY
    ):
        left_out.append(f"{run.id}: not in closed loop's ranking, as it was {attributes['status']}.")
        return None
    error_m = tracking_error(run)["position_rmse_m"] if attributes["status"] == "complete" else np.inf
    if error_m is None:
        return None
    driving = {key: value for key, value in (trial.get("rover") or {}).items() if key != "observer"}
    course = {
        key: round(value, 2)
        for key, value in (attributes.get("course") or {}).items()
        if key in ("scale", "speed_m_s")
    }
    alike = (attributes["vehicle_id"], trial.get("reference"), trial.get("events"), driving, course)
    return Steered(name, error_m, run_id(str(trial.get("name") or "trial"), alike))
