"""Searching for the vehicles that a policy flies badly."""

import shlex
from importlib.metadata import version
from pathlib import Path

from ...logs.store import Store
from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from ...models.ensemble.decoding import load_decoder
from ...models.ensemble.pairing import check_trained_for
from ...models.ensemble.probe_file import ProbeFile, read_probe_file
from ...models.ensemble.probing import search, track
from ...models.networks.network import SHIPPED, load_policy
from ..jobs.job import Job
from ..jobs.kept import networks_fingerprint
from ..studies.flight.hard_vehicles import where_they_lie
from ..studies.results import as_json, share
from ..studies.study import Study
from .arguments import Json, PathLike, checked_seed
from .common.publishing import Outputs, can_hold_files
from .training import policy_named

LIMITS = {"vehicles": (64, 4096), "rounds": (0, 16)}


def probe(
    *,
    save: PathLike | None = None,
    policy: PathLike | None = None,
    vehicles: int = 256,
    rounds: int = 3,
    out: PathLike | None = None,
    figures: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    cluster: str | None = None,
    store: PathLike | None = None,
    progress: Progress = quietly,
) -> Json:
    """Find vehicles that K_θ given the true θ flies and the policy does not, and say where they lie.

    They are written to `save`, by default beside the report, for `train_policy(probed=...)`. `policy` is a
    card, a folder or "unprobed"; by default, the policy in `models`.
    """
    for name, size in {"vehicles": vehicles, "rounds": rounds}.items():
        if not LIMITS[name][0] <= size <= LIMITS[name][1]:
            raise InputError(f"--{name} is {size}. Give {LIMITS[name][0]} to {LIMITS[name][1]}.")
    outputs = Outputs.checked(out, figures, Store(store))
    if save is not None:
        _check_free(Path(save))
    where = policy_named(policy or models or SHIPPED)
    flown, decoder = load_policy(where), load_decoder(models or SHIPPED, watching=False)
    check_trained_for(decoder.flow, flown, where)
    sha256 = flown.network.card.sha256 or ""
    hashes = decoder.hashes | {"policy": sha256}
    cards = [where.name, *(networks_fingerprint(Path(each)) for each in (where, models or SHIPPED))]
    with Job(["probe", hashes, cards, vehicles, rounds, checked_seed(seed)], cluster) as job:
        found = search(flown, decoder, vehicles, rounds, seed, progress, share=job.share)

    named = {"policy": policy, "models": models, "vehicles": vehicles, "rounds": rounds, "seed": seed}
    options = [word for name, each in named.items() if each is not None for word in (f"--{name}", str(each))]
    command, result = shlex.join(["mirrorrig", "probe", *options]), where_they_lie(found)
    facts = {
        "Command": command,
        "Software": f"mirrorrig {version('mirrorrig')}",
        "Networks": ", ".join(f"{name} {(each or '')[:12]}" for name, each in hashes.items()),
    }
    study = Study(f"Probing {flown.network.card.file}", "All of it is simulation.", [result], [], facts)
    stem = f"probe-{sha256[:8]}-{vehicles}x{rounds}-seed-{seed}"
    written = outputs.write_study(stem, study, progress)
    target = Path(save).absolute() if save else Path(written["report"]).with_name(f"{stem}.json")
    ProbeFile.of(found.dynamics[found.hard], command, sha256).write(target)
    told = {"file": str(target), "seed": seed, "model_hashes": hashes}
    return as_json(result.numbers) | study.in_words() | told | written


def retest(
    probed: PathLike, *, policy: PathLike | None = None, models: PathLike | None = None, seed: int = 0
) -> Json:
    """Fly the vehicles in a probe's file again, in fresh noise, under a policy and under K_θ."""
    (described, hard), seed = read_probe_file(Path(probed)), checked_seed(seed)
    flown = load_policy(policy_named(policy or models or SHIPPED))
    card = flown.network.card
    return as_json(
        {
            "vehicles": len(hard),
            "failure_rate": share(~track(hard, flown, seed).flies),
            "true_theta_failure_rate": share(~track(hard, None, seed).flies),
            "policy_sha256": card.sha256,
            "trained_on_them": card.training.get("probed", {}).get("command") == described.command,
        }
    )


def _check_free(path: Path) -> None:
    """An earlier probe's file may be replaced, and nothing else."""
    if not can_hold_files(path.absolute().parent):
        raise InputError(f"{path}: cannot be written. Give --save a file in a folder that can be.")
    if path.suffix.lower() != ".json":
        raise InputError(f"{path}: the vehicles are saved as JSON. Give --save a name that ends in .json.")
    if path.exists():
        try:
            read_probe_file(path, may_be_empty=True)
        except InputError:
            raise InputError(f"{path}: already there, and not a probe's file. Give another --save.") from None
