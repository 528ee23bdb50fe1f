"""`mirrorrig calibrate stand` as real processes, ended in some way, against an emulator that we can see."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

from mirrorrig.models.core.clock import RealClock
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.rig.emulators.emulator import Emulator
from mirrorrig.rig.emulators.kinds import KINDS

COMMAND = str(Path(sys.executable).with_name("mirrorrig"))
# Who gets which signal: the command, its control process, and that one's guard.
WAYS_OUT = {
    "Ctrl-C": {"command": signal.SIGINT},
    "hang-up": {"command": signal.SIGHUP},
    "kill -9 of the command": {"command": signal.SIGKILL},
    "the command freezes": {"command": signal.SIGSTOP},
    "kill -9 of the control process": {"control": signal.SIGKILL},
    "kill -9 of both": {"control": signal.SIGKILL, "command": signal.SIGKILL},
    "the control process freezes": {"control": signal.SIGSTOP},
    "both freeze": {"control": signal.SIGSTOP, "command": signal.SIGSTOP},
    "kill -9 of the guard": {"guard": signal.SIGKILL},
    "kill of all three": dict.fromkeys(("guard", "control", "command"), signal.SIGTERM),
}


class EndedEarlyError(AssertionError):
    pass


class Ending(NamedTuple):
    stopped_after_s: float
    turned_again: bool
    override: float
    status: int
    result: dict | None


def served(kind):
    return serving(Emulator(KINDS[kind].load(), load_vehicle(KINDS[kind].usual_vehicle), RealClock()))


@contextlib.contextmanager
def serving(emulator):
    stopped = threading.Event()
    thread = threading.Thread(target=emulator.serve, args=(stopped.is_set,))
    thread.start()
    try:
        yield emulator
    finally:
        stopped.set()
        thread.join()
        emulator.close()


def child_of(pid):
    return next(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()), None)


@contextlib.contextmanager
def started(words, folder):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([COMMAND, *words], cwd=folder, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def signal_them(process, way):
    """Returns when."""
    pids = {"command": process.pid, "control": (control := child_of(process.pid))}
    pids["guard"] = child_of(control)
    from_s = time.monotonic()
    for who, number in WAYS_OUT[way].items():
        if pids[who]:
            os.kill(pids[who], number)
    return from_s


def end_a_sweep(kind, way, folder, delay_s=0.0):
    """Once it has measured one point, and the motors are on their way to the next."""
    with served(kind) as emulator, contextlib.ExitStack() as stack:
        words = ["calibrate", "stand", "--link", emulator.firmware.uri, "--yes", "--json", "--hold", "0.4"]
        process = stack.enter_context(started([*words, "--steps", "50"], folder))
        said = []
        for line in process.stderr:
            said.append(line)
            if line.startswith("Step 3 "):
                break
        time.sleep(delay_s)
        if not emulator.airframe.motor_command.any():
            raise EndedEarlyError("".join([*said[-1:], process.stderr.read()]).strip())
        from_s = signal_them(process, way)
        while emulator.airframe.motor_command.any() and time.monotonic() < from_s + 20:
            time.sleep(0.002)
        after_s = time.monotonic() - from_s

        process.send_signal(signal.SIGCONT)
        turned_again = False
        while process.poll() is None or time.monotonic() < from_s + after_s + 0.3:
            turned_again |= bool(emulator.airframe.motor_command.any())
            time.sleep(0.01)
        printed = process.stdout.read()
        assert "Traceback" not in process.stderr.read()
        override = emulator.firmware.parameters.get("motorPowerSet.enable", 0)
    return Ending(
        after_s, turned_again, override, process.returncode, json.loads(printed) if printed else None
    )
