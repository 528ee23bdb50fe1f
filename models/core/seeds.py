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


def window_seeds(seed: int, start_ticks: np.ndarray, members: int) -> NDArray[np.uint32]:
    """Seeds of shape (window, member) that depend on where a window starts, and not on the other windows."""
    # Steele, Lea and Flood's SplitMix64 finaliser, which turns nearby counters into unrelated numbers.
    mixed = (start_ticks.astype(np.uint64)[:, None] << np.uint64(32)) + member_seeds(seed, "window", members)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    return (mixed >> np.uint64(32)).astype(np.uint32) | np.uint32(1)
