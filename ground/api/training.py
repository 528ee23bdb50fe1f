"""Training the networks. These functions need the `train` extra."""

import importlib.util
from pathlib import Path
from typing import Any

from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from ...models.networks.network import SHIPPED, UNPROBED
from .arguments import Json, PathLike, checked_seed


def checked_recipe(seed: int, **sizes: int | None) -> dict[str, Any]:
    if missing := [name for name in ("torch", "onnxscript") if importlib.util.find_spec(name) is None]:
        raise InputError(f'training needs {", ".join(missing)}. In the checkout, run: pip install ".[train]"')
    for name, size in sizes.items():
        if size is not None and size < (64 if name == "vehicles" else 1):
            raise InputError(f"--{name} is {size}. Give at least {64 if name == 'vehicles' else 1}.")
    return {"seed": checked_seed(seed)} | {name: size for name, size in sizes.items() if size is not None}


def policy_named(name: PathLike) -> Path:
    """The user's card or folder, or else "unprobed": the shipped policy before its round of probing."""
    return UNPROBED if str(name).lower() == "unprobed" and not Path(name).exists() else Path(name)


def train_policy(
    out: PathLike = "trained",
    *,
    policy: PathLike | None = None,
    probed: PathLike | None = None,
    seed: int = 0,
    rounds: int | None = None,
    vehicles: int | None = None,
    steps: int | None = None,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> Json:
    """Train encoder, adapter and policy together, into `out`. An interrupted training carries on.

    With `policy`, or a file from `probe` as `probed`, only the policy is trained, from its present weights
    (by default the shipped ones). Its adapter and decoder then stay as they are.
    """
    recipe = checked_recipe(seed, rounds=rounds, vehicles=vehicles, steps=steps)
    if policy is None and probed is None:
        from ...models.training.policy import PolicyRecipe, train_policy

        return {"out": str(out)} | train_policy(Path(out), PolicyRecipe(**recipe), overwrite, progress)
    from ...models.training.fine_tuning import FineTuningRecipe, fine_tune

    start, found = policy_named(policy or SHIPPED), Path(probed) if probed else None
    return {"out": str(out)} | fine_tune(
        start, found, Path(out), FineTuningRecipe(**recipe), overwrite, progress
    )


def train_decoder(
    out: PathLike = "trained",
    *,
    policy: PathLike | None = None,
    seed: int = 0,
    rounds: int | None = None,
    width: int | None = None,
    vehicles: int | None = None,
    steps: int | None = None,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> Json:
    """Train the flow and both regressions, into the folder `out`. An interrupted training carries on.

    They read the policy in the folder `policy`: by default the one in `out`, and else the shipped one.
    """
    recipe = checked_recipe(seed, rounds=rounds, width=width, vehicles=vehicles, steps=steps)
    from ...models.training import decoder

    folder = Path(policy or (out if (Path(out) / "policy.json").exists() else SHIPPED))
    return {"out": str(out)} | decoder.train_decoder(
        folder, Path(out), decoder.DecoderRecipe(**recipe), overwrite, progress
    )
