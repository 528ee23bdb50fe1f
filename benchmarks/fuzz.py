"""Fuzz our own parsers in this process, guided by coverage. It needs `pip install atheris coverage`.

    python benchmarks/fuzz.py GROUP [--cpu-s 600] [--only TARGET] [--keep FOLDER]
    coverage run benchmarks/fuzz.py GROUP --replay && coverage report --include='*/usd_*'

An `InputError`, or a packet that is dropped, is fine. Any other exception is a fault, and so is an input that
takes 10 s of CPU or 200 MB. Each kind of fault is listed once, and the status is then 1. FOLDER keeps the
inputs, the faults and the totals, so the same command carries on after an interruption. The only sockets used
are the loopback ones that this script opens.
"""

import argparse
import contextlib
import copy
import gc
import importlib
import json
import os
import random
import resource
import signal
import struct
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING
from unittest import mock

if TYPE_CHECKING:
    from fuzz_inputs import Parser

os.environ["OMP_NUM_THREADS"] = "1"
ROOT = Path(__file__).absolute().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

# The modules whose branches guide each group. Kernels stay out, since numba reads their bytecode.
GUIDES = {
    "usd": "logs/importers/usd_* logs/importers/bad_samples",
    "serial": "rig/links/serial_* rig/links/load_cell rig/links/wheel_odometry",
    "emulators": "rig/emulators/* rig/plants/* rig/links/mavlink_channel models/core/events",
    "onboard": "onboard/channel onboard/control/* onboard/control/*/* rig/links/sightings rig/trials/trial "
    "rig/trials/course models/core/events ground/api/live/station ground/api/live/cockpit "
    "ground/api/live/live_trace ground/cli/terminal_operator",
}
LONGEST_INPUT_BYTES = 16_384
HANG_CPU_S, HUGE_KB = 10, 200_000
ODD_FLOATS = [float("nan"), float("inf"), -float("inf"), 0.0, -1.0, 1e-38, 9e5, -9e5, 2e9, 3e38]
ODD_VALUES = [*ODD_FLOATS, 1e308, 1e-320, 10**400, None, True, "", "x", "\ud800", "\0", [], [[]], [1], {}]


class Hang(BaseException):
    """No handler in the product catches it."""


def hang(*_: object) -> None:
    raise Hang


def instrument(group: str) -> None:
    """Function by function, since atheris's import hook would take in the whole package."""
    import atheris

    paths = [path for pattern in GUIDES[group].split() for path in ROOT.glob(f"{pattern}.py")]
    names = [".".join(["mirrorrig", *path.relative_to(ROOT).with_suffix("").parts]) for path in paths]
    files = {importlib.import_module(name).__file__ for name in names if "dds" not in name}
    for each in gc.get_objects():
        if type(each) is FunctionType and each.__code__.co_filename in files:
            atheris.instrument_func(each)


