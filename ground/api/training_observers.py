"""Training the rover's learned observers. This needs the `train` extra."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from ...models.rover.catalogue import CURRICULA
from ...models.rover.conditions import MODES
from .arguments import Json, PathLike, one_of
from .training import checked_recipe


def train_observers(
    out: PathLike = "trained",
    *,
    observers: Sequence[str] = (),
    mode: str = "corrected",
    trainings: Sequence[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    averaging: bool = True,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> Json:
    """Train the learned observers into `out`: by default all of them, on every curriculum that each has.

    `mode` is "corrected", "published" or "both". Without `averaging` of the weights the recipe is exactly the
    published one. An interrupted training carries on.
    """
    recipe = checked_recipe(seed, epochs=epochs)
    mode = one_of("--mode", mode, (*MODES, "both"))
    names = _chosen("--observer", observers, [name.lower() for name in CURRICULA["standard"]])
    curricula = _chosen("--training", trainings, CURRICULA)
    wanted: list[Any] = [
        (observer, each_mode, training)
        for each_mode in (MODES if mode == "both" else [mode])
        for training, offered in CURRICULA.items()
        for observer in offered
        if observer.lower() in names and training in curricula
    ]
    if not wanted:
        raise InputError(
            f"--training {curricula[0]} is for {', '.join(CURRICULA[curricula[0]])}. Name one of those."
        )
    from ...models.training.observers import Course, ObserverRecipe, train_observers

    courses = [Course(*each) for each in wanted]
    trained = train_observers(
        Path(out), courses, ObserverRecipe(**recipe, averaging=averaging), overwrite, progress
    )
    return {"out": str(out)} | trained


def _chosen(option: str, values: Sequence[str], choices: Collection[str]) -> list[str]:
    values = [values] if isinstance(values, str) else values
    return [one_of(option, value, choices) for value in values or choices]
