"""What every training shares: its device, its threads, its checkpoint, and care for existing weights."""

import contextlib
import dataclasses
import math
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from torch import nn

from ..core.compiled import spread, usable_cores
from ..core.errors import InputError
from .experience import Moments


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def command_for(network: str, recipe: Any) -> str:
    """The command that repeats a training, for its card."""
    options = (f"--{name} {value}" for name, value in dataclasses.asdict(recipe).items())
    return " ".join(["mirrorrig train", network, *options])


def files_to_copy(folder: Path, names: list[str], out: Path) -> list[str]:
    """Those of a folder's networks and cards that `out` will need: none, if it is that folder."""
    if out.resolve() == folder.resolve():
        return []
    if elsewhere := [name for name in names if Path(name).name != name]:
        raise InputError(
            f"{folder}: a card names {elsewhere[0]}. Keep each network in its card's own folder."
        )
    return names


def gather(outings: Iterable[Callable[[], Moments]]) -> list[Moments]:
    """Fly outings side by side, with one torch thread each."""

    def fly(outing: Callable[[], Moments]) -> Moments:
        torch.set_flush_denormal(True)  # filters that ring down would otherwise crawl
        with torch.no_grad(), np.errstate(all="ignore"):  # crashed vehicles overflow, and are dropped
            moments = outing()
        torch.set_flush_denormal(False)
        return moments

    with torch_threads(1):
        return spread(fly, outings)


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(min(before, usable_cores()))


def batches(
    moments: Moments, size: int, count: int, rng: np.random.Generator, device: torch.device
) -> Iterator[Moments]:
    on_device = {name: values.to(device) for name, values in moments.items()}
    rows = len(next(iter(moments.values())))
    for picked in torch.from_numpy(rng.integers(0, rows, (count, size))).to(device):
        yield {name: values.index_select(0, picked).float() for name, values in on_device.items()}


def descend(
    model: nn.Module, optimiser: torch.optim.Optimizer, loss: torch.Tensor, peak_rate: float, done: float
) -> None:
    """One gradient step. The rate rises briefly, then falls as a cosine as `done` goes from 0 to 1."""
    for group in optimiser.param_groups:
        group["lr"] = peak_rate * min(done / 0.005 + 0.01, 1.0) * (0.505 + 0.495 * math.cos(math.pi * done))
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
    optimiser.step()


class Checkpoint:
    """A folder of tensors beside the weights. A training with the same settings carries on from it."""

    def __init__(
        self, out: Path, name: str, settings: Mapping[str, Any], products: Iterable[str], overwrite: bool
    ) -> None:
        if not overwrite and (existing := [file for file in products if (out / file).exists()]):
            raise InputError(
                f"{out / existing[0]}: already there. Choose another --out, or pass --overwrite."
            )
        self._folder = out / f"{name}-checkpoint"
        saved = self.load("settings")
        if saved not in (None, dict(settings)):
            if not overwrite:
                raise InputError(
                    f"{self._folder}: an unfinished training with other settings, {saved}. "
                    "Repeat those to carry on, or pass --overwrite to start again."
                )
            self.remove()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{out}: {error.strerror}. Choose another --out.") from None
        self.save("settings", dict(settings))
        self._started_s = time.monotonic() - (self.load("elapsed") or 0.0)

    @property
    def elapsed_s(self) -> float:
        """Counted over interruptions."""
        return time.monotonic() - self._started_s

    def load(self, part: str) -> Any:
        path = self._folder / f"{part}.pt"
        try:
            return torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None
        except (UnpicklingError, RuntimeError, EOFError, OSError):
            raise InputError(
                f"{path}: damaged, or holds more than tensors and numbers. Delete its folder to start again."
            ) from None

    def save(self, part: str, value: Any) -> None:
        partial = self._folder / f"{part}.partial"
        torch.save(value, partial)
        partial.replace(partial.with_suffix(".pt"))

    def resume(self, model: nn.Module, optimiser: torch.optim.Optimizer) -> int:
        """Restore the last finished round, and return how many are done."""
        saved = self.load("progress")
        if saved is None:
            return 0
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        return saved["rounds"]

    def finish_round(self, rounds: int, model: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self.save(
            "progress", {"rounds": rounds, "model": model.state_dict(), "optimiser": optimiser.state_dict()}
        )
        self.save("elapsed", self.elapsed_s)

    def discard(self, part: str) -> None:
        (self._folder / f"{part}.pt").unlink(missing_ok=True)

    def remove(self) -> None:
        shutil.rmtree(self._folder)
