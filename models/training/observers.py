"""Training the rover's learned observers: Adam through whole drives, keeping the best epoch.

One thing is added to the published recipe: what is validated and kept is a running mean of the weights. At
a constant rate the last step's jitter shifts the outputs, which costs little in replay and much in the loop.
"""

import copy
import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ..core.progress import Progress
from ..core.seeds import generator
from ..networks.cards import Card, read_card
from ..rover.catalogue import weights_name
from ..rover.conditions import Mode
from ..rover.curricula import RECIPES, lessons, training_drives, validation_drives
from ..rover.learned import published_inputs
from ..rover.observer import STEP_S
from .export import export
from .observer_modules import STATE_SIZE, Gru, Ssm
from .session import Checkpoint, torch_threads

BATCH_DRIVES = 24
MAX_GRADIENT_NORM = 5.0
AVERAGING_DECAY = 0.9  # a memory of ten steps: about an epoch


@dataclasses.dataclass(frozen=True)
class ObserverRecipe:
    seed: int = 0
    epochs: int = 32
    averaging: bool = True


class Course(NamedTuple):
    """One network to train."""

    observer: str
    mode: Mode
    training: str


def train_observers(
    out: Path, courses: Sequence[Course], recipe: ObserverRecipe, overwrite: bool, progress: Progress
) -> dict[str, Any]:
    """Each network depends on the seed and its own course alone. An interrupted training carries on."""
    files = [weights_name(*course) for course in courses]
    settings = dataclasses.asdict(recipe) | {"files": files}
    # What an interrupted training has written is its own, and no obstacle to carrying on.
    resumes = (out / "observers-checkpoint" / "settings.pt").exists()
    checkpoint = Checkpoint(out, "observers", settings, () if resumes else files, overwrite)
    with torch_threads(1):  # the tensors are too small to share, and the result then repeats exactly
        for done in range(checkpoint.load("done") or 0, len(courses)):
            progress("Training {} in {} mode, {}".format(*courses[done]), done / len(courses))
            _train_one(out, courses[done], recipe)
            checkpoint.save("done", done + 1)
            checkpoint.save("elapsed", checkpoint.elapsed_s)
    networks = [
        course._asdict() | {"file": file} | read_card((out / file).with_suffix(".json")).training["scores"]
        for course, file in zip(courses, files, strict=True)
    ]
    checkpoint.remove()
    return {"networks": networks, "wall_time_s": round(checkpoint.elapsed_s, 1), "device": "cpu"}


def pose_loss(corrections: Tensor, wanted: Tensor) -> Tensor:
    """The mean of ‖position error‖² + (1 − cos heading error) / 2."""
    x, y, heading = (corrections - wanted).unbind(-1)
    return (x * x + y * y + (1 - heading.cos()) / 2).mean()


def _train_one(out: Path, course: Course, recipe: ObserverRecipe) -> None:
    started_s = time.process_time()
    kind, anchor = course.observer.split("-")
    curriculum = RECIPES[course.training]
    inputs, wanted = map(torch.from_numpy, lessons(anchor, training_drives(curriculum, course.mode)))
    held_inputs, held_wanted = map(
        torch.from_numpy, lessons(anchor, validation_drives(curriculum, course.mode))
    )
    rng = generator(
        recipe.seed, course.observer
    )  # so a curriculum and its controls start from the same weights
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(rng.integers(2**63))
        network = (Gru if kind == "GRU" else Ssm)(inputs.shape[2])
    optimiser = torch.optim.Adam(network.parameters(), lr=0.004 if anchor == "DR" else 0.003, fused=True)
    averaged = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(AVERAGING_DECAY * recipe.averaging))
    judged: Any = averaged.module

    best_loss, best_epoch, best = float("inf"), 0, network
    for epoch in range(1, recipe.epochs + 1):
        for batch in torch.from_numpy(rng.permutation(curriculum.drives)).split(BATCH_DRIVES):
            optimiser.zero_grad()
            pose_loss(
                network.over_time(inputs.index_select(1, batch)), wanted.index_select(1, batch)
            ).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM, foreach=True)
            optimiser.step()
            averaged.update_parameters(network)
        with torch.no_grad():
            loss = pose_loss(judged.over_time(held_inputs), held_wanted).item()
        if loss < best_loss:
            best_loss, best_epoch, best = loss, epoch, copy.deepcopy(judged)

    options = f"--observer {course.observer} --mode {course.mode} --training {course.training}"
    options += f" --seed {recipe.seed} --epochs {recipe.epochs}" + " --no-averaging" * (not recipe.averaging)
    scores = {
        "validation_loss": round(best_loss, 5),
        "anchor_validation_loss": round(pose_loss(torch.zeros(3), held_wanted).item(), 5),
        "best_epoch": best_epoch,
    }
    card = Card(
        file=weights_name(*course),
        rate_hz=1 / STEP_S,
        inputs=published_inputs(anchor),
        outputs={f"{anchor.lower()}_correction": 3},
        state_size=STATE_SIZE,
        training={
            "command": f"mirrorrig train observers {options}",
            "seed": recipe.seed,
            "mode": course.mode,
            "population": {"curriculum": course.training} | dataclasses.asdict(curriculum),
            "parameters": sum(each.numel() for each in network.parameters()),
            "cpu_time_s": round(time.process_time() - started_s, 1),
            "scores": scores,
        },
    )
    export(best, card, out)
