"""Emulated vehicles, in this process or in one of their own."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence

from ...models.core.errors import InputError
from ...models.core.events import parse_event
from ...models.quadrotor.vehicle_file import load_vehicle
from ...rig.emulators.kinds import KINDS
from .arguments import Json, PathLike, checked_seed, one_of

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


@contextlib.contextmanager
def emulator_process(
    kind: str, vehicle: PathLike, models: PathLike | None, seed: int
) -> Iterator[Callable[[], str]]:
    """Start an emulator that ends with this process. Yields a function that waits for its URI."""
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
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as process:

        def uri() -> str:
            assert process.stdout is not None
            if not (line := process.stdout.readline()):
                raise InputError(f"the emulated {kind} did not start; its message is above.")
            return json.loads(line)["link"]

        try:
            yield uri
        finally:
            process.kill()
