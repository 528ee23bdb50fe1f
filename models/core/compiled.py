"""How kernels are compiled, cached and spread over cores."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import config

if not __name__.startswith("mirrorrig."):
    # A cached kernel remembers its module's name, and would then fail to load under the right one.
    raise ImportError("import this package as mirrorrig.models, not as models")

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

_njit: Any = numba.njit  # its stubs lack the options used here

CALLEE_FOLDERS = ("core", "networks", "quadrotor")  # hold all that a kernel may use from another file
ROVER_CALLEE_FOLDERS = ("core", "rover")  # apart, so that a change to one platform recompiles only that

# Every fast-math flag except "no NaN" and "no infinity": a model that diverges must be seen to.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def _is_rovers(function: Callable[..., Any]) -> bool:
    return ".models.rover." in function.__module__


def _options(function: Callable[..., Any]) -> dict[str, Any]:
    """The rover's arithmetic is exact: it marks gaps by NaN, and reordered sums lose track of those."""
    if ".models.networks." in function.__module__:  # a quick reciprocal of zero is NaN, and ONNX's is not
        return _OPTIONS | {"fastmath": {"contract"}}
    return _OPTIONS | {"fastmath": False} if _is_rovers(function) else _OPTIONS


@functools.cache
def cache_folder(callee_folders: tuple[str, ...] = CALLEE_FOLDERS) -> str:
    """Keyed by all kernel sources: numba alone misses a change to a callee in another file."""
    digest = hashlib.sha256(numba.__version__.encode())
    for folder in callee_folders:
        for path in sorted((Path(__file__).parents[1] / folder).glob("*.py")):
            digest.update(path.read_bytes())
    return str(platformdirs.user_cache_path("mirrorrig") / "kernels" / digest.hexdigest()[:16])


def kernel(function: FunctionT) -> FunctionT:
    """Compile an entry point: serial, cached on disk, and free of the GIL."""
    settings: Any = config
    callees = ROVER_CALLEE_FOLDERS if _is_rovers(function) else CALLEE_FOLDERS
    users_folder, settings.CACHE_DIR = settings.CACHE_DIR, cache_folder(callees)
    try:
        return _njit(cache=True, nogil=True, **_options(function))(function)
    finally:
        settings.CACHE_DIR = users_folder


def stage(function: FunctionT) -> FunctionT:
    """Compile a loop over a tile's lanes, for kernels to call."""
    return _njit(no_cpython_wrapper=True, **_options(function))(function)


def inlined(function: FunctionT) -> FunctionT:
    """Compile one lane's arithmetic. It is always inlined, so that the loop around it vectorises."""
    return _njit(forceinline=True, no_cpython_wrapper=True, **_options(function))(function)


def usable_cores() -> int:
    """All that this process may run on, unless MIRRORRIG_CORES gives it a share."""
    if (share := os.environ.get("MIRRORRIG_CORES", "")).isdecimal() and int(share) >= 1:
        return int(share)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="mirrorrig")


def spread(work: Callable[[ItemT], ResultT], items: Iterable[ItemT]) -> list[ResultT]:
    """Map `work` over the one thread pool, in order. `work` must not call `spread` itself."""
    items = list(items)
    if len(items) == 1 or usable_cores() == 1:
        return [work(item) for item in items]
    return list(_pool().map(work, items))
