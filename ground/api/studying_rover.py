"""The rover paper's experiments, run and written up."""

import functools
import hashlib
import shlex
import uuid
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from ...logs.store import Store
from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from ...models.rover.catalogue import NAMES, SHIPPED, SIX, load_observer, trained_networks
from ...models.rover.conditions import MODES, NOMINAL, Mode
from ...models.rover.observer import why_unsuited
from ...models.rover.world import closed_loop_world
from ..jobs.job import Job
from ..jobs.tasks import Failed
from ..studies.results import CONFIDENCE
from ..studies.rover.experiments import EXPERIMENTS
from ..studies.rover.measuring import Measured, Task, measure
from ..studies.rover.plan import FULL, QUICK, Plan
from ..studies.rover.published import PAPER
from ..studies.rover.schedule import checked_schedule
from ..studies.study import Study
from .arguments import Json, PathLike, checked_seed, some_of
from .common.publishing import Outputs

MOST_BLOCKS = 1000
WITH_OWN = ("observers", "ours", "recommendation")  # the experiments that a user's observer enters
IN_BLOCKS = ("blocks", "curricula", "ours")
ABOUT = (
    f"Which offline score tells how an observer will steer? The experiments are those of {PAPER}, whose "
    "figures are marked ‡. All figures are from simulation. Published mode repeats the paper's set-up. "
    "Corrected mode mends its two flaws: a path that ends before the episode does, and sightings that lag by "
    f"a step. Unless a caption says otherwise, brackets are {CONFIDENCE:.0%} bootstrap intervals over "
    "conditions."
)


def study_rover(
    *,
    quick: bool = False,
    experiments: Sequence[str] = (),
    observers: Sequence[PathLike] = (),
    blocks: int | None = None,
    outage_s: float | None = None,
    outage_period_s: float | None = None,
    sighting_interval_s: float | None = None,
    landmarks: int | None = None,
    runs: Sequence[str] = (),
    out: PathLike | None = None,
    figures: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    cluster: str | None = None,
    store: PathLike | None = None,
    progress: Progress = quietly,
) -> Json:
    """Run the rover paper's experiments in both modes, or rank the observers on recorded `runs`.

    `observers` are the user's own, as FILE.onnx or FILE.py:CLASS. `seed` is the first of `blocks` blocks of
    seeds, and 0 has the published ones. Outages, sighting interval and landmarks are the sensing schedule for
    which the report names the best offline protocol. `spearman` and `cells` are those of published mode.
    """
    outputs, seed = Outputs.checked(out, figures, Store(store)), checked_seed(seed)
    given = [str(each) for each in ([observers] if isinstance(observers, str | Path) else observers)]
    sensing = {
        "--outage": outage_s,
        "--outage-period": outage_period_s,
        "--sighting-interval": sighting_interval_s,
        "--landmarks": landmarks,
    }
    settings = {
        option: value for option, value in ({"--blocks": blocks} | sensing).items() if value is not None
    }
    asked = some_of("--experiment", experiments, EXPERIMENTS)
    options = [*["--quick"] * quick, *(f"--experiment {each}" for each in asked)]
    options += [f"{option} {value:g}" for option, value in settings.items()]
    if runs:
        if unfit := [*options, *["--cluster"] * bool(cluster)]:
            raise InputError(f"{unfit[0]} is for simulating. Leave it out with --runs.")
        from .stored.rover_runs import rank_on_runs

        return rank_on_runs(runs, given, outputs, models=models, seed=seed, progress=progress)

    size, folder = QUICK if quick else FULL, Path(models).expanduser().absolute() if models else None
    if blocks is not None and not 1 <= blocks <= MOST_BLOCKS:
        raise InputError(f"--blocks is {blocks}. Give 1 to {MOST_BLOCKS}.")
    schedule = checked_schedule(outage_s, outage_period_s, sighting_interval_s, landmarks)
    needs = {"--observer": WITH_OWN, "--blocks": IN_BLOCKS} | dict.fromkeys(sensing, ("recommendation",))
    for option in (*settings, *["--observer"] * bool(given)):
        if asked and not set(asked) & set(needs[option]):
            raise InputError(
                f"{option} would change nothing here. Add --experiment {' or '.join(needs[option])}."
            )
    trained: dict[Mode, list[Path]] = {
        mode: trained_networks(folder, mode) if folder else [] for mode in MODES
    }
    if folder and not any(trained.values()):
        raise InputError(f"{models}: holds no observers. Give a folder from `train observers`.")
    folders: dict[Mode, Path] = {mode: files[0].parent for mode, files in trained.items() if files}
    own, left_out = _own_observers(given, folders.get("corrected"))
    plan = Plan(size, seed, blocks or size.blocks, schedule, own)
    chosen = [each for name, each in EXPERIMENTS.items() if name in asked or not asked]
    if plan.blocks == 1 and not asked:
        chosen.remove(EXPERIMENTS["blocks"])
    tasks, weights = [task for each in chosen for task in each.tasks(plan)], _weights_sha256(folder)
    # A user's code may change unseen, so what it gave is never taken up again.
    with Job(["study rover", weights, own and uuid.uuid4().hex], cluster, [folder] if folder else []) as job:
        measurements = _measured(job, tasks, folders, progress, apart=not quick)

    progress("Ranking", None)
    faults = {plan.title(name): why for each in measurements.values() for name, why in each.faults.items()}
    options += [f"--observer {shlex.quote(each)}" for each in given] + ["--models DIR"] * bool(models)
    study = Study(
        "The rover study" + ", quick" * quick,
        ABOUT + " This is the quick study, with a coarse grid: quote the full one." * quick,
        [each.result(plan, measurements) for each in chosen],
        left_out,
        {
            "Command": " ".join(["mirrorrig study rover", *options, f"--seed {seed}"]),
            "Software": f"mirrorrig {version('mirrorrig')}",
            "Weights": weights[:12]
            + "".join(f"; in {mode} mode, {len(trained[mode])} from --models" for mode in folders),
        },
        diverged=faults,
    )
    told = study.as_json() | {"quick": quick, "seed": seed, "weights_sha256": weights}
    stem = "-".join(["study-rover", *["quick"] * quick, *sorted(set(asked)), *[f"seed-{seed}"] * bool(seed)])
    return _headlines(told) | told | outputs.write_study(stem, study, progress)


