"""Random numbers that depend on (seed, task, member) alone, never on threads or batch sizes."""

import zlib

import numpy as np
from numpy.typing import NDArray


def _sequence(seed: int, task: str) -> np.random.SeedSequence:
    return np.random.SeedSequence([seed, zlib.crc32(task.encode())])


def generator(seed: int, task: str) -> np.random.Generator:
    return np.random.default_rng(_sequence(seed, task))


def member_seeds(seed: int, task: str, count: int) -> NDArray[np.uint32]:
    """One odd 32-bit seed a member. Asking for more members leaves the earlier seeds as they were."""
    return _sequence(seed, task).generate_state(count).astype(np.uint32) | np.uint32(1)


def log_uniform(rng: np.random.Generator, low: float, high: float, size: int | tuple[int, ...]) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))
