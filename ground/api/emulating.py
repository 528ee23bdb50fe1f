"""Emulated vehicles, in this process or in one of their own."""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from ...models.core.clock import RealClock
from ...models.core.errors import InputError
from ...models.core.events import QUADROTOR_KINDS, ROVER_KINDS, parse_event
from ...models.quadrotor.vehicle_file import load_vehicle
from ...models.rover.vehicle_file import load_rover
from ...rig.emulators.kinds import KINDS, Kind
from .arguments import Json, PathLike, checked_seed, one_of
from .common.background import last_line

if TYPE_CHECKING:
    from ...models.networks.network import Policy
    from ...rig.emulators.emulation import Emulation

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
    edited_c: bool = False,
    seed: int = 0,
) -> None:
    """Run an emulator on loopback, or a pty, until `stopped()`. `ready` is given its `link`.

    Each fault is written as for `--fault`, and counts its time from when the vehicle first sets off.
    C in `models` is run only if it is just what an export gives, unless `edited_c` says that you trust it.
    """
    chosen, events = KINDS[one_of("the emulator", kind, KINDS)], [parse_event(each) for each in faults]
    foreign_kinds, start = _PLATFORMS[chosen.platform]
    for typed, event in zip(faults, events, strict=True):
        if event.kind in foreign_kinds:
            raise InputError(
                f"--fault '{typed}': {event.kind} means nothing to an emulated {kind}. Remove it."
            )
    options = {"port": port, "events": events, "seed": checked_seed(seed)}
    policy = _on_board(models, edited_c) if chosen.carries_policy else None
    emulator, told = start(chosen, vehicle or chosen.usual_vehicle, policy, options)
    with contextlib.closing(emulator):
        ready({"link": emulator.firmware.uri, **told})
        emulator.serve(stopped)


def _on_board(models: PathLike | None, edited_c: bool) -> "Policy":
    from ...models.networks.network import SHIPPED
    from ...rig.emulators.crazyflie_compiled import ExportedPolicy, load_on_board

    policy = load_on_board(models or SHIPPED)
    if isinstance(policy, ExportedPolicy) and not edited_c:
        from .firmware import check_code_is_ours

        check_code_is_ours(
            policy.folder,
            policy,
            "Run `mirrorrig export firmware` on them, with a new --out. If you trust this C, "
            "start `mirrorrig emulate crazyflie` with --edited-c, and fly on the link that it prints.",
        )
    return policy


def _quadrotor(
    kind: Kind, vehicle: PathLike, policy: "Policy | None", options: dict[str, Any]
) -> tuple["Emulation", Json]:
    described = load_vehicle(vehicle)
    from ...rig.emulators.emulator import Emulator

    told = {"vehicle": described.name} | (
        {"controller": getattr(policy, "runs_as", "onnx")} if policy else {}
    )
    return Emulator(kind.load(), described, RealClock(), policy=policy, **options), told


def _rover(
    kind: Kind, vehicle: PathLike, policy: "Policy | None", options: dict[str, Any]
) -> tuple["Emulation", Json]:
    described = load_rover(vehicle)
    from ...rig.emulators.rover import RoverEmulator

    return RoverEmulator(kind.load(), described, RealClock(), **options), {"vehicle": described.name}


# The events that an emulator cannot bring about, and how it starts. Sightings are no part of a firmware.
_PLATFORMS = {"quadrotor": (ROVER_KINDS, _quadrotor), "rover": ((*QUADROTOR_KINDS, "outage"), _rover)}


class EmulatorProcess(NamedTuple):
    kind: str
    process: subprocess.Popen[bytes]
    complaints: IO[bytes]

    def __call__(self) -> str:
        """Wait for its URI."""
        assert self.process.stdout is not None
        if not (line := self.process.stdout.readline()):
            cause = last_line(self.complaints).removeprefix("mirrorrig: ")
            raise InputError(f"the emulated {self.kind} did not start: {cause}")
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