def _own_observers(given: Sequence[str], models: Path | None) -> tuple[dict[str, str], list[str]]:
    """Their titles, which all differ; and why any cannot drive in the study's world."""
    titles, unsuited = {}, []
    for spec in dict.fromkeys(each for each in given if each.strip().upper() not in SIX):
        observer = load_observer(spec, models=models)
        if why := why_unsuited(observer, closed_loop_world([NOMINAL], episodes=1).briefing):
            unsuited.append(f"{why.rstrip('.')}.")
        elif observer.name == spec.strip().upper():  # one of ours
            titles[observer.name] = observer.name
        else:
            titles[spec] = spec if observer.name in (*NAMES, *titles.values()) else observer.name
    return titles, unsuited


def _weights_sha256(models: Path | None) -> str:
    files = [path for folder in (SHIPPED, models) if folder for path in sorted(folder.glob("*.onnx"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _measured(
    job: Job, tasks: Sequence[Task], models: Mapping[Mode, Path], progress: Progress, apart: bool
) -> dict[Task, Measured]:
    longest_first = sorted(dict.fromkeys(tasks), key=lambda task: -len(task.offline))
    work, named = functools.partial(measure, models=models), {repr(task): task for task in longest_first}
    measurements = {}
    for task, found in zip(
        longest_first, job.map(work, named, "Driving", progress, apart=apart), strict=True
    ):
        if isinstance(found, Failed):
            raise InputError(f"{', '.join(task.observers)}: {found.why}")
        measurements[task] = found
    return measurements


def _headlines(told: Json) -> Json:
    """Published mode's, from the experiments that ran."""
    headlines = {}
    if "agreement" in told:
        scores = {key: each for key, each in told["agreement"]["published"].items() if isinstance(each, dict)}
        headlines["spearman"] = {key: each["spearman"] for key, each in scores.items()}
    if "observers" in told:
        headlines["cells"] = told["observers"]["published"]["cells"]
    return {"mode": "published"} | headlines
