"""The papers' experiments, run and written up."""

import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from ...logs.store import Store
from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from ...models.networks.network import SHIPPED
from ..jobs.job import Job
from ..jobs.kept import networks_fingerprint
from ..jobs.tasks import Failed
from ..studies.flight.cohort import FULL, QUICK, load_networks
from ..studies.flight.experiments import EXPERIMENTS
from ..studies.results import CONFIDENCE, Result
from ..studies.study import Study
from .arguments import Json, PathLike, checked_seed, some_of
from .common.publishing import Outputs

PAPER = (
    "Zhang, Zhang and Mueller, “Interpreting Control Latents for System Identification via Conditional Flow "
    "Matching” (arXiv 2608.23887), known here from a summary"
)


def study_flight(
    *,
    quick: bool = False,
    experiments: Sequence[str] = (),
    runs: Sequence[str] = (),
    out: PathLike | None = None,
    figures: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    cluster: str | None = None,
    store: PathLike | None = None,
    progress: Progress = quietly,
) -> Json:
    """Run the flight paper's experiments in simulation, or make its hardware tables from recorded `runs`.

    The report goes to `out`, or else into a folder `reports` beside the store. `figures` is a folder for the
    same figures and tables as PDF, SVG, CSV and LaTeX.
    """
    outputs, checked = Outputs.checked(out, figures, Store(store)), checked_seed(seed)
    if runs:
        from .stored.flight import Settings
        from .stored.recorded_runs import compare_runs

        if quick or experiments or cluster:
            raise InputError(
                "--quick, --experiment and --cluster are for simulating. Leave them out with --runs."
            )
        return compare_runs(
            runs, Settings(store, models=models, seed=seed), outputs, progress, with_replay=True
        )

    asked = some_of("--experiment", experiments, EXPERIMENTS)
    size, networks = QUICK if quick else FULL, load_networks(Path(models) if models else SHIPPED)
    hashes = networks.decoder.hashes | {"policy": networks.policy.network.card.sha256}
    chosen = {each: each for each in EXPERIMENTS if each in asked or not asked}
    folder, within = networks.folder.absolute(), progress if len(chosen) == 1 and not cluster else quietly

    def conduct(name: str) -> tuple[Sequence[Result], float]:
        started_s = time.process_time()
        found = EXPERIMENTS[name](size, checked, load_networks(folder) if models else load_networks(), within)
        return [found] if isinstance(found, Result) else found, round(time.process_time() - started_s, 1)

    identity = ["study flight", quick, seed, hashes, networks_fingerprint(folder)]
    with Job(identity, cluster, [folder] if models else []) as job:
        conducted = dict(zip(chosen, job.map(conduct, chosen, "Experiments", progress), strict=True))
    left_out = [f"{name}: {each.why}" for name, each in conducted.items() if isinstance(each, Failed)]
    finished = {name: each for name, each in conducted.items() if not isinstance(each, Failed)}
    results = [result for found, _ in finished.values() for result in found]
    cpu_s = {name: each[1] for name, each in finished.items()}
    if not results:
        raise InputError(" ".join(left_out))

    command = ["mirrorrig study flight", *["--quick"] * quick, *(f"--experiment {each}" for each in asked)]
    study = Study(
        "The flight study" + ", quick" * quick,
        "Every figure of ours here is from simulation, on vehicles that training never saw. Brackets are "
        f"{CONFIDENCE:.0%} confidence intervals. Published figures are marked, with † if they are from "
        f"hardware, and are no like-for-like rival to a simulation. They are those of {PAPER}."
        + " This is the quick study, on a few vehicles: quote the full one."
        * quick,
        results,
        left_out,
        {
            "Command": " ".join([*command, f"--seed {seed}", *["--models DIR"] * bool(models)]),
            "Software": f"mirrorrig {version('mirrorrig')}",
            "Networks": ", ".join(f"{name} {(sha256 or '')[:12]}" for name, sha256 in hashes.items()),
        },
    )
    told = {"quick": quick, "seed": seed, "vehicles": size.vehicles, "model_hashes": hashes, "cpu_s": cpu_s}
    stem = "-".join(["study-flight", *["quick"] * quick, *sorted(set(asked)), *[f"seed-{seed}"] * bool(seed)])
    return study.as_json() | told | outputs.write_study(stem, study, progress)