def with_odd_value(value: object, rng: random.Random) -> object:
    """JSON with one part replaced or left out, which changes to single bytes seldom achieve."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return copy.deepcopy(rng.choice(ODD_VALUES))
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.15:
        del value[key]
    else:
        value[key] = with_odd_value(value[key], rng)
    return value


def mutated(data: bytes, most_bytes: int, seed: int) -> bytes:
    import atheris

    rng = random.Random(seed)
    lines, choice = data.split(b"\n"), rng.random()
    if choice < 0.6:
        with contextlib.suppress(ValueError, RecursionError):
            at = rng.randrange(len(lines))
            lines[at] = json.dumps(with_odd_value(json.loads(lines[at]), rng)).encode()
            return b"\n".join(lines)[:most_bytes]
    if choice < 0.2 and len(data) > 4:
        at = rng.choice([3, 10, rng.randrange(len(data) - 3)])  # a CRTP or a MAVLink parameter, or anywhere
        return data[:at] + struct.pack("<f", rng.choice(ODD_FLOATS)) + data[at + 4 :]
    return atheris.Mutate(data, most_bytes)


class Trial:
    """One target's fuzzing. Its totals count CPU time from the first input on."""

    def __init__(self, target: "Parser", folder: Path, cpu_s: float) -> None:
        self._target, self._folder, self._cpu_s = target, folder, cpu_s
        self.totals = totals_in(folder)
        self._counted_s = self._saved_s = time.process_time()
        self._history: list[bytes] = []  # since the target was last renewed

    def __call__(self, data: bytes) -> None:
        from mirrorrig.models.core.errors import InputError

        if len(self._history) % self._target.inputs_a_life == 0:
            self._history = []
            self._target.renew()
        self._history.append(data)
        before_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        signal.setitimer(signal.ITIMER_PROF, HANG_CPU_S)
        try:
            with contextlib.suppress(InputError):
                self._target.feed(data)
            if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kb > HUGE_KB:
                raise MemoryError
        except (Exception, Hang) as error:
            self._note(error)
            self._history = []
        signal.setitimer(signal.ITIMER_PROF, 0)
        self._count()

    def _note(self, error: BaseException) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        where = [frame for frame in frames if "site-packages" not in frame.filename][-1]
        name = f"{type(error).__name__}-{Path(where.filename).stem}-{where.lineno}"
        if name not in self.totals["faults"]:
            self.totals["faults"].append(name)
            told = [*traceback.format_exception(error), *(f"{each!r}\n" for each in self._history)]
            (self._folder / f"{name}.txt").write_text("".join(told), errors="replace")

    def _count(self) -> None:
        now_s = time.process_time()
        self.totals["executions"] += 1
        self.totals["cpu_s"] += now_s - self._counted_s
        self._counted_s, done = now_s, self.totals["cpu_s"] >= self._cpu_s
        if done or now_s - self._saved_s > 2:
            self._saved_s = now_s
            (self._folder / "totals.json").write_text(json.dumps(self.totals))
        if done:
            os._exit(0)  # libFuzzer counts only wall time


def totals_in(folder: Path) -> dict:
    saved = folder / "totals.json"
    return json.loads(saved.read_text()) if saved.exists() else {"executions": 0, "cpu_s": 0.0, "faults": []}


def fuzz(make_target: Callable[[], "Parser"], folder: Path, cpu_s: float) -> None:
    """In a fork, as libFuzzer never returns."""
    import atheris

    (corpus := folder / "inputs").mkdir(parents=True, exist_ok=True)
    os.dup2(os.open(folder / "libfuzzer.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    signal.signal(signal.SIGPROF, hang)
    target = make_target()
    for index, seed in enumerate(target.seeds):
        (corpus / f"seed-{index}").write_bytes(seed)
    options = [f"-max_len={LONGEST_INPUT_BYTES}", f"-artifact_prefix={folder}/", "-report_slow_units=600"]
    atheris.Setup(["fuzz", str(corpus), *options], Trial(target, folder, cpu_s), custom_mutator=mutated)
    atheris.Fuzz()


def replay(make_target: Callable[[], "Parser"], folder: Path) -> None:
    trial = Trial(make_target(), Path.cwd(), float("inf"))
    for path in sorted(folder.glob("inputs/*")):
        trial(path.read_bytes())
    mock.patch.stopall()  # the next target shares this process


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("group", choices=GUIDES)
    parser.add_argument("--cpu-s", type=float, default=600, help="shared among the group's targets")
    parser.add_argument("--only", action="append", help="one target; repeat for more")
    parser.add_argument("--keep", type=Path, default=Path(tempfile.gettempdir(), "mirrorrig-fuzz"))
    parser.add_argument("--replay", action="store_true", help="only run the kept inputs, for `coverage`")
    asked = parser.parse_args()
    if not asked.replay:
        instrument(asked.group)
    from fuzz_targets import TARGETS

    targets = {name: each for name, each in TARGETS[asked.group].items() if name in (asked.only or [name])}
    kept, share_s, failed = asked.keep.absolute() / asked.group, asked.cpu_s / len(targets), False
    for name, make_target in targets.items():
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            if asked.replay:
                replay(make_target, kept / name)
            elif totals_in(kept / name)["cpu_s"] < share_s:
                if not (child := os.fork()):
                    try:
                        fuzz(make_target, kept / name, share_s)
                    finally:
                        traceback.print_exc()
                        os._exit(1)
                if os.waitpid(child, 0)[1]:
                    failed = True
                    print(f"{name} died: see {kept / name / 'libfuzzer.log'}")
        totals = totals_in(kept / name)
        print(f"{name}: {totals['executions']} executions in {totals['cpu_s']:.0f} s of CPU", flush=True)
        for fault in totals["faults"]:
            failed = True
            print(f"  FAULT {kept / name / fault}.txt", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
