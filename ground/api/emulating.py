"""Emulated vehicles, in this process or in one of their own."""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple

from ...models.core.errors import InputError
from ...models.core.events import parse_event
from ...models.quadrotor.vehicle_file import load_vehicle
from ...rig.emulators.kinds import KINDS
from .arguments import Json, PathLike, checked_seed, one_of
from .background import last_line

# Our own command, under this interpreter. -P keeps a `mirrorrig` folder in the working directory out of it.
OWN_COMMAND = (sys.executable, "-P", "-m", "mirrorrig.ground.cli")


def emulate(
    kind: str,
    *,
    ready: Callable[[Json], None],
    stopped: Callable[[], bool] = lambda: False,
    vehicle: PathLike | None = None,
    port: int = 0,
    faults: Sequence[str] = (),
    models: PathLike | None = None,
    seed: int = 0,
) -> None:
    """Run an emulator on loopback until `stopped()`. `ready` is given its `link` once it listens.

    Each fault is written as for `--fault`, and counts its time from the first lift-off.
    """
    chosen = KINDS[one_of("the emulator", kind, KINDS)]
    described, events = load_vehicle(vehicle or chosen.usual_vehicle), [parse_event(each) for each in faults]
    from ...models.core.clock import RealClock
    from ...models.networks.network import SHIPPED, load_policy
    from ...rig.emulators.emulator import Emulator

    policy = load_policy(models or SHIPPED) if chosen.carries_policy else None
    emulator = Emulator(
        chosen.load(),
        described,
        RealClock(),
        port=port,
        events=events,
        policy=policy,
        seed=checked_seed(seed),
    )
    with contextlib.closing(emulator):
        ready({"link": emulator.firmware.uri, "vehicle": described.name})
        emulator.serve(stopped)


class EmulatorProcess(NamedTuple):
    kind: str
    process: subprocess.Popen[bytes]
    complaints: IO[bytes]

    def __call__(self) -> str:
        """Wait for its URI."""
        assert self.process.stdout is not None
        if not (line := self.process.stdout.readline()):
            raise InputError(f"the emulated {self.kind} did not start: {last_line(self.complaints)}")
        return json.loads(line)["link"]

    @property
    def lifeline(self) -> int:
        """A file descriptor. If we die, the emulator lasts as long as any process that inherited it."""
        assert self.process.stdin is not None
        return self.process.stdin.fileno()


@contextlib.contextmanager
def emulator_process(
    kind: str, vehicle: PathLike, models: PathLike | None, seed: int
) -> Iterator[EmulatorProcess]:
    """Start an emulator that ends with this process."""
    words = [
        *OWN_COMMAND,
        "emulate",
        kind,
        f"--vehicle={vehicle}",
        f"--seed={seed}",
        "--until-input-ends",
        "--json",
    ]
    words += [f"--models={models}"] if models else []
    # In a session of its own, so that Ctrl-C lands the vehicle and does not make it vanish.
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=complaints, start_new_session=True
        ) as process,
    ):
        try:
            yield EmulatorProcess(kind, process, complaints)
        finally:
            process.kill()
